"""Whole classes of shape, for each of which a GPU has a kernel: sizes of FFT, factors, channel counts and matrices."""

import json
import random

import numpy as np
import pytest
import reference
from binding import Client
from gpudsp.native import Region
from operators.filters import resample_poly
from processes import Daemon
from reference import assert_matches, assert_same_bits
from scipy import signal as S
from signals import noise, samples

FORMATS = ["cf32", "rf32", "ci16", "ri16", "cu8", "ru8", "ci8", "ri8"]
LARGE_SIZES = [19683, 20_000, 30_000, 1 << 15, 44_100, 59_049, 1 << 16, 100_000, 117_649, 1 << 19, 1 << 20]


def smooth_sizes(most):
    sizes = {1}
    for prime in (2, 3, 5, 7):
        sizes = {size * prime**k for size in sizes for k in range(most.bit_length()) if size * prime**k <= most}
    return sorted(sizes)


@pytest.fixture(scope="module")
def cramped():
    """A client of the least workspace, in which large transforms take turns."""
    with Daemon(workspace="112MiB") as daemon, Client(daemon.socket) as client:
        yield client


def run(client, chain, format_name, shape, arrays=None):
    """Gives the output and the input's values. `shape` is time and channels."""
    raw, values = samples(format_name, shape if shape[1] > 1 else shape[:1])
    plan = client.plan(chain, format=format_name, channels=shape[1], rate=1e6, arrays=arrays)
    y = plan.batch(raw)
    plan.destroy()
    return y, values


def check(client, chain, format_name, shape, arrays=None):
    y, values = run(client, chain, format_name, shape, arrays)
    assert y.size, chain
    assert_matches(y, chain, values, arrays=arrays)
    return y, values


@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
def test_sizes_with_small_factors(client, is_complex):
    for size in smooth_sizes(420) + random.Random(1).sample(smooth_sizes(20_000)[120:], 25):
        check(client, f"fft size={size}", "cf32" if is_complex else "rf32", (3 * size, 1))


@pytest.mark.parametrize("format_name", ["ci8", "rf32"])
@pytest.mark.parametrize("size", LARGE_SIZES)
def test_sizes_past_shared_memory(client, size, format_name):
    check(client, f"stft size={size} center=true hop={size}", format_name, (size + 9, 1))


@pytest.mark.parametrize("seed", range(24))
def test_random_spectra(client, seed):
    """A sum within the transform's kernel must have the bits of one that follows it."""
    rng = random.Random(seed)
    size, channels = rng.choice([(90, 70), (400, 3), (512, 9), (1000, 1), (2205, 2), (8192, 1), (36_000, 1)])
    count, op = rng.choice([2, 5, 19, 35]), rng.choice(["mean", "sum", "max", "min"])
    spectra = f"stft size={size} hop={size // rng.choice([1, 2, 5])} center={rng.choice(['true', 'false'])}"
    shape, format_name = (size * (count + 3), channels), rng.choice(FORMATS)
    y, _ = check(client, spectra, format_name, shape)
    ending = f"power | integrate count={count} op={op}"
    sums, _ = run(client, f"{spectra} | {ending}", format_name, shape)
    assert_same_bits(sums.reshape(len(sums), -1), client.run(ending, y.reshape(len(y), -1)))


@pytest.mark.parametrize("format_name", ["cf32", "rf32"])
@pytest.mark.parametrize(("size", "inner"), [(12, 1), (100, 3), (64, 50), (1000, 9), (40_000, 2)])
def test_transforms_along_an_axis(client, format_name, size, inner):
    for ending in ["fft axis=0 window=hann shift=true", "fft axis=0 | ifft axis=0", "ifft axis=0 | magnitude"]:
        raw, values = samples(format_name, (3, size, inner))
        item = f'[{{"name": "a", "length": {size}}}, {{"name": "b", "length": {inner}}}]'
        y = client.plan(ending, format=format_name, item=item.encode(), rate=1e6).batch(raw)
        s = reference.signal(values)
        s.axes[:] = [("a", None), ("b", None)]
        reference.assert_close(y, reference.apply(ending, s))


