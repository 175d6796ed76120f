"""How long other people's awkward work can hold up a live stream."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import tempfile
import time

import numpy as np
from binding import READABLE, Client, Error, Stream
from processes import KIND, Daemon, resident_bytes
from signals import noise
from timing import seconds

PIECE = 4096
PERIOD_S = 0.002
LOAD_S = float(os.environ.get("GPUDSP_BENCH_LOAD_S", 3 if KIND == "cuda" else 20))
MIB = 1 << 20

# The options and chain of a run that is interrupted after LOAD_S.
LOADS = {
    "fft size=16777213": [],
    "fir cutoff=100k width=1": [],
    "covariance | integrate count=all": ["--channels", "1024"],
    "stft size=65536 | power | peaks count=1024 radius=30000": [],
}


def listen(socket, orders):
    """Sends a piece every PERIOD_S and waits for its spectrum. Answers each order with the trips since the last."""
    data, trips = noise(0, PIECE).view(np.uint8), []
    with Client(socket) as client:
        stream = Stream(client.plan(f"shift freq=-250k | fft size={PIECE} | power", rate=2.048e6), priority=1)
        while True:
            started = time.perf_counter()
            assert stream.write(data) == len(data)
            stream.wait(READABLE)
            assert len(stream.read()) == 4 * PIECE
            trips.append(time.perf_counter() - started)
            if orders.poll(max(0, PERIOD_S - trips[-1])):
                orders.recv()
                orders.send(trips)
                trips = []


@contextlib.contextmanager
def live_stream(daemon):
    """Gives a function that returns the round trips since its last call. The stream has a process to itself."""
    ours, theirs = multiprocessing.Pipe()
    listener = multiprocessing.get_context("spawn").Process(target=listen, args=(daemon.socket, theirs))
    listener.start()

    def trips():
        ours.send(None)
        return np.array(ours.recv())

    try:
        trips()
        yield trips
    finally:
        listener.kill()


def start(daemon, *arguments, file="zeros", **options):
    description = ["--format", "cf32", "--rate", "1M", "--quiet"]
    return daemon.spawn("run", *description, *arguments, daemon.folder / file, "/dev/null", **options)


def interrupt(process):
    """How long Ctrl-C takes."""
    assert process.poll() is None, "the load ended too soon"
    process.send_signal(signal.SIGINT)
    return seconds(process.wait)


def many_sizes(daemon):
    started = time.perf_counter()
    for size in range(5001, 5021):
        assert start(daemon, f"fft size={size}", file="short").wait() == 0
    print(f"(the 20 runs took {time.perf_counter() - started:.1f} s)")


def one_long_run(daemon, *arguments):
    process = start(daemon, *arguments, stderr=subprocess.DEVNULL)
    time.sleep(LOAD_S)
    return interrupt(process)


def abandoned_plans(daemon):
    """Two of each of two users, if this is root; then somebody else's new plan."""
    users = [None, 65534] if os.geteuid() == 0 else [None, None]
    chains = [" | ".join(f"fir cutoff={100 + 10 * i + k}k width=2" for k in range(4)) for i in range(4)]
    slow = [start(daemon, chain, user=users[i % 2], stderr=subprocess.DEVNULL) for i, chain in enumerate(chains)]
    time.sleep(1)
    longest = max(map(interrupt, slow))
    with Client(daemon.socket) as client:
        planning = seconds(lambda: client.plan("fir cutoff=10k width=1k", rate=1e6))
    peak = resident_bytes(daemon.process.pid, "VmHWM")
    print(f"(a new plan then took {planning * 1e3:.0f} ms, and the daemon's peak was {peak / MIB:.0f} MiB)")
    return longest


def beside(name, load, *arguments):
    """Each load has a new daemon and an empty cache of kernels, so nothing that it needs is ready."""
    workers = 1 if KIND == "cuda" else os.cpu_count()
    with (
        tempfile.TemporaryDirectory() as cache,
        Daemon(workers, env={"CUDA_CACHE_PATH": cache}, socket_mode="0666") as daemon,
    ):
        for file, size in (("zeros", 1 << 42), ("short", 16 * MIB)):
            with open(daemon.folder / file, "wb") as sparse:
                sparse.truncate(size)
        with live_stream(daemon) as trips:
            time.sleep(0.5)
            trips()
            interruption = load(daemon, *arguments)
            daemon_settles = time.perf_counter() + 1.5
            while daemon.status()["jobs"] > 1 or time.perf_counter() < daemon_settles:
                time.sleep(0.2)
            times = trips() * 1e3
    ctrl_c = "" if interruption is None else f"{interruption * 1e3:.0f}"
    name = name.replace("|", r"\|")
    print(f"| {name} | {np.median(times):.2f} | {np.percentile(times, 99):.1f} | {times.max():.1f} | {ctrl_c} |")


def isolation():
    """A live stream's round trips beside each load, from before that starts until all of it has been let go."""
    print("| Beside | Median ms | 99th percentile | Worst | Ctrl-C ms |\n|---|---|---|---|---|")
    beside("Nothing", lambda _: None)
    beside("20 runs of `fft`, with sizes 5001 to 5020", many_sizes)
    for chain, options in LOADS.items():
        beside(f"`{chain}`", one_long_run, *options, chain)
    beside("Four slow plans of two users, abandoned", abandoned_plans)


def refusals():
    """How soon a chain that is past a limit is refused."""
    for operator, times in (("am_demod", 49), ("fir cutoff=100k width=4", 20)):
        with Daemon(devices=["cpu"]) as daemon, Client(daemon.socket) as client:
            started = time.perf_counter()
            try:
                client.plan(" | ".join([operator] * times), rate=2.4e6)
            except Error as error:
                taken, peak = time.perf_counter() - started, resident_bytes(daemon.process.pid, "VmHWM")
                print(f"{times} times {operator}: {taken * 1e3:.0f} ms, {peak / MIB:.0f} MiB; {error}")
