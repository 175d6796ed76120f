"""Tables of filters, IIR filters and delays: what they refuse, their axes, and their hard cases."""

import re

import numpy as np
import pytest
from binding import Error
from operators.filters import delayed
from reference import assert_matches, assert_same_bits
from scipy import signal as S
from signals import noise

ARRAYS = {
    "row": np.ones((1, 4)),
    "column": np.ones((3, 1)),
    "table": np.ones((2, 4)),
    "cube": np.ones((2, 2, 2)),
    "one": np.ones(1),
}


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("fir taps=@cube", "taps has 3 dimensions"),
        ("fir taps=@table per=channel", "per=channel needs a filter for each of its 3 indices, not 2"),
        ("correlate template=1,2,3 per=channel", "needs a template for each of its 3 indices, not 1"),
        ("fir taps=@table per=chanel", "unknown axis 'chanel'"),
        ("fir cutoff=1k width=1k per=channel", "cutoff and per cannot both be given"),
        ("fir taps=0:4194304:1", "4194305 values are past the limit of 4194304"),
        ("fir taps=@row | fir taps=@row | fir taps=@row | fir taps=@row", "at most 4 axes"),
        ("decimate factor=2 taps=@table", "several rows and columns"),
        ("iir", "give sos=@FILE, or order=N and cutoff=HZ"),
        ("iir cutoff=1k", "order=N is missing"),
        ("iir order=33 cutoff=1k", "order: "),
        ("iir order=2 cutoff=500k", "below half the rate"),
        ("iir order=2 cutoff=1k type=bandpass", "a band needs cutoff=LOW,HIGH"),
        ("iir sos=1,0,0,1,0,0 order=2", "sos and order cannot both be given"),
        ("iir sos=@table", "rows of six real values"),
        ("iir sos=1j,0,0,1,0,0", "rows of six real values"),
        ("iir sos=1,0,0,2,0,0", "a0, the fourth value"),
        ("iir sos=1,0,0,1,-1,0", "unstable: it has a pole of magnitude 1"),
        ("iir sos=1,0,0,1,0,1.21", "unstable: it has a pole of magnitude 1.1"),
        ("iir sos=1e38,0,0,1,-0.9,0", "gain is outside the range of float32"),
        ("iir order=32 cutoff=1e-12", "impulse response is past the limit of 4194304 taps"),
        ("deemphasis tau=0.26", "impulse response is past the limit"),
        ("iir order=1 cutoff=1 zero_phase=true", "impulse response is past the limit"),
        ("deemphasis tau=0", "tau must be above 0"),
        ("am_demod cutoff=0", "cutoff must lie above 0"),
        ("hilbert length=256", "length must be odd"),
        ("delay samples=1j", "samples must be real"),
        ("delay samples=-1e30", "a delay of -1e+30 is past the limit"),
        ("delay samples=1G", "the daemon's workspace"),
        ("delay samples=1,2 per=channel", "needs a delay for each of its 3 indices, not 2"),
    ],
)
def test_refusals(client, chain, cause):
    with pytest.raises(Error, match=re.escape(cause)):
        client.plan(chain, rate=1e6, channels=3, arrays=ARRAYS)


@pytest.mark.parametrize("chain", ["iir order=2 cutoff=0.1", "deemphasis tau=1", "am_demod"])
def test_designs_need_a_rate(client, chain):
    with pytest.raises(Error, match="needs the sample rate"):
        client.plan(chain)


@pytest.mark.parametrize(
    ("chain", "added"),
    [
        ("fir taps=@column", {}),
        ("fir taps=@column per=channel", {}),
        ("fir taps=@row", {b"filter": [0]}),
        ("correlate template=@table", {b"template": [0, 1]}),
        ("delay samples=4", {}),
        ("delay samples=@one", {b"delay": [1]}),
        ("delay samples=7,-2,0", {b"delay": [7, -2, 0]}),
        ("delay samples=7,-2,0 per=channel", {}),
    ],
)
def test_added_axes(client, chain, added):
    plan = client.plan(chain, channels=3, arrays=ARRAYS)
    assert {axis.name: plan.coordinates(i).tolist() for i, axis in enumerate(plan.axes) if i > 0} == added


def test_am_demod_leaves_no_carrier(client):
    assert client.plan("am_demod", rate=48e3, center=1e6).info.output_center == 0


@pytest.mark.parametrize(
    "chain",
    [
        "iir order=32 cutoff=2k",
        "iir type=highpass order=31 cutoff=495k",
        "iir type=bandpass order=12 cutoff=100k,101k",
        "iir type=bandpass order=6 cutoff=200,499k",
        "iir type=bandstop order=9 cutoff=1k,2k",
        "iir order=3 cutoff=40",
        "iir type=highpass order=4 cutoff=200 zero_phase=true",
    ],
)
def test_high_orders_and_slow_poles(client, chain):
    x = noise(0, 200_000, False)
    assert_matches(client.run(chain, x), chain, x)


