"""libgpudsp through ctypes: just enough to drive it as a C program would."""

import ctypes as c
import json

import numpy as np
from gpudsp.native import (
    ENDED,
    I64,
    POINTER,
    READABLE,
    SIZE,
    WRITABLE,
    Array,
    Input,
    Job,
    Options,
    Region,
    Result,
    Sizes,
    load,
    take_text,
)
from processes import LIBRARY

lib = load(LIBRARY)


class Error(Exception):
    def __init__(self, code, text):
        super().__init__(text.decode(errors="replace"))
        self.errno = -code


def check(code):
    if code < 0:
        raise Error(code, lib.gpudsp_error())
    return code


def memory(address, size):
    return np.frombuffer((c.c_char * size).from_address(address), np.uint8)


def raw(array):
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def dtype_of(format_name):
    """The NumPy type of one real part, or of a whole sample for complex floats."""
    kind, bits = format_name[1], int(format_name[2:].split("_")[0])
    order = ">" if format_name.endswith("_be") else "<"
    return np.dtype(f"{order}c{bits // 4}" if format_name[:2] == "cf" else f"{order}{kind}{bits // 8}")


class Buffer:
    def __init__(self, client, size):
        self.handle = POINTER()
        check(lib.gpudsp_buffer_create(client.handle, SIZE(size), c.byref(self.handle)))
        self.bytes = memory(lib.gpudsp_buffer_data(self.handle), size)

    def region(self, offset=0, size=0):
        return Region(self.handle, offset, size)

    def destroy(self):
        self.bytes = None
        lib.gpudsp_buffer_destroy(self.handle)


