"""What picks, combines and compares the cells of an item."""

import itertools

import numpy as np
from signals import find_axis, level, rms


def without(axes, *dropped):
    return [axis for i, axis in enumerate(axes) if i not in dropped]


def find_axes(s, axis, count):
    if axis is None:
        return list(range(len(s.axes)))[-count:]
    return [find_axis(s, name) for name in np.atleast_1d(axis)]


def pad(s, x, axes, widths, fill):
    """Gives the last axes of `x`, which are the signal's `axes`, the neighbours that lie past their ends."""
    for position, i, width in zip(range(-len(axes), 0), axes, widths):
        sides = [(0, 0)] * x.ndim
        sides[position] = (width, width)
        wraps = s.axes[i][1] and s.axes[i][1][0] != "real"
        x = np.pad(x, sides, "wrap") if wraps else np.pad(x, sides, constant_values=fill)
    return x


def move_last(x, axes):
    return np.moveaxis(x, [i + 1 for i in axes], range(-len(axes), 0))


def select(s, axis=None, index=None, **bounds):
    i = find_axis(s, axis)
    if index is not None and np.ndim(index) == 0:
        return s.then(np.take(s.x, index, i + 1), 1, axes=without(s.axes, i))
    kept = np.arange(s.x.shape[i + 1])[slice(*map(bounds.get, ["from", "to", "step"])) if index is None else index]
    return s.then(np.take(s.x, kept, i + 1), 1, axes=[*s.axes[:i], (s.axes[i][0], None), *s.axes[i + 1 :]])


def reduce(s, axis=None, op="mean"):
    i = find_axis(s, axis)
    return s.then(getattr(np, op)(s.x, i + 1), s.x.shape[i + 1] if op == "sum" else 1, axes=without(s.axes, i))


def training_mean(s, train, guard, axis=None):
    axes = find_axes(s, axis, max(np.size(train), np.size(guard)))
    train, guard = np.broadcast_to(train, len(axes)), np.broadcast_to(guard, len(axes))
    box = np.pad(np.zeros(2 * guard + 1), np.transpose([train, train]), constant_values=1)

    def add_up(x):
        padded = pad(s, x, axes, train + guard, 0)
        windows = np.lib.stride_tricks.sliding_window_view(padded, box.shape, range(-len(axes), 0))
        return np.sum(windows, tuple(range(-len(axes), 0)), where=box > 0)

    x = move_last(s.x, axes)
    mean = add_up(x) / np.maximum(add_up(np.ones(x.shape[-len(axes) :])), 1)
    return np.moveaxis(mean, range(-len(axes), 0), [i + 1 for i in axes])


def cfar(s, **box):
    mean = training_mean(s, **box)
    return s.then(np.divide(s.x, mean, np.zeros_like(mean), where=mean != 0), power=True)


def strongest_rivals(s, x, axes, radius):
    """For each cell, the largest of the other cells of its box: of those before it in the item, and of those after."""
    shape = x.shape[-len(axes) :]
    order = np.arange(np.prod(shape)).reshape([s.x.shape[i + 1] for i in sorted(axes)])
    order = order.transpose([sorted(axes).index(i) for i in axes])
    widths = np.minimum(radius, np.subtract(shape, 1))
    values, orders = pad(s, x, axes, widths, np.nan), pad(s, order, axes, widths, -1)
    before, after = np.full((2, *x.shape), -np.inf)
    for corner in itertools.product(*(range(2 * width + 1) for width in widths)):
        window = (..., *(slice(start, start + length) for start, length in zip(corner, shape)))
        np.fmax(before, values[window], before, where=orders[window] < order)
        np.fmax(after, values[window], after, where=orders[window] > order)
    return before, after, order


def check_table(table, x, margin, tolerance):
    """`margin` is how far each cell is above its rivals. Cells within `tolerance` of a tie may go either way."""
    rank = table.shape[-1] - 1
    used = ~np.isnan(table[..., 0])
    assert np.all(np.isnan(table[~used]))
    values = np.where(used, table[..., 0], -np.inf)
    assert np.all(values[..., :-1] >= values[..., 1:])
    cells = (*np.nonzero(used)[:-1], *table[used][:, 1:].astype(int).T)
    assert np.all(np.abs(x[cells] - values[used]) <= tolerance)
    assert np.all(margin[cells] >= -2 * tolerance)
    listed = np.zeros(x.shape, bool)
    listed[cells] = True
    assert listed.sum() == used.sum()
    weakest = values[(..., -1, *[None] * rank)]
    assert np.all(listed[(margin > 2 * tolerance) & (x > weakest + tolerance)])


