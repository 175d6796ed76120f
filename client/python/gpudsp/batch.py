"""A plan's arrays for one run, and two ways in which they reach the daemon. staging.py has the third."""

import ctypes as c
import itertools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import native
from .connection import Connection
from .errors import InputError
from .memory import RingPool, copy_array, shared_array, shared_region
from .native import library
from .result import Description
from .rings import Backlog, Rings
from .samples import Samples

Priority = Literal["batch", "live"]
PRIORITIES = {"batch": 0, "live": 1}
PREFAULT_BYTES = 1 << 30  # of an output at most, since Ctrl-C has to wait meanwhile


def make_job(
    plan: c.c_void_p, lengths: Sequence[int], output_count: int, records: int, priority: Priority
) -> native.Job:
    """Its ports have no regions yet."""
    if priority not in PRIORITIES:
        raise InputError(f"priority must be 'batch' or 'live', not {priority!r}")
    return native.Job(
        plan=plan,
        records=records,
        priority=PRIORITIES[priority],
        inputs=native.array_of([native.JobPort(length=length) for length in lengths]),
        outputs=native.array_of([native.JobPort()] * output_count),
    )


def check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any], others: Sequence[NDArray[Any]]) -> None:
    if (
        not isinstance(out, np.ndarray)
        or (out.shape, out.dtype) != (shape, dtype)
        or not out.flags.c_contiguous
        or not out.flags.writeable
    ):
        raise InputError(f"out must be writable and contiguous, with the shape {shape} and the type {dtype}")
    if any(np.may_share_memory(out, other) for other in others):
        raise InputError("out may not overlap an input, or another output")


def share_inputs(connection: Connection, job: native.Job, inputs: Sequence[Samples]) -> list[NDArray[Any]]:
    """Gives the job its inputs in shared memory, copied there if need be. The result has to outlive it."""
    sources = []
    for index, samples in enumerate(inputs):
        source = samples.array
        if not source.size or shared_region(connection, source) is None:
            source = shared_array(connection, source.shape, source.dtype)
            copy_array(connection, source, samples.array)
        job.inputs[index].region = shared_region(connection, source)
        sources.append(source)
    return sources


def share_outputs(connection: Connection, job: native.Job, targets: Sequence[NDArray[Any]]) -> None:
    for index, target in enumerate(targets):
        region = shared_region(connection, target)
        if region is None:
            raise InputError("the output of a submitted job must be a shared array, from empty()")
        job.outputs[index].region = region


def pump(
    pool: RingPool,
    job: native.Job,
    inputs: Sequence[Samples],
    targets: Sequence[NDArray[Any]],
    outputs: Sequence[Description],
) -> None:
    """Runs the job through rings, in constant memory. An array that is shared already is its own ring."""
    regions = [shared_region(pool.connection, samples.array) if samples.length else None for samples in inputs]
    for index, region in enumerate(regions):
        job.inputs[index].region = region or native.Region()
    unfilled: dict[int, NDArray[Any]] = {}
    for index, (target, output) in enumerate(zip(targets, outputs)):
        if target.size and (region := shared_region(pool.connection, target)):
            job.outputs[index].region = region
        else:
            unfilled[index] = np.asarray(target).reshape(-1, *output.item_shape)
    rings = Rings(pool.connection, pool, job, len(inputs), len(targets))
    try:
        for rest in unfilled.values():
            library().gpudsp_prefault(pool.connection.handle, rest.ctypes.data, min(rest.nbytes, PREFAULT_BYTES))
        backlog, unread = Backlog(rings), {}
        for index, samples in enumerate(inputs):
            if regions[index] or not samples.length:
                rings.commit(index, samples.records * samples.length)
            else:
                unread[index] = iter(samples.pieces())
        while True:
            for index, pieces in unread.items():
                if not backlog.queues[index]:
                    backlog.add(index, itertools.islice(pieces, 1))
            backlog.wait()
            if rings.has_ended():
                break
            backlog.move()
            for index in rings.outputs:
                if index in unfilled:
                    unfilled[index] = unfilled[index][rings.get(index, unfilled[index]) :]
                elif ready := rings.ready(index):
                    rings.release(index, ready)
        rings.check_result()
    finally:
        rings.close()