@pytest.mark.parametrize("sos", [S.butter(6, 0.01, output="sos"), S.cheby2(5, 60, 0.3, "highpass", output="sos")])
def test_where_the_response_is_cut(daemon, tmp_path, sos):
    h = np.abs(S.sosfilt(sos, S.unit_impulse(20_000)))
    length = np.count_nonzero(np.cumsum(h[::-1]) > 2**-24 * h.sum())
    np.save(tmp_path / "sos.npy", sos)
    assert (
        f" {length} taps" in daemon.run("explain", "--format", "rf32", "iir sos=@sos.npy", cwd=tmp_path).stdout.decode()
    )


@pytest.mark.parametrize(
    ("chain", "rate", "most_s"),
    [
        ("deemphasis tau=75us", 240e3, 0.01),
        ("deemphasis tau=75us", 48e3, 0.01),
        ("deemphasis tau=750us", 8e3, 0.02),
        ("am_demod", 48e3, 0.05),
    ],
)
def test_slow_signals_keep_short_blocks(client, chain, rate, most_s):
    assert client.plan(chain, rate=rate).info.look_ahead <= most_s * rate


def test_hilbert_makes_a_cosine_analytic(client):
    tone = np.exp(2j * np.pi * 0.01 * np.arange(2000))
    np.testing.assert_allclose(client.run("hilbert", tone.real.astype(np.float32))[127:-127], tone[127:-127], atol=1e-3)


@pytest.mark.parametrize("samples", [1, -1, 4_500_000, -4_500_000, 30_000_000, -(2**48)])
def test_delay_is_exact(client, samples):
    x = noise(0, 4_600_000, False)
    assert_same_bits(client.run(f"delay samples={samples}", x), delayed(x, samples))


@pytest.mark.parametrize("samples", [30_000, -30_000, 60_000, -60_000])
def test_a_stream_is_delayed_by_more_than_a_shard(shredded, samples):
    x = noise(0, 50_000)
    y = shredded.plan(f"delay samples={samples}").stream(x, lambda: 4096)
    assert_same_bits(y, delayed(x, samples))


@pytest.mark.parametrize("taps", [60, 1500, 4000])
def test_a_large_bank_has_the_same_bits_in_small_shards(client, shredded, taps):
    """A GPU shares spectra between filters only in a shard of many blocks."""
    chain = "shift freq=-9k:9k:1k | correlate template=@t | power | frame size=4000 name=lag"
    x, arrays = noise(0, 28_000), {"t": noise(1, (40, taps))}
    y = client.run(chain, x, arrays=arrays)
    assert_same_bits(shredded.run(chain, x, arrays=arrays, output_first=3, output_count=1), y[3:4])
    assert_matches(
        y[:1, 9, :3], "correlate template=@t | power | frame size=4000", x[:7999], arrays={"t": arrays["t"][:3]}
    )


@pytest.mark.parametrize(
    "chain", ["frame size=5 hop=3", "fir taps=@table", "fir taps=1:100:1", "shift freq=9k | fir taps=1,2j"]
)
def test_many_channels_of_integers(client, chain):
    pairs = np.random.default_rng(0).integers(-(2**15), 2**15, (3001, 9, 2), np.int16)
    y = client.plan(chain, format="ci16", rate=1e6, channels=9, arrays=ARRAYS).batch(pairs)
    assert_same_bits(y, client.run(chain, (pairs / np.float32(2**15)).view(np.complex64)[..., 0], arrays=ARRAYS))


@pytest.mark.parametrize(
    ("chain", "most_spoilt"),
    [("delay samples=700", 1), ("frame size=4 hop=2", 2), ("fir taps=1,2,3", 3), ("fir taps=1:100:1", 2048)],
)
def test_a_nan_stays_in_its_channel_and_is_counted(client, shredded, chain, most_spoilt):
    x = noise(0, (5000, 9))
    x[2501, 4] = np.nan
    for each in client, shredded:
        spoilt = np.nonzero(~np.isfinite(each.run(chain, x)))[1]
        assert set(spoilt) == {4} and len(spoilt) <= most_spoilt
        assert each.result.non_finite == 1


@pytest.mark.parametrize(("count", "frames"), [(3, 3), (4, 2), (5, 1)])
def test_a_large_search_sums_its_frames_as_it_forms_them(daemon, client, tmp_path, count, frames):
    chain = f"shift freq=-9k:9k:1k | correlate template=@t | power | frame size=4000 | integrate count={count}"
    x, arrays = noise(0, 4000 * count + 4100), {"t": noise(1, (20, 4000), False)}
    y = client.run(chain, x, arrays=arrays)
    assert_matches(y[:, 9, :2], chain.split("|", 1)[1], x, arrays={"t": arrays["t"][:2]})
    with open(tmp_path / "t", "wb") as file:
        np.save(file, arrays["t"])
    text = daemon.run("explain", "--format", "cf32", "--rate", "1M", chain, cwd=tmp_path).stdout.decode()
    assert f"the power of {frames} frames" in text and text.count("sums it as it is formed") == 3
