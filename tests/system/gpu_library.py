"""A library of arrays on a GPU: CuPy, or with no GPU a stand-in for it and for the driver.

The stand-in's memory is a memfd, which tests/standin takes for a GPU's.
"""

import ctypes as c
import mmap
import os

import numpy as np
from gpudsp import dlpack
from processes import KIND, Daemon


class StandInGpu:
    total_bytes, page_bytes = 1 << 30, 1 << 21

    def __init__(self, number):
        self.number, self.uuid, self.mapped = number, bytes([number + 1] * 16), {}

    def allocate(self, size):
        os.ftruncate(fd := os.memfd_create("stand-in"), size)
        pages = np.frombuffer(mmap.mmap(fd, size), np.uint8)
        self.mapped[pages.ctypes.data] = pages
        return pages.ctypes.data, fd

    def free(self, address, size):
        assert self.mapped.pop(address).size == size

    def wait(self):
        pass

    def copy(self, to, source, size):
        c.memmove(to, source, size)


class StandInArray:
    """Host memory that claims to be on GPU 0, with only the methods that gpudsp and the tests need."""

    def __init__(self, values, owner=None):
        self.values, self.owner, self.dtype = values, owner, values.dtype

    def __getitem__(self, key):
        return StandInArray(self.values[key], self.owner)

    def __setitem__(self, key, other):
        self.values[key] = other.values

    def reshape(self, shape):
        return StandInArray(self.values.reshape(shape), self.owner)

    def swapaxes(self, a, b):
        return StandInArray(self.values.swapaxes(a, b), self.owner)

    def ravel(self):
        """As in some versions of CuPy, that may leave gaps."""
        return self.reshape(-1)

    def flatten(self):
        return StandInArray(self.values.flatten())

    def get(self):
        return self.values.copy()

    def __dlpack_device__(self):
        return dlpack.CUDA, 0

    def __dlpack__(self, stream):
        return dlpack.lend(self.values, 0, self.values.ctypes.data)


class StandInLibrary:
    @staticmethod
    def asarray(x):
        return StandInArray(np.array(x))

    @staticmethod
    def from_dlpack(x):
        lent = dlpack.borrow(x)
        size = int(np.prod(lent.shape)) * lent.dtype.itemsize
        return StandInArray(np.ndarray(lent.shape, lent.dtype, (c.c_char * size).from_address(lent.address)), lent)


def gpu_daemon(workers=1, faulty=False, **settings):
    """One whose workers are all on GPU 0."""
    standin = "cuda" if faulty or KIND == "cpu" else None
    return Daemon(standin=standin, **{"devices": ["cuda:0"] * workers, **settings})
