"""Buffers on a GPU, as the C API and the daemon see them: streams, faults, and daemons that have another GPU."""

import ctypes as c
import errno
import gc
import os
import signal
import socket
import subprocess

import gpudsp
import numpy as np
import pytest
from binding import ENDED, READABLE, WRITABLE, Client, Error, Stream, check, lib
from gpu_library import gpu_daemon
from gpudsp.native import POINTER, GpuMemory, Region, library
from processes import TEST_PROGRAMS, Daemon, descriptor_count, python_environment, wait_until
from reference import assert_same_bits
from signals import noise

CHAIN = "shift freq=1k | decimate factor=3 | psd size=4096 hop=256 | db"
X = noise(0, 1_000_000)
PAGE = 1 << 21


def import_buffer(client, **fields):
    handle = POINTER()
    check(lib.gpudsp_buffer_import(client.handle, c.byref(GpuMemory(**fields)), c.byref(handle)))
    return handle


@pytest.fixture
def new_buffer(xp):
    gpu, addresses = gpudsp.cuda.gpu(0), []

    def make(client, claimed=PAGE):
        address, fd = gpu.allocate(PAGE)
        addresses.append(address)
        with open(fd):
            return import_buffer(client, fd=fd, bytes=claimed, gpu_uuid=tuple(gpu.uuid), data=address)

    yield make
    for address in addresses:
        gpu.free(address, PAGE)


@pytest.mark.parametrize("priority", [0, 1])
def test_a_stream_whose_rings_are_on_the_gpu(daemon_on_gpu, new_buffer, priority):
    gpu, chain, address = gpudsp.cuda.gpu(0), "decimate factor=3", POINTER()
    with Client(daemon_on_gpu.socket) as client:
        expected, rest, pieces = client.run(chain, X), X, []
        rings = [Region(new_buffer(client), 8, size) for size in (800_008, 160_008)]
        stream = Stream(client.plan(chain), input=rings[0], output=rings[1], priority=priority)
        while not stream.wait(READABLE | WRITABLE) & ENDED:
            if count := min(check(lib.gpudsp_stream_reserve(stream.handle, c.byref(address))), len(rest), 30_001):
                gpu.copy(address.value, rest.ctypes.data, 8 * count)
                gpu.wait()
                check(lib.gpudsp_stream_commit(stream.handle, count))
                if not len(rest := rest[count:]):
                    stream.finish()
            if count := check(lib.gpudsp_stream_peek(stream.handle, c.byref(address))):
                pieces.append(np.empty(count, X.dtype))
                gpu.copy(pieces[-1].ctypes.data, address.value, 8 * count)
                check(lib.gpudsp_stream_release(stream.handle, count))
        assert_same_bits(np.concatenate(pieces), expected)


def test_what_is_not_a_gpus_memory_is_refused_and_harms_no_worker(daemon_on_gpu, new_buffer):
    uuid = tuple(gpudsp.cuda.gpu(0).uuid)
    with Client(daemon_on_gpu.socket) as client, socket.socket(socket.AF_UNIX) as other, open(os.devnull) as null:
        for fd, size, words in [(other.fileno(), PAGE, "not that of"), (-1, PAGE, "no open"), (0, 0, "0 bytes")]:
            with pytest.raises(Error, match=words):
                import_buffer(client, fd=fd, bytes=size, gpu_uuid=uuid)
        false, true = import_buffer(client, fd=null.fileno(), bytes=PAGE, gpu_uuid=uuid), new_buffer(client)
        plan = client.plan("conj")
        for source, words in [(false, "cannot map a buffer on the GPU"), (true, "overlap")]:
            client.submit(plan.job(length=100, input=Region(source), output=Region(true)))
            with pytest.raises(Error, match=words):
                client.finish()
        assert client.status()["shared_bytes"] == 0 and client.status()["devices"][0]["restarts"] == 0


@pytest.mark.gpu
def test_a_size_that_is_not_the_allocations_fails_only_its_job(daemon_on_gpu, new_buffer):
    with Client(daemon_on_gpu.socket) as client:
        regions = Region(new_buffer(client, 2 * PAGE), PAGE), Region(new_buffer(client))
        client.submit(client.plan("conj").job(length=100, input=regions[0], output=regions[1]))
        with pytest.raises(Error, match="one whole allocation"):
            client.finish()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("cue", ["sticky", "total-kill", "gate"])
def test_a_worker_that_dies_loses_nothing(on_gpu, xp, workers, cue):
    chain = f"a = decimate factor=2; b = in | {CHAIN}"
    with gpu_daemon(workers, faulty=True, shard_size="8KiB") as daemon, gpudsp.Client(daemon.socket) as client:
        plan, cued = client.plan(chain, X.dtype, rate=1e6, outputs=("a", "b")), daemon.cue(cue)
        job = plan.submit(xp.asarray(X))
        if cue == "gate":
            wait_until(lambda: list(daemon.folder.glob("busy-*")), "a shard")
            os.kill(daemon.status()["devices"][0]["pid"], signal.SIGKILL)
            cued.unlink()
        for y, expected in zip(job.result(), on_gpu.run(chain, X, 1e6, outputs=("a", "b"))):
            assert_same_bits(y.to_numpy(), expected)
        assert daemon.status()["retries"] >= 1


