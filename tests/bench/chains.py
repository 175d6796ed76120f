"""Chains that nobody tuned: on the device beside CuPy and a model, and from host to host beside the link."""

import importlib
import os
import re
import statistics

import numpy as np
import plausible
from binding import Buffer, Client, dtype_of
from processes import Daemon
from throughput import GIB, MIB, on_device
from timing import Link
from workloads import WORKLOADS, Workload

COUNT = 40
PEAK_FLOPS, PEAK_BYTES = 60e12, 2.85e12  # of an H100: float32 arithmetic, and device memory
MOST_FLOPS = 2e12  # in a job from host to host
MOST_CUPY_VALUES = 1 << 28  # in its largest array


def choose_cases():
    return plausible.SAMPLE + plausible.generate(COUNT, int(os.environ.get("GPUDSP_BENCH_SEED", "1")))


class Trial:
    """A case's plan, on the noise that `source` holds."""

    def __init__(self, client, case, source, target):
        self.client, self.case, self.source, self.target = client, case, source, target
        description = {"format": case.format, "rate": plausible.RATE, "channels": case.channels}
        self.plan = client.plan(case.chain, arrays=case.arrays, **description)
        self.bytes_out = self.plan.info.output_item_bytes * self.plan.info.output_per_input  # for each item in
        speed = re.search(r"speed +(\d+) operations a sample.* GPU, (.*) binds", self.plan.explain())
        self.flops, self.bound = float(speed[1]), speed[2]

    def job(self, most_bytes):
        """A function that runs it, and the bytes that go up and down."""
        case = self.case
        length = int(min(most_bytes / case.item_bytes, len(self.target.bytes) * 0.999 / max(self.bytes_out, 1)))
        job = self.plan.job(length=length, input=self.source.region(), output=self.target.region())
        down = self.plan.measure(length=length).output_count * self.plan.info.output_item_bytes
        return lambda: (self.client.submit(job), self.client.finish()), length * case.item_bytes, down

    def share_of_link(self, link):
        return link.beside(*self.job(min(GIB, MOST_FLOPS / self.flops * self.case.sample_bytes)), rounds=5)[1]

    def model_rate(self):
        """Samples a second, if only the operations or only the input's and output's bytes took time."""
        sample_bytes = self.case.sample_bytes + self.bytes_out / self.case.channels
        return min(PEAK_FLOPS / self.flops, PEAK_BYTES / sample_bytes)

    def cupy_rate(self, theirs):
        """Samples a second. Its output must be ours."""
        case = self.case
        copies = self.plan.axes[0].length if case.chain.startswith("shift") and ":" in case.chain else 1
        run, up, down = self.job(min(256 * MIB, MOST_CUPY_VALUES // copies * case.sample_bytes))
        stored = self.source.bytes[:up].view(dtype_of(case.format))
        seconds, y = theirs.run(case, stored.reshape(-1, case.channels) if case.channels > 1 else stored)
        run()
        assert_agree(self.plan.shaped(self.target.bytes[:down], -1), y, case)
        return up / case.sample_bytes / seconds


def assert_agree(ours, theirs, case):
    """Loosely, and in the middle. CuPy's ends differ, its `fm_demod` starts an item late, and noise wraps at will."""
    if "fm_demod | decimate" in case.chain:
        assert abs(float(theirs.std()) / ours.std() - 1) < 0.05, case
        return
    late = "fm_demod" in case.chain
    rows = slice(len(theirs) // 2, min(len(theirs), len(theirs) // 2 + 1 + MIB // ours[0].size))
    ours, theirs = ours[late:][rows], theirs[rows].get()
    assert np.quantile(abs(ours - theirs), 0.98) <= 0.02 * np.median(abs(theirs)), case


def noise_buffer(client, format_name):
    buffer = Buffer(client, GIB)
    buffer.bytes[:] = Workload("noise", format_name, "").noise(GIB).view(np.uint8)
    return buffer


def print_summary(rows, bank_rate):
    ratios = [row["device"] / row["cupy"] for row in rows]
    short = [row for row in rows if row["share"] < 0.85]
    print(f"\nOn the device: {statistics.geometric_mean(ratios):.1f} times CuPy, and at least {min(ratios):.2f}")
    print(f"From host to host: {len(rows) - len(short)} of {len(rows)} reach 85% of the link")
    print(f"Of the rest, `explain` says that arithmetic binds {sum(row['bound'] == 'arithmetic' for row in short)}")
    (listed,) = (row["device"] for row in rows if row["case"] == plausible.THOUSAND_SHIFTS)
    print(f"1000 shifts do {100 * 1000 * listed / (32 * bank_rate):.0f}% of the work of `bank` a second")


def chains(cupy):
    """Chains that nobody tuned, the farthest from the model first. GPUDSP_BENCH_SEED gives others."""
    theirs, cases = importlib.import_module("chains_in_cupy"), choose_cases()
    bank = next(plausible.Case(w.format, 1, w.chain) for w in WORKLOADS if w.name == "bank")
    *rates, bank_rate = on_device([(case.format, str(case.channels), case.chain) for case in [*cases, bank]])
    rows = []
    with Daemon() as daemon, Client(daemon.socket) as client, Link() as link:
        floats, integers, target = noise_buffer(client, "rf32"), noise_buffer(client, "ci8"), Buffer(client, 2 * GIB)
        for case, rate in zip(cases, rates):
            trial = Trial(client, case, floats if case.format[1] == "f" else integers, target)
            row = {"case": case, "device": rate, "model": rate / trial.model_rate(), "bound": trial.bound}
            rows.append(row | {"cupy": trial.cupy_rate(theirs), "share": trial.share_of_link(link)})
            trial.plan.destroy()
    print("| Input | Chain | Of the link | Bound by | On device GS/s | Of the model | CuPy GS/s |\n" + "|---" * 7 + "|")
    for row in sorted(rows, key=lambda row: row["model"]):
        case, chain = row["case"], row["case"].chain.replace("|", r"\|")
        print(
            f"| {case.format}, {case.channels} | `{chain}` | {row['share']:.0%} | {row['bound']} "
            f"| {row['device'] / 1e9:.3g} | {row['model']:.0%} | {row['cupy'] / 1e9:.3g} |"
        )
    print_summary(rows, bank_rate)
