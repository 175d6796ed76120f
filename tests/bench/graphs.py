"""Chains that branch or join, from host to host; and formulas, on the device."""

import functools

import gpudsp
import numpy as np
import reference
from processes import Daemon
from signals import noise
from throughput import GIB, MIB, on_device
from timing import beside_the_link
from workloads import Workload

RATE = 2.4e6
WATERFALL_AND_AUDIO = """
    spectrum = psd size=4096 average=1024;
    audio = shift freq=-250k | decimate factor=10 | fm_demod deviation=75k | decimate factor=5"""
COHERENCE = """
    a = stft size=1024;        aa = a | power | integrate count=all;
    b = ref | stft size=1024;  bb = b | power | integrate count=all;
    coherence = a | expr x * conj(b) | integrate count=all | expr abs(x)**2 / (aa * bb)"""

# The job, its inputs and its outputs.
GRAPHS = [
    (Workload("psd and FM audio", "cu8", WATERFALL_AND_AUDIO), ["in"], ["spectrum", "audio"]),
    (Workload("psd and FM audio", "ci16", WATERFALL_AND_AUDIO), ["in"], ["spectrum", "audio"]),
    (Workload("coherence", "ci16", COHERENCE), ["in", "ref"], ["coherence"]),
]

# Each has ten steps.
FORMULAS = [
    ("rf32", "sqrt(abs(2*x + 1)) / 3 + where(x > 0, x*x, -x)"),
    ("rf32", "tanh(3*x) * exp(-x*x) + log(1 + abs(x))"),
    ("cf32", "(x*conj(ref) - 0.5j*x) / (1 + abs(x)**2 + abs(ref))"),
]


def run(plan, inputs, **options):
    return plan(inputs["in"], inputs={name: x for name, x in inputs.items() if name != "in"}, **options)


def check(plan, job):
    stored = {name: job.noise(4 * MIB * job.sample_bytes) for name in plan.inputs}
    signals = {name: reference.signal(job.unpack(x), RATE) for name, x in stored.items()}
    wanted = reference.apply_graph(job.chain, signals)
    for y, name in zip(run(plan, stored), [name for name in ("spectrum", "audio", "coherence") if name in wanted]):
        if name == "audio":
            # Noise has no carrier, so a step of half a turn may go either way; those are rare.
            assert np.quantile(np.abs(y - wanted[name].x), 0.999) < 1e-5
        else:
            assert len(y) > 0
            reference.assert_close(np.asarray(y), wanted[name])


def shared_copy(client, x):
    shared = client.empty(x.shape, x.dtype)
    shared[:] = x
    return shared


def graphs():
    """One input with two outputs, and two inputs with one."""
    print("| Job | Input | GB/s | Of ceiling | Bytes moved, over those in and out |\n" + "|---" * 5 + "|")
    with Daemon() as daemon, gpudsp.Client(daemon.socket) as client:
        for job, inputs, outputs in GRAPHS:
            further = dict.fromkeys(inputs[1:], job.format)
            plan = client.plan(job.chain, job.format, rate=RATE, inputs=further, outputs=outputs)
            check(plan, job)
            stored = {name: shared_copy(client, job.noise(GIB // len(inputs))) for name in inputs}
            shapes = plan.output_shapes(GIB // len(inputs) // job.sample_bytes)
            out = tuple(client.empty(shape, output.dtype) for shape, output in zip(shapes, plan.outputs))
            work, out_bytes = functools.partial(run, plan, stored, out=out), sum(y.nbytes for y in out)
            before = client.status()["devices"][0]["bytes"]
            work()
            moved = (client.status()["devices"][0]["bytes"] - before) / (GIB + out_bytes)
            seconds, share = beside_the_link(work, GIB, out_bytes)
            print(f"| {job.name} | {job.format} | {GIB / seconds / 1e9:.1f} | {100 * share:.1f}% | {moved:.3f} |")


def formulas(cupy):
    """Formulas of ten steps on the device, beside plain CuPy."""
    print("| Formula | Input | G values/s | CuPy G values/s | Times CuPy |\n" + "|---" * 5 + "|")
    rates = on_device([(format, "1", f"expr {formula}") for format, formula in FORMULAS])
    for (format, formula), ours in zip(FORMULAS, rates):
        names = ["x", "ref"] if "ref" in formula else ["x"]
        count = GIB // 4 // len(names) // (8 if format == "cf32" else 4)
        arrays = {name: noise(seed, count, format == "cf32") for seed, name in enumerate(names)}
        theirs = count / cupy.formula_seconds(formula, arrays)
        print(f"| `{formula}` | {format} | {ours / 1e9:.0f} | {theirs / 1e9:.1f} | {ours / theirs:.1f} |")
