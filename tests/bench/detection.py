"""`gpudsp detect` beside a plain spectrum of the same file."""

import functools
import shutil
import tempfile
from pathlib import Path

import band
import numpy as np
from processes import DEVICE, Daemon
from timing import seconds

PSD = "psd size=4096 average=1024"
BLOCK_SAMPLES = 1 << 24
FILE_BYTES = 512 << 20 if DEVICE == "cpu" else 8 << 30


def write_band(path, count):
    """One block again and again, as ci8."""
    parts = band.band(0, BLOCK_SAMPLES, count, slope_db=10)[0].astype(np.complex64).view(np.float32)
    block = np.rint(parts * (127 / abs(parts).max())).astype(np.int8)
    with path.open("wb") as file:
        for _ in range(FILE_BYTES // block.nbytes):
            file.write(block)


def detect():
    """The CLI, from its start to its end, on a ci8 file in memory: 8 GiB on a GPU, and 512 MiB on a CPU worker."""
    print("| Signals in 2^24 samples | Rows in all | psd MS/s | detect MS/s | Share |\n|---|---|---|---|---|")
    place = "/dev/shm" if shutil.disk_usage("/dev/shm").free > 1.1 * FILE_BYTES else None
    with Daemon() as daemon, tempfile.TemporaryDirectory(dir=place) as folder:
        source, table = Path(folder, "in.ci8"), Path(folder, "out.csv")
        ways = [
            functools.partial(daemon.run, "run", "--rate", "10M", PSD, source, "/dev/null"),
            functools.partial(daemon.run, "detect", "--rate", "10M", source, table),
        ]
        for count in (0, 50):
            write_band(source, count)
            turns = [[seconds(way) for way in ways] for _ in range(6)][1:]
            psd, ours = FILE_BYTES / 2 / np.median(turns, 0) / 1e6
            rows = len(table.read_text().splitlines()) - 1
            print(f"| {count} | {rows} | {psd:.0f} | {ours:.0f} | {100 * ours / psd:.0f}% |")
