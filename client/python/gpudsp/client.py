"""A connection to a daemon, and what is made from it."""

import errno
import json
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import native
from .connection import Connection
from .errors import Error, InputError
from .memory import RingPool, shared_array
from .native import library
from .plans import Plan, Priority
from .result import Description, Signal
from .samples import Samples, as_array, format_of

MOST_CHANNELS = 2**31 - 1


def axes_of_result(rank: int, result: Description) -> str:
    names = [axis.name for axis in result.axes]
    if names not in ([], ["channel"]):
        raise InputError(
            f"the axis '{names[-1]}' of a result cannot carry over; join the chains, or pass np.asarray(x)"
        )
    return ",".join(["record", "time"][len(result.item_shape) - rank :] + names)


class Client:
    """Connects to `socket`, else $GPUDSP_SOCKET, else the system's daemon.

    If none is named and the system has none, or if `private`, it starts a daemon that ends with it.
    """

    def __init__(self, socket: str | os.PathLike[str] | None = None, *, private: bool = False) -> None:
        connection = Connection(socket, private)
        self._pool: RingPool | None = RingPool(connection)
        self.is_private: bool = bool(library().gpudsp_is_private(connection.handle))
        if self.is_private and not private:
            logging.getLogger("gpudsp").warning("gpudsp: no daemon is running; started a private one")

    def _open_pool(self) -> RingPool:
        if self._pool is None:
            raise Error("the client is closed", errno.EBADF)
        return self._pool

    def plan(
        self,
        /,
        chain: str,
        format: DTypeLike | None = None,
        *,
        rate: float | None = None,
        center: float = 0,
        channels: int | None = None,
        unit: str = "amplitude",
        out_format: DTypeLike | None = None,
        arrays: Mapping[str, ArrayLike] | None = None,
        **named_arrays: ArrayLike,
    ) -> Plan:
        """Compiles a chain, or finds one by its name in the daemon's configuration.

        `format` is a NumPy type or a name such as "cu8". Giving `channels`, even 1, gives items that axis. What
        the chain calls @h is passed as `h=`, or in `arrays`.
        """
        if channels is not None and not 1 <= channels <= MOST_CHANNELS:
            raise InputError(f"there cannot be {channels} channels")
        given = native.Input(
            format=None if format is None else format_of(format).encode(),
            out_format=None if out_format is None else format_of(out_format).encode(),
            rate=rate or 0,
            center=center,
            channels=channels or 0,
            channel_axis=channels is not None,
            unit=unit.encode(),
        )
        pool = self._open_pool()
        return Plan(pool.connection, pool, chain, given, {**(arrays or {}), **named_arrays})

    def run(
        self,
        /,
        chain: str,
        x: ArrayLike,
        rate: float | None = None,
        *,
        center: float | None = None,
        format: str | None = None,
        out_format: DTypeLike | None = None,
        axes: str | None = None,
        out: NDArray[Any] | None = None,
        priority: Priority = "batch",
        arrays: Mapping[str, ArrayLike] | None = None,
        **named_arrays: ArrayLike,
    ) -> Signal:
        """Runs a chain over `x`, of the shape time[, channel] unless `axes` names others.

        `format` says what integers or bytes hold, such as "cu8". If `x` is a result, its rate, centre, unit,
        records and channels carry over.
        """
        earlier = getattr(x, "description", None) if isinstance(x, Signal) else None
        if earlier:
            format, axes = format or earlier.format, axes or axes_of_result(np.ndim(x), earlier)
        array = as_array(x, format and format_of(format))
        format = format_of(format or array.dtype)
        samples = Samples.of(array, format, axes)
        plan = self.plan(
            chain,
            format,
            rate=earlier.rate if earlier and rate is None else rate,
            center=center if center is not None else earlier.center if earlier else 0,
            channels=samples.channels if samples.has_channels else None,
            unit=earlier.unit if earlier else "amplitude",
            out_format=out_format,
            arrays={**(arrays or {}), **named_arrays},
        )
        return plan._run(plan._checked(samples), out, priority)

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.complex64) -> NDArray[Any]:
        """An array in shared memory, which the GPUs reach with no copy. Its first job pins it, so reuse it."""
        lengths = tuple(int(length) for length in np.atleast_1d(shape))
        return shared_array(self._open_pool().connection, lengths, np.dtype(dtype))

    def status(self) -> dict[str, Any]:
        """As `gpudsp status --json` gives it."""
        status: dict[str, Any] = json.loads(self._open_pool().connection.query(b"status"))
        return status

    def is_connected(self) -> bool:
        return self._pool is not None and self._pool.connection.is_alive()

    def close(self) -> None:
        """Ends its batches. Its shared arrays stay valid: the socket closes when they and its plans are gone."""
        pool, self._pool = self._pool, None
        if pool:
            pool.connection.close()
            pool.free.clear()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
