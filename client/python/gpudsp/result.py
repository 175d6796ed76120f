"""Results: arrays that know what their numbers mean."""

from dataclasses import dataclass, field
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from .labelled import to_xarray


@dataclass(frozen=True, eq=False)
class Axis:
    """One axis of an item. Frequencies include the centre frequency, where they refer to one."""

    name: str
    unit: str  # "Hz", "s", "cycles/sample" or ""
    coordinates: NDArray[np.float64] = field(repr=False)

    def __len__(self) -> int:
        return len(self.coordinates)


@dataclass(frozen=True, eq=False)
class Description:
    """One of a plan's outputs. It can also describe another plan's input."""

    rate: float | None  # items a second, if that is known and a record gives more than one
    center: float  # the frequency that 0 Hz stands for
    unit: str  # "amplitude", "power", "power/Hz", "dB", "rad" or "unknown"
    axes: tuple[Axis, ...]
    searched: tuple[Axis, ...]  # after `peaks`: the axes that a peak's indices refer to
    format: str
    dtype: np.dtype[Any]
    item_shape: tuple[int, ...]  # with a last axis of 2 for complex integers; of a packed format, its bytes
    item: str = field(default="", repr=False)  # all that is known of the axes, as JSON


class Labelled:
    """What a result says of itself, wherever its values are."""

    @property
    def description(self) -> Description:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def rate(self) -> float | None:
        return self.description.rate

    @property
    def center(self) -> float:
        return self.description.center

    @property
    def unit(self) -> str:
        return self.description.unit

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.description.axes


class Signal(np.ndarray[Any, np.dtype[Any]], Labelled):
    """An array of the shape [record,] time, *item.

    Slices of it, and the results of arithmetic on it, are plain arrays, since the labels would no longer fit.
    """

    _description: Description
    _time_axis: int
    _first: int
    _gaps: tuple[range, ...]  # the indices within it that a listener has lost

    @classmethod
    def _label(
        cls, array: NDArray[Any], description: Description, first: int = 0, gaps: tuple[range, ...] = ()
    ) -> "Signal":
        signal = array.view(cls)
        signal._description, signal._first, signal._gaps = description, first, gaps
        signal._time_axis = array.ndim - len(description.item_shape) - 1
        return signal

    @property
    def description(self) -> Description:
        if not hasattr(self, "_description"):
            raise AttributeError("this array was derived from a result, and only the result itself has labels")
        return self._description

    @property
    def first_index(self) -> int:
        """Where a stream's piece lies in the whole output: for a listener, that of the source from its start."""
        return self._first

    @property
    def coords(self) -> dict[str, NDArray[np.float64]]:
        """By name: `time` (seconds, or items if there is no rate), an item's axes, and any that `peaks` searched.

        A name that several share means the last. The others have their number after it, from 0 for time: `freq1`.
        """
        description = self.description
        indices = self._first + np.arange(self.shape[self._time_axis], dtype=np.float64)
        for gap in self._gaps:
            indices[indices >= gap.start] += len(gap)
        values = [
            indices / (description.rate or 1),
            *(axis.coordinates for axis in description.axes + description.searched),
        ]
        return dict(zip(self._axis_names(), values))

    def _axis_names(self) -> list[str]:
        names = ["time", *(axis.name for axis in self.description.axes + self.description.searched)]
        return [f"{name}{number}" if name in names[number + 1 :] else name for number, name in enumerate(names)]

    def to_xarray(self) -> Any:  # noqa: ANN401
        """An xarray.DataArray of the same memory, with named dimensions, their coordinates and units."""
        return to_xarray(self)

    def copy(self, order: Any = "C") -> Any:  # noqa: ANN401
        copied = np.asarray(self).copy(order)
        return (
            self._label(copied, self._description, self._first, self._gaps) if hasattr(self, "_description") else copied
        )

    def __copy__(self) -> Any:  # noqa: ANN401
        return self.copy()

    def __deepcopy__(self, memo: object) -> Any:  # noqa: ANN401
        return self.copy()

    def __getitem__(self, key: Any) -> Any:  # noqa: ANN401
        return self.view(np.ndarray)[key]

    def __array_wrap__(self, array: NDArray[Any], context: object = None, return_scalar: bool = False) -> Any:  # noqa: ANN401
        return array if array is self else np.asarray(array)[()] if array.ndim == 0 else np.asarray(array)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:  # noqa: ANN401
        """Labels survive pickling, and so a trip through multiprocessing."""
        if not hasattr(self, "_description"):
            return np.asarray(self).__reduce_ex__(protocol)
        return Signal._label, (np.asarray(self), self._description, self._first, self._gaps)


# What a run gives: a Signal or a GpuArray, or a tuple of them if `outputs=` is a sequence of names.
Results = TypeVar("Results", bound=Labelled | tuple[Labelled, ...])
