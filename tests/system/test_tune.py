"""`tune` at the sizes and rates that the reference cannot reach, and what it says of its receivers."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from binding import Error
from operators.filters import kaiser_sinc
from parts import exact_tone, run_part
from reference import assert_same_bits
from scipy import signal as S
from scipy.io import wavfile
from signals import noise, rms
from transmitters import amplitude_at, carrier


@pytest.mark.parametrize("first", [100, 2**32 + 5, 10**12 + 1])
@pytest.mark.parametrize(
    ("rate", "freq", "new_rate"),
    [
        ("2400000", "-912345.678", "12000"),
        ("2399987.654", "250000.1", "48000"),
        ("1000003", "499000", "44100"),
        ("12001.135", "1000", "11025"),
        ("250000", "-3", "12345.6789"),
    ],
)
def test_any_two_rates_with_no_drift(client, rate, freq, new_rate, first):
    """A tone near the band's edge keeps its amplitude and phase, and one just past the transition is gone."""
    plan = client.plan(f"tune freq={freq} rate={new_rate}", rate=float(rate))
    rate, freq, new_rate = map(Fraction, (rate, freq, new_rate))
    inside, outside = new_rate * Fraction(39, 100), new_rate * Fraction(-51, 100)
    y = run_part(plan, first, 200, lambda n: sum(exact_tone((freq + hz) / rate, n) for hz in (inside, outside)))
    assert plan.info.output_rate == float(new_rate)
    assert abs(y - exact_tone(inside / new_rate, first + np.arange(200))).max() < 2e-5


def filtered_impulses(places, rate, freq, new_rate, first, count):
    """What impulses of 1/2 at those items give: the filter, as a function of time in items of the output."""
    rate, freq, new_rate = map(Fraction, (rate, freq, new_rate))
    shape = 0.45, (120 - 7.95) / 2.285 / (2 * np.pi * 0.1) / 2, S.kaiser_beta(120)
    gain = float(new_rate / rate) / 2 / (kaiser_sinc(np.arange(-4000, 4000) / 100, *shape).sum() / 100)
    return gain * sum(
        np.exp(-2j * np.pi * float(freq * n / rate % 1))
        * kaiser_sinc(np.arange(count) + float(first - n * new_rate / rate), *shape)
        for n in places
    )


@pytest.mark.parametrize(
    ("rate", "new_rate", "passes"), [("1000000", "10", 2), ("999983.1", "10.7", 2), ("1e9", "3", 3)]
)
def test_several_passes_are_one_filter_up_to_both_ends(client, rate, new_rate, passes):
    plan = client.plan(f"tune freq=-123456.7 rate={new_rate}", format="ri8", rate=float(rate))
    assert plan.explain().count("inverse FFTs") == passes
    x, places = np.zeros(6_000_000, np.int8), [0, 777_777, 3_100_000, 5_999_999]
    x[places] = 64
    y = plan.batch(x)
    wanted = filtered_impulses(
        places, rate, "-123456.7", new_rate, 0, math.ceil(len(x) * float(new_rate) / float(rate))
    )
    assert y.shape == wanted.shape and rms(y - wanted) < 1e-5 * rms(wanted)


def test_several_passes_do_not_drift(client):
    plan = client.plan("tune freq=-123456.7 rate=31.3", format="ri8", rate=999_983)
    assert plan.explain().count("inverse FFTs") == 2
    first = 2**32
    part = {"length": 2**52, "output_first": first, "output_count": 50}
    sizes, place = plan.measure(**part), (first + 20) * 9_999_830 // 313 + 12_345
    x = np.zeros(sizes.input_count, np.int8)
    x[place - sizes.input_first] = 64
    y = plan.batch(x, input_first=sizes.input_first, input_count=sizes.input_count, **part)
    wanted = filtered_impulses([place], "999983", "-123456.7", "31.3", first, 50)
    assert rms(y - wanted) < 1e-5 * rms(wanted)


def test_ten_thousand_receivers_each_hear_their_own_station(client):
    stations = {0: 0.5, 1: 1e-3, 4999: 0.25, 7777: 1, 9999: 0.1}
    x = sum(level * carrier(-500e3 + 100 * i + 30, 1e6, 2_000_000) for i, level in stations.items())
    y = client.run("tune freq=-500k:499.9k:100 rate=125 bandwidth=80", x.astype(np.complex64))
    wanted = np.zeros(10_000)
    wanted[list(stations)] = list(stations.values())
    assert y.shape == (250, 10_000)
    assert abs(y[70:-70] - np.outer(carrier(30, 125, 250), wanted)[70:-70]).max() < 1e-5


