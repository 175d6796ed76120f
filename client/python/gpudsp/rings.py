"""A stream of the C library: copying items into its inputs' rings, and out of its outputs'."""

import ctypes as c
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import native
from .connection import Connection
from .errors import check, check_result
from .memory import Buffer, RingPool, copy_array
from .native import library

COPY_BYTES = 16 << 20  # at a time, so that the devices start early and Ctrl-C is prompt


def measure(connection: Connection, job: native.Job, input_count: int, output_count: int) -> list[native.PortSizes]:
    """Of the inputs, and then of the outputs."""
    sizes = native.array_of([native.PortSizes()] * (input_count + output_count))
    with connection.locked:
        check(library().gpudsp_measure_ports(c.byref(job), sizes, c.byref(sizes[input_count])))
    return list(sizes)


def ring_view(address: int, like: NDArray[Any]) -> NDArray[Any]:
    return np.ndarray(like.shape, like.dtype, memoryview((c.c_char * like.nbytes).from_address(address)))


def fill_ring(connection: Connection, address: int, room: int, items: NDArray[Any]) -> int:
    """Copies what fits of `items`, along their first axis, and returns how many that was."""
    part = items[: min(room, COPY_BYTES // items[:1].nbytes + 1)]
    if len(part):
        copy_array(connection, ring_view(address, part), part)
    return len(part)


class Rings:
    """Opens `job`. A region that a port already has is used as its ring; the others come from the pool."""

    def __init__(
        self, connection: Connection, pool: RingPool, job: native.Job, input_count: int, output_count: int
    ) -> None:
        self.connection, self.handle = connection, c.c_void_p()
        self.is_listener = bool(job.source)
        self.inputs, self.outputs = range(0 if self.is_listener else input_count), range(output_count)
        ports = [job.inputs[i] for i in self.inputs] + [job.outputs[i] for i in self.outputs]
        lent: list[Buffer] = []

        def close(handle: c.c_void_p = self.handle) -> None:
            connection.streams.discard(handle.value)
            result = native.Result(status=-1)
            if handle:
                library().gpudsp_stream_result(handle, c.byref(result))
            # After any other end a worker may still be writing, and closing need not wait for it.
            while lent and result.status != 0:
                lent.pop().destroy()
            library().gpudsp_stream_close(handle)
            handle.value = None
            pool.give(lent)

        with connection.locked:  # the daemon keeps to a plan's last measure, so no other may come before the job
            if not all(port.region.buffer for port in ports):
                measured = measure(connection, job, input_count, output_count)[-len(ports) :]
                for port, sizes in zip(ports, measured, strict=True):
                    if not port.region.buffer:
                        lent.append(pool.take(sizes.best_ring))
                        port.region = lent[-1].region(0, sizes.best_ring)
            self.close = connection.destroy_with(self, close)
            check(library().gpudsp_stream_open(c.byref(job), c.byref(self.handle)))
            connection.streams.add(self.handle.value)

    def _call(self, name: str, *arguments: object) -> int:
        with self.connection.locked:
            if not self.handle:
                raise ValueError("the stream is closed")
            return check(getattr(library(), f"gpudsp_stream_{name}")(self.handle, *arguments))

    def _look(self, name: str, port: int) -> tuple[int, int]:
        address = c.c_void_p()
        return self._call(name, port, c.byref(address)), address.value or 0

    def room(self, input: int) -> int:
        return self._look("reserve_at", input)[0]

    def ready(self, output: int) -> int:
        return self._look("peek_at", output)[0]

    def has_output(self) -> bool:
        return any(self.ready(output) for output in self.outputs)

    def is_over(self) -> bool:
        """Whether the job has ended or failed. Output may still be there."""
        with self.connection.locked:
            return bool(self.handle) and library().gpudsp_stream_result(self.handle, c.byref(native.Result())) == 0

    def has_ended(self) -> bool:
        with self.connection.locked:
            is_over = self.is_over()
            return not self.has_output() and is_over

    def put(self, input: int, items: NDArray[Any]) -> int:
        """Takes what fits of `items`, along their first axis, and returns how many that was."""
        room, address = self._look("reserve_at", input)
        if count := fill_ring(self.connection, address, room, items):
            self.commit(input, count)
        return count

    def get(self, output: int, items: NDArray[Any]) -> int:
        """Fills the start of `items` with what is ready, and returns how many that was."""
        ready, address = self._look("peek_at", output)
        part = items[: min(ready, COPY_BYTES // max(items[:1].nbytes, 1) + 1)]
        if len(part):
            copy_array(self.connection, part, ring_view(address, part))
            self._call("release_at", output, len(part))
        return len(part)

    def copy(self, output: int, items: NDArray[Any]) -> NDArray[Any]:
        """Fills `items`, which must all be ready, and releases nothing."""
        copy_array(self.connection, items, ring_view(self._look("peek_at", output)[1], items))
        return items

    def release(self, output: int, count: int) -> None:
        """That of a job that has failed takes effect all the same."""
        with self.connection.locked:
            library().gpudsp_stream_release_at(self.handle, output, count)

    def commit(self, input: int, count: int) -> None:
        self._call("commit_at", input, count)

    def finish(self, input: int) -> None:
        self._call("finish_at", input)

    def stop_listening(self) -> None:
        self._call("finish")

    def index(self, output: int) -> int:
        """Of the item that `ready` has just found, or of the next to come."""
        return self._call("index", output)

    def switch(self, plan: c.c_void_p, at: int) -> list[int]:
        indices = (native.I64 * len(self.outputs))()
        self._call("switch", plan, at, indices)
        return list(indices)

    def check_result(self) -> None:
        result = native.Result()
        self._call("result", c.byref(result))
        check_result(result)


class Backlog:
    """Arrays of items that wait for room in the inputs' rings."""

    def __init__(self, rings: Rings) -> None:
        self._rings = rings
        self.queues: list[deque[NDArray[Any]]] = [deque() for _ in rings.inputs]

    def add(self, input: int, pieces: Iterable[NDArray[Any]]) -> None:
        self.queues[input].extend(piece for piece in pieces if len(piece))

    def can_move(self) -> bool:
        return any(queue and self._rings.room(input) for input, queue in enumerate(self.queues))

    def move(self) -> bool:
        """Gives each input a turn, and returns whether any took something."""
        moved = False
        for input, queue in enumerate(self.queues):
            if queue and (taken := self._rings.put(input, queue[0])):
                queue[0], moved = queue[0][taken:], True
                if not len(queue[0]):
                    queue.popleft()
        return moved

    def wait(self) -> None:
        """Until something can move in or out, or the stream has ended."""
        rings = self._rings
        rings.connection.wait_until(lambda: self.can_move() or rings.has_output() or rings.has_ended())
