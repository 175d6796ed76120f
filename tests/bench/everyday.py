"""gpudsp as people call it: on ordinary NumPy arrays, and on files."""

import functools
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import gpudsp
import numpy as np
from processes import Daemon
from throughput import bench
from timing import median_seconds, seconds
from workloads import RATE, WORKLOADS, Workload

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
FFT, PSD = (next(w for w in WORKLOADS if w.name == name) for name in ("fft", "psd"))
DECIMATE = Workload("decimate", "cf32", "decimate factor=10")
WATERFALL = "psd size=4096 average=4"


def chain_for(workload, size):
    """CuPy's psd also averages the frames that make no whole row, so on a short input ours has to."""
    return "psd size=4096" if workload is PSD and size <= 8 * MIB else workload.chain


def arrays(cupy):
    """`gpudsp.run` on ordinary arrays, in turns with plain CuPy."""
    print("| Input | Chain | gpudsp GB/s | Plain CuPy GB/s | Times CuPy |\n|---|---|---|---|---|")
    with Daemon() as daemon, mock.patch.dict(os.environ, GPUDSP_SOCKET=str(daemon.socket)):
        for name, size, rounds in (("512 MiB", 512 * MIB, 1), ("8 MiB", 8 * MIB, 20), ("512 KiB", 512 * KIB, 100)):
            for workload in (FFT, PSD, DECIMATE):
                x = workload.noise(size)
                chain = chain_for(workload, size)
                run = functools.partial(gpudsp.run, chain, x, RATE, format=workload.format)
                plain = cupy.plain(workload, x)
                turns = [(median_seconds(run, rounds), median_seconds(plain, rounds)) for _ in range(5)]
                ours, theirs = size / np.median(turns, 0) / 1e9
                print(f"| {name} | {chain} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")
        gpudsp.default_client().close()


def python():
    """The Python package with shared arrays, in turns with `gpudsp bench`, which is a C client."""
    with Daemon() as daemon, gpudsp.Client(daemon.socket) as client:
        for workload in (FFT, PSD):
            plan, stored = client.plan(workload.chain, workload.format, rate=RATE), workload.noise(GIB)
            x = client.empty(stored.shape, stored.dtype)
            x[:] = stored
            run = functools.partial(
                plan, x, out=client.empty(plan.output_shape(GIB // workload.sample_bytes), plan.output.dtype)
            )
            turns = [
                (bench(daemon, "--rounds", 7, workload.name)[0]["bytes_per_second"], GIB / median_seconds(run, 15))
                for _ in range(3)
            ]
            in_c, in_python = np.median(turns, 0) / 1e9
            print(f"{workload.name}: C {in_c:.1f} GB/s, Python {in_python:.1f} ({100 * in_python / in_c:.0f}%)")


def write_noise(path, workload, size):
    block = workload.noise(64 * MIB)
    with path.open("wb") as file:
        for _ in range(size // block.nbytes):
            file.write(block)


def seconds_to_make(path, work):
    """Removing the file again is not timed."""
    taken = seconds(work)
    path.unlink()
    return taken


def time_files(daemon, folder):
    source, picture, copy = folder / "in", folder / "out.png", folder / "out"

    def run(workload, chain, target):
        return lambda: daemon.run("run", "--format", workload.format, "--rate", "1M", chain, source, target)

    write_noise(source, PSD, 8 * GIB)
    spectra = 8 * GIB / median_seconds(run(PSD, PSD.chain, "/dev/null"), 3)
    waterfall = 8 * GIB / median_seconds(run(PSD, WATERFALL, picture), 3)
    write_noise(source, FFT, 2 * GIB)
    ways = [run(FFT, FFT.chain, copy), lambda: subprocess.run(["cp", "--reflink=never", source, copy], check=True)]
    turns = [[seconds_to_make(copy, way) for way in ways] for _ in range(3)]
    return spectra, waterfall, *(2 * GIB / statistics.median(times) for times in zip(*turns))


def file():
    """The CLI, from its start to its end, on files that are in memory: 8 GiB to psd, and 2 GiB to a file."""
    print("| Files in | psd GB/s | Waterfall GB/s | fft to a file GB/s | cp GB/s |\n|---|---|---|---|---|")
    with Daemon() as daemon:
        for place in ("/dev/shm", tempfile.gettempdir()):
            if shutil.disk_usage(place).free < 9 * GIB:
                print(f"| {place} | it has no room | | | |")
                continue
            with tempfile.TemporaryDirectory(dir=place) as folder:
                print(f"| {place} |", *(f"{rate / 1e9:.1f} |" for rate in time_files(daemon, Path(folder))))
