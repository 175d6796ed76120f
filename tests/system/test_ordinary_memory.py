"""Arrays that are not shared: the threads that copy them, and the plans that `run` keeps."""

import ctypes as c
import errno
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gpudsp
import numpy as np
import pytest
from binding import Buffer, Client, check, lib
from gpudsp.native import COPY_WITH_THREADS, Result
from processes import Daemon, start_python, starts_python, wait_until
from reference import assert_same_bits
from signals import noise

LENGTHS = [0, 1, 5000, 300_001, 4_500_003]  # which are copied by one thread, by several, and through a stream


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    monkeypatch.setenv("GPUDSP_COPY_THREADS", "4")


def copying_threads():
    return {task for task in Path("/proc/self/task").iterdir() if name_of(task) == "gpudsp-copy\n"}


def name_of(task):
    try:
        return (task / "comm").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None


def run_in_c(plan, x):
    y, result = np.zeros(len(x) + 1, x.dtype), Result()
    check(lib.gpudsp_run(plan.handle, x.ctypes.data, len(x), y.ctypes.data, len(x), c.byref(result)))
    assert result.items == len(x) and y[-1] == 0
    return y[:-1]


# ---- C ----


@pytest.mark.parametrize("flags", [0, COPY_WITH_THREADS])
def test_the_library_has_threads_only_if_asked_and_until_it_closes(daemon, flags):
    before = copying_threads()
    with Client(daemon.socket, flags) as client:
        plan = client.plan("conj")
        for seed, length in enumerate(np.repeat(LENGTHS, 2)):
            x = noise(seed, length)
            assert_same_bits(run_in_c(plan, x), x.conj())
        wait_until(lambda: len(copying_threads() - before) == (3 if flags else 0), "the threads")
        for task in copying_threads() - before:
            blocked = int((task / "status").read_text().split("SigBlk:")[1].split()[0], 16)
            assert blocked >> (signal.SIGINT - 1) & 1
    wait_until(lambda: not copying_threads() - before, "the threads to end")


def test_a_small_run_leaves_other_batches_their_results(client):
    plan, source, target = client.plan("conj"), Buffer(client, 800), Buffer(client, 800)
    client.submit(plan.job(length=100, input=source.region(), output=target.region(), tag=7))
    assert_same_bits(run_in_c(plan, noise(0, 50)), noise(0, 50).conj())
    assert client.finish().tag == 7
    assert lib.gpudsp_wait(client.handle, 0, c.byref(Result())) == -errno.ENOENT


# ---- Python ----


@pytest.mark.parametrize("length", LENGTHS)
def test_a_call_that_is_repeated_gives_new_results_of_new_values(py, length):
    plan, inputs = py.plan("conj", "cf32"), [noise(seed, length) for seed in range(3)]
    for way in (plan, lambda x: py.run("conj | gain factor=1", x)):
        for x, y in zip(inputs, [way(x) for x in inputs]):
            assert_same_bits(y, x.conj())


def test_calls_that_look_alike_are_told_apart(py):
    x, chain = noise(0, (64, 64)), "fft size=8"
    calls = [(x, {}), (x.T, {}), (x[::-1], {}), (x[:32], {}), (x.astype(">c8"), {}), (x.view("f8"), {})]
    calls += [(x, {"axes": axes}) for axes in ("channel,time", "record,time", "time,record", "time,rx")]
    calls += [(x, {"rate": 2}), (x, {"rate": 2, "center": 5}), (x, {"rate": {"in": 3}}), (x, {"out_format": "cf64"})]
    calls += [(x.astype("c16"), {"format": "cf32"}), (x, {"outputs": "in"}), (x, {"outputs": ("in",)})]
    expected = []
    for array, options in calls:
        py._recent.clear()
        expected.append(py.run(chain, array, **options))
    for i in np.repeat(np.random.default_rng(0).integers(len(calls), size=100), 2):
        y = py.run(chain, calls[i][0], **calls[i][1])
        assert type(y) is type(expected[i])
        y, wanted = (y[0], expected[i][0]) if isinstance(y, tuple) else (y, expected[i])
        assert (y.shape, y.dtype, y.tobytes()) == (wanted.shape, wanted.dtype, wanted.tobytes())
        assert {k: v.tolist() for k, v in y.coords.items()} == {k: v.tolist() for k, v in wanted.coords.items()}


