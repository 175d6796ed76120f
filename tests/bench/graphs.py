"""Chains that branch or join, from host to host; and formulas, on the device."""

import functools

import gpudsp
import numpy as np
import reference
from binding import Buffer, Client, raw
from binding_ports import Graph
from gpudsp.native import Input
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
    ("rf32", "((((2*x + 1)*x + 2)*x + 3)*x + 4)*x + 5"),
    ("rf32", "sqrt(abs(2*x + 1)) / 3 + where(x > 0, x*x, -x)"),
    ("rf32", "tanh(3*x) * exp(-x*x) + log(1 + abs(x))"),
    ("cf32", "(x*conj(ref) - 0.5j*x) / (1 + abs(x)**2 + abs(ref))"),
]


def run(plan, inputs, **options):
    return plan(inputs["in"], inputs={name: x for name, x in inputs.items() if name != "in"}, **options)


def check(plan, job, outputs):
    stored = {name: job.noise(4 * MIB * job.sample_bytes) for name in plan.inputs}
    signals = {name: reference.signal(job.unpack(x), RATE) for name, x in stored.items()}
    wanted = reference.apply_graph(job.chain, signals)
    for y, name in zip(run(plan, stored), outputs):
        assert len(y) > 0
        if name == "audio":
            # Noise has no carrier, so a step of half a turn may go either way; those are rare.
            assert np.quantile(np.abs(y - wanted[name].x), 0.999) < 1e-5
        else:
            reference.assert_close(np.asarray(y), wanted[name])


def in_c(client, job, inputs, outputs):
    """A function that runs 1 GiB of input through the C API, and the bytes that it gives."""
    described = [Input(name=name.encode(), format=job.format.encode(), rate=RATE) for name in inputs]
    graph, each = Graph(client, job.chain, described, outputs), GIB // len(inputs)
    batch = graph.job([each // job.sample_bytes] * len(inputs))
    sizes = [sizes.count * port.item_bytes for sizes, port in zip(graph.measure(batch)[1], graph.outputs)]
    for i in range(len(inputs)):
        source = Buffer(client, each)
        source.bytes[:], batch.inputs[i].region = raw(job.noise(each)), source.region()
    for i, size in enumerate(sizes):
        batch.outputs[i].region = Buffer(client, size).region()
    return lambda: (client.submit(batch), client.finish()), sum(sizes)


def in_python(client, job, inputs, outputs):
    """The same with shared arrays."""
    further, each = dict.fromkeys(inputs[1:], job.format), GIB // len(inputs)
    plan = client.plan(job.chain, job.format, rate=RATE, inputs=further, outputs=outputs)
    check(plan, job, outputs)
    stored = {}
    for name in inputs:
        x = job.noise(each)
        stored[name] = client.empty(x.shape, x.dtype)
        stored[name][:] = x
    shapes = plan.output_shapes(each // job.sample_bytes)
    out = tuple(client.empty(shape, output.dtype) for shape, output in zip(shapes, plan.outputs))
    return functools.partial(run, plan, stored, out=out)


def graphs():
    """One input with two outputs, and two inputs with one."""
    print("| Job | Input | GB/s | Of ceiling | From Python | Bytes moved, over those in and out |\n" + "|---" * 6 + "|")
    with Daemon() as daemon:
        for job, inputs, outputs in GRAPHS:
            with Client(daemon.socket) as client, gpudsp.Client(daemon.socket) as python:
                work, out_bytes = in_c(client, job, inputs, outputs)
                before = client.status()["devices"][0]["bytes"]
                work()
                moved = (client.status()["devices"][0]["bytes"] - before) / (GIB + out_bytes)
                seconds, share = beside_the_link(work, GIB, out_bytes)
                _, python_share = beside_the_link(in_python(python, job, inputs, outputs), GIB, out_bytes)
            shares = f"{100 * share:.1f}% | {100 * python_share:.1f}%"
            print(f"| {job.name} | {job.format} | {GIB / seconds / 1e9:.1f} | {shares} | {moved:.3f} |")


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
