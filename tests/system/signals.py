"""What the reference operators pass to one another."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np


@dataclass
class Signal:
    x: np.ndarray
    rate: Fraction
    axes: list = field(default_factory=list)  # (name, how it was transformed or None)
    power: bool = False
    cross: bool = False  # power that may be complex or negative
    first: int = 0  # the index of x[0]
    floor: float = 0.0  # the RMS of the last stage's input, times its peak gain
    period: float = 0.0  # of an angle
    weight: np.ndarray = None  # of an angle
    is_db: bool = False
    has_centre: bool = False  # it may have, or a frequency axis, which the reference does not follow
    differenced: float = 0.0  # the rate of an earlier fm_demod
    may_hold_nan: bool = False  # where there was nothing to average
    check: Callable = None  # asserts that a result is right, where more than one can be
    signals: dict = None  # that the chain has named so far
    arrays: dict = None  # that it calls @name

    def then(self, x, gain=0.0, **changes):
        cross = changes.pop("cross", self.cross and "power" not in changes)
        power = changes.pop("power", self.power) and (cross or not np.iscomplexobj(x))
        changes = {"period": 0.0, "is_db": False, "check": None, **changes}
        return replace(self, x=x, power=power, cross=cross, floor=rms(self.x) * gain, **changes)


class Seconds(Fraction):
    """A number that was typed with that unit."""


class Decibels(Fraction):
    """The same."""


def items(s, count, apart=1):
    """A count along time, of things that are so many items apart."""
    return int(count * s.rate / apart + Fraction(1, 2)) if isinstance(count, Seconds) else count


def level(value, is_power):
    return 10 ** (float(value) / (10 if is_power else 20)) if isinstance(value, Decibels) else float(value)


def rms(x):
    return float(np.sqrt(np.mean(np.abs(x) ** 2))) if np.size(x) else 0.0


def noise(seed, shape, is_complex=True):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape, np.float32)
    return x + 1j * rng.standard_normal(shape, np.float32) if is_complex else x


def along_time(v, x):
    return np.reshape(v, (-1,) + (1,) * (x.ndim - 1))


def as_taps(values):
    taps = np.atleast_1d(values).astype(complex)
    return taps if np.any(taps.imag) else taps.real


def find_axis(s, axis):
    if isinstance(axis, int):
        return range(len(s.axes))[axis]
    return max(i for i, (name, _) in enumerate(s.axes) if axis in (None, name))


def samples(format_name, shape):
    """Random samples in a format, and their values."""
    if format_name[1] == "f":
        x = noise(1, shape, format_name[0] == "c")
        return x, x
    dtype = np.dtype(f"{format_name[1]}{int(format_name[2:]) // 8}")
    limits = np.iinfo(dtype)
    raw = np.random.default_rng(1).integers(limits.min, limits.max, (*shape, 1 + (format_name[0] == "c")), dtype)
    values = raw.astype(np.float32) / 2 ** (limits.bits - 1) - (dtype.kind == "u")
    return raw, (values.view(np.complex64) if format_name[0] == "c" else values)[..., 0]
