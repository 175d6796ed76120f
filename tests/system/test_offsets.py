"""Signals on a large offset, as sensors give them: it costs no accuracy, and does not ring at the ends."""

import numpy as np
import pytest
from scipy import signal as S
from signals import noise
from transmitters import carrier


@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
@pytest.mark.parametrize("count", [2, 100, 5003, "all"])
def test_std_over_time(client, count, is_complex):
    x = noise(0, (100_060, 2), is_complex) + np.float32([1e6, -3e4])
    size = len(x) if count == "all" else count
    blocks = x[: len(x) // size * size].astype(complex).reshape(-1, size, 2)
    np.testing.assert_allclose(client.run(f"integrate count={count} op=std", x), blocks.std(1), rtol=2e-5)


@pytest.mark.parametrize("size", [3, 1000, 50_000])
def test_std_along_an_axis(client, size):
    x = noise(0, 150_000, False) + np.float32(1e6)
    y = client.run(f"frame size={size} | reduce op=std", x)
    np.testing.assert_allclose(y, x.astype(float).reshape(-1, size).std(1), rtol=2e-5)


@pytest.mark.parametrize("chain", ["integrate count=777 op=std", "frame size=777 | reduce op=std"])
def test_std_of_a_constant_is_zero(client, chain):
    assert client.run(chain, np.full(7770, 12345.678, np.float32)).tolist() == [0] * 10


@pytest.mark.parametrize("trend", ["constant", "linear"])
@pytest.mark.parametrize("size", [100, 4096])
def test_detrend(client, trend, size):
    x = np.float32(noise(0, 50_000, False) + 1e6 + 1e-3 * np.arange(50_000))
    wanted = S.welch(x.astype(float), 1e6, nperseg=size, detrend=trend)[1]
    np.testing.assert_allclose(client.run(f"psd size={size} detrend={trend}", x)[0], wanted, rtol=1e-4)


@pytest.mark.parametrize(
    ("chain", "tolerance"),
    [
        ("iir order=4 cutoff=1k", 1e-5),
        ("iir order=2 cutoff=20k zero_phase=true", 1e-5),
        ("iir type=notch cutoff=50k q=30", 1e-5),
        ("fir cutoff=100k width=200k", 1e-5),
        ("fir cutoff=10k width=1k", 1e-5),
        ("fir taps=0.5,0.25,0.25", 0),
        ("decimate factor=10", 1e-5),
        ("decimate factor=700", 1e-5),
        ("hilbert", 1e-5),
        ("moving size=1000", 1e-5),
        ("moving size=64 op=min align=center", 0),
        ("moving size=31 op=median", 0),
        # The phases of these filters differ a little in their gain, as SciPy's do.
        ("resample up=3 down=2", 1e-3),
        ("resample rate=44100.37", 1e-3),
        ("resample rate=1234567.891", 1e-3),
    ],
)
def test_a_constant_stays_as_it_is_with_held_edges(client, shredded, chain, tolerance):
    for length in (1, 5, 20_000):
        x = np.tile(np.float32([100, -3]), (length, 1))
        y = client.run(f"{chain} edge=hold", x)
        assert len(y) > 0
        np.testing.assert_allclose(y, np.broadcast_to(x[0], y.shape), rtol=tolerance)
    streamed = shredded.plan(f"{chain} edge=hold", format="rf32", rate=1e6, channels=2).stream(x, lambda: 3000)
    assert np.array_equal(streamed, y)


@pytest.mark.parametrize("rate", [100, 8000, 48000, 2.4e6, 1e9])
@pytest.mark.parametrize("length", [1, 7, 300_000])
def test_dc_block_removes_an_offset_from_the_first_item_to_the_last(client, rate, length):
    y = client.run("dc_block", np.full(length, 100 - 30j, np.complex64), rate)
    assert len(y) == length and abs(y).max() < 1e-3


@pytest.mark.parametrize(("rate", "time"), [(8000, "100ms"), (48000, "100ms"), (1e9, "100us")])
def test_dc_block_keeps_the_signal_and_follows_a_drift(client, rate, time):
    window = round(rate * {"100ms": 0.1, "100us": 1e-4}[time])
    wanted = carrier(100.5, window, 5 * window).real
    y = client.run(f"dc_block time={time}", np.float32(wanted + 50 + np.linspace(0, 1, len(wanted))), rate)
    assert abs(y - wanted)[window:-window].max() < 0.005 and abs(y - wanted).max() < 0.06


def test_dc_block_at_1_gs_takes_the_mean_of_its_whole_window(client):
    """The first item's window ends at 50 ms, and the offset steps up half way to that."""
    plan = client.plan("dc_block", format="ri8", rate=1e9)
    x = np.repeat(np.int8([16, 48]), [25_000_000, 35_000_000])
    y = plan.batch(x, output_first=0, output_count=1000)
    np.testing.assert_allclose(y, (16 - 32) / 128, rtol=0.005)
