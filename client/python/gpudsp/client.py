"""A connection to a daemon, and what is made from it."""

import errno
import json
import os
import secrets
import weakref
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .address import Address, pool_at
from .arrays import gather_arrays
from .batch import Priority
from .cuda import Device, gpu_number
from .dlpack import is_on_gpu
from .errors import Error, InputError
from .gpu_arrays import GpuArray, form_of, share_input, wait_for_gpus
from .live import PREFIX, Source, input_of_source
from .memory import RingPool, shared_array
from .plans import Out, Plan, Recipe
from .ports import MAIN_INPUT, Input, PerPort, check_port_names, input_from_array, option_for, output_ports
from .recent import RecentPlans, plan_key
from .result import Description, Signal
from .samples import Axes, Samples, format_of, is_plain
from .stored import StandIn, StoredSamples, is_stored

Kind = DTypeLike | Description | None  # of an input


def with_main_input(main: object, further: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(further, Mapping | None) or MAIN_INPUT in (further or {}):
        raise InputError(f"inputs= takes a dict of the inputs beside the main one, which is {MAIN_INPUT!r}")
    return {MAIN_INPUT: main, **(further or {})}


def only_result(signals: list[Signal | GpuArray]) -> Any:  # noqa: ANN401
    return signals[0]


def all_results(signals: list[Signal | GpuArray]) -> Any:  # noqa: ANN401
    return tuple(signals)


def find_input(
    name: str, x: ArrayLike, format: PerPort[str | None], axes: PerPort[Axes | None], chain: str
) -> tuple[Input, Samples]:
    if is_on_gpu(x) or is_stored(x):
        named_format = option_for(format, name)
        x = (form_of if is_on_gpu(x) else StandIn.of)(x, named_format and format_of(named_format))
    return input_from_array(name, x, format, axes, chain)


def usable_samples(pool: RingPool, input: Input, x: ArrayLike, found: Samples, axes: PerPort[Axes | None]) -> Samples:
    """From those that find_input() gave, once a plan has completed the input."""
    if is_on_gpu(x):
        return share_input(pool.on_gpus, x, input.checked(found))
    return StoredSamples.of(x, input, axes) if is_stored(x) else input.checked(found)


def with_levels(inputs: list[Input], levels: PerPort[ArrayLike | None]) -> list[Input]:
    check_port_names({"levels": levels}, [input.name for input in inputs])
    return [input.with_levels(levels, inputs[0].format) for input in inputs]


class Client:
    """Connects to `socket`, else $GPUDSP_SOCKET, else the system's daemon.

    If none is named and the system has none, it uses a private daemon that this process shares with its children.
    If `private`, it starts one of its own. In another process, forked or pickled, it connects to its daemon again.
    """

    def __init__(self, socket: str | os.PathLike[str] | None = None, *, private: bool = False) -> None:
        self._connect(Address(socket if socket is None else os.fsdecode(socket), private, secrets.token_hex(16)))

    def _connect(self, address: Address) -> None:
        self._address, self._recent = address, RecentPlans()
        self._sources: weakref.WeakSet[Source] = weakref.WeakSet()
        self._pool: RingPool | None = pool_at(address)
        self.is_private: bool = self._pool.connection.has_started_daemon

    @classmethod
    def _at(cls, address: Address) -> "Client":
        client = cls.__new__(cls)
        client._connect(address)
        return client

    def __reduce__(self) -> tuple[Any, ...]:
        return Client._at, (self._address,)

    def _open_pool(self) -> RingPool:
        if self._pool and self._pool.connection.pid != os.getpid():
            self._connect(self._address)
        if self._pool is None:
            raise Error("the client is closed", errno.EBADF)
        return self._pool

    def _compile(
        self,
        chain: str,
        arrays: Mapping[str, NDArray[Any]],
        inputs: Sequence[Input],
        outputs: str | Sequence[str] | None,
        out_format: PerPort[DTypeLike | None],
        is_kept: bool = False,
    ) -> Plan[Any]:
        pool, ports = self._open_pool(), output_ports(outputs, out_format)
        as_results = only_result if outputs is None or isinstance(outputs, str) else all_results
        key = plan_key(chain, arrays, *inputs, ports, as_results) if is_kept else None
        if not (plan := self._recent.find(key)):
            recipe = Recipe(self._address, chain, arrays, inputs, ports, as_results)
            try:
                plan = Plan(pool, recipe)
            except Error as error:
                if error.errno != errno.EDQUOT:
                    raise
                self._recent.clear()  # which count against the daemon's limits
                plan = Plan(pool, recipe)
            self._recent.keep(key, plan)
        plan._warn()
        return plan

    def _input_of(self, name: str, kind: Kind) -> Input:
        if isinstance(kind, str) and kind.startswith(PREFIX):
            return input_of_source(self._open_pool().connection, name, kind.removeprefix(PREFIX))
        return Input.of_kind(name, kind)

    def plan(
        self,
        /,
        chain: str,
        format: Kind = None,
        *,
        rate: PerPort[float | None] = None,
        center: PerPort[float | None] = None,
        channels: PerPort[int | None] = None,
        axes: PerPort[Axes | None] = None,
        unit: PerPort[str | None] = None,
        levels: PerPort[ArrayLike | None] = None,
        inputs: Mapping[str, Kind] | None = None,
        outputs: str | Sequence[str] | None = None,
        out_format: PerPort[DTypeLike | None] = None,
        arrays: Mapping[str, ArrayLike] | None = None,
        **named_arrays: ArrayLike,
    ) -> Plan[Any]:
        """Compiles a chain, or finds one by its name in the daemon's configuration.

        `format` is a NumPy type, a name such as "cu8", the description of an earlier result, or "source:NAME" for
        all that a source says of itself; `inputs` has the same for each further input. Giving `channels`, even 1,
        gives items that axis, and `axes` such as "rx=4,sample=256" gives them any. What the chain calls @h is passed
        as `h=`, or in `arrays`.
        """
        options: dict[str, Any] = {"inputs": inputs, "outputs": outputs, "axes": axes, "levels": levels}
        values = gather_arrays(chain, {**(arrays or {}), **named_arrays}, options)
        values = {name: array.copy() for name, array in values.items()}  # the plan keeps them, to be made again
        kinds = with_main_input(format, options["inputs"])
        labels = {"rate": rate, "center": center, "unit": unit}
        check_port_names(labels | {"channels": channels, "axes": options["axes"]}, kinds)
        given = []
        for name, kind in kinds.items():
            input = self._input_of(name, kind).with_options(**labels)
            shape = [options["axes"], channels]
            if name != MAIN_INPUT and isinstance(kind, Description):
                shape = [option if isinstance(option, Mapping) else None for option in shape]
            given.append(input.with_axes(*(option_for(option, name) for option in shape)))
        return self._compile(chain, values, with_levels(given, options["levels"]), options["outputs"], out_format)

    def run(
        self,
        /,
        chain: str,
        x: ArrayLike,
        rate: PerPort[float | None] = None,
        *,
        center: PerPort[float | None] = None,
        format: PerPort[str | None] = None,
        levels: PerPort[ArrayLike | None] = None,
        axes: PerPort[Axes | None] = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        outputs: str | Sequence[str] | None = None,
        out_format: PerPort[DTypeLike | None] = None,
        out: Out = None,
        priority: Priority = "batch",
        device: Device | None = None,
        arrays: Mapping[str, ArrayLike] | None = None,
        **named_arrays: ArrayLike,
    ) -> Any:  # noqa: ANN401
        """Runs a chain over `x`, of the shape time[, channel] unless `axes` names others, and gives a Signal.

        `format` says what integers or bytes hold, such as "cu8", and `levels` the value of each code. An input that
        is a result brings its labels. `inputs` has further inputs by name. If `outputs` is a sequence of the chain's
        names, it gives a tuple. New results are on `device`, or else where `x` is; on a GPU, each is a GpuArray.
        """
        options: dict[str, Any] = {"inputs": inputs, "outputs": outputs, "levels": levels, "device": device}
        needs_a_look = "@" in chain or "\0" in chain or arrays or named_arrays
        values = gather_arrays(chain, {**(arrays or {}), **named_arrays}, options) if needs_a_look else {}
        call, pool = None, self._open_pool()
        if out is None and is_plain(x):
            call = plan_key(
                chain, values, x.dtype, x.shape, rate, center, format, axes, out_format, priority, *options.values()
            )
            if (plan := self._recent.find(call)) and (results := plan._run_again(call, x)) is not None:
                plan._warn()
                return results
        signals = with_main_input(x, options["inputs"])
        check_port_names({"rate": rate, "center": center, "format": format, "axes": axes}, signals)
        found = [find_input(name, signal, format, axes, chain) for name, signal in signals.items()]
        given = with_levels([input.with_options(rate=rate, center=center) for input, _ in found], options["levels"])
        plan = self._compile(chain, values, given, options["outputs"], out_format, is_kept=True)
        samples = [
            usable_samples(pool, input, signal, samples, axes)
            for input, signal, (_, samples) in zip(plan._inputs, signals.values(), found)
        ]
        call = call if samples[0].has_the_bytes_of(x) else None
        results = plan._run(samples, out, priority, options["device"], call)
        if plan._last_staged:
            self._recent.keep(call, plan)
        return results

    def source(
        self,
        name: str,
        dtype: Kind,
        rate: float | None = None,
        *,
        center: float | None = None,
        channels: int | None = None,
        axes: Axes | None = None,
        unit: str | None = None,
        levels: ArrayLike | None = None,
        keep: float | None = None,
        share: bool = False,
        time: datetime | None = None,
    ) -> Source:
        """Publishes a live signal, which is described as for `plan`. Write to it, and close it at its end.

        Listeners may look back, or fall behind, by `keep` seconds (2 by default), or items if there is no rate.
        `share` lets other users listen, and `time` is that of its first item.
        """
        plan = self.plan(
            f"{MAIN_INPUT};", dtype, rate=rate, center=center, channels=channels, axes=axes, unit=unit, levels=levels
        )
        source = Source(self._open_pool().connection, name, plan._inputs[0], keep, share, time)
        self._sources.add(source)
        return source

    def sources(self) -> dict[str, dict[str, Any]]:
        """By name, with their listeners, as `status` has them."""
        return {source["name"]: source for source in self.status().get("sources", [])}

    def empty(
        self, shape: int | Sequence[int], dtype: DTypeLike = np.complex64, *, device: Device | None = None
    ) -> Any:  # noqa: ANN401
        """An array in shared memory, which the GPUs reach with no copy. Its first job pins it, so reuse it.

        If `device` is a GPU, it is a GpuArray there.
        """
        pool, lengths = self._open_pool(), tuple(int(length) for length in np.atleast_1d(shape))
        if min(lengths, default=0) < 0:
            raise ValueError(f"the shape {lengths} has a negative length")
        if device is None or (gpu := gpu_number(device)) is None:
            return shared_array(pool.connection, lengths, np.dtype(dtype))
        if np.dtype(dtype).hasobject:
            raise InputError("a GPU cannot hold Python's objects")
        shadow = pool.on_gpus.array(gpu, lengths, np.dtype(dtype))
        wait_for_gpus([shadow])
        return GpuArray(shadow)

    def status(self) -> dict[str, Any]:
        """As `gpudsp status --json` gives it."""
        status: dict[str, Any] = json.loads(self._open_pool().connection.query(b"status"))
        return status

    def is_connected(self) -> bool:
        return self._pool is not None and self._open_pool().connection.is_alive()

    def close(self) -> None:
        """Ends its batches and sources. Its shared arrays stay valid: the socket closes with them and its plans."""
        pool, self._pool = self._pool, None
        if pool and pool.connection.pid == os.getpid():
            for source in list(self._sources):
                source.close()
            pool.connection.close()
            self._recent.clear()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
