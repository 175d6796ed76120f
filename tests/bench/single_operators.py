"""Operators that have kernels of their own, one at a time on the device, beside CuPy."""

import importlib
from dataclasses import dataclass, field

import gpudsp
import numpy as np
from chains import assert_agree
from plausible import RATE
from processes import Daemon
from throughput import MIB, on_device
from workloads import Workload

CUPY_BYTES = 256 * MIB


@dataclass
class Case:
    format: str
    channels: int
    chain: str
    arrays: dict = field(default_factory=dict)
    before: str = ""  # a chain that makes the input from such samples


def dispersion_delays(trials, channels):
    """In items, across a band from 1.2 to 1.6 GHz. The largest is 2000."""
    sweep = np.linspace(1.2, 1.6, channels) ** -2.0
    return np.round(np.outer(np.linspace(0, 2000, trials), (sweep[0] - sweep) / np.ptp(sweep)))


CASES = [
    Case("rf32", 1, "moving size=15 align=center"),
    Case("rf32", 1, "moving size=10001 align=center"),
    Case("rf32", 256, "moving size=1001 align=center"),
    Case("rf32", 1, "moving size=1001 op=max align=center"),
    Case("rf32", 1, "moving size=9 op=median align=center"),
    Case("rf32", 1, "moving size=101 op=median align=center"),
    Case("rf32", 1024, "delay_sum samples=@d:1000x1024", {"d:1000x1024": dispersion_delays(1000, 1024)}),
    Case("rf32", 1, "istft", before="stft size=1024 hop=256 center=true"),
    Case("cf32", 1, "istft", before="stft size=1024 center=true"),
    Case("rf32", 1, "resample rate=1088435.3"),
    Case("cf32", 1, "resample rate=999983.7"),
    Case("cf32", 1, "resample rate=48000.37"),
]


def measure(client, theirs, case):
    """Our input samples a second, and CuPy's, whose output must be ours."""
    x = Workload("noise", case.format, "").noise(CUPY_BYTES)
    x = x.reshape(-1, case.channels) if case.channels > 1 else x
    source = (case.format, str(case.channels))
    if case.before:
        x = client.run(case.before, x[: len(x) // 4], RATE)
        source = (x.description.format, x.description.item)
    y = client.run(case.chain, x, None if case.before else RATE, arrays=case.arrays)
    seconds, wanted = theirs.run(case, np.asarray(x))
    assert_agree(np.asarray(y), wanted, case)
    return on_device([(*source, case.chain)], case.arrays)[0], x.size / seconds


def operators(cupy):
    """Windows, sums of delays, `istft` and resampling at any ratio."""
    theirs = importlib.import_module("operators_in_cupy")
    print("| Input, channels | Chain | GS/s | CuPy GS/s | Times CuPy |\n" + "|---" * 5 + "|")
    with Daemon() as daemon, gpudsp.Client(daemon.socket) as client:
        for case in CASES:
            ours, peer = np.divide(measure(client, theirs, case), 1e9)
            source = f"`{case.before}` of {case.format}" if case.before else f"{case.format}, {case.channels}"
            print(f"| {source} | `{case.chain}` | {ours:.3g} | {peer:.3g} | {ours / peer:.1f} |", flush=True)
