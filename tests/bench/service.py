"""What the daemon costs beside the arithmetic: delay, start-up, files, bookkeeping, memory and idling."""

import os
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import scipy.fft
from binding import Buffer, Client
from processes import KIND, TEST_PROGRAMS, Daemon, resident_bytes
from signals import noise
from timing import beside_the_link, median_seconds, seconds

GIB, MIB = 1 << 30, 1 << 20
FM = "shift freq=-250k | decimate factor=10 | fm_demod deviation=75k | resample rate=48k"


def batch(client, plan, size, **values):
    """A function that runs `size` bytes of cf32 through a plan that gives as many."""
    source, target = Buffer(client, size), Buffer(client, size)
    source.bytes.view(np.float32)[:] = np.resize(noise(0, 100_003, False), size // 4)
    job = plan.job(**{"length": size // 8, **values}, input=source.region(), output=target.region())
    return lambda: (client.submit(job), client.finish())


def small(cupy):
    """One 4096-point FFT at a time, and the size from which the GPU beats SciPy on one core."""
    with Daemon() as daemon, Client(daemon.socket) as client:
        subprocess.run(
            [TEST_PROGRAMS / "small_jobs"], env={**os.environ, "GPUDSP_SOCKET": str(daemon.socket)}, check=True
        )
        for length in (1 << 12, 1 << 13, 1 << 14, 1 << 15, 1 << 16, 1 << 18):
            x = noise(0, (length // 4096, 4096))
            ours = median_seconds(batch(client, client.plan("fft size=4096"), 8 * length), 300)
            print(
                f"{length:8} samples: {ours * 1e6:.0f} us from Python; SciPy {median_seconds(lambda x=x: scipy.fft.fft(x), 300) * 1e6:.0f} us"
            )
    print(f"CuPy in process: {cupy.small_fft_seconds() * 1e6:.0f} us")


def records():
    """100,000 records of 1024 samples in one batch."""
    size = 100_000 * 1024 * 8
    with Daemon() as daemon, Client(daemon.socket) as client:
        run = batch(client, client.plan("fft size=1024"), size, length=1024, records=100_000)
        print(f"{100 * beside_the_link(run, size, size)[1]:.1f}% of the ceiling")


def start():
    """A new process's first spectrum, and a configured chain's first job."""
    with Daemon(chains={"warm": {"chain": "fft size=1000", "format": "cf32"}}) as daemon:
        with Client(daemon.socket) as client:
            run = batch(client, client.plan("warm", format=""), 32_000)
            times = [seconds(run) for _ in range(10)]
        print(f"a configured chain: first job {times[0] * 1e3:.2f} ms, tenth {times[9] * 1e3:.2f} ms")
        path = daemon.folder / "in"
        noise(0, 1_000_000).tofile(path)
        ours = median_seconds(
            lambda: daemon.run("run", "--format", "cf32", "--rate", "1M", "psd size=4096", path, "-"), 15
        )
        script = (
            f"import numpy as np, cupy as cp; x = cp.asarray(np.fromfile('{path}', np.complex64));"
            "(abs(cp.fft.fft(x[:999424].reshape(-1, 4096))) ** 2).mean(0).get()"
        )
        theirs = median_seconds(lambda: subprocess.run([sys.executable, "-c", script], check=True), 3)
    print(
        f"a million samples: gpudsp run {ours * 1e3:.1f} ms, a new CuPy process {theirs * 1e3:.0f} ms: {theirs / ours:.0f} times"
    )


def core_seconds(pids):
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def loop():
    """The shards that the daemon's loop hands out, and what it and its workers use when idle."""
    with Daemon(devices=["cpu"] * min(8, os.cpu_count()), shard_size="1KiB") as daemon, Client(daemon.socket) as client:
        print(
            f"{256 * MIB / 1024 / median_seconds(batch(client, client.plan('conj'), 256 * MIB), 1):.0f} shards a second"
        )
    with Daemon() as daemon, Client(daemon.socket) as client:
        client.run("conj", noise(0, 1_000_000))
        pids = [daemon.process.pid, client.status()["devices"][0]["pid"]]
        time.sleep(1)
        threads = [thread for pid in pids for thread in os.listdir(f"/proc/{pid}/task")]
        before = core_seconds(threads)
        time.sleep(4)
        print(f"idle, with a {KIND} worker: {(core_seconds(threads) - before) / 4 * 100:.3f}% of a core")


def live():
    """An FM chain on the CPU, paced in real time in pieces of 1 ms, with --latency 20ms."""
    data, sent, lags, output = np.random.default_rng(0).bytes(2 * 2400 * 5000), [], [], b""
    description = ["--format", "cu8", "--rate", "2.4M", "--quiet"]

    def pace(pipe):
        started = time.perf_counter() + 0.5
        for i in range(5000):
            time.sleep(max(0, started + i / 1000 - time.perf_counter()))
            sent.append(time.perf_counter())
            pipe.write(data[4800 * i : 4800 * (i + 1)])
        pipe.close()

    with Daemon(devices=["cpu"]) as daemon:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with daemon.spawn("run", *description, "--latency", "20ms", FM, "-", "-", **pipes) as process:
            threading.Thread(target=pace, args=[process.stdin]).start()
            while piece := process.stdout.read(MIB):
                lags.append(time.perf_counter() - sent[len(output) // 4 // 48])  # of the piece's oldest sample
                output += piece
        (daemon.folder / "in").write_bytes(data)
        assert output == daemon.run("run", *description, FM, daemon.folder / "in", "-").stdout
    print(f"lag: median {statistics.median(lags) * 1e3:.1f} ms, longest {max(lags) * 1e3:.1f} ms; the file run's bits")


def pipe():
    """Peak memory of the CLI, the daemon and a CPU worker together, for a short pipe and a long one."""
    for gibibytes in (1, 10):
        arguments = ["--format", "cf32", "--rate", "1M", "--quiet", "psd size=1024 hop=1024", "-", "/dev/null"]
        with Daemon(devices=["cpu"]) as daemon, daemon.spawn("run", *arguments, stdin=subprocess.PIPE) as process:
            block = bytes(MIB)
            for _ in range(1024 * gibibytes):
                process.stdin.write(block)
            pids = [process.pid, daemon.process.pid, daemon.status()["devices"][0]["pid"]]
            print(f"{gibibytes} GiB: {sum(resident_bytes(pid, 'VmHWM') for pid in pids) / MIB:.1f} MiB")
