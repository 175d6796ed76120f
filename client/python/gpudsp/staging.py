"""Small jobs on ordinary arrays, which are copied whole into shared buffers and run as a batch.

That takes one trip to the daemon, where a stream takes many. The trip is some 40 microseconds, so every line
of Python counts here.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import native
from .errors import check_result
from .memory import RingPool, shared_region
from .native import library

MOST_STAGED_BYTES = 32 << 20  # of an array. With more, it pays to copy while the devices work


def can_stage(arrays: Sequence[NDArray[Any]], sizes: Sequence[native.PortSizes]) -> bool:
    """Whether each port's array is small, and not much larger than a stream's ring for it would be."""
    return all(array.nbytes <= min(2 * port.best_ring, MOST_STAGED_BYTES) for array, port in zip(arrays, sizes))


class Staging:
    """A job that can be run any number of times, by any threads, on arrays of its sizes."""

    def __init__(self, pool: RingPool, job: native.Job, input_count: int, output_count: int) -> None:
        self._pool, self._job = pool, job
        self._regions = [job.inputs[i].region for i in range(input_count)]  # these are views of the job
        self._regions += [job.outputs[i].region for i in range(output_count)]

    def run(self, sources: Sequence[NDArray[Any]], targets: Sequence[NDArray[Any]]) -> None:
        pool, connection, copy = self._pool, self._pool.connection, library().gpudsp_copy
        lent = []
        places: list[tuple[object, int]] = []  # a buffer and an offset for each port
        for source in sources:
            if source.base is not None and source.size and (region := shared_region(connection, source)):
                places.append((region.buffer, region.offset))
                continue
            lent.append(buffer := pool.take(source.nbytes))
            places.append((buffer.handle, 0))
            if source.flags.c_contiguous:
                copy(connection.handle, buffer.address, source.ctypes.data, source.nbytes)
            else:
                buffer.view(source)[...] = source
        outputs = [pool.take(target.nbytes) for target in targets]
        places += [(buffer.handle, 0) for buffer in outputs]

        result = connection.run_batch(self._job, self._regions, places)
        # After any other end a worker may still be writing, so the buffers are not used again.
        if result.status == 0:
            for target, buffer in zip(targets, outputs):
                copy(connection.handle, target.ctypes.data, buffer.address, target.nbytes)
            pool.give(lent + outputs)
        check_result(result)
