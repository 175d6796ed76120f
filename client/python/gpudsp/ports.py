"""What a plan is told of its inputs and outputs, and what it says of them."""

import ctypes as c
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import native
from .errors import InputError, check, warn
from .native import library
from .result import Axis, Description, Signal
from .samples import Axes, Item, Samples, as_array, as_samples, axis_names, dtype_of, format_of, own_axes

MAIN_INPUT = "in"
SAVED = "saved"
MOST_CHANNELS = 2**31 - 1

_T = TypeVar("_T")
PerPort: TypeAlias = _T | Mapping[str, _T]  # an option for every port, or by name
Output = tuple[str, str | None]  # its name and its format


def check_port_names(options: Mapping[str, object], names: Collection[str]) -> None:
    for option, value in options.items():
        for name in value.keys() - names if isinstance(value, Mapping) else ():
            raise InputError(f"{option}= names {name!r}, which is not one of: {', '.join(names)}")


def option_for(option: Any, name: str, own: Any = None) -> Any:  # noqa: ANN401
    """An option with no name overrides what the main input knows of itself, but not what the others do."""
    if isinstance(option, Mapping):
        return option.get(name, own)
    return own if option is None or (name != MAIN_INPUT and own is not None) else option


def axes_for(option: PerPort[Axes | None], name: str, rank: int) -> Axes | None:
    """Axes with no name are for the further inputs only where they fit."""
    axes: Axes | None = option_for(option, name)
    is_named = name == MAIN_INPUT or isinstance(option, Mapping)
    return axes if is_named or not axes or len(axis_names(axes)) == rank or axes == SAVED else None


@dataclass(frozen=True)
class Input:
    """One input of a plan. None and 0 leave a field to a configured chain."""

    name: str
    format: str | None = None
    rate: float | None = None
    center: float | None = None
    unit: str | None = None
    item: Item = ()
    saved_item: str = ""  # an earlier result's, with its coordinates

    @classmethod
    def of_kind(cls, name: str, kind: DTypeLike | Description | None) -> "Input":
        if not isinstance(kind, Description):
            return cls(name, None if kind is None else format_of(kind))
        item = tuple((axis.name, len(axis)) for axis in kind.axes)
        if not kind.item and any(name != "channel" for name, _ in item):
            warn("the result's coordinates cannot carry over, so its axes count from 0")
        return cls(name, kind.format, kind.rate, kind.center, kind.unit, item, kind.item if item else "")

    def with_options(self, **options: object) -> "Input":
        chosen = {key: option_for(value, self.name, getattr(self, key)) for key, value in options.items()}
        return Input(**vars(self) | chosen)

    def with_axes(self, axes: Axes | None, channels: int | None) -> "Input":
        """`axes` is such as "rx=4,sample=256"."""
        if channels is not None and not 1 <= channels <= MOST_CHANNELS:
            raise InputError(f"there cannot be {channels} channels")
        item = {} if channels is None else {"channel": channels}
        for word in axis_names(axes) if axes and axes != SAVED else []:
            name, _, length = word.partition("=")
            if word not in ("record", "time") and (not length.isdecimal() or name in item):
                raise InputError(f"a plan needs each axis of an item once, with its length, as in '{name}=4'")
            item |= {name: int(length)} if length else {}
        return replace(self, item=tuple(item.items()), saved_item="") if item else self

    @property
    def item_axes(self) -> list[str]:
        return [name for name, _ in self.item]

    @property
    def has_only_channels(self) -> bool:
        return self.item_axes in ([], ["channel"])

    @property
    def channels(self) -> int:
        """The samples in an item."""
        return math.prod(length for _, length in self.item)

    def as_native(self) -> native.Input:
        given = native.Input(name=self.name.encode(), rate=self.rate or 0, center=self.center or 0)
        given.format, given.unit = self.format and self.format.encode(), self.unit and self.unit.encode()
        if self.saved_item or not self.has_only_channels:
            axes = [{"name": name, "length": length} for name, length in self.item]
            given.item = (self.saved_item or json.dumps(axes)).encode()
        elif self.item:
            given.channels, given.channel_axis = min(self.channels, MOST_CHANNELS), True
        return given

    def samples_of(self, x: ArrayLike, axes_option: PerPort[Axes | None]) -> Samples:
        """For an input that its plan has completed."""
        assert self.format
        array = as_samples(as_array(x, self.format), self.format)
        axes = axes_for(axes_option, self.name, array.ndim) or own_axes(x, array.ndim)
        if axes == SAVED or (not axes and not self.has_only_channels):
            return self.checked(Samples.ordered(array, self.item_axes))
        return self.checked(Samples.named(array, axes, may_be_wide=self.channels > 1))

    def checked(self, samples: Samples) -> Samples:
        """With an item's axes in this input's order."""
        if samples.item == self.item:
            return samples
        if self.has_only_channels and samples.item_axes in ((), ("channel",)):
            if (channels := math.prod(samples.array.shape[2:])) != self.channels:
                raise InputError(f"the input has {channels} channels, but the plan is for {self.channels}")
            return samples
        if sorted(samples.item) != sorted(self.item) or len(set(self.item_axes)) < len(self.item):
            given, wanted = (
                ",".join(f"{name}={length}" for name, length in item) for item in (samples.item, self.item)
            )
            raise InputError(f"an item of the input has the axes [{given}], but the plan is for [{wanted}]")
        return samples.with_item_axes(self.item_axes)


