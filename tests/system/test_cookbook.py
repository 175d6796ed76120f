"""The commands of docs/cookbook.md, each on a signal with a planted answer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from manual import code_blocks
from processes import PREFIX, recording
from scipy import signal as S
from scipy.io import wavfile
from signals import noise, rms
from transmitters import amplitude_at, carrier, decibels, frequency_modulated, multiplex

PAGE = "docs/cookbook.md"

pytestmark = pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")


def run_python(heading):
    subprocess.run([sys.executable, "-c", *code_blocks(PAGE, "python", heading)], check=True)


@pytest.fixture
def cook(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = {**os.environ, "GPUDSP_SOCKET": str(daemon.socket), "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}"}

    def run(heading, with_python=False):
        if with_python:
            run_python(heading)
        done = subprocess.run(["sh", "-ec", *code_blocks(PAGE, "sh", heading)], env=env, capture_output=True, text=True)
        assert done.returncode == 0 and "warning" not in done.stderr, done.stderr

    return run


def record(name, x):
    """As a radio would, in the format that the name tells."""
    dtype, zero = {"cu8": (np.uint8, 128), "cs8": (np.int8, 0), "cs16": (np.int16, 0)}[name.split(".")[1]]
    parts = np.ascontiguousarray(x, complex).view(float) * 2 ** (8 * np.dtype(dtype).itemsize - 1) + zero
    np.rint(parts).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype).tofile(name)


def table(name):
    return np.atleast_1d(np.genfromtxt(name, delimiter=",", names=True))


def tone(cycles, length):
    return np.exp(2j * np.pi * cycles * np.arange(length))


def station(offset, audio, deviation, length, rate=2.4e6):
    return tone(offset / rate, length) * np.exp(1j * deviation / audio * tone(audio / rate, length).imag)


def loudest(y, rate):
    """The frequency and amplitude of the strongest tone, away from the ends."""
    freq, power = S.periodogram(y[rate // 20 :][: rate // 10], rate, scaling="spectrum")
    return freq[power.argmax()], np.sqrt(2 * power.max())


def test_broadcast_fm(cook):
    n = 480_000
    record("radio.cu8", 0.3 * station(250e3, 3000, 37.5e3, n) + 0.3 * station(-400e3, 700, 75e3, n) + noise(0, n) / 50)
    cook("Broadcast FM")
    rate, audio = wavfile.read("audio.wav")
    assert (rate, len(audio)) == (48000, 9600)
    assert loudest(audio, rate) == pytest.approx((3000, 0.5 / abs(1 + 2j * np.pi * 3000 * 75e-6)), rel=0.01)


def test_survey_with_peak_hold(cook):
    x = noise(0, 3 * 512_000 + 512) / 100
    x[700_000:702_000] += tone(-100 / 1024, 2000) / 50
    record("band.cs16", x)
    cook("Survey with peak hold")
    rows = table("survey.csv")
    best = rows[rows["level_dB"].argmax()]
    assert (len(rows), best["time_s"], best["freq_Hz"]) == (3 * 1024, 0.0256, 915e6 - 100 / 1024 * 20e6)


def test_spectrometer(cook):
    n = 2 * 128 * 2048
    record("sky.cs8", noise(0, n) / 20 + 0.5 * tone(300.2 / 2048, n) + 0.004 * tone(304 / 2048, n))
    cook("Spectrometer")
    spectra = np.load("spectra.npy")
    assert spectra.shape == (2, 2048)
    assert (np.flatnonzero(spectra[1] > 4 * np.median(spectra[1])) - 1024).tolist()[-1] == 304
    assert spectra[1].argmax() == 1024 + 300 and spectra[1].max() == pytest.approx(0.25, rel=0.1)


def record_antennas(delays):
    n = 128 * 2048
    source = noise(0, n)
    record("antennas.cs8", (np.stack([np.roll(source, delay) for delay in delays], 1) + noise(1, (n, 4))) / 8)


def test_fx_correlator(cook):
    record_antennas([0, 5, -17, 40])
    cook("FX correlator")
    (visibilities,) = np.load("visibilities.npy")
    lags = np.abs(np.fft.ifft(np.fft.ifftshift(visibilities[:, 0], -1))).argmax(-1)
    assert lags.tolist() == [0, 5, 2048 - 17, 40]


def test_beams(cook):
    record_antennas([0, 3, 6, 9])
    cook("Beams", with_python=True)
    (power,) = np.load("beams.npy").mean(-1)
    # The source adds up in its own beam alone: (16 + 4) / (4 + 4).
    assert power[2] / power[:2] == pytest.approx([2.5, 2.5], rel=0.03)


def test_dedispersion(cook):
    n, arrival = 1 << 20, 30
    pulse = np.zeros(n, complex)
    pulse[arrival * 64 * 256 + 6000 :][:4000] = 3 * noise(1, 4000)
    # A cold plasma delays each frequency by 4.148808 ms * DM / GHz^2. Its integral is the phase.
    ghz = 0.4 + np.fft.fftshift(np.fft.fftfreq(n, 1 / 10e6)) / 1e9
    delay = 4.148808e-3 * 10 * (ghz**-2 - 0.4**-2)
    dispersed = np.fft.ifft(np.fft.fft(pulse) * np.fft.ifftshift(np.exp(-2j * np.pi * np.cumsum(delay) * 10e6 / n)))
    assert np.ptp(delay) > 7 * 64 * 256 / 10e6
    (dispersed + noise(0, n)).astype(np.complex64).tofile("pulsar.cf32")
    cook("Dedispersion", with_python=True)
    profile = np.load("dedispersed.npy").sum(1)
    excess = profile / np.median(profile) - 1
    assert np.flatnonzero(excess > 0.25).tolist() == [arrival] and excess[arrival] > 1.5


def test_pulse_doppler_radar(cook):
    chirp = np.exp(1j * np.pi * (np.arange(100) - 50) ** 2 / 100)
    np.save("chirp.npy", chirp)
    x = noise(0, (64, 1000))
    for delay, doppler_bin, amplitude in [(300, 12, 0.5), (620, -20, 0.2), (450, 0, 3)]:
        x[:, delay : delay + 100] += amplitude * np.outer(tone(doppler_bin / 64, 64), chirp)
    x.tofile("echoes.cf32")
    cook("Pulse-Doppler radar")
    targets = table("targets.csv")
    found = [(round(row["range_s"] * 1e6), row["freq_Hz"]) for row in targets[targets["power"] > 40]]
    assert found == [(300, 12 * 1000 / 64), (620, -20 * 1000 / 64)]
    assert os.path.getsize("map.png") > 10_000


def strongest_satellites(count):
    rows = np.sort(table("satellites.csv"), order="power")[::-1]
    return [(row["template"] + 1, row["shift_Hz"], row["lag_index"]) for row in rows[:count]]


def test_gps_acquisition(cook):
    codes = np.random.default_rng(0).choice([-1.0, 1.0], (4, 1023))[:, np.arange(4000) * 1023 // 4000]
    np.save("codes.npy", codes)
    x = noise(0, 16_000)
    for prn, doppler, lag, amplitude in [(3, 2250, 1234, 0.2), (1, -7000, 3999, 0.13)]:
        x += amplitude * np.roll(np.tile(codes[prn - 1], 4), lag) * tone(doppler / 4e6, 16_000)
    x.tofile("l1.cf32")
    cook("GPS acquisition")
    assert strongest_satellites(2) == [(3, -2250, 1234), (1, 7000, 3999)]


@pytest.mark.recordings
def test_gps_acquisition_off_the_air(cook):
    os.symlink(recording("gps/GSoC_CTTC_capture_2012_07_26_4Msps_4ms.dat"), "l1.cf32")
    os.symlink(recording("gps/codes.npy"), "codes.npy")
    cook("GPS acquisition")
    assert strongest_satellites(4) == [(29, -9750, 3705), (25, -9000, 686), (12, -7250, 510), (2, -8000, 873)]


def test_many_receivers(cook):
    stations = {-912_345: 400, 25_000: 1000, 50_000: 1700, 700_001: 2200}
    np.savetxt("offsets.txt", [-offset for offset in stations])
    record("band.cu8", sum(0.2 * station(offset, audio, 2000, 480_000) for offset, audio in stations.items()))
    cook("Many receivers")
    rate, voices = wavfile.read("voices.wav")
    assert [loudest(voice, rate) for voice in voices.T] == [
        pytest.approx((f, 0.8), rel=0.02) for f in stations.values()
    ]


def test_bearing_faults(cook):
    x = noise(0, (2000, 6000), False)
    ring = 6 * np.sin(2 * np.pi * 3000 / 12000 * np.arange(60)) * np.exp(-np.arange(60) / 12)
    for motor in (17, 1234):
        x[motor] += np.convolve(np.arange(6000) % 128 == 0, ring)[:6000]
    np.save("motors.npy", x)
    cook("Bearing faults")
    spectra = np.load("envelopes.npy")[:, 0]
    line = spectra[:, 512 * 8 // 128]
    assert np.flatnonzero(line > 40 * np.median(line)).tolist() == [17, 1234]


def test_audio_features(cook):
    os.mkdir("clips")
    for hz in (440, 3000):
        wavfile.write(f"clips/{hz}.wav", 16000, np.int16(9000 * tone(hz / 16000, 8000).real))
    cook("Audio features")
    # Slaney's scale: a mel is 200/3 Hz below 1 kHz, and a 27th of a factor of 6.4 above.
    top = 15 + 27 * np.log(8) / np.log(6.4)
    for hz, mel in [(440, 440 * 3 / 200), (3000, 15 + 27 * np.log(3) / np.log(6.4))]:
        features = np.load(f"features/{hz}.npy")
        assert features.shape == (51, 40)
        assert set(features[2:-2].argmax(1)) == {round(41 * mel / top) - 1}


def test_a_waterfall_with_its_audio(cook):
    n = 960_000
    record("radio.cu8", 0.3 * station(250e3, 3000, 37.5e3, n) + 0.3 * tone(-900e3 / 2.4e6, n) + noise(0, n) / 50)
    cook("A waterfall with its audio")
    rate, audio = wavfile.read("audio.wav")
    assert (rate, len(audio)) == (48000, 19200) and loudest(audio, rate) == pytest.approx((3000, 0.5), rel=0.01)
    assert Path("waterfall.png").read_bytes().startswith(b"\x89PNG") and os.path.getsize("waterfall.png") > 10_000


def test_iq_imbalance(cook):
    turns = 2 * np.pi * 100 / 4096 * np.arange(4096)
    skewed = 0.5 * (np.cos(turns) + 1.05j * np.sin(turns + np.radians(3)))
    record("radio.cs16", skewed)
    cook("IQ imbalance")
    before, after = (np.abs(np.fft.fft(x)) for x in (skewed, np.fromfile("clean.cf32", np.complex64)))
    assert before[-100] / before[100] > 0.03 and after[-100] / after[100] < 1e-5


def test_spectral_kurtosis(cook):
    frames = noise(0, (2 * 256, 512))
    frames[:, 100] *= 3  # a natural line
    frames[:, 200] += 4  # a carrier
    frames[256::40, 300] *= 12  # bursts, in the second half
    record("sky.cs8", 1.5 * np.fft.ifft(np.fft.ifftshift(frames, 1)).ravel())
    cook("Spectral kurtosis")
    flagged, kurtosis = np.load("flagged.npy"), np.load("kurtosis.npy")
    blanked = np.argwhere(flagged == 0).tolist()
    assert all(cell in blanked for cell in [[0, 200], [1, 200], [1, 300]]) and len(blanked) < 10
    assert flagged[:, 100] / np.median(flagged) == pytest.approx([9, 9], rel=0.2)
    assert kurtosis[0, 200] < 0.3 and kurtosis[1, 300] > 5 and np.mean(kurtosis[0]) == pytest.approx(1, abs=0.02)


def test_coherence(cook):
    drive = noise(0, 200_000, False) / 8
    response = np.float32(S.lfilter(*S.butter(8, 4000, fs=48000), drive) + noise(1, 200_000, False) / 80)
    wavfile.write("drive.wav", 48000, drive)
    wavfile.write("response.wav", 48000, response)
    cook("Coherence")
    freq, found = np.loadtxt("coherence.csv", delimiter=",", skiprows=1).T
    wanted = S.coherence(response.astype(float), drive.astype(float), 48000, nperseg=1024, detrend=False)
    np.testing.assert_allclose([freq, found], wanted, rtol=1e-4, atol=1e-6)
    assert found[freq < 3000].min() > 0.98 and found[freq > 10_000].max() < 0.05


def test_time_delay_by_gcc_phat(cook):
    n = 100_000
    source, hum = S.lfilter([0.02], [1, -0.9], noise(0, n, False)), 0.5 * tone(50 / 48000, n).real
    for seed, (name, delay) in enumerate([("near", 0), ("far", 137)], 1):
        wavfile.write(f"{name}.wav", 48000, np.float32(np.roll(source, delay) + hum + noise(seed, n, False) / 100))
    cook("Time delay by GCC-PHAT")
    (peak,) = table("delay.csv")
    assert (peak["lag_index"], peak["lag_s"]) == (137, pytest.approx(137 / 48000))


def test_an_f_k_mask(cook):
    t, metres = np.arange(2048)[:, None] / 1000, 2 * np.arange(64)
    hz = 64 * 1000 / 1024
    fast, slow = (np.cos(2 * np.pi * hz * (t - metres / speed)) for speed in (4000, 400))
    np.save("line.npy", fast + 5 * slow)
    cook("An f-k mask")
    np.testing.assert_allclose(np.load("fast.npy").transpose(0, 2, 1).reshape(2048, 64), fast, atol=1e-4)


def test_fm_stereo(cook):
    n = 720_000
    left, right = 0.8 * carrier(1000, 2.4e6, n).real, 0.5 * carrier(3100, 2.4e6, n).real
    broadcast = frequency_modulated(multiplex(left, right, 2.4e6), 75e3, 2.4e6) * carrier(250e3, 2.4e6, n)
    record("radio.cu8", 0.3 * broadcast + 0.3 * station(-150e3, 700, 75e3, n) + noise(0, n) / 50)
    cook("FM stereo")
    rate, audio = wavfile.read("stereo.wav")
    assert (rate, audio.shape) == (48000, (14400, 2))
    for channel, hz, sent in [(0, 1000, 0.8), (1, 3100, 0.5)]:
        heard = amplitude_at(audio, hz, rate)
        assert heard[channel] == pytest.approx(0.9 * sent / abs(1 + 2j * np.pi * hz * 75e-6), rel=0.02)
        assert decibels(heard[channel] / heard[1 - channel]) > 35


def test_single_sideband(cook):
    """A faint station, and then one that is 40 dB stronger, beside a steady one in the other sideband."""
    n = 240_000
    faint, strong = 0.003 * carrier(75e3 - 700, 240e3, n), 0.3 * carrier(75e3 - 1900, 240e3, n)
    beside = 0.3 * carrier(75e3 + 1200, 240e3, n) * np.minimum(np.arange(n) / 24_000, 1)
    record("40m.cs16", np.where(np.arange(n) < n // 2, faint, strong) + beside + noise(0, n) / 20_000)
    cook("Single sideband")
    rate, voice = wavfile.read("voice.wav")
    assert (rate, len(voice)) == (12000, 12000) and decibels(abs(voice).max()) < -11.9
    assert decibels(amplitude_at(voice[7000:11000], 1900, rate)) == pytest.approx(-12, abs=0.5)
    assert decibels(amplitude_at(voice[5000:5800], 700, rate)) == pytest.approx(-12, abs=1)
    assert decibels(amplitude_at(voice[5000:5800], 1200, rate)) < -50


def test_squelched_nfm_channels(cook):
    n, first_hz = 1_200_000, 446_006_250
    t = np.arange(n) / 2.4e6
    calls = {2: (600, 0.05, 0.25, 0.2), 3: (1100, 0.2, 0.4, 0.03), 15: (1700, 0.1, 0.3, 0.05)}
    x = noise(0, n) / 50
    for channel, (audio, start, end, amplitude) in calls.items():
        keyed = np.clip(np.minimum(t - start, end - t) / 0.005, 0, 1)
        x = x + amplitude * keyed * station(first_hz + 12_500 * channel - 445.8e6, audio, 2000, n)
    record("pmr.cu8", x)
    cook("Squelched NFM channels")
    assert len(list(Path().glob("*.wav"))) == 16
    for channel in range(16):
        rate, voice = wavfile.read(f"{first_hz + 12_500 * channel}.wav")
        assert (rate, len(voice), np.any(voice)) == (16000, 8000, channel in calls)
        if channel in calls:
            audio, start, end, _ = calls[channel]
            assert np.flatnonzero(voice)[[0, -1]] / rate == pytest.approx([start, end + 0.028], abs=0.005)
            assert amplitude_at(voice[int(start * rate) : int(end * rate)], audio, rate) == pytest.approx(0.8, rel=0.03)


def test_a_satellite_pass(cook):
    """In four seconds, but with the swing of a real one."""
    n = 960_000

    def doppler(t):
        return -10e3 * (t - 2) / np.hypot(t - 2, 0.6)

    times = np.linspace(0, 4, 201)
    np.savetxt("track.txt", np.stack([times, -doppler(times)], 1))
    heard = station(50e3, 1200, 2400, n, 240e3) * frequency_modulated(doppler(np.arange(n) / 240e3), 1, 240e3)
    record("pass.cs16", 0.2 * heard + noise(0, n) / 100)
    cook("A satellite pass")
    rate, audio = wavfile.read("downlink.wav")
    assert (rate, len(audio)) == (16000, 64000)
    for tenth in audio.reshape(40, -1)[1:-1]:
        assert abs(3000 * tenth.mean()) < 3 and amplitude_at(tenth, 1200, rate) == pytest.approx(0.8, rel=0.02)


def test_time_difference_of_arrival(cook):
    n = 200_000
    source = noise(0, n)
    for seed, (name, delay, phase) in enumerate([("west", 83, 1), ("east", 0, 1j)], 1):
        hum = 4 * tone(0.01, n)
        record(f"{name}.cs16", (0.3 * phase * np.roll(source, delay) + hum + noise(seed, n)) / 16)
    cook("Time difference of arrival")
    (peak,) = table("tdoa.csv")
    assert peak["lag"] == -83


def record_through_plasma(envelope, dm):
    """Noise with that envelope at the top of a band of 2 MHz about 400 MHz, in steady noise."""
    n = len(envelope)
    ghz = 0.4 + np.fft.fftshift(np.fft.fftfreq(n, 1 / 2e6)) / 1e9
    delay = 4.148808e-3 * dm * (ghz**-2 - ghz[-1] ** -2)
    plasma = np.fft.ifftshift(np.exp(-2j * np.pi * np.cumsum(delay) * 2e6 / n))
    record("sky.cs8", (np.fft.ifft(np.fft.fft(envelope * noise(1, n)) * plasma) + noise(0, n)) / 8)


def test_a_dispersion_search(cook):
    record_through_plasma(1.2 * (abs(np.arange(1 << 20) / 2e6 - 0.2561) < 128e-6), 57)
    cook("A dispersion search", with_python=True)
    rows = table("bursts.csv")
    assert np.all(abs(rows["time_s"] - 0.256) < 2e-3)
    best = rows[rows["value"].argmax()]
    assert (best["dm"], best["time_s"]) == (57, pytest.approx(0.2562, abs=3e-4))


def test_a_folded_pulsar(cook):
    phase = np.arange(1 << 21) / 2e6 / 33.3924e-3 % 1
    record_through_plasma(0.3 * (abs(64 * phase - 20.7) < 0.5), 57)
    run_python("A dispersion search")
    cook("A folded pulsar")
    (profiles,) = np.load("profiles.npy")
    assert profiles.shape == (100, 64) and profiles.max() > 7 * profiles[0].std()
    dm, phase_bin = np.unravel_index(profiles.argmax(), profiles.shape)
    assert abs(dm - 57) <= 2 and phase_bin == 20


def test_fmcw_radar(cook):
    chirp, rx, sample = np.ogrid[:64, :8, :256]
    targets = [(1, 40, 10, 30), (0.3, 171, -21, -14.5)]  # amplitude, range bin, Doppler bin, bearing
    x = noise(0, (64, 8, 256))
    for amplitude, beat, doppler, degrees in targets:
        turns = beat * sample / 256 + doppler * chirp / 64 + rx * np.sin(np.radians(degrees)) / 2
        x += amplitude * np.exp(2j * np.pi * turns)
    np.save("chirps.npy", x)
    cook("FMCW radar")
    found = [(row["range_index"], row["doppler_Hz"], row["angle_cycles_per_sample"]) for row in table("targets.csv")]
    assert found == [(40, 10 * 10e3 / 64, 0.25), (171, -21 * 10e3 / 64, -0.125)]
    cube = np.load("cube.npy")
    assert cube.shape == (1, 32, 256, 64) and cube[0, 16 + 8, 40, 32 + 10] == cube.max()


def test_denoising_by_an_stft_mask(cook):
    n = 51_200
    notes = sum(0.1 * np.hanning(n) * tone(hz / 48000, n).real for hz in (440, 1320, 5000))
    hiss = S.lfilter([0.05], [1, -0.6], noise(0, n, False))
    wavfile.write("noisy.wav", 48000, np.float32(notes + hiss))
    cook("Denoising by an STFT mask")
    rate, clean = wavfile.read("clean.wav")
    assert (rate, len(clean)) == (48000, n) and decibels(rms(hiss) / rms(clean - notes)) > 10
