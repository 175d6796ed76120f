"""Moving windows, and what averages by phase or by lag."""

from fractions import Fraction

import numpy as np
from scipy import ndimage
from signals import find_axis, items

from operators.graphs import join
from operators.spectra import frame, integrate


def slid(x, size, op, axis, mode, origin=0):
    if x.size == 0:
        return x
    if op != "median":
        run = {"mean": ndimage.uniform_filter1d, "max": ndimage.maximum_filter1d, "min": ndimage.minimum_filter1d}[op]
        return run(x, size, axis, mode=mode, origin=origin)
    # Some releases of SciPy get the edges wrong where the window is longer than the signal.
    sides = [(size // 2 + origin, (size - 1) // 2 - origin) if i == axis else (0, 0) for i in range(x.ndim)]
    padded = np.pad(x, sides, {"nearest": "edge"}.get(mode, mode))
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis)
    return np.partition(windows, size // 2, -1)[..., size // 2]


def moving(s, size, op="mean", align="causal", edge="zero", axis=None):
    if axis is None:
        size = items(s, size)
        mode, origin = "nearest" if edge == "hold" else "constant", (size - 1) // 2 if align == "causal" else 0
        return s.then(slid(s.x, size, op, 0, mode, origin), 1)
    i = find_axis(s, axis)
    wraps = s.axes[i][1] and s.axes[i][1][0] != "real"
    return s.then(slid(s.x, size, op, i + 1, "wrap" if wraps else "nearest"), 1)


def fold(s, period, bins, count="all", name="phase"):
    period = period * s.rate
    places = np.array([(s.first + n) * bins * period.denominator // period.numerator for n in range(len(s.x))], int)
    length = min(len(s.x), 1) if count == "all" else int(len(s.x) / period / count)
    rows = 0 * places if count == "all" else places // bins // count
    kept = rows < length
    sums, counts = np.zeros((length, bins, *s.x.shape[1:]), s.x.dtype), np.zeros((length, bins))
    np.add.at(sums, (rows[kept], places[kept] % bins), s.x[kept])
    np.add.at(counts, (rows[kept], places[kept] % bins), 1)
    with np.errstate(invalid="ignore"):
        y = np.moveaxis(sums, 1, -1) / counts.reshape(length, *[1] * len(s.axes), bins)
    rate = s.rate / (Fraction(max(len(s.x), 1)) if count == "all" else period * count)
    return s.then(y, 1, rate=rate, axes=[*s.axes, (name, None)], may_hold_nan=True)


def xcorr(s, size, lags, weight="none", average="all", name="lag", **named):
    values, axes = join([s, s.signals[named["with"]]])
    size, lags = items(s, size), items(s, lags)
    x, y = (frame(s.then(v, axes=axes), size) for v in values)
    mean = integrate(x.then(np.fft.fft(x.x, 2 * size) * np.conj(np.fft.fft(y.x, 2 * size))), items(s, average, size))
    cross = mean.x / np.where(mean.x == 0, 1, abs(mean.x)) if weight == "phat" else mean.x
    result = np.fft.ifft(cross)[..., np.arange(-lags, lags + 1)]
    is_complex = any(map(np.iscomplexobj, values))
    gain = 0 if weight == "phat" else 1
    return mean.then(result if is_complex else result.real, gain, axes=[*axes, (name, None)], power=False)


OPERATORS = {f.__name__: f for f in [moving, fold, xcorr]}

CHAINS = [
    *(f"moving size={size}" for size in (1, 2, 7, 8, 15, 16, 100, 129, 5003)),
    "moving size=0.3ms align=center",
    "moving size=1000 align=center edge=hold",
    "real | moving size=4 op=max align=center",
    "real | moving size=777 op=max",
    "real | moving size=64 op=min align=center edge=hold",
    "real | moving size=1 op=median",
    "real | moving size=5 op=median",
    "real | expr floor(2 * x) | moving size=30 op=median align=center",
    "real | moving size=301 op=median align=center edge=hold",
    "fft size=64 | moving size=5 axis=freq",
    "fft size=200 shift=true | power | moving size=50 op=max axis=freq",
    "frame size=10 name=fast | frame size=3 | real | moving size=25 op=min axis=fast",
    "fft size=32 | magnitude | moving size=8 op=median axis=freq",
    "fold period=33.3333us bins=8",
    "fold period=10us bins=20 count=3",
    "power | fold period=1.23456789ms bins=5 count=4",
    "fold period=2.5ms bins=100 count=1",
    "delay samples=3 | xcorr with=in size=64 lags=10",
    "other = delay samples=-2 | conj; shift freq=1k | xcorr with=other size=50 lags=50 average=7",
    "bank = delay samples=0,4; xcorr with=bank size=0.1ms lags=6us average=3ms weight=phat",
]


def random_clauses(draw):
    rng, s = draw.rng, draw.s
    size = rng.choice([2, 9, 20, 150])
    options = f"size={size} align={rng.choice(['causal', 'center'])} edge={rng.choice(['zero', 'hold'])}"
    yield lambda: f"moving {options}"
    yield lambda: f"magnitude | moving {options} op={rng.choice(['max', 'median'][: 1 + (size * s.x.size < 1e7)])}"
    if s.axes:
        yield lambda: f"moving size={rng.randint(1, 20)} axis={rng.choice(s.axes)[0]}"
    if draw.has_room_for_an_axis and len(s.x) > 30 and (1000 / s.rate * 10**9).denominator == 1:
        period = f"{float(rng.randint(1000, 2500) / s.rate / 100):.15g}"
        yield lambda: f"fold period={period} bins={rng.randint(1, 4)} count={rng.choice([1, 4])}"
