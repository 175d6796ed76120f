"""A chain, compiled once for one kind of input and run on any length of it."""

import ctypes as c
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import native
from .connection import Connection
from .errors import InputError, check
from .job import Job
from .memory import RingPool, shared_array, shared_region
from .native import library
from .result import Axis, Description, Signal
from .rings import Rings
from .samples import Samples, as_array, dtype_of, sample_bytes
from .stream import Stream

Priority = Literal["batch", "live"]
PRIORITIES = {"batch": 0, "live": 1}


def load_array(path: str) -> NDArray[Any]:
    try:
        return np.asarray(np.load(path) if path.endswith(".npy") else np.loadtxt(path, encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"@{path} was not passed, and NumPy cannot load it: {error}") from None


def gather_arrays(chain: str, given: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
    """The chain's @names, in float64. One that was not given, and has an extension, is a file."""
    names = ["".join(parts) for parts in re.findall(r"""=\s*(?:@'([^']*)'|@"([^"]*)"|@([^\s|]+))""", chain)]
    for name in given.keys() - names:
        raise TypeError(f"'{name}' is neither an option nor an array that the chain calls @{name}")
    arrays = {name: load_array(name) for name in names if name not in given and "." in name}
    arrays |= {name: as_array(values) for name, values in given.items()}
    for name, values in arrays.items():
        if values.dtype.kind not in "biufc" or values.ndim > 4:
            raise InputError(f"@{name} must be numbers, with at most 4 axes")
    return {name: np.ascontiguousarray(v, complex if v.dtype.kind == "c" else float) for name, v in arrays.items()}


class Plan:
    """From `gpudsp.plan`. Call it to run it. Any number of threads may, at once."""

    def __init__(
        self, connection: Connection, pool: RingPool, chain: str, given: native.Input, arrays: Mapping[str, ArrayLike]
    ) -> None:
        self._connection, self._pool, self._handle = connection, pool, c.c_void_p()
        if "\0" in chain:
            raise InputError("the chain holds a NUL character")
        values = gather_arrays(chain, arrays)
        table = (native.Array * len(values))()
        for i, (name, v) in enumerate(values.items()):
            table[i] = native.Array(
                name=name.encode(), values=v.ctypes.data, is_complex=v.dtype.kind == "c", rank=v.ndim, shape=v.shape
            )
        given.arrays, given.array_count = c.addressof(table), len(values)
        with connection.locked:
            check(
                library().gpudsp_plan_create(connection.handle, chain.encode(), c.byref(given), c.byref(self._handle))
            )
            connection.destroy_with(self, functools.partial(library().gpudsp_plan_destroy, self._handle))
            info = library().gpudsp_plan_info(self._handle).contents
        axes = tuple(self._axis(i) for i in range(info.output_rank + info.searched_rank))
        dtype, parts = dtype_of(info.output_format.decode())
        shape = tuple(map(len, axes[: info.output_rank])) + (2,) * (parts == 2)

        self.chain: str = info.chain.decode(errors="replace")
        self.format: str = info.input_format.decode()
        self.channels: int = info.input_item_bytes // sample_bytes(self.format)
        self.look_ahead: int | None = None if info.look_ahead == native.UNKNOWN else info.look_ahead
        self.output = Description(
            info.output_rate or None,
            info.output_center,
            info.output_unit.decode(),
            axes[: info.output_rank],
            axes[info.output_rank :],
            info.output_format.decode(),
            dtype,
            shape,
        )
        self._lengths = (0, self._output_length(0))

    def __copy__(self) -> "Plan":
        return self

    def __deepcopy__(self, memo: object) -> "Plan":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a plan belongs to its process; make one in each")

    def _axis(self, index: int) -> Axis:
        with self._connection.locked:
            axis = library().gpudsp_plan_axis(self._handle, index).contents
            coordinates = np.empty(axis.length)
            check(library().gpudsp_plan_coordinates(self._handle, index, coordinates.ctypes.data))
        coordinates += axis.origin
        coordinates.flags.writeable = False
        return Axis(axis.name.decode(), axis.unit.decode(), coordinates)

    def _output_length(self, length: int) -> int:
        with self._connection.locked:
            return check(library().gpudsp_plan_output_length(self._handle, min(length, 2**63 - 1)))

    def output_shape(self, length: int) -> tuple[int, ...]:
        """Of the result for a record of `length` items. Its type is `output.dtype`."""
        lengths = self._lengths
        if lengths[0] != length:
            lengths = self._lengths = (length, self._output_length(length))
        return (lengths[1], *self.output.item_shape)

    def explain(self, length: int | None = None) -> str:
        """Each stage's shape, rate, taps, look-ahead and memory."""
        text = c.c_void_p()
        with self._connection.locked:
            check(
                library().gpudsp_plan_explain(self._handle, native.UNKNOWN if length is None else length, c.byref(text))
            )
        return native.take_text(text)

    # ---- Running ----

    def _checked(self, samples: Samples) -> Samples:
        if samples.channels != self.channels:
            raise InputError(f"the input has {samples.channels} channels, but the plan is for {self.channels}")
        return samples

    def _samples(self, x: ArrayLike, axes: str | None) -> Samples:
        return self._checked(Samples.of(as_array(x, self.format), self.format, axes, may_be_wide=self.channels > 1))

    def _shape(self, samples: Samples, out: NDArray[Any] | None) -> tuple[int, ...]:
        shape = (samples.records,) * samples.has_records + self.output_shape(samples.length)
        if out is None:
            return shape
        if (
            not isinstance(out, np.ndarray)
            or (out.shape, out.dtype) != (shape, self.output.dtype)
            or not out.flags.c_contiguous
            or not out.flags.writeable
        ):
            raise InputError(
                f"out must be writable and contiguous, with the shape {shape} and the type {self.output.dtype}"
            )
        if np.may_share_memory(out, samples.array):
            raise InputError("out may not overlap the input")
        return shape

    def _job(self, length: int, records: int, priority: Priority) -> native.Job:
        if priority not in PRIORITIES:
            raise InputError(f"priority must be 'batch' or 'live', not {priority!r}")
        return native.Job(plan=self._handle, length=length, records=records, priority=PRIORITIES[priority])

    def _open(self, job: native.Job) -> Rings:
        sizes = native.Sizes()
        with self._connection.locked:
            check(library().gpudsp_measure(c.byref(job), c.byref(sizes)))
        return Rings(self._connection, self._pool, job, sizes)

    def _submit(self, samples: Samples, out: NDArray[Any] | None, priority: Priority) -> Job:
        shape, source = self._shape(samples, out), samples.array
        if not source.size or shared_region(self._connection, source) is None:
            source = shared_array(self._connection, source.shape, source.dtype)
            source[...] = samples.array
        target = shared_array(self._connection, shape, self.output.dtype) if out is None or not out.size else out
        job, output = self._job(samples.length, samples.records, priority), shared_region(self._connection, target)
        if output is None:
            raise InputError("the output of a submitted job must be a shared array, from empty()")
        job.input, job.output = shared_region(self._connection, source), output
        return Job(self._connection, job, source, Signal._label(target, self.output))

    def submit(
        self, x: ArrayLike, *, out: NDArray[Any] | None = None, axes: str | None = None, priority: Priority = "batch"
    ) -> Job:
        """Starts a job and returns at once. Input that is not in shared memory is copied there first."""
        return self._submit(self._samples(x, axes), out, priority)

    def _pump(self, samples: Samples, out: NDArray[Any], priority: Priority) -> None:
        """Through rings, in constant memory. Input that is shared already is its own ring."""
        job, source = self._job(samples.length, samples.records, priority), samples.array
        region = shared_region(self._connection, source) if source.size else None
        job.input = region or native.Region()
        pieces = [source.reshape(-1, samples.channels)] if source.flags.c_contiguous else list(source)[::-1]
        rest = np.asarray(out).reshape(-1, *self.output.item_shape)
        rings = self._open(job)
        try:
            if region or not source.size:
                rings.commit(samples.records * samples.length)
                pieces = []
            while rings.wait(for_room=bool(pieces)) and not rings.has_ended():
                if pieces:
                    pieces[-1] = pieces[-1][rings.put(pieces[-1]) :]
                    if not len(pieces[-1]):
                        pieces.pop()
                rest = rest[rings.get(rest) :]
            rings.check_result()
        finally:
            rings.close()

    def _run(self, samples: Samples, out: NDArray[Any] | None, priority: Priority) -> Signal:
        if not isinstance(out, np.ndarray) or any(
            shared_region(self._connection, array) is None for array in (out, samples.array)
        ):
            shape = self._shape(samples, out)
            out = np.empty(shape, self.output.dtype) if out is None else out
            self._pump(samples, out, priority)
            return Signal._label(out, self.output)
        job = self._submit(samples, out, priority)
        try:
            return job.result()
        finally:
            job.cancel()

    def __call__(
        self, x: ArrayLike, *, out: NDArray[Any] | None = None, axes: str | None = None, priority: Priority = "batch"
    ) -> Signal:
        """Runs `x` and waits. If it and `out` are both shared arrays, nothing is copied."""
        return self._run(self._samples(x, axes), out, priority)

    def stream(self, priority: Priority = "batch") -> Stream:
        """A job of one record whose length is not known yet."""
        rings = self._open(self._job(native.UNKNOWN, 1, priority))
        return Stream(rings, self.output, lambda x: self._samples(x, None).array[0])

    def map(self, pieces: Iterable[ArrayLike], priority: Priority = "batch") -> Iterator[Signal]:
        """Streams consecutive pieces of one signal, and yields its output as that becomes ready."""
        with self.stream(priority) as stream:
            for piece in pieces:
                stream.write(piece)
                if len(y := stream.read()):
                    yield y
            yield stream.finish()