@pytest.mark.parametrize(
    ("format_name", "channels", "size", "hop", "depth"),
    [
        ("ci16", 1, 800, 400, 20),
        ("ri8", 2, 1000, 1000, 7),
        ("cu8", 3, 96, 72, 12),
        ("ri16", 1, 2048, 512, 4),
        ("ri8", 2, 65536, 65536, 3),
        ("cf32", 1, 40_000, 20_000, 2),
    ],
)
def test_large_filter_banks(client, format_name, channels, size, hop, depth):
    """SciPy filters each channel on its own, so a few stand for all."""
    y, x = run(client, f"channelize size={size} hop={hop} depth={depth}", format_name, (21 * hop + 5, channels))
    h, n = S.firwin(depth * size + 1, 1 / hop, window=("kaiser", 5)), np.arange(len(x))
    indices = [0, 1, y.shape[-1] // 3, y.shape[-1] - 1]
    bins = [i - size // 2 * np.iscomplexobj(x) for i in indices]
    wanted = [resample_poly((x.T * np.exp(-2j * np.pi * (k * n % size) / size)).T, 1, hop, h) for k in bins]
    reference.assert_close(y[..., indices], reference.signal(np.stack(wanted, -1)))


@pytest.mark.parametrize(
    ("format_name", "channels", "items", "chain"),
    [
        ("ri8", 1, 3_000_000, "psd size=65536 hop=40000 average=23"),
        ("ci8", 3, 900_000, "channelize size=40000 depth=4 | power | integrate count=11"),
        ("ri16", 2, 1_100_000, "fir taps=@long | power"),
    ],
)
def test_bits_do_not_depend_on_the_workspace(client, cramped, format_name, channels, items, chain):
    ample, tight = (
        run(c, chain, format_name, (items, channels), {"long": noise(1, 40_000)})[0] for c in (client, cramped)
    )
    assert ample.size
    assert_same_bits(tight, ample)


@pytest.mark.parametrize("seed", range(24))
def test_random_decimations(client, shredded, seed):
    rng = random.Random(seed)
    factor, channels = rng.choice([(2, 100), (10, 37), (25, 9), (513, 1), (1000, 3), (2048, 1), (1500, 11)])
    shift = rng.choice(["", "shift freq=123k | ", "shift freq=-100k:100k:20k | " * (channels == 1)])
    taps = rng.choice([1, 2, 3, 5, 19, 20, 22, 39]) * factor + rng.randrange(factor)
    chain = f"{shift}decimate factor={factor}" + rng.choice(["", " taps=@h"]) + rng.choice(["", " | magnitude"])
    case = chain, rng.choice(FORMATS), (factor * 55 + 3, channels), {"h": noise(seed, taps, False)}
    y, values = check(client, *case)
    assert_same_bits(shredded.run(chain, values, arrays=case[3]), y)


@pytest.mark.parametrize("seed", range(24))
def test_random_ratios(client, shredded, seed):
    rng = random.Random(seed)
    up, down, channels = rng.choice(
        [(2, 3, 64), (160, 441, 1), (147, 160, 9), (3, 125, 1), (441, 10_000, 2), (7, 1, 12)]
    )
    taps = noise(seed, rng.choice([1, 2, 7, 20]) * max(up, down) + rng.randrange(up), False)
    chain = rng.choice(["", "shift freq=-9k | "]) + f"resample up={up} down={down}" + rng.choice(["", " taps=@h"])
    y, values = check(client, chain, rng.choice(FORMATS), (min(60 * down + 1, 30_001), channels), {"h": taps})
    assert_same_bits(shredded.run(chain, values, arrays={"h": taps}), y)


@pytest.mark.parametrize("seed", range(24))
def test_random_measured_rates(client, shredded, seed):
    rng = random.Random(seed)
    rate = rng.choice(["999983.7", "1088435.3", "3141592.6", "500001.3", "230400.7", "48000.37"])
    chain = rng.choice(["", "shift freq=-9k | "]) + f"resample rate={rate}"
    chain += rng.choice(["", "", " cutoff=15k width=12k", " edge=hold"])
    y, values = check(client, chain, rng.choice(FORMATS), (2500, rng.choice([1, 1, 2, 3, 32, 33])))
    assert_same_bits(shredded.run(chain, values), y)


@pytest.mark.parametrize("op", ["mean", "max", "min", "median"])
def test_short_windows(client, shredded, op):
    rng = random.Random(op)
    for size in [*range(1, 18), 39, 40, 41]:
        chain = f"moving size={size} op={op} align={rng.choice(['causal', 'center'])}"
        format_name, channels = rng.choice(FORMATS if op == "mean" else FORMATS[1::2]), rng.choice([1, 1, 3, 140])
        y, values = check(client, chain, format_name, (5000 // channels + 1, channels))
        assert_same_bits(shredded.run(chain, values), y)


@pytest.mark.parametrize("format_name", ["cf32", "ci16", "cu8"])
@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
def test_inverses_of_stored_spectra(client, format_name, is_complex):
    """Two records, of which only a part is wanted."""
    bins = 256 if is_complex else 129
    spectrum = {"size": 256, "real": not is_complex, "ascending": is_complex, "of": {"name": "frame", "length": 256}}
    item = json.dumps([{"name": "channel", "length": 3}, {"name": "freq", "length": bins, "spectrum": spectrum}])
    raw, values = samples(format_name, (2, 9, 3, bins))
    y = client.plan("ifft | delay samples=-2", format=format_name, item=item.encode()).batch(raw, records=2)
    wanted = np.fft.ifft(np.fft.ifftshift(values, -1)) if is_complex else np.fft.irfft(values)
    reference.assert_close(y[:, :7], reference.signal(wanted[:, 2:]))
    if format_name == "cf32":
        raw.view(np.float32).flat[2 * 20 * bins + 1] = np.nan
        client.plan("ifft", item=item.encode()).batch(raw, records=2)
        assert client.result.non_finite == 1


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "chain", ["moving size=5", "moving size=5 op=max", "moving size=5 op=median", "resample rate=999983.7"]
)
def test_kernels_that_unpack_report_what_is_not_finite(client, chain, value):
    x = noise(1, 5000, False)
    x[2050] = value
    spoilt = np.flatnonzero(~np.isfinite(client.run(chain, x)))
    assert client.result.non_finite == 1
    assert all(abs(spoilt - 2050) <= 11)
    assert len(spoilt) >= 5 or not np.isnan(value)


@pytest.mark.parametrize("format_name", ["ci16", "rf32"])
@pytest.mark.parametrize(("factor", "taps"), [(1, 21), (2, 80), (10, 201), (37, 1000)])
def test_complex_taps(client, format_name, factor, taps):
    check(client, f"shift freq=5k | decimate factor={factor} taps=@h", format_name, (20_011, 2), {"h": noise(1, taps)})
    check(client, f"decimate factor={factor} taps=@h", format_name, (20_011, 1), {"h": noise(1, taps)})


@pytest.mark.parametrize(("format_name", "taps_are_complex"), [("ri16", False), ("rf32", True), ("ci8", False)])
@pytest.mark.parametrize(("taps", "channels"), [(12_500, 3), (70_001, 1)])
def test_filters_past_shared_memory(client, format_name, taps_are_complex, taps, channels):
    arrays = {"h": noise(1, taps, taps_are_complex)}
    check(client, "fir taps=@h align=center | magnitude", format_name, (4 * taps + 1, channels), arrays)


@pytest.mark.parametrize("format_name", ["ci16", "rf32"])
@pytest.mark.parametrize("channels", [24, 32, 44, 72])
def test_covariances_of_many_channels(client, format_name, channels):
    check(client, "covariance | integrate count=300", format_name, (601, channels))


def test_a_large_decimation_keeps_a_nan_within_its_reach(client):
    x = noise(1, 100_000)
    x[50_001] = np.nan
    y = client.run("decimate factor=1000", x)
    assert np.flatnonzero(np.isnan(y)).tolist() == list(range(41, 61))
    assert client.result.non_finite == 1


def test_a_large_decimation_keeps_its_phase_past_32_bits(client):
    chain, x, first = "shift freq=123456.789 | decimate factor=1024", noise(1, 80 * 1024), (1 << 32) - 40 * 1024
    part = {"input_first": first, "input_count": len(x), "output_first": first // 1024 + 10, "output_count": 60}
    y = client.plan(chain, rate=1e6).batch(x, length=1 << 33, **part)
    reference.assert_close(y, reference.signal(reference.apply(chain, reference.signal(x, first=first)).x[10:70]))


@pytest.mark.parametrize("seed", range(24))
def test_random_matrices(client, shredded, seed):
    rng = random.Random(seed)
    inputs, outputs = rng.choice([3, 8, 17, 64, 100, 700]), rng.choice([1, 4, 11, 16, 33, 64, 150])
    weights = noise(seed, (outputs, inputs), rng.random() < 0.5)
    if rng.random() < 0.3:
        weights *= abs(np.arange(inputs) / inputs - np.arange(outputs)[:, None] / outputs) < 0.3
    chain = "mix weights=@w" + rng.choice(["", " | power"])
    y, values = check(client, chain, rng.choice(FORMATS), (rng.choice([1, 130, 301]), inputs), {"w": weights})
    assert_same_bits(shredded.run(chain, values, arrays={"w": weights}), y)


@pytest.mark.parametrize("average", [300, "all"])
def test_a_long_sum_of_large_spectra_is_the_same_in_any_ring(client, average):
    """A batch or an ample ring lets a shard hold a deep block. The least ring needs only sixteen frames."""
    chain, (raw, values) = f"psd size=65536 average={average}", samples("ri8", (302 * 32768,))
    plan = client.plan(chain, format="ri8", rate=1e6)
    whole, least = plan.batch(raw), plan.measure(length=len(raw)).least_input_ring
    wanted = S.welch(
        values[: None if average == "all" else 301 * 32768].astype(float), 1e6, nperseg=65536, detrend=False
    )
    reference.assert_close(whole, reference.signal(wanted[1][None]))
    assert least <= 17 * 32768
    for ring_bytes in (least, 40_000_000):
        assert_same_bits(plan.stream(raw, lambda: 1 << 20, input=Region(None, 0, ring_bytes)), whole)


@pytest.mark.parametrize(
    "chain",
    [
        "integrate count={n} | fir taps=1,1 | fir taps=1,2,1",
        "integrate count={n} | integrate count=2 | integrate count=2",
        "m = integrate count={n}; d = m | delay samples=1; expr m - d | fir taps=1,1,1",
        "m = integrate count={n} | repeat count={n}; expr x - m | integrate count={quarter}",
        "integrate count={n} | repeat count={n}",
        "psd size=64 hop=64 average={rows} | db | integrate count=2 | fir taps=1,-1",
    ],
)
def test_a_long_sum_takes_any_ring_from_the_least_that_was_measured(shredded, client, chain):
    """A larger ring lets shards hold longer sums, and must never make the job need more than it has."""
    rng, x = random.Random(chain), noise(0, 60_000, False)
    for n in rng.sample(range(700, 6000), 4):
        text = chain.format(n=n, rows=n // 64, quarter=n // 4)
        plan, whole = shredded.plan(text, format="rf32", rate=1e6), client.run(text, x)
        least = plan.measure(length=len(x)).least_input_ring
        for more in (0, 12 * n + 64, 24 * n + 64, 100 * n):
            y = plan.stream(x, lambda: 50_000, input=Region(None, 0, least + more))
            assert y.size
            assert_same_bits(y, whole)


def test_history_that_stays_on_the_device_is_the_jobs_own(client):
    """Shards share 1.2 MB. The second job has the same places in the same ring, with other samples."""
    plan = client.plan("delay samples=0,150000", rate=1e6)
    for seed, ring_bytes in enumerate([0, 0, 5_000_008, 5_000_008]):
        x = noise(seed, 5_000_001)
        y = plan.stream(x, lambda: 700_001, input=Region(None, 0, ring_bytes)) if ring_bytes else plan.batch(x)
        assert_same_bits(y, np.stack([x, np.pad(x, (150_000, 0))[: len(x)]], -1))
