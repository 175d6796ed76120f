"""Formulas, and what else joins signals or prepares them for that."""

import formulas
import numpy as np
from signals import along_time, find_axis, noise, rms


def axis_names(s):
    return [name for name, _ in s.axes]


def join(signals):
    """Their values, as long as the shortest and ready to broadcast, and the axes of the result."""
    first, *others = signals
    assert all(s.rate == first.rate for s in others)
    axes = list(first.axes)
    for s in others:
        axes += [axis for axis in s.axes if axis[0] not in [name for name, _ in axes]]
    length, names = min(len(s.x) for s in signals), [name for name, _ in axes]

    def aligned(s):
        x = s.x[:length].reshape(length, *s.x.shape[1:], *[1] * (len(axes) - len(s.axes)))
        places = range(len(s.axes)) if s is first else [names.index(name) for name in axis_names(s)]
        return np.moveaxis(x, range(1, 1 + len(s.axes)), [1 + place for place in places])

    return [aligned(s) for s in signals], axes


def expr(s, formula):
    used = [name for name in formulas.names_in(formula) if name in s.signals]
    values, axes = join([s, *(s.signals[name] for name in used)])
    shape = np.broadcast_shapes(*(x.shape for x in values))
    n = along_time(s.first + np.arange(shape[0], dtype=float), values[0])
    arrays = {"_" + name: array + 0.0 for name, array in s.arrays.items()}
    y = formulas.evaluate(formula, {**dict(zip(["x", *used], values)), "n": n, "t": n / float(s.rate), **arrays})
    return s.then(np.broadcast_to(y, shape), 1, axes=axes, power=False)


def stack(s, name="channel", **listed):
    values, axes = join([s, *(s.signals[other] for other in np.atleast_1d(listed["with"]))])
    return s.then(np.stack(np.broadcast_arrays(*values), -1), 1, axes=[*axes, (name, None)])


def repeat(s, count):
    return s.then(np.repeat(s.x, count, 0), rate=s.rate * count, gain=s.floor / (rms(s.x) or 1))


def label(s, axis=None, name=None, unit=None):
    axes = list(s.axes)
    if name:
        i = find_axis(s, axis)
        axes[i] = axes[i].renamed(name) if hasattr(axes[i], "renamed") else (name, axes[i][1])
    power = unit.startswith("power") if unit else s.power
    return s.then(s.x, gain=s.floor / (rms(s.x) or 1), axes=axes, power=power)


OPERATORS = {f.__name__: f for f in [expr, stack, repeat, label]}

ARRAYS = {"r5": noise(1, 5, False), "c3x1": noise(2, (3, 1))}

CHAINS = [
    "expr x",
    "expr 2.5",
    "expr n",
    "expr sqrt(abs(x)) - 1.5*real(x)**2",
    "expr x * exp(-2j*pi*123.4k*t) + cos(n / 7)",
    "expr where(real(x) > 0, x, -conj(x) / 2)",
    "frame size=3 name=a | frame size=5 | expr x * @r5 + @c3x1",
    "expr abs(x)**2 + 1 | label unit=power | gain db=3 | db",
    "frame size=4 | label name=fast | frame size=3 | reduce axis=fast",
    "repeat count=1",
    "repeat count=7 | fir taps=1,-2",
    "integrate count=100 | repeat count=100",
    "conj | stack with=in name=pair",
    "a = delay samples=-40; b = magnitude; stack with=a,b,a name=kind",
    "slow = fir cutoff=100k width=5k; expr x - slow",
    "level = power | integrate count=5003 | repeat count=5003; expr x / sqrt(level)",
    "a = stft size=32; b = delay samples=3 | stft size=32; a | expr x * conj(b) | integrate count=all",
    "row = frame size=6; frame size=4 hop=6 name=other | expr x * row",
    "a = decimate factor=4; integrate count=4 | expr x + a",
]


def random_clauses(draw):
    rng = draw.rng
    smooth = ["x * abs(x)", "x + conj(x) / 3", "x * cos(0.01 * n)", "x / (1 + abs(x))", "sqrt(abs(x) + 1) * x"]
    yield lambda: f"expr {rng.choice(smooth)} | label unit=amplitude"
    if draw.s.x.size < 100_000:
        yield lambda: f"repeat count={rng.randint(2, 5)}"