def test_changed_arrays_and_files_are_heeded(py, tmp_path):
    x, h = np.ones(4, "f4"), np.zeros(1)
    for gain in (2, 2, 3, 3, 2):
        h[0] = gain
        np.save(tmp_path / "h.npy", h)
        assert py.run("fir taps=@h", x, h=h)[0] == py.run(f"fir taps=@{tmp_path}/h.npy", x)[0] == gain


def test_a_configured_chain_is_looked_up_each_time():
    x = np.ones(4, "f4")
    with Daemon() as daemon, gpudsp.Client(daemon.socket) as py:
        for gain in (2, 3):
            daemon.reload(chains={"mine": {"chain": f"gain factor={gain}", "format": "rf32"}})
            assert py.run("mine", x)[0] == py.run("mine", x)[0] == gain


@pytest.mark.parametrize(
    ("chain", "value", "text"),
    [("shift freq=900", 1, "half the rate"), ("gain factor=2", np.nan, "non-finite"), ("fft size=64", 1, "empty")],
)
def test_every_repeat_warns(py, chain, value, text):
    for _ in range(3):
        with pytest.warns(gpudsp.ResultWarning, match=text) as caught:
            py.run(chain, np.full(10, value, "c8"), rate=1000)
        assert len(caught) == 1 and caught[0].filename == __file__


def test_few_plans_are_kept_and_none_after_closing():
    with Daemon() as daemon:
        with gpudsp.Client(daemon.socket) as py:
            for gain in range(40):
                py.run(f"gain factor={gain}", np.ones(4, "f4"))
            assert 0 < py.status()["plans"] <= 16
        del py
        daemon.wait_until_unused()


def test_kept_plans_give_way_at_the_daemons_limit():
    with Daemon(limits={"per_user": {"plans": 2}}) as daemon, gpudsp.Client(daemon.socket) as py:
        assert [py.run(f"gain factor={gain}", np.ones(1, "f4"))[0] for gain in range(6)] == list(range(6))
        plans = [py.plan(f"gain factor={gain}", "rf32") for gain in (7, 8)]
        with pytest.raises(gpudsp.Error, match="limit"):
            py.plan("conj", "rf32")
        assert plans[0]([1.0]) == 7


def test_a_large_plan_is_not_kept_even_if_the_daemon_has_it_ready():
    with Daemon() as daemon, gpudsp.Client(daemon.socket) as py:
        for _ in range(3):
            py.run("fir cutoff=100 width=10", np.ones(100, "f4"), rate=1e6)
            assert py.status()["plans"] == 0


@starts_python
def test_a_forked_child_does_not_write_to_its_parents_buffers(daemon):
    code = """import gpudsp, numpy as np, os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
plan = gpudsp.plan("gain factor=2", "rf32")
plan(np.ones(1024, "f4"))
if os.fork() == 0:
    os._exit(int(plan(np.full(1024, 7, "f4"))[0]))
status = os.waitstatus_to_exitcode(os.wait()[1])
print(status, sorted(np.asarray(buffer).view("f4").max().item() for buffer in plan._pool.free))"""
    assert start_python(code, daemon.socket, stdout=subprocess.PIPE).communicate()[0] == "14 [1.0, 2.0]\n"


def test_threads_repeat_one_call_at_once(py):
    inputs = [noise(seed, 300_000 if seed % 8 == 0 else 100) for seed in range(120)]
    with ThreadPoolExecutor(5) as threads:
        for x, y in zip(inputs, threads.map(lambda x: py.run("conj | gain factor=1", x), inputs)):
            assert_same_bits(y, x.conj())


def test_kept_buffers_give_way_at_the_limit_on_shared_memory():
    x = np.ones(1 << 18, np.complex64)
    with Daemon(limits={"shared_memory": "8MiB"}) as daemon, gpudsp.Client(daemon.socket) as client:
        for _ in range(3):
            assert np.array_equal(client.run("conj", x), x)
            assert client.empty(7 << 20, np.uint8).size == 7 << 20
