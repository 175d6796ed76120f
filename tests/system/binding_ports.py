"""Plans and jobs with several ports, through the C API."""

import ctypes as c
import json

import numpy as np
from binding import Buffer, check, dtype_of, lib, memory, raw
from gpudsp.arrays import array_table
from gpudsp.native import (
    ENDED,
    POINTER,
    READABLE,
    WRITABLE,
    Input,
    Job,
    JobPort,
    Output,
    PortSizes,
    Region,
    Result,
    array_of,
)


def input_for(name, x, rate, axes=None):
    """`x` is time[, channel] unless `axes` names an item's, of float32 or complex64."""
    item = [{"name": axis, "length": length} for axis, length in zip(axes or ["channel"], x.shape[1:])]
    format = b"cf32" if np.iscomplexobj(x) else b"rf32"
    return Input(name=name.encode(), format=format, rate=rate, item=json.dumps(item).encode() if item else None)


class Graph:
    """Its methods take an array for each input, and give one for each output."""

    def __init__(self, client, chain, inputs, outputs, arrays=None):
        kept = {name: v.astype(complex if np.iscomplexobj(v) else float) for name, v in (arrays or {}).items()}
        table, given = array_table(kept), array_of(inputs)
        given[0].arrays, given[0].array_count = c.addressof(table), len(table)
        wanted = array_of([Output(name=name.encode()) for name in outputs])
        self.client, self.handle = client, POINTER()
        ports = (given, len(given), wanted, len(wanted))
        check(lib.gpudsp_plan_create_graph(client.handle, chain.encode(), *ports, c.byref(self.handle)))
        self.inputs = [lib.gpudsp_plan_input(self.handle, i).contents for i in range(len(inputs))]
        self.outputs = [lib.gpudsp_plan_output(self.handle, i).contents for i in range(len(outputs))]

    @classmethod
    def of_case(cls, client, case):
        inputs = [input_for(name, x, case.rates[name]) for name, x in case.inputs.items()]
        return cls(client, case.chain, inputs, list(case.expected), case.arrays)

    def job(self, lengths, **values):
        inputs = array_of([JobPort(length=length) for length in lengths])
        return Job(plan=self.handle, inputs=inputs, outputs=array_of([JobPort()] * len(self.outputs)), **values)

    def measure(self, job):
        inputs, outputs = (array_of([PortSizes()] * len(side)) for side in (self.inputs, self.outputs))
        check(lib.gpudsp_measure_ports(c.byref(job), inputs, outputs))
        return inputs, outputs

    def shaped(self, output, data):
        lengths = [lib.gpudsp_port_axis(c.byref(output), i).contents.length for i in range(output.rank)]
        return data.view(dtype_of(output.format.decode())).reshape(-1, *lengths)

    def submit(self, job, xs):
        """Gives the job its regions, and waits for it."""
        records = max(job.records, 1)
        sizes = [s.count * records * port.item_bytes for s, port in zip(self.measure(job)[1], self.outputs)]
        sources = [Buffer(self.client, x.nbytes + 1) for x in xs]
        targets = [Buffer(self.client, size + 64) for size in sizes]
        try:
            for i, (source, x) in enumerate(zip(sources, xs)):
                source.bytes[: x.nbytes], job.inputs[i].region = raw(x), source.region()
            for i, target in enumerate(targets):
                target.bytes[:], job.outputs[i].region = 0xFF, target.region()
            self.client.submit(job)
            self.client.finish()
            assert all(np.all(t.bytes[size:] == 0xFF) for t, size in zip(targets, sizes)), "it wrote past an output"
            return [self.shaped(port, t.bytes[:size].copy()) for port, t, size in zip(self.outputs, targets, sizes)]
        finally:
            for buffer in sources + targets:
                buffer.destroy()

    def batch(self, xs, records=0, **values):
        """With `records`, each array has those one after another."""
        return self.submit(self.job([len(x) // max(records, 1) for x in xs], records=records, **values), list(xs))

    def part(self, xs, ranges):
        """One (first, end) of each output, from only the input that is needed for them."""
        job = self.job([len(x) for x in xs])
        for i, (first, end) in enumerate(ranges):
            job.outputs[i].first, job.outputs[i].count = first, end - first
        needed = self.measure(job)[0]
        for i, sizes in enumerate(needed):
            job.inputs[i].first, job.inputs[i].count = sizes.first, sizes.count
        return self.submit(job, [x[s.first :][: s.count or None] for x, s in zip(xs, needed)])

    def stream(self, xs, pieces, spare_items=None, knows_lengths=False, **values):
        """Feeds and drains every port, by as many items at a time as `pieces()` says.

        Each ring has `spare_items` more than the least that is allowed, or by default its best size.
        """
        job, stream = self.job([len(x) if knows_lengths else -1 for x in xs], **values), POINTER()
        for given, sizes, ports in zip((job.inputs, job.outputs), self.measure(job), (self.inputs, self.outputs)):
            for i, port in enumerate(ports if spare_items is not None else []):
                given[i].region = Region(None, 0, sizes[i].least_ring + spare_items * port.item_bytes)
        check(lib.gpudsp_stream_open(c.byref(job), c.byref(stream)))
        unwritten, collected = dict(enumerate(xs)), [[np.empty(0, np.uint8)] for _ in self.outputs]
        while not check(lib.gpudsp_stream_wait(stream, READABLE | WRITABLE, -1)) & ENDED:
            for i in list(unwritten):
                unwritten[i] = unwritten[i][write(stream, i, unwritten[i][: pieces()]) :]
                if len(unwritten[i]) == 0:
                    check(lib.gpudsp_stream_finish_at(stream, i))
                    del unwritten[i]
            for i, port in enumerate(self.outputs):
                collected[i].append(read(stream, i, pieces(), port.item_bytes))
        self.client.result = Result()
        check(lib.gpudsp_stream_result(stream, c.byref(self.client.result)))
        lib.gpudsp_stream_close(stream)
        return [self.shaped(port, np.concatenate(data)) for port, data in zip(self.outputs, collected)]


def write(stream, port, items):
    """Returns how many it took."""
    address = POINTER()
    taken = items[: check(lib.gpudsp_stream_reserve_at(stream, port, c.byref(address)))]
    if len(taken):
        memory(address.value, taken.nbytes)[:] = raw(taken)
        check(lib.gpudsp_stream_commit_at(stream, port, len(taken)))
    return len(taken)


def read(stream, port, most, item_bytes):
    address = POINTER()
    items = min(check(lib.gpudsp_stream_peek_at(stream, port, c.byref(address))), most)
    data = memory(address.value, items * item_bytes).copy() if items else np.empty(0, np.uint8)
    check(lib.gpudsp_stream_release_at(stream, port, items))
    return data
