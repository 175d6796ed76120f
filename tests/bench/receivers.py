"""Banks of receivers: on the device beside CuPy, from host to host beside the link, and on one CPU core."""

import importlib

import gpudsp
import numpy as np
from binding import Buffer, Client
from chains import Trial, assert_agree, noise_buffer
from cpu_worker import ROUNDS, on_one_core
from plausible import RATE, Case, shifts
from processes import Daemon
from throughput import GIB, MIB, on_device
from timing import Link, seconds
from workloads import Workload

COUNTS = (32, 1000, 10_000)
CUPY_BYTES = 256 * MIB
SHORTWAVE_RATE = 20_000_000


def bank(count):
    return f"{shifts(count).replace('shift', 'tune')} rate={RATE / 2048}"


def cupy_rate(client, theirs, case):
    """Samples a second. Its output must be ours."""
    stored = Workload("noise", case.format, "").noise(CUPY_BYTES)
    taken, wanted, samples, first = theirs.run_tune(case, stored)
    y = client.run(case.chain, stored, RATE, format=case.format)
    assert_agree(np.asarray(y)[first:], wanted, case)
    return samples / taken


def receivers(cupy):
    """`tune` of ci16 to 1/2048 of its rate."""
    theirs, cases = importlib.import_module("operators_in_cupy"), [Case("ci16", 1, bank(count)) for count in COUNTS]
    rates = on_device([(case.format, "1", case.chain) for case in cases])
    print("| Receivers | On device GS/s | CuPy on device GS/s |\n|---|---|---|")
    with Daemon() as daemon:
        with gpudsp.Client(daemon.socket) as client:
            for count, case, rate in zip(COUNTS, cases, rates):
                print(f"| {count} | {rate / 1e9:.3g} | {cupy_rate(client, theirs, case) / 1e9:.3g} |", flush=True)
        with Client(daemon.socket) as client, Link() as link:
            case = Case("ci16", 1, f"{bank(1000)} | fm_demod")
            trial = Trial(client, case, noise_buffer(client, "ci8"), Buffer(client, GIB))
            taken, share = link.beside(*trial.job(GIB))
    print(f"\n1000 with fm_demod, from host to host: {GIB / taken / 1e9:.1f} GB/s, {share:.1%} of the ceiling")


def receivers_cpu():
    """1000 receivers of a real signal at 20 MS/s, with the worker, its daemon and the client on one core."""
    stored = Workload("noise", "ci16", "").noise(64 * MIB)
    with on_one_core(), Daemon(devices=["cpu"]) as daemon, gpudsp.Client(daemon.socket) as client:
        x = client.empty(stored.shape, stored.dtype)
        x[:] = stored
        for rate, ending in ("12k", ""), ("12k", " | fm_demod"), ("24k", ""):
            plan = client.plan(f"tune freq=100k:9091k:9k rate={rate}{ending}", "ri16", rate=SHORTWAVE_RATE)
            y = client.empty(plan.output_shape(len(x)), plan.output.dtype)
            best = min(seconds(lambda plan=plan, y=y: plan(x, out=y)) for _ in range(ROUNDS))
            print(f"rate={rate}{ending}: {len(x) / SHORTWAVE_RATE / best:.2f} times real time")
