"""Three whole jobs, host to host, beside tuned CuPy."""

import importlib

import numpy as np
import reference
from binding import Client
from processes import Daemon
from throughput import bench
from workloads import Workload

ARRAYS = {
    "chirp": np.exp(1j * np.pi * (np.arange(100) - 50) ** 2 / 100),
    "codes": np.random.default_rng(0).choice([-1.0, 1.0], (32, 1023))[:, np.arange(4000) * 1023 // 4000],
}
RADAR = (
    "correlate template=@chirp | frame size=1000 name=range | fir taps=1,-1 | fft size=64 window=hann | power"
    " | cfar train=8,2 guard=2,2 | peaks count=16 threshold=14"
)
FX = "channelize size=2048 depth=8 | covariance axis=channel | integrate count=128"
GPS = (
    "shift freq=-10k:10k:250 | correlate template=@codes | power | frame size=4000 name=lag | integrate count=3"
    " | peaks count=1 axis=shift,lag"
)
RATE = 4e6

# The job, its channels, the bytes that make one output, and how many outputs are timed and are in a chunk of CuPy's.
JOBS = [
    (Workload("radar", "ci16", RADAR), 1, 64_000 * 4, 4096, (64, 256)),
    (Workload("fx", "ci8", FX), 16, 128 * 2048 * 16 * 2, 128, (2, 8)),
    (Workload("gps", "cf32", GPS), 1, 12_000 * 8, 256, (1, 4)),
]


def check(daemon, job, channels, size):
    """Against SciPy, on less than the whole job where that would take it minutes."""
    chain = {
        "radar": RADAR.replace(" threshold=14", ""),
        "fx": FX.replace("2048", "32"),
        "gps": GPS.replace(":250", ":5k"),
    }[job.name]
    stored = job.noise(size // 64 if job.name == "fx" else size)
    with Client(daemon.socket) as client:
        y = client.plan(chain, format=job.format, rate=RATE, channels=channels, arrays=ARRAYS).batch(stored)
    x = job.unpack(stored)
    reference.assert_matches(y, chain, x.reshape(-1, channels) if channels > 1 else x, RATE, ARRAYS)


def jobs(cupy):
    """The radar, the FX correlator of 16 antennas, and GPS acquisition."""
    theirs = importlib.import_module("jobs_in_cupy")
    print("| Job | Input MS/s | Of ceiling | CuPy tuned MS/s | Times CuPy |\n" + "|---" * 5 + "|")
    with Daemon() as daemon:
        for name, values in ARRAYS.items():
            np.save(daemon.folder / f"{name}.npy", values)
        for job, channels, size, outputs, chunks in JOBS:
            check(daemon, job, channels, size)
            chain = job.chain.replace("@chirp", f"@{daemon.folder}/chirp.npy").replace(
                "@codes", f"@{daemon.folder}/codes.npy"
            )
            options = ["--format", job.format, "--rate", RATE, "--channels", channels, "--size", size * outputs]
            (ours,) = bench(daemon, *options, chain)
            x = np.tile(job.noise(size), outputs)
            seconds = cupy.best_seconds(getattr(theirs, job.name)(job, ARRAYS), x, [size * count for count in chunks])
            rate, tuned = ours["samples_per_second"], x.nbytes / job.sample_bytes / seconds
            print(
                f"| {job.name} | {rate / 1e6:.1f} | {100 * ours['share_of_ceiling']:.1f}% | {tuned / 1e6:.1f} | {rate / tuned:.1f} |"
            )