def test_ctrl_c_as_a_job_is_submitted_leaves_its_output_out_of_use(xp, monkeypatch):
    with gpu_daemon(faulty=True) as daemon, gpudsp.Client(daemon.socket) as client:
        plan, gate, submit = client.plan("conj", X.dtype), daemon.cue("gate"), library().gpudsp_submit

        def interrupted(*arguments):
            submit(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(library(), "gpudsp_submit", interrupted)
            plan(xp.asarray(X))
        gc.collect()
        fresh = [xp.from_dlpack(client.empty(len(X), device=0)) for _ in range(2)]
        for y in fresh:
            y[:] = xp.asarray(X)
        gate.unlink()
        wait_until(lambda: client.status()["jobs"] == 0, "the abandoned job")
        for y in fresh:
            assert_same_bits(y.get(), X)


@pytest.mark.parametrize("kept_on", [0, "cpu"])
@pytest.mark.parametrize("wanted_on", [0, "cpu"])
def test_kept_memory_gives_way_at_the_daemons_limit(xp, kept_on, wanted_on):
    with gpu_daemon(limits={"buffers": 4}) as daemon, gpudsp.Client(daemon.socket) as client:
        assert_same_bits(np.asarray(client.run("conj", X, device=kept_on)), X.conj())
        held = [client.empty(PAGE, device=wanted_on) for _ in range(4)]
        with pytest.raises(gpudsp.Error, match="limits.buffers"):
            client.empty(PAGE, device=wanted_on)
        assert [x.nbytes for x in held] == [8 * PAGE] * 4


def test_a_daemon_that_is_still_starting_is_waited_for(on_gpu, xp):
    with gpu_daemon(wait=False) as daemon:
        wait_until(daemon.socket.exists)
        with gpudsp.Client(daemon.socket) as client:
            assert_same_bits(client.run("conj", xp.asarray(X)).to_numpy(), X.conj())


def test_the_daemon_and_its_worker_let_go_of_all_that_a_client_had(xp):
    with gpu_daemon() as daemon:
        pids = [daemon.process.pid, daemon.status()["devices"][0]["pid"]]
        daemon.wait_until_unused()
        before = [descriptor_count(pid) for pid in pids]
        with Client(daemon.socket) as client:
            gpu = gpudsp.cuda.gpu(0)
            address, fd = gpu.allocate(PAGE)
            buffers = [import_buffer(client, fd=fd, bytes=PAGE, gpu_uuid=tuple(gpu.uuid)) for _ in range(40)]
            os.close(fd)
            for source, target in zip(buffers[::2], buffers[1::2]):
                client.submit(client.plan("conj").job(length=9, input=Region(source), output=Region(target, 4096)))
        gpu.free(address, PAGE)
        wait_until(lambda: all(descriptor_count(pid) < count + 10 for pid, count in zip(pids, before)), "the closing")


def test_a_daemon_with_no_gpu_says_so(xp):
    with Daemon(devices=["cpu"]) as daemon, gpudsp.Client(daemon.socket) as client:
        with pytest.raises(gpudsp.Error, match="the memory is on GPU-.*, but the daemon works on no GPU") as caught:
            client.run("conj", xp.asarray(X))
        assert caught.value.errno == errno.ENODEV and client.status()["devices"][0]["uuid"] is None


@pytest.mark.host
def test_a_host_with_no_driver_says_so(py, monkeypatch):
    monkeypatch.setattr(gpudsp.cuda, "DRIVER", "libcuda-that-is-absent.so.1")
    monkeypatch.setattr(gpudsp.cuda, "driver", gpudsp.cuda.driver.__wrapped__)
    for use in (lambda: py.empty(5, device=0), lambda: py.run("conj", X, device="cuda")):
        with pytest.raises(gpudsp.Error, match="this host has no GPU"):
            use()


@pytest.mark.host
class TestSeveralGpus:
    @pytest.fixture
    def three(self, xp):
        with gpu_daemon(devices=["cuda:1", "cuda:0", "cpu", "cuda:0"], shard_size="8KiB") as daemon:
            yield daemon

    @pytest.fixture
    def py(self, three):
        with gpudsp.Client(three.socket) as client:
            yield client

    def test_only_the_workers_on_its_gpu_run_a_job(self, py, xp):
        assert_same_bits(py.run("conj", xp.asarray(X)).to_numpy(), X.conj())
        assert [device["shards"] > 0 for device in py.status()["devices"]] == [False, True, False, True]
        assert py.status()["devices"][0]["uuid"] == "GPU-02020202-0202-0202-0202-020202020202"

    def test_another_gpu_or_two_at_once_are_refused(self, py, xp):
        with pytest.raises(gpudsp.Error, match="on GPU-0303.*works on other GPUs: GPU-0.*, GPU-0"):
            py.run("conj", X, device=2)
        with pytest.raises(gpudsp.InputError, match="two different GPUs"):
            py.run("conj", xp.asarray(X), device=1)

    def test_a_gpu_that_cannot_come_back_fails_its_jobs_alone(self, three, py):
        broken, y = three.cue("unopenable-1"), py.run("conj", X, device=1)
        three.cue("sticky")
        for _ in range(2):
            with pytest.raises(gpudsp.Error, match="on GPU-0202.*not working.*fallen off the bus"):
                py.run("conj", y)
        assert_same_bits(py.run("conj", X), X.conj())
        broken.unlink()
        three.wait_for_workers()
        assert_same_bits(py.run("conj", y).to_numpy(), X)


@pytest.mark.gpu
def test_the_example_in_c(daemon):
    said = subprocess.check_output([TEST_PROGRAMS / "stay_on_gpu"], env=python_environment(daemon.socket), text=True)
    assert said == "1024 spectra, with 1024 at 0 Hz\n"