def test_a_receiver_has_the_same_bits_alone_and_in_a_bank(client):
    x = noise(0, 100_000)
    bank = client.run("tune freq=-450k:450k:9k rate=12k", x)
    for index in (0, 37, 100):
        assert_same_bits(client.run(f"tune freq={9 * index - 450}k rate=12k", x), bank[:, index])


@pytest.mark.parametrize("format_name", ["rf32", "ri16"])
def test_real_input_has_half_of_a_tone_at_each_sign_of_its_frequency(client, format_name):
    x = 0.5 * carrier(7_101_000, 20e6, 400_000).real
    x = np.float32(x) if format_name == "rf32" else np.int16(np.rint(x * 2**15))
    y = client.plan("tune freq=7.1M,-7.1M,0,10M rate=12k", format=format_name, rate=20e6).batch(x)
    wanted = 0.25 * np.outer(carrier(1000, 12e3, 240), [1, 0, 0, 0])
    wanted[:, 1] = wanted[:, 0].conj()
    assert abs(y - wanted)[50:-50].max() < 1e-5


def test_frequencies_count_the_centre(client):
    x, described = noise(0, 20_000), {"rate": 1e6, "center": 10_489_750_000.1}
    y = client.plan("tune freq=10489873456.8 rate=50k", **described).batch(x)
    assert_same_bits(y, client.run("tune freq=123456.7 rate=50k", x))


def test_the_coordinates_are_the_frequencies(client):
    described = {"rate": 2e6, "center": 7e6}
    bank = client.plan("tune freq=7.2M,6M,7100000.5 rate=12k | fm_demod", **described)
    assert (bank.axes[0].name, bank.axes[0].unit) == (b"receiver", b"Hz")
    assert (bank.info.output_center + bank.coordinates(0)).tolist() == [7.2e6, 6e6, 7100000.5]
    for chain in (
        "tune freq=7.2M rate=12k",
        "tune freq=7.1M,7.2M rate=12k | select index=1",
        "tune freq=7.1M,7.2M rate=12k name=dial | select axis=dial index=7.2MHz",
        "tune freq=7.19M rate=100k | tune freq=7.2M rate=12k",
    ):
        plan = client.plan(chain, **described)
        assert (plan.info.output_center, plan.axes) == (7.2e6, [])


@pytest.mark.parametrize(
    ("chain", "center", "cause"),
    [
        ("tune freq=7.1M rate=12k", 0, "7100000 Hz is outside the input's band, -500000 to 500000 Hz; is its centre"),
        ("tune freq=100k rate=12k", 7e6, "100000 Hz is outside the input's band, 6500000 to 7500000 Hz"),
        ("tune freq=7M,7500001 rate=12k", 7e6, "7500001 Hz is outside"),
        ("tune freq=7.1M rate=50k | tune freq=7M rate=12k", 7e6, "band, 7075000 to 7125000 Hz"),
    ],
)
def test_a_frequency_outside_the_band_is_refused(client, chain, center, cause):
    with pytest.raises(Error, match=re.escape(cause)):
        client.plan(chain, rate=1e6, center=center)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_a_bank_is_split_into_files_named_by_frequency(daemon, tmp_path):
    voices = {7_100_000: 500, 7_103_000: 1300, 7_106_000: 2100}
    x = sum(0.2 * carrier(dial + hz - 7e6, 250e3, 50_000) for dial, hz in voices.items())
    x.astype(np.complex64).tofile(tmp_path / "x.cf32")
    options = ["--rate", "250k", "--center", "7M", "--split", "receiver"]
    daemon.run("run", *options, "tune freq=7.1M:7.106M:3k rate=8k | ssb_demod", "x.cf32", "{}.wav", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*.wav")) == ["7100000.wav", "7103000.wav", "7106000.wav"]
    for dial, hz in voices.items():
        rate, y = wavfile.read(tmp_path / f"{dial}.wav")
        assert amplitude_at(y, hz, rate) == pytest.approx(0.2, rel=1e-3)
        assert rms(y[200:-200]) == pytest.approx(0.2 / np.sqrt(2), rel=0.01)
