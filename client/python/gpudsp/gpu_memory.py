"""Shared memory on a GPU.

Each piece has a *shadow*: as much host memory that reads as zeros and takes no room. NumPy's views of that stand for
views of the GPU's memory, so that shapes, axes and overlaps are worked out as they are for any array.
"""

import ctypes as c
import errno
import math
import mmap
import os
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cuda, native
from .connection import Connection
from .errors import Error, check
from .native import library


def zeros_in_no_room(size: int) -> NDArray[np.uint8]:
    return np.frombuffer(mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8, size)


class Allocation:
    """Pages of a GPU that the daemon has as a buffer."""

    def __init__(self, connection: Connection, gpu: cuda.Gpu, size: int) -> None:
        self.gpu, self.size, self.handle = gpu, size, c.c_void_p()
        self.address, fd = gpu.allocate(size)

        def destroy(handle: c.c_void_p = self.handle, address: int = self.address) -> None:
            library().gpudsp_buffer_destroy(handle)
            gpu.free(address, size)

        try:
            self.destroy = connection.destroy_with(self, destroy)
            self.shadow = zeros_in_no_room(size)
            memory = native.GpuMemory(fd=fd, bytes=size, gpu_uuid=tuple(gpu.uuid), data=self.address)
            arguments = (connection.handle, c.byref(memory), c.byref(self.handle))
            with connection.locked:
                while (status := library().gpudsp_buffer_import(*arguments)) == -errno.EINTR:
                    pass
                check(status)
        finally:
            os.close(fd)


class GpuBuffer:
    """The base of every view of an allocation's shadow. When the last is gone, its pool gets the allocation back."""

    def __init__(self, connection: Connection, allocation: Allocation) -> None:
        self.connection, self.allocation, self.handle = connection, allocation, allocation.handle
        self.address: int = allocation.shadow.ctypes.data  # the shadow's, as a region's offset counts from it
        # It passes for writable, so that it may be an output. Nothing writes to it, and a write would crash.
        self.__array_interface__ = allocation.shadow.__array_interface__ | {"data": (self.address, False)}

    def address_on_gpu(self, view: NDArray[Any]) -> int:
        return self.allocation.address + (view.ctypes.data - self.address if view.size else 0)

    def view(self, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int = 0) -> NDArray[Any]:
        return np.ndarray(shape, dtype, np.asarray(self), offset)


class GpuPool:
    """A connection's allocations. A new one costs milliseconds, here and in the worker, so a few free ones are kept."""

    MOST_KEPT = 4
    MOST_KEPT_SHARE = 1 / 8  # of a GPU's memory, which the program's other libraries cannot ask us to give back

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.free: list[Allocation] = []  # the most recent last
        self._in_use: weakref.WeakValueDictionary[int, GpuBuffer] = weakref.WeakValueDictionary()
        connection.pools.add(self)

    def _take(self, gpu: cuda.Gpu, size: int) -> Allocation:
        with self.connection.locked:
            free, self.free = self.free, []  # which the collector may add to at any moment
            found = next((kept for kept in reversed(free) if kept.gpu is gpu and size <= kept.size < 2 * size), None)
            self.free[:0] = [kept for kept in free if kept is not found]
        if found:
            return found
        free.clear()
        return self.connection.with_room(lambda: Allocation(self.connection, gpu, size))

    def _give(self, allocation: Allocation) -> None:
        room = 0 if self.connection.is_closed else self.MOST_KEPT_SHARE * allocation.gpu.total_bytes
        if allocation.size <= room:
            self.free.append(allocation)
        while len(self.free) > self.MOST_KEPT or sum(kept.size for kept in self.free) > room:
            self.free.pop(0)

    def array(self, number: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """The shadow of a new array on a GPU. Work that is still queued there may use its memory."""
        gpu, size = cuda.gpu(number), math.prod(shape) * dtype.itemsize
        if size > gpu.total_bytes:
            raise Error(f"cannot take {size} bytes of GPU {number}, which has {gpu.total_bytes}", errno.ENOMEM)
        allocation = self._take(gpu, math.ceil(max(size, 1) / gpu.page_bytes) * gpu.page_bytes)
        buffer = GpuBuffer(self.connection, allocation)
        self.connection.destroy_with(buffer, lambda: self._give(allocation))
        with self.connection.lock:
            self._in_use[allocation.address] = buffer
        return buffer.view(shape, dtype)

    def find(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any] | None:
        """The shadow of a contiguous array at that address on a GPU, if it lies in one of these allocations."""
        with self.connection.locked:
            for start, buffer in self._in_use.items():
                if start <= address <= start + buffer.allocation.size - max(1, math.prod(shape) * dtype.itemsize):
                    return buffer.view(shape, dtype, address - start)
        return None
