"""Kinds of fault that users of other signal-processing tools have met, each with its right value."""

import gpudsp
import numpy as np
import pytest
import reference
from binding import Client
from processes import DEVICE, SANITIZED, Daemon, resident_bytes
from reference import assert_close, assert_matches, assert_same_bits
from signals import noise


def test_index_products_past_32_bits(client):
    x = np.exp(2j * np.pi * 0.05 * np.arange(6_000_000)).astype(np.complex64)
    y = client.run("resample up=400 down=1333", x)
    expected = reference.apply("resample up=400 down=1333", reference.signal(x))
    assert len(y) == 1_800_451
    assert_close(y[1_611_016:], expected.then(expected.x[1_611_016:]))


@pytest.mark.parametrize("first", [2**32 // 3 - 1000, 2**32 - 1000, 2**32 + 5, 2**55 + 12345])
@pytest.mark.parametrize(
    ("chain", "up", "down"),
    [
        ("shift freq=123.4567k", 1, 1),
        ("shift freq=0.7 | fir cutoff=100k width=10k", 1, 1),
        ("shift freq=1k,-77.7k | decimate factor=3", 1, 3),
        ("shift freq=-77k | resample up=7 down=3", 7, 3),
        ("shift freq=-77k | decimate factor=10 | integrate count=3", 1, 30),
        ("channelize size=32 hop=24 depth=4", 1, 24),
        ("channelize size=5 hop=3 depth=4", 1, 3),
    ],
)
def test_indices_past_32_bits(client, chain, up, down, first):
    plan = client.plan(chain, rate=1e6)
    part = {"length": 2**60, "output_first": first, "output_count": 3000}
    sizes = plan.measure(**part)
    # The reference starts a whole number of every period before the input that the job needs.
    start = sizes.input_first // 480 * 480 - 480
    x = noise(first % 1000, sizes.input_first - start + sizes.input_count + 480)
    given = x[sizes.input_first - start :][: sizes.input_count]
    y = plan.batch(given, input_first=sizes.input_first, input_count=sizes.input_count, **part)
    expected = reference.apply(chain, reference.signal(x, first=start))
    assert_close(y, expected.then(expected.x[first - start * up // down :][:3000]))


@pytest.mark.parametrize(
    ("freq", "rate", "index", "value"), [("100k", 1e6, 10_000_000, 1), ("1", 100e6, 25_000_000, 1j)]
)
def test_oscillator_does_not_drift(client, freq, rate, index, value):
    y = client.run(f"shift freq={freq}", np.ones(index + 1, np.float32), rate=rate)
    assert abs(y[index] - value) < 1e-6


@pytest.mark.parametrize("count", [1, 33, 1025, 65537, 2**22])
def test_no_ceiling_on_taps(client, count):
    taps = noise(count, count, False)
    impulse = np.zeros(count + 10, np.float32)
    impulse[0] = 1
    assert_close(client.run("fir taps=@h", impulse, arrays={"h": taps}), reference.signal(np.pad(taps, (0, 10))))


def test_deep_filter_bank(client):
    x = noise(0, 20000)
    assert_matches(client.run("channelize size=64 depth=64", x), "channelize size=64 depth=64", x)


def test_channels_are_as_when_run_alone(client):
    x = noise(0, (5000, 2))
    alone = np.stack([client.run("resample up=8 down=1", channel) for channel in x.T], -1)
    assert_same_bits(client.run("resample up=8 down=1", x), alone)


@pytest.mark.parametrize(
    ("length", "up", "down", "count"), [(1, 1, 3, 1), (10, 2, 3, 7), (1000, 147, 160, 919), (1001, 3, 2, 1502)]
)
def test_output_length(client, length, up, down, count):
    assert len(client.run(f"resample up={up} down={down}", noise(0, length))) == count


@pytest.mark.parametrize("level", [1, 1e-30, 1e30])
def test_demodulating_silence(client, level):
    x = np.concatenate([np.zeros(100), -level * np.exp(-0.8j * np.pi * np.arange(50))]).astype(np.complex64)
    x[40:60] = complex(-0.0, -0.0)
    y = client.run("fm_demod", x)
    assert np.all(y[:101] == 0)
    np.testing.assert_allclose(y[101:], -2.513274, atol=1e-6)


def test_even_length_centring(client):
    y = client.run("fir taps=1,0,0,2 align=center", np.arange(1, 7, dtype=np.float32))
    assert y.tolist() == [2, 3, 6, 9, 12, 8]


@pytest.mark.parametrize(("size", "expected"), [(5, [0.2, 0.4, 0.4]), (4, [0.25, 0.5, 0.25])])
def test_one_sided_doubling(client, size, expected):
    y = client.run(f"psd size={size} window=boxcar", np.eye(size, dtype=np.float32)[0], rate=1)
    np.testing.assert_allclose(y, [expected], rtol=1e-6)


def test_integers_saturate(daemon):
    x = np.array([1.0, -1.0, 1.5, 0.5], np.float32).tobytes()
    done = daemon.run("run", "--format", "rf32", "--out-format", "ri16", "gain factor=1", "-", "-", stdin=x)
    assert np.frombuffer(done.stdout, "<i2").tolist() == [32767, -32768, 32767, 16384]
    assert "clipped 2 samples" in done.stderr


@pytest.mark.parametrize(
    ("chain", "most_spoilt"),
    [
        ("fir taps=1,2,3", 3),
        ("decimate factor=10", 21),
        ("resample up=3 down=2", 31),
        ("fir cutoff=100k width=10k", 8192),
        ("fm_demod", 2),
        ("stft size=64", 128),
        ("stft size=60", 120),
        ("psd size=64 average=100 op=max", 128),
    ],
)
def test_a_nan_spoils_only_its_neighbours(client, shredded, chain, most_spoilt):
    x = noise(0, 100_000)
    x[50_001] = np.nan
    y = client.run(chain, x)
    assert 0 < np.count_nonzero(~np.isfinite(y)) <= most_spoilt
    assert_same_bits(shredded.run(chain, x), y)
    assert client.result.non_finite == shredded.result.non_finite == 1


def test_non_finite_input_is_counted_once_and_reported(daemon, shredded):
    x = noise(0, 50_000, False)
    x[::101], x[7] = np.inf, np.nan
    shredded.run("decimate factor=7", x.reshape(5, -1), records=True)
    assert shredded.result.non_finite == 497
    assert "497 non-finite" in daemon.run("run", "--format", "rf32", "conj", "-", "-", stdin=x.tobytes()).stderr


@pytest.mark.parametrize("size", [256, 250])
def test_underflow_is_reported_and_gain_cures_it(daemon, size):
    x = noise(0, 10_000, False).astype(float) * 1e-21

    def run(chain):
        return daemon.run("run", "--format", "rf64", "--rate", "1M", chain, "-", "-", stdin=x.tobytes())

    assert "'gain'" in run(f"psd size={size}").stderr
    done = run(f"gain factor=1e21 | psd size={size}")
    assert "warning" not in done.stderr
    assert_matches(np.frombuffer(done.stdout, np.float32)[None], f"psd size={size}", x * 1e21)


@pytest.mark.parametrize(
    ("level", "chain", "warning", "cure"),
    [
        (1e-20, "fft size=4096 | db", "too small", 1e20),
        (1e-20, "magnitude | db", "too small", 1e20),
        (1e8, "fft size=4096 | power | power", "too large", 1e-8),
        (1e18, "fft size=4096 | power", "too large", 1e-18),
        (1e18, "fft size=4000 | power | integrate count=2", "too large", 1e-18),
        (1e20, "covariance", "too large", 1e-20),
    ],
)
def test_values_outside_float32_are_reported(daemon, level, chain, warning, cure):
    x = (noise(0, (8192, 2)) * level).astype(np.complex64)

    def said(chain):
        arguments = ["--format", "cf32", "--channels", "2", "--rate", "1M", chain, "-", "-"]
        return daemon.run("run", *arguments, stdin=x.tobytes()).stderr

    assert warning in said(chain)
    assert "warning" not in said(f"gain factor={cure} | {chain}")
    with gpudsp.Client(daemon.socket) as client, pytest.warns(gpudsp.ResultWarning, match=warning):
        client.run(chain, x, rate=1e6, axes="time,channel")


def test_long_sums_do_not_stall(client):
    y = client.run("integrate count=all", np.full(20_000_000, 0.1, np.float32))
    np.testing.assert_allclose(y, [0.1], rtol=1e-6)


def test_a_dropped_tail_is_reported(daemon, tmp_path):
    (tmp_path / "in").write_bytes(bytes(83))
    for source in (tmp_path / "in", "-"):
        done = daemon.run("run", "--format", "cf32", "conj", source, "-", stdin=bytes(83))
        assert len(done.stdout) == 80
        assert "last 3 bytes" in done.stderr


@pytest.mark.skipif(SANITIZED, reason="the sanitizer keeps freed memory")
def test_memory_levels_off_over_many_plans():
    """A GPU takes a tenth of a second to plan a new size, so it gets fewer."""
    count = 2000 if DEVICE == "cpu" else 300
    x = noise(0, 4100)
    with Daemon() as daemon, Client(daemon.socket) as client:
        pids = [daemon.process.pid, daemon.status()["devices"][0]["pid"]]
        used = []
        for i in range(count):
            size = 2000 + i * 997 % 2000
            assert_matches(client.run(f"fft size={size} window=hann", x), f"fft size={size} window=hann", x)
            if i + 1 in (count // 2, count):
                used.append(sum(map(resident_bytes, pids)))
        assert used[1] - used[0] < max(used[0] // 10, 8 << 20)
