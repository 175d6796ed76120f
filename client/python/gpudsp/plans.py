"""A chain, compiled once for some kinds of input and run on any length of them."""

import ctypes as c
import errno
import functools
import os
import signal
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import native
from .address import Address, pool_at
from .arrays import array_table
from .batch import Priority, check_out, make_job, pump, share_inputs, share_outputs
from .cuda import Device, gpu_number
from .dlpack import is_on_gpu
from .errors import InputError, check, warn
from .gpu_arrays import GpuArray, form_of, gpu_of, share_input, share_output, wait_for_gpus
from .job import Job
from .live import make_listener
from .memory import RingPool, shared_array, shared_region
from .native import library
from .ports import MAIN_INPUT, Input, Output, PerPort, check_port_names, describe_output, option_for
from .result import Description, Results, Signal
from .rings import Rings, measure
from .samples import Axes, Samples, is_plain
from .staging import Staging, can_stage
from .stored import StoredSamples, is_stored
from .stream import Stream

Out = NDArray[Any] | GpuArray | tuple[NDArray[Any] | GpuArray | None, ...] | None


def completed(given: Input, port: native.Port) -> Input:
    """With what a configured chain has supplied."""
    item = given.item if port.item_samples == given.channels else (("channel", port.item_samples),)
    return replace(
        given,
        format=port.format.decode(),
        rate=port.rate or None,
        item=item,
        pack_items=port.pack_items,
        pack_bytes=port.item_bytes,
    )


def until_ctrl_c(create: Callable[[], int]) -> int:
    """Any handled signal ends `create`. If the handler raises nothing, as a timer's may, only Ctrl-C ends the next."""
    if (status := create()) != -errno.EINTR:
        return status
    handled = {number for number in signal.valid_signals() if callable(signal.getsignal(number))}
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, handled - {signal.SIGINT})
        while (status := create()) == -errno.EINTR:
            pass
        return status
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


@dataclass(frozen=True)
class Recipe:
    """All that a plan is made from."""

    address: Address
    chain: str
    arrays: Mapping[str, NDArray[Any]]
    inputs: Sequence[Input]
    outputs: Sequence[Output]
    as_results: Callable[[list[Any]], Any]

    def make(self) -> "Plan[Any]":
        return Plan(pool_at(self.address), self)


