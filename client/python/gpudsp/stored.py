"""Large arrays that live on disk, such as h5py's datasets and NumPy's memmaps. They are read a block at a time."""

import math
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .dlpack import is_on_gpu
from .gpu_memory import zeros_in_no_room
from .memory import base_of
from .ports import Input, PerPort
from .samples import Axes, Samples, dtype_of, is_packed

LEAST_BYTES = 32 << 20  # a smaller one is read whole
BLOCK_BYTES = 16 << 20


def is_stored(x: Any) -> bool:  # noqa: ANN401
    """A series of pandas is in memory, and is not sliced as an array is."""
    if (isinstance(x, np.ndarray) and not isinstance(x, np.memmap)) or hasattr(x, "iloc") or is_on_gpu(x):
        return False
    is_sliced = isinstance(getattr(x, "dtype", None), np.dtype) and hasattr(x, "shape") and hasattr(x, "__getitem__")
    return is_sliced and not x.dtype.hasobject and math.prod(x.shape) * x.dtype.itemsize > LEAST_BYTES


class StandIn(np.ndarray[Any, np.dtype[Any]]):
    """Zeros that take no memory, in the place of an array on disk or on a GPU, wherever only its form is looked at."""

    @classmethod
    def of(cls, x: Any, format: str | None) -> "StandIn":  # noqa: ANN401
        """Floats have the precision of `format` already, since converting them would take the memory after all."""
        dtype, wanted = x.dtype, dtype_of(format)[0] if format and not is_packed(format) else x.dtype
        dtype = wanted if dtype.kind == wanted.kind and dtype.kind in "fc" else dtype
        zeros = zeros_in_no_room(math.prod(x.shape) * dtype.itemsize)
        stand_in = cls(x.shape, dtype, zeros)
        for name in ("dims", "attrs", "coords"):
            setattr(stand_in, name, getattr(x, name, {}))
        return stand_in


def drop_pages(x: object) -> None:
    """Of a memmap, so that this process does not come to hold all of its file. Mode "c" would lose its changes."""
    if isinstance(x, np.memmap) and x.mode in ("r", "r+", "w+") and isinstance(base := base_of(x), mmap.mmap):
        base.madvise(mmap.MADV_DONTNEED)


@dataclass(frozen=True)
class StoredSamples(Samples):
    """Its `array` is a stand-in."""

    stored: Any = None
    input: Input = Input("")
    axes: PerPort[Axes | None] = None

    @classmethod
    def of(cls, x: Any, input: Input, axes: PerPort[Axes | None]) -> "StoredSamples":  # noqa: ANN401
        return cls(**vars(input.samples_of(StandIn.of(x, input.format), axes)), stored=x, input=input, axes=axes)

    def _blocks(self) -> Iterator[tuple[slice, slice]]:
        """Of records and of time, in the stored array's own elements. Each is whole records, or part of one."""
        elements = self.stored.shape[self.time_axis]
        record_bytes = math.prod(self.stored.shape) * self.stored.dtype.itemsize // self.records
        records = max(1, BLOCK_BYTES // record_bytes)
        whole = Fraction(elements, self.length).numerator  # the fewest that make whole items
        step = max(1, elements * BLOCK_BYTES // record_bytes // whole) * whole
        for record in range(0, self.records, records):
            for first in range(0, elements, step):
                yield slice(record, record + records), slice(first, first + step)

    def pieces(self) -> Iterator[NDArray[Any]]:
        for records, times in self._blocks():
            chosen = {self.record_axis: records, self.time_axis: times}
            block = self.stored[tuple(chosen.get(axis, slice(None)) for axis in range(len(self.stored.shape)))]
            yield from self.input.samples_of(block, self.axes).pieces()
            drop_pages(self.stored)
