"""A stream of the C library: copying items into one ring and out of the other."""

import ctypes as c
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import native
from .connection import Connection
from .errors import check, check_result
from .memory import Buffer, RingPool
from .native import library

COPY_BYTES = 4 << 20  # at a time, so that the devices start early and Ctrl-C is prompt


class Rings:
    """Opens `job`. A region that it already has is used as that ring; the others come from the pool."""

    def __init__(self, connection: Connection, pool: RingPool, job: native.Job, sizes: native.Sizes) -> None:
        self.connection, self.handle = connection, c.c_void_p()
        lent: list[Buffer] = []
        for side in ("input", "output"):
            if not getattr(job, side).buffer:
                size = getattr(sizes, f"best_{side}_ring")
                lent.append(pool.take(size))
                setattr(job, side, lent[-1].region(0, size))

        def close(handle: c.c_void_p = self.handle) -> None:
            connection.streams.discard(handle.value)
            library().gpudsp_stream_close(handle)
            handle.value = None
            pool.give(lent)

        with connection.locked:
            self.close = connection.destroy_with(self, close)
            check(library().gpudsp_stream_open(c.byref(job), c.byref(self.handle)))
            connection.streams.add(self.handle.value)

    def _call(self, name: str, *arguments: object) -> int:
        with self.connection.locked:
            if not self.handle:
                raise ValueError("the stream is closed")
            return check(getattr(library(), f"gpudsp_stream_{name}")(self.handle, *arguments))

    def _look(self, name: str) -> tuple[int, int]:
        address = c.c_void_p()
        return self._call(name, c.byref(address)), address.value or 0

    def _view(self, address: int, like: NDArray[Any]) -> NDArray[Any]:
        return np.ndarray(like.shape, like.dtype, memoryview((c.c_char * like.nbytes).from_address(address)))

    def room(self) -> int:
        return self._look("reserve")[0]

    def ready(self) -> int:
        return self._look("peek")[0]

    def has_ended(self) -> bool:
        with self.connection.locked:
            is_over = self.handle and library().gpudsp_stream_result(self.handle, c.byref(native.Result())) == 0
            return self.ready() == 0 and bool(is_over)

    def wait(self, for_room: bool, timeout: float | None = None) -> bool:
        """Until there is output or the end, or else room if that is wanted."""
        return self.connection.wait_until(
            lambda: (for_room and self.room()) or self.ready() or self.has_ended(), timeout
        )

    def put(self, items: NDArray[Any]) -> int:
        """Takes what fits of `items`, along their first axis, and returns how many that was."""
        room, address = self._look("reserve")
        part = items[: min(room, COPY_BYTES // items[:1].nbytes + 1)]
        if len(part):
            self._view(address, part)[...] = part
            self.commit(len(part))
        return len(part)

    def get(self, items: NDArray[Any]) -> int:
        """Fills the start of `items` with what is ready, and returns how many that was."""
        ready, address = self._look("peek")
        part = items[: min(ready, COPY_BYTES // max(items[:1].nbytes, 1) + 1)]
        if len(part):
            part[...] = self._view(address, part)
            self._call("release", len(part))
        return len(part)

    def commit(self, count: int) -> None:
        self._call("commit", count)

    def finish(self) -> None:
        self._call("finish")

    def check_result(self) -> None:
        result = native.Result()
        self._call("result", c.byref(result))
        check_result(result)
