"""Times that fall between items: they are right, also far into a stream."""

from fractions import Fraction

import numpy as np
import pytest
from parts import exact_tone, run_part
from transmitters import carrier

FAR = [5000, 2**32 + 5, 10**13 + 1]


@pytest.mark.parametrize("samples", [0.5, 0.001, 0.25, -0.3, 0.999, -17.6, 100.77])
def test_a_fractional_delay_is_within_a_thousandth_up_to_two_fifths_of_the_rate(client, samples):
    cycles = np.linspace(-0.4, 0.4, 81)
    x = np.stack([carrier(f, 1, 400) for f in cycles], 1).astype(np.complex64)
    wanted = x * np.exp(-2j * np.pi * cycles * samples)
    for chain in (f"delay samples={samples}", f"frame size=1 | delay_sum samples={samples}"):
        assert abs(client.run(chain, x).reshape(x.shape) - wanted)[120:-40].max() < 1e-3


def test_a_beam_adds_up_a_wave_that_arrives_between_items(client):
    arrivals = 0.37 * np.arange(16)
    x = np.cos(2 * np.pi * 0.3 * (np.arange(500)[:, None] - arrivals)).astype(np.float32)
    y = client.run("delay_sum samples=@d", x, arrays={"d": [-arrivals, 0 * arrivals]})[30:-30]
    assert abs(y[:, 0] / 16 - x[30:-30, 0]).max() < 1e-3 and abs(y[:, 1]).max() < 3


@pytest.mark.parametrize("first", FAR)
@pytest.mark.parametrize(
    ("rate", "new_rate"),
    [("1000000", "999999.7"), ("2399987.654", "48000"), ("44100", "48000.123456"), ("250000.123457", "96000.7654321")],
)
def test_resampling_by_any_ratio_does_not_drift(client, rate, new_rate, first):
    plan = client.plan(f"resample rate={new_rate} atten=120", rate=float(rate))
    hz = min(Fraction(rate), Fraction(new_rate)) * Fraction(3, 10)
    y = run_part(plan, first, 500, lambda n: exact_tone(hz / Fraction(rate), n))
    assert abs(y - exact_tone(hz / Fraction(new_rate), first + np.arange(500))).max() < 2e-5
    assert plan.measure(length=first).output_length == -(-first * Fraction(new_rate) // Fraction(rate))


@pytest.mark.parametrize("seconds", [0, 599, 4321, 86_399, 100_000])
def test_a_track_keeps_its_phase_through_a_day(client, seconds):
    """It has a row for every ten minutes, and is held after the last."""
    rate, hertz = 2_400_000, np.random.default_rng(0).integers(-40_000, 40_000, 145).tolist()
    plan = client.plan("shift track=@t", rate=rate, arrays={"t": np.stack([600 * np.arange(145), hertz], 1)})

    def turns(t):
        row = min(int(t // 600), 144)
        slope, rest = Fraction(hertz[row + 1] - hertz[row], 600) if row < 144 else 0, t - 600 * row
        return sum(300 * (a + b) for a, b in zip(hertz[:row], hertz[1:])) + hertz[row] * rest + slope * rest**2 / 2

    first = seconds * rate + rate - 150
    y = run_part(plan, first, 300, lambda n: np.ones(len(n), complex))
    wanted = np.exp(2j * np.pi * np.array([float(turns(Fraction(first + i, rate)) % 1) for i in range(300)]))
    assert abs(y - wanted).max() < 1e-5


@pytest.mark.parametrize("first", [0, 2**32 // 1000, 10**11 + 1])
@pytest.mark.parametrize(("rate", "period"), [("1000000", "0.0001"), ("48000.37", "0.00333924123")])
def test_a_fold_puts_every_item_in_its_exact_bin(client, rate, period, first):
    """Each item is the number of its bin, so one stray would spoil a mean."""
    plan = client.plan(f"fold period={period} bins=25 count=7", format="rf32", rate=float(rate))
    items = Fraction(period) * Fraction(rate)
    y = run_part(plan, first, 5, lambda n: np.array([25 * i // items % 25 for i in n.tolist()], float))
    np.testing.assert_allclose(y, np.tile(np.arange(25), (5, 1)), rtol=1e-6)


def test_a_bin_that_no_item_falls_in_is_nan(client):
    y = client.run("fold period=2us bins=4", np.float32([1, 5, 3, 7]))
    np.testing.assert_array_equal(y, [[2, np.nan, 6, np.nan]])
