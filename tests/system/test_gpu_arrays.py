"""Inputs and outputs that stay on the GPU, from Python. They are held to the bits of a run from host memory."""

import copy
import gc
import os
import pickle

import gpudsp
import numpy as np
import pytest
from gpu_library import gpu_daemon
from gpudsp.arrays import array_names
from operators import CASES
from reference import assert_same_bits
from signals import noise

RATE = 1e6
CHAIN = "shift freq=1k | decimate factor=3 | stft size=64 | power"
X = noise(0, 100_003)


def at_the_end_of_its_pages(client, xp, shape, dtype):
    """An array that ends where its allocation does, and that allocation's bytes before it, which are all 0xA5."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    pages = (size + 4096 >> 21) + 1 << 21
    whole = xp.from_dlpack(client.empty(pages // np.dtype(dtype).itemsize, dtype, device=0))
    whole[:] = xp.asarray(np.full(pages, 0xA5, np.uint8).view(dtype))
    first = (pages - size) // np.dtype(dtype).itemsize
    return whole[first:].reshape(shape), whole[:first]


@pytest.fixture(scope="module")
def tiny_shards():
    with gpu_daemon(min(2, int(os.environ.get("GPUDSP_TEST_WORKERS", "2"))), shard_size="3KiB") as running:
        yield running
        assert not any(device["restarts"] for device in running.status()["devices"])


@pytest.mark.filterwarnings("ignore::gpudsp.ResultWarning")
@pytest.mark.parametrize("chain", CASES)
def test_every_operator_works_in_place_and_touches_nothing_else(tiny_shards, on_gpu, xp, chain):
    arrays = {name: CASES[chain][name] for name in array_names(chain)}
    with gpudsp.Client(tiny_shards.socket) as shredded:
        for client, x in [(on_gpu, noise(1, 4999, False)), (on_gpu, X), (shredded, noise(2, (20_011, 3)))]:
            expected = on_gpu.run(chain, x, RATE, arrays=arrays)
            source, _ = at_the_end_of_its_pages(client, xp, x.shape, x.dtype)
            target, margin = at_the_end_of_its_pages(client, xp, expected.shape, expected.dtype)
            source[:] = xp.asarray(x)
            for _ in range(2):  # once its memory is imported, a small job takes a quick lane
                y = client.run(chain, source, RATE, arrays=arrays, out=target)
                assert_same_bits(y.to_numpy(), expected)
            assert_same_bits(source.get(), x)
            assert np.all(margin.get().view(np.uint8) == 0xA5)


@pytest.mark.parametrize("chain", [CHAIN, "fir cutoff=100k width=5k", "psd size=256"])
def test_a_live_job_gives_the_same_bits(on_gpu, xp, chain):
    y = on_gpu.run(chain, xp.asarray(X), RATE, priority="live")
    assert_same_bits(y.to_numpy(), on_gpu.run(chain, X, RATE))


@pytest.mark.parametrize("length", [0, 1, 5000, 6_000_011])
@pytest.mark.parametrize(("starts_on_gpu", "device"), [(True, None), (True, "cpu"), (False, 0), (False, "cuda:0")])
@pytest.mark.filterwarnings("ignore:a result is empty")
def test_each_way_between_the_host_and_the_gpu(on_gpu, xp, starts_on_gpu, device, length):
    x = noise(3, length)
    given, expected = xp.asarray(x) if starts_on_gpu else x, on_gpu.run(CHAIN, x, RATE)
    plan = on_gpu.plan(CHAIN, x.dtype, rate=RATE)
    results = [on_gpu.run(CHAIN, given, RATE, device=device), plan(given, device=device)]
    for y in [*results, plan.submit(given, device=device).result()]:
        assert isinstance(y, gpudsp.Signal if device == "cpu" else gpudsp.GpuArray)
        assert_same_bits(np.asarray(y), expected)


def test_a_repeated_small_call_goes_where_it_is_told_each_time(on_gpu):
    plan = on_gpu.plan("conj", X.dtype)
    for device in (None, None, 0, 0, None, "cpu", 0):
        for y in (plan(X[:100], device=device), on_gpu.run("conj | conj", X[:100], device=device)):
            assert isinstance(y, gpudsp.GpuArray) == (device == 0)


def test_a_result_has_labels_and_brings_them_to_the_next_chain(on_gpu, xp):
    y, expected = (on_gpu.run(CHAIN, x, RATE, center=1e8) for x in (xp.asarray(X), X))
    assert (y.shape, y.dtype, len(y), y.device) == (expected.shape, expected.dtype, len(expected), 0)
    assert (y.rate, y.center, y.unit, y.axes[0].name) == (expected.rate, expected.center, "power", "freq")
    for name, values in expected.coords.items():
        assert_same_bits(y.coords[name], values)
        assert_same_bits(y.to_numpy().coords[name], values)
    chain = "select axis=freq from=100MHz | db"
    assert_same_bits(on_gpu.run(chain, y).to_numpy(), on_gpu.run(chain, expected))
    assert not hasattr(on_gpu.empty(3, device=0), "rate")


def test_shared_arrays_are_not_copied_and_results_are_lent_in_place(on_gpu, xp):
    x, out = (on_gpu.empty(len(X), device=0) for _ in range(2))
    xp.from_dlpack(x)[:] = xp.asarray(X)
    pool = on_gpu._pool.on_gpus
    y = on_gpu.run("conj", x, out=out)
    on_gpu.run("conj", xp.from_dlpack(x)[7:], out=xp.from_dlpack(out)[7:])
    assert len(pool._in_use) == 2 and not pool.free
    xp.from_dlpack(y)[:1] = xp.asarray(X[:1])
    assert_same_bits(out.to_numpy(), np.concatenate([X[:1], X[1:].conj()]))


def test_what_another_library_has_taken_outlasts_our_array_and_the_client(daemon_on_gpu, xp):
    with gpudsp.Client(daemon_on_gpu.socket) as client:
        taken = [xp.from_dlpack(client.run(f"gain factor={k}", X, device=0)) for k in (1, 2, 4, 8, 16, 32)]
    del client
    gc.collect()
    for power, y in enumerate(taken):
        assert_same_bits(y.get(), X * np.float32(2**power))


def test_memory_is_used_again_and_little_is_kept(on_gpu, xp):
    x, pool = xp.asarray(X), on_gpu._pool.on_gpus
    addresses = {on_gpu.run("conj", x)._address for _ in range(20)}
    assert len(addresses) <= 2
    held = [on_gpu.run("conj", x) for _ in range(10)]
    assert len({y._address for y in held}) == 10
    del held
    assert len(pool.free) == pool.MOST_KEPT
    on_gpu.close()
    assert not pool.free


def test_an_array_of_one_client_serves_another(daemon_on_gpu, on_gpu):
    with gpudsp.Client(daemon_on_gpu.socket) as other:
        assert_same_bits(other.run("conj", on_gpu.run("conj", X, device=0)).to_numpy(), X)


CUBE = noise(4, (3, 1000, 4))
PAIRS = np.random.default_rng(5).integers(-30000, 30000, (2, 3000, 2), np.int16)


@pytest.mark.parametrize(
    ("x", "key", "options"),
    [
        (X, np.s_[1::3], {}),
        (CUBE, np.s_[0, :, 1], {}),
        (X.astype(np.complex128), np.s_[:], {}),
        (X.real.astype(np.float16), np.s_[1:], {}),
        (CUBE, np.s_[:], {"axes": "record,time,channel"}),
        (CUBE, np.s_[:, :, 0], {"axes": "channel,time"}),
        (CUBE, np.s_[:], {"axes": "rx,time,record"}),
        (CUBE, np.s_[:, ::2, 1:], {"axes": "time,record,rx"}),
        (CUBE, np.s_[:1], {"axes": "rx,time,record"}),
        (PAIRS, np.s_[:], {"axes": "channel,time", "format": "ci16"}),
        (PAIRS, np.s_[1], {"format": "ci16", "out_format": "ci8"}),
        (PAIRS.reshape(-1), np.s_[::2], {"format": "ci12", "out_format": "ci4"}),
    ],
)
@pytest.mark.filterwarnings("ignore:clipped")
def test_any_layout_and_format(on_gpu, xp, x, key, options):
    chain = "decimate factor=2 | gain factor=0.1"
    expected = on_gpu.run(chain, x[key], **options)
    assert_same_bits(on_gpu.run(chain, xp.asarray(x)[key], **options).to_numpy(), expected)


def test_samples_that_are_not_aligned(on_gpu, xp):
    flat = PAIRS.reshape(-1)
    x, out = (xp.from_dlpack(on_gpu.empty(len(flat) + 1, np.int16, device=0))[1:] for _ in range(2))
    x[:] = xp.asarray(flat)
    for _ in range(2):  # the second may take a quick lane
        y = on_gpu.run("gain factor=1", x, format="ci16", out_format="ci16", out=out.reshape((-1, 2)))
        assert_same_bits(y.to_numpy().reshape(-1), flat)


def test_a_graph_with_ports_in_both_places(on_gpu, xp):
    chain, ref = "d = expr x - ref; total = d | fir taps=@h | psd size=256 scaling=spectrum", noise(6, len(X))
    h = noise(7, 40)
    expected = on_gpu.run(chain, X, inputs={"ref": ref}, outputs=("d", "total"), h=h[::2])
    out = (None, np.empty_like(expected[1]))
    d, total = on_gpu.run(
        chain, xp.asarray(X), inputs={"ref": ref}, outputs=("d", "total"), out=out, h=xp.asarray(h)[::2]
    )
    assert_same_bits(d.to_numpy(), expected[0])
    assert_same_bits(total, expected[1])


def test_a_sum_of_a_long_record_ends_on_the_gpu(tiny_shards, on_gpu, xp):
    x = noise(8, 3_000_000)
    with gpudsp.Client(tiny_shards.socket) as client:
        assert_same_bits(
            client.run("psd size=256", xp.asarray(x), RATE).to_numpy(), on_gpu.run("psd size=256", x, RATE)
        )


def test_non_finite_input_is_counted(on_gpu, xp):
    x = X.copy()
    x[[0, 40_000, 40_001, -1]] = np.nan, np.inf, np.nan, complex(0, np.inf)
    with pytest.warns(gpudsp.ResultWarning, match="^4 non-finite"):
        on_gpu.run("decimate factor=3", xp.asarray(x))
    records = noise(9, (2_000_000, 3), False)
    records[::999, 1] = np.nan
    with pytest.warns(gpudsp.ResultWarning, match="^2003 non-finite"):
        on_gpu.run("gain factor=2", xp.asarray(records), axes="record,time")


def test_a_big_endian_result_feeds_the_next_chain(on_gpu):
    y, expected = (on_gpu.run("gain factor=0.1", X, out_format="ci16_be", device=device) for device in (0, "cpu"))
    assert_same_bits(on_gpu.run("conj", y).to_numpy(), on_gpu.run("conj", expected))


def test_an_array_on_the_host_that_cannot_be_lent_is_still_read(on_gpu):
    class LikeArrow:
        def __array__(self, dtype=None, copy=None):
            return X

        def __dlpack_device__(self):
            raise TypeError("it has nulls")

    assert_same_bits(on_gpu.run("conj", LikeArrow()), X.conj())


def test_a_chain_that_has_an_array_named_device_keeps_it(on_gpu):
    assert_same_bits(on_gpu.run("fir taps=@device", X, device=[2.0]), 2 * X)


def test_mistakes_are_named(on_gpu, xp):
    x, plan = xp.asarray(X), on_gpu.plan("conj", X.dtype)
    shared = on_gpu.run("conj", X[:100_000].reshape(4, -1), axes="record,time", device=0)
    for mistake, words in [
        (lambda: plan(xp.asarray(X.astype(complex))), "complex128.*not converted"),
        (lambda: on_gpu.run("conj", xp.asarray(np.arange(5))), "int64 is not a type of sample"),
        (lambda: plan(x, out=xp.asarray(X)), "empty"),
        (lambda: plan(x, out=on_gpu.empty(5, device=0)), "with the shape"),
        (lambda: plan(shared, axes="record,time", out=shared), "overlap"),
        (lambda: on_gpu.run("conj", shared, axes="channel,time"), "must be contiguous"),
        (lambda: plan(x, device="gpu"), "device= takes"),
        (lambda: on_gpu.empty(3, object, device=0), "cannot hold"),
        (lambda: plan(x, device=-1), "device= takes"),
    ]:
        with pytest.raises(gpudsp.InputError, match=words):
            mistake()
    with pytest.raises(gpudsp.Error, match="cannot take 8796093022208 bytes of GPU 0"):
        on_gpu.empty(1 << 40, device=0)
    for copier in (pickle.dumps, copy.copy, copy.deepcopy):
        with pytest.raises(TypeError, match="to_numpy"):
            copier(shared)
