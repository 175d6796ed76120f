"""What `agc` and `squelch` promise."""

import numpy as np
import pytest
from reference import assert_same_bits
from signals import noise
from transmitters import carrier, decibels

RATES = [900, 8000, 44100, 1e6]


def keyed(rate, *stretches):
    """A carrier whose amplitude steps. Each stretch is its seconds and its decibels."""
    envelope = np.concatenate([np.full(round(seconds * rate), 10 ** (db / 20)) for seconds, db in stretches])
    return (envelope * carrier(0.123, 1, len(envelope))).astype(np.complex64)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(("options", "level_db"), [("", -12), ("level=-30dB release=0", -30), ("level=10", 20)])
def test_agc_brings_a_steady_signal_to_its_level_from_the_first_item(client, rate, options, level_db):
    x = np.stack([keyed(rate, (0.1, level_db + db)) for db in (-79, -40, 0, 90)], 1)
    assert abs(decibels(abs(client.run(f"agc {options}", x, rate))) - level_db).max() < 0.01


@pytest.mark.parametrize("hz", [50, 300, 2700])
def test_agc_does_not_distort_audio(client, hz):
    x = np.float32(1e-3 * carrier(hz, 48000, 48000).real)
    np.testing.assert_allclose(client.run("agc", x, 48000), x * 10 ** (48 / 20), rtol=0.01)


def test_agc_stops_at_its_most_gain_and_keeps_silence(client):
    x = keyed(8000, (0.1, -100), (0.1, -np.inf))
    np.testing.assert_allclose(client.run("agc max_gain=60dB", x, 8000), 1000 * x, rtol=1e-5)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("release", ["0", "20ms", "500ms"])
def test_agc_never_passes_its_level(client, rate, release):
    """Each channel has clicks and bursts of up to 120 dB, at any place in the steps of the gain."""
    rng, length = np.random.default_rng(0), int(rate / 5)
    x = noise(0, (length, 4)) * np.float32(1e-4)
    for channel in np.arange(24) % 4:
        x[rng.integers(length) :, channel][: rng.choice([1, 3, length // 50])] *= 10 ** rng.uniform(0, 2)
    x[[0, length // 2, -1], [0, 1, 2]] = 100
    loudest_db = decibels(abs(client.run(f"agc release={release}", x, rate)).max(0))
    assert np.all((loudest_db > -12.5) & (loudest_db < -11.99))


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("release_s", [0.1, 0.5])
def test_agc_recovers_smoothly_over_its_release(client, rate, release_s):
    x = keyed(rate, (0.1, -60), (0.05, 0), (0.6, -60))
    gain_db = decibels(abs(client.run(f"agc release={release_s}", x, rate) / x))
    t = np.arange(len(x)) / rate - 0.15
    assert abs(gain_db[(t < -0.07) | (t > release_s + 0.015)] - 48).max() < 0.01
    assert abs(gain_db[(t > -0.05) & (t < 0.45 * release_s)] + 12).max() < 0.01
    slope = np.diff(gain_db[t > 0]) * rate
    assert slope.min() > -5e-5 * rate and slope.max() < 1.2 * 60 / (release_s / 2) + 5e-5 * rate


@pytest.mark.parametrize("rate", [10, *RATES, 1e9])
def test_agc_looks_less_than_20_ms_ahead(client, rate):
    assert 0 <= client.plan("agc", rate=rate).info.look_ahead < 0.02 * rate


def test_agc_of_power_takes_decibels_of_power(client):
    y = client.run("power | agc level=-20dB | db", keyed(8000, (0.1, -35)), 8000)
    np.testing.assert_allclose(y, -20, atol=1e-3)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(("options", "hang_s"), [("", 0.2), ("hang=0", 0), ("hang=50ms", 0.05)])
def test_squelch_gives_exact_zeros_or_its_input(client, rate, options, hang_s):
    """The mean passes the threshold when half of its 10 ms hold the signal."""
    x = keyed(rate, (0.1, -90), (0.1, -57), (0.4, -90))
    y = client.run(f"squelch threshold=-60dB {options}", x, rate)
    first, last = np.flatnonzero(y)[[0, -1]]
    assert [first, last] == pytest.approx([0.105 * rate, (0.205 + hang_s) * rate], abs=2 + 5e-5 * rate)
    assert_same_bits(y[first : last + 1], x[first : last + 1])


@pytest.mark.parametrize("front", ["", "power |"])
def test_squelch_tells_a_tenth_of_a_decibel_in_each_channel(client, front):
    x = np.stack([keyed(8000, (0.1, db)) for db in (-60.1, -59.9, -200, 60)], 1)
    y = client.run(f"{front} squelch threshold=-60dB", x, 8000)[80:]
    assert np.all((y != 0) == [False, True, False, True])


def test_squelch_closes_again_after_a_signal_that_was_200_db_stronger(client):
    """A running sum would keep the signal's rounding errors."""
    y = client.run("squelch threshold=-120dB hang=0", keyed(48000, (0.1, 70), (0.1, -130)), 48000)
    assert np.array_equal(np.flatnonzero(y), np.arange(4800 + 479))
