"""Shared memory, which the GPUs read and write in place."""

import ctypes as c
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import native
from .connection import Connection
from .errors import check
from .native import library


class Buffer:
    """The base of every array that views it, so it is unmapped only when the last of those is gone."""

    def __init__(self, connection: Connection, size: int) -> None:
        self.connection, self.size, self.handle = connection, max(size, 1), c.c_void_p()
        with connection.locked:
            check(library().gpudsp_buffer_create(connection.handle, min(self.size, 2**63), c.byref(self.handle)))
            self.destroy = connection.destroy_with(
                self, functools.partial(library().gpudsp_buffer_destroy, self.handle)
            )
            self.address: int = library().gpudsp_buffer_data(self.handle)
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (self.address, False)}

    def region(self, offset: int, size: int) -> native.Region:
        return native.Region(self.handle, offset, size)


def shared_array(connection: Connection, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {shape} has a negative length")
    return np.asarray(Buffer(connection, math.prod(shape) * dtype.itemsize)).view(dtype).reshape(shape)


def shared_region(connection: Connection, array: NDArray[Any]) -> native.Region | None:
    """Where the array lies, if that is one piece of one of this connection's buffers."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    if not isinstance(base, Buffer) or base.connection is not connection or not array.flags.c_contiguous:
        return None
    return base.region(array.ctypes.data - base.address if array.size else 0, array.nbytes)


class RingPool:
    """Buffers that streams have finished with. The first job on a buffer pins it, so they are worth keeping."""

    MOST_KEPT = 4  # or as many as the last stream had

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.free: list[Buffer] = []

    def take(self, size: int) -> Buffer:
        with self.connection.locked:
            fitting = next((buffer for buffer in self.free if buffer.size >= size), None)
            if fitting:
                self.free.remove(fitting)
        return fitting or Buffer(self.connection, 1 << (size - 1).bit_length())

    def give(self, buffers: list[Buffer]) -> None:
        with self.connection.lock:
            self.free = sorted(self.free + buffers, key=lambda buffer: buffer.size)[
                -max(self.MOST_KEPT, len(buffers)) :
            ]