def peaks(s, count, threshold=-np.inf, radius=1, axis=None):
    axes = find_axes(s, axis, len(s.axes))
    x = move_last(s.x, axes)
    before, after, order = strongest_rivals(s, x, axes, radius)
    before = np.maximum(before, float(threshold) if s.is_db else level(threshold, s.power))
    searches, cells = x.shape[: -len(axes)], order.size
    values = np.where((x > before) & (x >= after), x, np.nan).reshape(*searches, cells)
    best = np.lexsort((np.broadcast_to(order.ravel(), values.shape), -values))[..., :count]
    rows = np.stack([np.take_along_axis(values, best, -1), *np.unravel_index(best, order.shape)], -1)
    table = np.full((*searches, count, 1 + len(axes)), np.nan)
    table[..., :cells, :] = np.where(np.isnan(rows[..., :1]), np.nan, rows)

    def check(actual):
        tolerance = 1e-5 * np.abs(x).max(initial=0) + 1e-5 * s.floor
        check_table(actual, x, x - np.maximum(before, after), tolerance)

    return s.then(table, axes=[*without(s.axes, *axes), ("peak", None), ("field", None)], check=check)


OPERATORS = {f.__name__: f for f in [select, reduce, cfar, peaks]}

CHAINS = [
    "frame size=50 | select from=3 to=-8",
    "frame size=6 name=fast | frame size=11 | select axis=fast from=-4 | select index=-2",
    "fft size=16 | select from=1 to=7 | ifft",
    "frame size=50 | select from=3 to=-8 step=4",
    "frame size=7 name=fast | frame size=2 | select axis=fast step=-2",
    "frame size=9 | select from=-2 to=-30 step=-1",
    "fft size=16 | select index=3,-1,3,0",
    "frame size=300 | reduce op=std",
    "frame size=5 name=fast | frame size=3 | reduce axis=fast op=std",
    "frame size=1000 | real | reduce op=median",
    "frame size=6 name=fast | frame size=9 | real | reduce axis=fast op=median",
    "fft size=64 | power | peaks count=4 axis=freq threshold=22dB",
    "frame size=100 | magnitude | peaks count=3 axis=frame threshold=9dB",
    "frame size=300 | reduce",
    "frame size=37 name=fast | frame size=9 | reduce axis=fast op=sum",
    "fft size=32 | power | reduce op=max",
    "frame size=17 | real | reduce op=min",
    "fft size=100 | power | cfar train=5 guard=1 | db",
    "frame size=40 name=range | fft size=16 window=hann | power | cfar train=4,2 guard=1,1",
    "frame size=9 name=fast | frame size=7 | magnitude | cfar train=3 guard=0 axis=fast",
    "fft size=64 | power | peaks count=4 axis=freq",
    "frame size=1000 | real | peaks count=1",
    "frame size=30 name=range | fft size=16 | power | cfar train=4,2 guard=1 | peaks count=8 threshold=4",
]


def random_clauses(draw):
    rng, s = draw.rng, draw.s
    if not s.axes:
        return
    names = list(dict.fromkeys(name for name, _ in s.axes))
    some = rng.sample(names, rng.randint(1, min(2, len(names))))
    length = s.x.shape[find_axis(s, some[0]) + 1]

    def unless_faint(clause, level):
        """What is far below the rest of the signal holds the rounding of earlier stages, and little else."""
        return clause if level >= 0.1 * rms(s.x) else "conj"

    def random_select():
        first = rng.randrange(length)
        cut = rng.choice([{"index": first}, {"from": first - length}, {"from": first // 2, "to": first + 1}])
        cut = rng.choice([cut, cut, {"from": first, "step": rng.choice([-2, -1, 3])}])
        text = " ".join(f"{key}={value}" for key, value in cut.items())
        return unless_faint(f"select axis={some[0]} {text}", rms(select(s, some[0], **cut).x))

    def random_sum():
        clause = f"reduce axis={some[0]} op={rng.choice(['mean', 'sum'])}"
        return unless_faint(clause, rms(reduce(s, some[0]).x) * np.sqrt(length))

    def random_cfar():
        train, guard = rng.randint(1, 6), rng.randint(0, 2)
        mean = training_mean(s.then(np.abs(s.x)), train, guard, some)
        clause = f"magnitude | cfar train={train} guard={guard} axis={','.join(some)}"
        return unless_faint(clause, mean.min(initial=np.inf))

    yield from [random_select, random_sum, random_cfar]
    yield lambda: f"magnitude | reduce axis={some[0]} op={rng.choice(['max', 'median'])}"
    if length > 4:
        yield lambda: unless_faint(f"reduce axis={some[0]} op=std", rms(reduce(s, some[0], "std").x))
    if draw.is_last and len(s.axes) - len(some) <= 2:
        options = f"count={rng.choice([1, 3, 40])} radius={rng.randint(0, 3)} axis={','.join(some)}"
        yield from [lambda: f"{rng.choice(['magnitude', 'real'])} | peaks {options}"] * 4
