"""What `ssb_demod` and `fm_stereo` promise."""

import numpy as np
import pytest
from signals import noise, rms
from transmitters import amplitude_at, carrier, decibels, frequency_modulated, multiplex


def tones(frequencies, rate, length):
    return np.stack([carrier(hz, rate, length) for hz in frequencies], 1).astype(np.complex64)


@pytest.mark.parametrize(
    ("rate", "low", "high"),
    [(12000, 300, 2700), (6000, 300, 2700), (48000, 50, 9000), (8000, 600, 800), (11999.37, 100, 5900)],
)
@pytest.mark.parametrize(("side", "sign"), [("usb", 1), ("lsb", -1)])
def test_ssb_keeps_its_band_and_not_the_other_sideband(client, rate, low, high, side, sign):
    chain, middle = f"ssb_demod side={side} band={low},{high}", slice(4000, -4000)
    wanted = tones(sign * np.linspace(low, high, 9), rate, 12000)
    assert abs(client.run(chain, wanted, rate) - wanted.real)[middle].max() < 1e-3
    others = tones(-sign * np.linspace(low, high, 25), rate, 12000)
    assert decibels(abs(client.run(chain, others, rate)[middle]).max()) < -70


def test_a_narrow_band_picks_one_cw_signal(client):
    y = client.run("ssb_demod band=600,800", tones([540, 700, 860], 8000, 8000), 8000)
    beside, wanted, above = decibels(abs(y[2000:-2000]).max(0))
    assert abs(wanted) < 0.01 and max(beside, above) < -70


def broadcast(rate, left_hz, right_hz, ppm=0, **options):
    """A fifth of a second, as a receiver whose clock is that much slow would sample it."""
    fine_rate = 16 * rate / (1 + ppm * 1e-6)
    left, right = (0.9 * carrier(hz, fine_rate, 16 * int(rate / 5)).real for hz in (left_hz, right_hz))
    x = frequency_modulated(multiplex(left, right, fine_rate, **options), 75e3, fine_rate)
    return x[::16].astype(np.complex64)


@pytest.mark.parametrize("rate", [192e3, 240e3, 250_001.7, 1e6 / 3])
@pytest.mark.parametrize("ppm", [-100, 0, 100])
@pytest.mark.parametrize("pair", [(100, 1000), (3100, 400), (9000, 14500)])
def test_stereo_is_35_db_apart_with_a_clock_that_is_off(client, rate, ppm, pair):
    y = client.run("fm_demod deviation=75k | fm_stereo deemphasis=0", broadcast(rate, *pair, ppm), rate)
    for channel, hz in enumerate(pair):
        heard = amplitude_at(y, hz * (1 + ppm * 1e-6), 48000)
        assert heard[channel] == pytest.approx(0.81, rel=0.02)
        assert decibels(heard[channel] / heard[1 - channel]) > 35


@pytest.mark.parametrize(("option", "tau_s"), [("", 75e-6), ("deemphasis=50us", 50e-6)])
def test_stereo_is_deemphasized_and_has_no_pilot(client, option, tau_s):
    y = client.run(f"fm_demod deviation=75k | fm_stereo {option}", broadcast(240e3, 1000, 10_000), 240e3)
    for channel, hz in enumerate([1000, 10_000]):
        wanted = 0.81 / abs(1 + 2j * np.pi * hz * tau_s)
        assert amplitude_at(y, hz, 48000)[channel] == pytest.approx(wanted, rel=0.02)
    assert decibels(amplitude_at(y, 19e3, 48000).max()) < -90


def test_a_noisy_broadcast_with_no_pilot_is_mono(client):
    x = broadcast(240e3, 1000, 1000, pilot=0) + noise(0, 48000) / 30
    left, right = client.run("fm_demod deviation=75k | fm_stereo deemphasis=0", x, 240e3).T
    assert rms(left - right) < 1e-6 and amplitude_at(left, 1000, 48000) == pytest.approx(0.81, rel=0.02)


def test_a_station_that_is_off_tune_is_still_stereo(client):
    x = broadcast(240e3, 1000, 3100) * carrier(10e3, 240e3, 48000).astype(np.complex64)
    left, right = amplitude_at(client.run("fm_demod deviation=75k | fm_stereo", x, 240e3), 1000, 48000)
    assert decibels(left / right) > 35