class Plan:
    def __init__(self, client, chain, format="cf32", out_format="", arrays=None, **description):
        arrays = {name: np.asarray(values) + 0.0 for name, values in (arrays or {}).items()}
        kept = [np.ascontiguousarray(v, complex if np.iscomplexobj(v) else float) for v in arrays.values()]
        table = (Array * len(kept))()
        for i, (name, v) in enumerate(zip(arrays, kept)):
            table[i] = Array(
                name=name.encode(), values=v.ctypes.data, is_complex=np.iscomplexobj(v), rank=v.ndim, shape=v.shape
            )
        given = Input(format=format.encode(), out_format=out_format.encode(), **description)
        given.arrays, given.array_count = c.addressof(table), len(kept)
        self.client, self.handle = client, POINTER()
        check(lib.gpudsp_plan_create(client.handle, chain.encode(), c.byref(given), c.byref(self.handle)))
        self.info = lib.gpudsp_plan_info(self.handle).contents
        self.axes = [lib.gpudsp_plan_axis(self.handle, i).contents for i in range(self.info.output_rank)]

    def coordinates(self, axis):
        values = np.empty(self.axes[axis].length)
        check(lib.gpudsp_plan_coordinates(self.handle, axis, POINTER(values.ctypes.data)))
        return values

    def explain(self):
        text = POINTER()
        check(lib.gpudsp_plan_explain(self.handle, I64(-1), c.byref(text)))
        return take_text(text)

    def job(self, **values):
        return Job(plan=self.handle, **values)

    def measure(self, **values):
        sizes = Sizes()
        check(lib.gpudsp_measure(c.byref(self.job(**values)), c.byref(sizes)))
        return sizes

    def shaped(self, data, *leading):
        name = self.info.output_format.decode()
        pairs = [2] if name[0] == "c" and name[1] != "f" else []
        return data.view(dtype_of(name)).reshape(*leading, *(axis.length for axis in self.axes), *pairs)

    def batch(self, x, records=0, **values):
        """Runs `x` as a batch. Gives [record,] time, *item, and leaves the result in the client."""
        data = raw(x)
        values.setdefault("length", len(data) // self.info.input_item_bytes // max(records, 1))
        count = self.measure(records=records, **values).output_count
        size = count * max(records, 1) * self.info.output_item_bytes
        source, target = Buffer(self.client, len(data) + 1), Buffer(self.client, size + 64)
        try:
            source.bytes[: len(data)] = data
            target.bytes[:] = 0xFF
            self.client.submit(self.job(records=records, input=source.region(), output=target.region(), **values))
            assert self.client.finish().items == count * max(records, 1)
            assert np.all(target.bytes[size:] == 0xFF), "the job wrote past its output"
            return self.shaped(target.bytes[:size].copy(), *([records] if records else []), count)
        finally:
            source.destroy()
            target.destroy()

    def stream(self, x, pieces, **values):
        """Feeds `x` to a stream, and drains it, by as many items at a time as `pieces()` says."""
        data, output = raw(x), []
        stream = Stream(self, **values)
        while not (events := stream.wait(READABLE | WRITABLE)) & ENDED:
            if events & WRITABLE:
                data = data[stream.write(data, pieces()) :]
                if len(data) == 0:
                    stream.finish()
            if events & READABLE:
                output.append(stream.read(pieces()))
        stream.close()
        data = np.concatenate([np.empty(0, np.uint8), *output])
        return self.shaped(data, len(data) // self.info.output_item_bytes)

    def destroy(self):
        lib.gpudsp_plan_destroy(self.handle)


class Stream:
    def __init__(self, plan, length=-1, **values):
        self.plan, self.handle = plan, POINTER()
        check(lib.gpudsp_stream_open(c.byref(plan.job(length=length, **values)), c.byref(self.handle)))

    def wait(self, events, timeout_ms=-1):
        return check(lib.gpudsp_stream_wait(self.handle, events, timeout_ms))

    def write(self, data, most=1 << 40):
        """Returns the bytes taken."""
        address, item = POINTER(), self.plan.info.input_item_bytes
        items = min(check(lib.gpudsp_stream_reserve(self.handle, c.byref(address))), most, len(data) // item)
        memory(address.value, items * item)[:] = data[: items * item]
        check(lib.gpudsp_stream_commit(self.handle, I64(items)))
        return items * item

    def read(self, most=1 << 40):
        address = POINTER()
        items = min(check(lib.gpudsp_stream_peek(self.handle, c.byref(address))), most)
        data = memory(address.value, items * self.plan.info.output_item_bytes).copy()
        check(lib.gpudsp_stream_release(self.handle, I64(items)))
        return data

    def finish(self):
        check(lib.gpudsp_stream_finish(self.handle))

    def close(self):
        self.plan.client.result = Result()
        lib.gpudsp_stream_result(self.handle, c.byref(self.plan.client.result))
        lib.gpudsp_stream_close(self.handle)


class Client:
    def __init__(self, socket, flags=0):
        self.handle = POINTER()
        check(lib.gpudsp_connect(c.byref(Options(socket=str(socket).encode(), flags=flags)), c.byref(self.handle)))

    def plan(self, chain, **description):
        return Plan(self, chain, **description)

    def run(self, chain, x, rate=1e6, arrays=None, records=False, **values):
        """`x` is [record,] time[, channel], of float32 or complex64."""
        item = x.shape[1 + records :]
        plan = self.plan(
            chain,
            format="cf32" if np.iscomplexobj(x) else "rf32",
            rate=rate,
            arrays=arrays,
            channels=item[0] if item else 1,
            channel_axis=len(item),
        )
        try:
            return plan.batch(x, records=len(x) if records else 0, **values)
        finally:
            plan.destroy()

    def submit(self, *jobs):
        check(lib.gpudsp_submit((Job * len(jobs))(*jobs), SIZE(len(jobs))))

    def wait(self, timeout_ms=-1):
        self.result = Result()
        check(lib.gpudsp_wait(self.handle, timeout_ms, c.byref(self.result)))
        return self.result

    def finish(self):
        if self.wait().status < 0:
            raise Error(self.result.status, self.result.message)
        return self.result

    def status(self):
        text = POINTER()
        check(lib.gpudsp_query(self.handle, b"status", None, c.byref(text)))
        status = json.loads(c.string_at(text))
        c.CDLL(None).free(text)
        return status

    def close(self):
        lib.gpudsp_close(self.handle)
        self.handle = POINTER()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