class Plan(Generic[Results]):
    """From `gpudsp.plan`. Call it to run it. Any number of threads may, at once.

    In another process, forked or pickled, it makes itself again on the same daemon.
    """

    def __init__(self, pool: RingPool, recipe: Recipe) -> None:
        chain, arrays, inputs, outputs = recipe.chain, recipe.arrays, recipe.inputs, recipe.outputs
        self._connection, self._pool, self._handle = pool.connection, pool, c.c_void_p()
        self._recipe = recipe
        self._heir: Plan[Results] | None = None  # that serves for it after a fork
        self._as_results: Callable[[list[Any]], Results] = recipe.as_results
        table, given = array_table(arrays), native.array_of([input.as_native() for input in inputs])
        given[0].arrays, given[0].array_count = c.addressof(table), len(table)
        wanted = [native.Output(name=name.encode(), format=format and format.encode()) for name, format in outputs]
        ports = (given, len(inputs), native.array_of(wanted), len(outputs))
        lib = library()
        with self._connection.locked:
            arguments = (self._connection.handle, chain.encode(), *ports, c.byref(self._handle))
            check(until_ctrl_c(lambda: lib.gpudsp_plan_create_graph(*arguments)))
            self._connection.destroy_with(self, functools.partial(lib.gpudsp_plan_destroy, self._handle))
            info = lib.gpudsp_plan_info(self._handle).contents
            self._inputs = [
                completed(input, lib.gpudsp_plan_input(self._handle, i).contents) for i, input in enumerate(inputs)
            ]
            self.outputs: tuple[Description, ...] = tuple(
                describe_output(lib.gpudsp_plan_output(self._handle, i).contents) for i in range(len(outputs))
            )
        self.output: Description = self.outputs[0]
        self.inputs: tuple[str, ...] = tuple(input.name for input in inputs)
        self.chain: str = info.chain.decode(errors="replace")
        self.format: str = info.input_format.decode()
        self.channels: int = self._inputs[0].channels
        self.look_ahead: int | None = None if info.look_ahead == native.UNKNOWN else info.look_ahead
        self._memory_bytes: int = info.memory_bytes
        self._last_measured: tuple[list[int], int, list[native.PortSizes]] = ([], 0, [])
        self._last_staged: tuple[Hashable, Staging, tuple[int, ...]] | None = None  # see _run_again
        self._warnings: list[str] = info.warnings.decode(errors="replace").splitlines()

    def _warn(self) -> None:
        for line in self._warnings:
            warn(line)

    def __copy__(self) -> "Plan[Results]":
        return self

    def __deepcopy__(self, memo: object) -> "Plan[Results]":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.make, (self._recipe,)

    def _here(self) -> "Plan[Results]":
        """The plan that this process can use."""
        if self._connection.pid == os.getpid():
            return self
        self._heir = self._heir._here() if self._heir else self._recipe.make()
        return self._heir

    def _measure(self, lengths: list[int], records: int) -> list[native.PortSizes]:
        """Of the inputs, and then of the outputs. The daemon is not asked the same twice in a row."""
        known = self._last_measured
        if known[:2] != (lengths, records):
            if min(lengths) < 0:
                raise InputError("a length cannot be negative")
            job = self._job([min(length, 2**63 - 1) for length in lengths], records, "batch")
            sizes = measure(self._connection, job, len(lengths), len(self.outputs))
            known = self._last_measured = (lengths, records, sizes)
        return known[2]

    def _output_shapes(self, lengths: list[int], records: int = 1) -> list[tuple[int, ...]]:
        sizes = self._measure(lengths, records)[len(lengths) :]
        return [(port.length, *output.item_shape) for port, output in zip(sizes, self.outputs)]

    def output_shapes(self, length: PerPort[int]) -> tuple[tuple[int, ...], ...]:
        """Of the results for a record of `length` items of every input, or of each by its name."""
        self._check_inputs(length if isinstance(length, Mapping) else dict.fromkeys(self.inputs))
        return tuple(
            self._here()._output_shapes([input.packs_in(option_for(length, input.name)) for input in self._inputs])
        )

    def output_shape(self, length: PerPort[int]) -> tuple[int, ...]:
        """The first of those. Its type is `output.dtype`."""
        return self.output_shapes(length)[0]

    def explain(self, length: int | None = None) -> str:
        """Each operator's shape, rate, taps, look-ahead and memory."""
        text, packs = c.c_void_p(), native.UNKNOWN if length is None else self._inputs[0].packs_in(length)
        with self._here()._connection.locked:
            check(library().gpudsp_plan_explain(self._here()._handle, packs, c.byref(text)))
        return native.take_text(text)

    # ---- Checking a run's arrays ----

    def _check_inputs(self, given: Mapping[str, object]) -> None:
        check_port_names({"inputs": given}, self.inputs)
        for name in (name for name in self.inputs if name not in given):
            raise InputError(f"the input {name!r} is missing; pass it in inputs=")

    def _samples_of(self, input: Input, x: ArrayLike, axes: PerPort[Axes | None], loads: bool) -> Samples:
        if is_on_gpu(x):
            return share_input(self._pool.on_gpus, x, input.samples_of(form_of(x, input.format), axes))
        return StoredSamples.of(x, input, axes) if is_stored(x) and not loads else input.samples_of(x, axes)

    def _samples(
        self, x: ArrayLike, inputs: Mapping[str, ArrayLike] | None, axes: PerPort[Axes | None], loads: bool = False
    ) -> list[Samples]:
        """Unless it `loads`, an array that is stored on disk stays there."""
        given = {**(inputs or {}), MAIN_INPUT: x}
        self._check_inputs(given)
        check_port_names({"axes": axes}, self.inputs)
        return [self._samples_of(input, given[input.name], axes, loads) for input in self._inputs]

    def _targets(
        self, inputs: list[Samples], out: Out, device: Device | None, empty: Callable[..., NDArray[Any]]
    ) -> list[NDArray[Any]]:
        """An array for each output: the caller's, or else a new one. That is from `empty`, unless it is on a GPU."""
        first = inputs[0]
        for name, samples in zip(self.inputs, inputs):
            if samples.records != first.records:
                raise InputError(
                    f"the input {name!r} has {samples.records} records, but the main one has {first.records}"
                )
        given: Sequence[Any] = [None] * len(self.outputs) if out is None else out if isinstance(out, tuple) else [out]
        if len(given) != len(self.outputs):
            raise InputError(f"out must be a tuple of {len(self.outputs)} arrays, one for each output")
        if (gpu := gpu_of(first.array) if device is None else gpu_number(device)) is not None:
            empty = functools.partial(self._pool.on_gpus.array, gpu)
        targets: list[NDArray[Any]] = []
        shapes = self._output_shapes([samples.length for samples in inputs], first.records)
        for target, record_shape, output in zip(given, shapes, self.outputs):
            shape = (first.records,) * first.has_records + record_shape
            if not record_shape[0] and all(samples.length for samples in inputs):
                warn(f"a result is empty: the input's {first.length} items are too few for this chain")
            if target is not None:
                target = share_output(self._pool.on_gpus, target)
                check_out(target, shape, output.dtype, [samples.array for samples in inputs] + targets)
            is_usable = target is not None and (target.size or gpu_of(target) is not None)
            targets.append(target if is_usable else empty(shape, output.dtype))
        return targets

    def _results(self, targets: list[NDArray[Any]]) -> Results:
        signals = [Signal._label(target, output) for target, output in zip(targets, self.outputs)]
        return self._as_results([signal if gpu_of(signal) is None else GpuArray(signal) for signal in signals])

    # ---- Running ----

    def _job(self, lengths: Sequence[int], records: int, priority: Priority) -> native.Job:
        return make_job(self._handle, lengths, len(self.outputs), records, priority)

    def _submit(self, inputs: list[Samples], targets: list[NDArray[Any]], priority: Priority) -> Job[Results]:
        job = self._job([samples.length for samples in inputs], inputs[0].records, priority)
        share_outputs(self._connection, job, targets)
        sources, results = share_inputs(self._connection, job, inputs), self._results(targets)
        wait_for_gpus(sources + targets)
        return Job(self._connection, job, sources, results)

    def submit(
        self,
        x: ArrayLike,
        *,
        inputs: Mapping[str, ArrayLike] | None = None,
        out: Out = None,
        axes: PerPort[Axes | None] = None,
        priority: Priority = "batch",
        device: Device | None = None,
    ) -> Job[Results]:
        """Starts a job and returns at once. Input that is not in shared memory is copied there first."""
        plan = self._here()
        samples = plan._samples(x, inputs, axes, loads=True)
        targets = plan._targets(samples, out, device, functools.partial(shared_array, plan._connection))
        return plan._submit(samples, targets, priority)

    def _run_again(self, call: Hashable, x: NDArray[Any]) -> Results | None:
        """The short way, if the last small run was a call like this one: all that it checked still holds."""
        last = self._last_staged
        if last is None or last[0] != call:
            return None
        target = np.empty(last[2], self.output.dtype)
        last[1].run([x], [target])
        return self._as_results([Signal._label(target, self.output)])

    def _run(
        self, inputs: list[Samples], out: Out, priority: Priority, device: Device | None, call: Hashable = None
    ) -> Results:
        """`call` stands for all of the arguments but the values, if the main input was used just as it lay."""
        sources, targets = [samples.array for samples in inputs], self._targets(inputs, out, device, np.empty)
        if all(shared_region(self._connection, array) for array in targets + sources):
            submitted = self._submit(inputs, targets, priority)
            try:
                return submitted.result()
            finally:
                submitted.cancel()
        wait_for_gpus(sources + targets)
        lengths, records = [samples.length for samples in inputs], inputs[0].records
        job = self._job(lengths, records, priority)
        is_in_memory = not any(isinstance(samples, StoredSamples) for samples in inputs)
        ends_on_host = all(gpu_of(target) is None for target in targets)
        if is_in_memory and ends_on_host and can_stage(sources + targets, self._measure(lengths, records)):
            staging = Staging(self._pool, job, len(sources), len(targets))
            if call and len(sources) == len(targets) == 1 and targets[0].size:
                self._last_staged = (call, staging, targets[0].shape)
            staging.run(sources, targets)
        else:
            pump(self._pool, job, inputs, targets, self.outputs)
        return self._results(targets)

    def __call__(
        self,
        x: ArrayLike,
        *,
        inputs: Mapping[str, ArrayLike] | None = None,
        out: Out = None,
        axes: PerPort[Axes | None] = None,
        priority: Priority = "batch",
        device: Device | None = None,
    ) -> Results:
        """Runs `x`, with any further inputs, and waits. If those and `out` are all shared, nothing is copied.

        New results are on `device`, or else where `x` is.
        """
        call, plan = None, self._here()
        if inputs is None and out is None and device is None and is_plain(x) and isinstance(axes, str | None):
            call = (x.dtype, x.shape, axes, priority)
            if (results := plan._run_again(call, x)) is not None:
                return results
        samples = plan._samples(x, inputs, axes)
        return plan._run(samples, out, priority, device, call if samples[0].has_the_bytes_of(x) else None)

    def stream(
        self,
        priority: Priority = "batch",
        *,
        axes: PerPort[Axes | None] = None,
        source: str | None = None,
        start: float | None = None,
        duration: float | None = None,
    ) -> Stream[Results]:
        """A job of one record whose length is not known yet. `axes` are those of what is written to it.

        With the name of a `source` it listens to that instead: from now, or from `start`, which counts back from now
        if it is negative, and otherwise from the source's first item. That and `duration` are in seconds, or in items
        if there is no rate.
        """
        check_port_names({"axes": axes}, self.inputs)
        plan = self._here()
        job = plan._job([native.UNKNOWN] * len(self.inputs), 1, priority)
        if source is not None:
            make_listener(job, self._inputs[0], source, start, duration)
        elif start is not None or duration is not None:
            raise InputError("start= and duration= are for listening to a source=")
        rings = Rings(plan._connection, plan._pool, job, len(self.inputs), len(self.outputs))
        return Stream(rings, self._inputs, axes, self.outputs, self._as_results)

    def map(
        self,
        pieces: Iterable[ArrayLike | Mapping[str, ArrayLike]],
        priority: Priority = "batch",
        *,
        axes: PerPort[Axes | None] = None,
    ) -> Iterator[Results]:
        """Streams consecutive pieces of one signal, or of several by name, and yields output as it becomes ready."""
        with self.stream(priority, axes=axes) as stream:
            for piece in pieces:
                stream.write(inputs=piece if isinstance(piece, Mapping) else {MAIN_INPUT: piece})
                ready = stream.read()
                if any(map(len, ready)) if isinstance(ready, tuple) else len(ready):
                    yield ready
            yield stream.finish()
