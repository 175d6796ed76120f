"""Shared memory, which the GPUs read and write in place."""

import ctypes as c
import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import native
from .connection import Connection
from .errors import check
from .gpu_memory import GpuBuffer, GpuPool
from .native import library

BY_SIZE = operator.attrgetter("size")


class Buffer:
    """The base of every array that views it, so it is unmapped only when the last of those is gone."""

    def __init__(self, connection: Connection, size: int) -> None:
        self.connection, self.size, self.handle = connection, max(size, 1), c.c_void_p()
        arguments = (connection.handle, min(self.size, 2**63), c.byref(self.handle))
        with connection.locked:
            connection.with_room(lambda: check(library().gpudsp_buffer_create(*arguments)))
            self.destroy = connection.destroy_with(
                self, functools.partial(library().gpudsp_buffer_destroy, self.handle)
            )
            self.address: int = library().gpudsp_buffer_data(self.handle)
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (self.address, False)}

    def view(self, like: NDArray[Any]) -> NDArray[Any]:
        """Its start, as an array of that shape and type."""
        return np.ndarray(like.shape, like.dtype, np.asarray(self))

    def region(self, offset: int, size: int) -> native.Region:
        return native.Region(self.handle, offset, size)


BUFFERS = (Buffer, GpuBuffer)


def shared_array(connection: Connection, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.asarray(Buffer(connection, math.prod(shape) * dtype.itemsize)).view(dtype).reshape(shape)


def base_of(array: NDArray[Any]) -> object:
    """What owns its memory, if that is no array."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    return base


def shared_region(connection: Connection, array: NDArray[Any]) -> native.Region | None:
    """Where the array lies, if that is one piece of one of this connection's buffers, or of the shadow of one."""
    base = base_of(array)
    if not isinstance(base, BUFFERS) or base.connection is not connection or not array.flags.c_contiguous:
        return None
    return native.Region(base.handle, array.ctypes.data - base.address if array.size else 0, array.nbytes)


def copy_array(connection: Connection, target: NDArray[Any], source: NDArray[Any]) -> None:
    """They have the same shape and type. The library's threads do it if they can."""
    if source.flags.c_contiguous and target.flags.c_contiguous:
        assert (target.shape, target.dtype) == (source.shape, source.dtype)
        library().gpudsp_copy(connection.handle, target.ctypes.data, source.ctypes.data, source.nbytes)
    else:
        target[...] = source


class RingPool:
    """Buffers that jobs have finished with. The first job on a buffer pins it, so they are worth keeping."""

    MOST_KEPT = 4  # or as many as the last job had

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.free: list[Buffer] = []
        self.on_gpus = GpuPool(connection)
        connection.pools.add(self)

    def take(self, size: int) -> Buffer:
        with self.connection.locked:  # which refuses a forked child before it writes to its parent's buffer
            for buffer in self.free:
                if buffer.size >= size:
                    self.free.remove(buffer)
                    return buffer
        return Buffer(self.connection, 1 << (size - 1).bit_length())

    def give(self, buffers: list[Buffer]) -> None:
        with self.connection.lock:
            self.free = sorted(self.free + buffers, key=BY_SIZE)[-max(self.MOST_KEPT, len(buffers)) :]