def input_from_array(
    name: str, x: ArrayLike, format: PerPort[str | None], axes: PerPort[Axes | None]
) -> tuple[Input, Samples]:
    """An array as an input. An earlier result brings its labels."""
    earlier = getattr(x, "description", None) if isinstance(x, Signal) else None
    own_format = earlier.format if earlier else None
    format_name = option_for(format, name, own_format)
    array = as_array(x, format_name and format_of(format_name))
    format_name = format_of(format_name or array.dtype)
    array = as_samples(array, format_name)

    names = axes_for(axes, name, array.ndim)
    if name != MAIN_INPUT and not isinstance(axes, Mapping) and (names == SAVED) != bool(earlier):
        names = None
    if names == SAVED and not earlier:
        raise InputError("axes='saved' is for an earlier result, and this array has no labels")
    if earlier and names in (None, SAVED):
        given = replace(Input.of_kind(name, earlier), format=format_name)
        if names is None and given.has_only_channels:
            given = replace(given, saved_item="")
        return given, Samples.ordered(array, given.item_axes)
    samples = Samples.named(array, names or own_axes(x, array.ndim))
    labels = (earlier.rate, earlier.center, earlier.unit) if earlier else (None, None, None)
    return Input(name, format_name, *labels, item=samples.item), samples


def output_ports(outputs: str | Sequence[str] | None, out_format: PerPort[DTypeLike | None]) -> tuple[Output, ...]:
    """With no names, the one output is the last statement."""
    names = [""] if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("outputs= takes the names of one or more of the chain's signals")
    check_port_names({"out_format": out_format}, names)
    formats = [option_for(out_format, name) for name in names]
    return tuple((name, None if format is None else format_of(format)) for name, format in zip(names, formats))


def describe_axis(port: native.Port, index: int) -> Axis:
    axis = library().gpudsp_port_axis(c.byref(port), index).contents
    coordinates = np.empty(axis.length)
    check(library().gpudsp_port_coordinates(c.byref(port), index, coordinates.ctypes.data))
    coordinates += axis.origin
    coordinates.flags.writeable = False
    return Axis(axis.name.decode(), axis.unit.decode(), coordinates)


def describe_output(port: native.Port) -> Description:
    """Call it with the lock of the port's connection."""
    axes = tuple(describe_axis(port, i) for i in range(port.rank + port.searched_rank))
    format = port.format.decode()
    dtype, parts = dtype_of(format)
    return Description(
        rate=port.rate or None,
        center=port.center,
        unit=port.unit.decode(),
        axes=axes[: port.rank],
        searched=axes[port.rank :],
        format=format,
        dtype=dtype,
        item_shape=tuple(map(len, axes[: port.rank])) + (2,) * (parts == 2),
        item=port.item.decode(),
    )
