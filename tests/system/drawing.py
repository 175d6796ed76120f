"""Draws the clauses of random chains, and whole random graphs."""

import random
from dataclasses import dataclass

import numpy as np
import reference
from operators import FAMILIES
from operators.graphs import axis_names
from signals import noise, rms

MOST_VALUES = 400_000


class Draw:
    """What the next clause of a random chain is made from."""

    def __init__(self, rng, s, arrays, is_last):
        self.rng, self.s, self.arrays, self.is_last = rng, s, arrays, is_last
        self.may_take_any_rate = is_last  # few counts would then bring two branches to one rate
        self.has_room_for_an_axis = np.prod(s.x.shape[1:]) <= 32 and len(s.axes) < 4

    def array(self, *shape):
        name = f"h{len(self.arrays)}"
        self.arrays[name] = noise(self.rng.getrandbits(32), shape, self.rng.random() < 0.3) / 4
        return "@" + name

    def taps(self, *rows):
        return self.array(*rows, self.rng.choice([1, 2, 9, 40, 41, 400]))

    def hertz(self, low, high):
        return f"{float(self.s.rate) * self.rng.uniform(low, high):.4g}"

    def clause(self):
        return self.rng.choice([make for family in FAMILIES for make in family.random_clauses(self)])()


@dataclass
class GraphCase:
    chain: str
    inputs: dict  # of arrays, by name
    rates: dict
    arrays: dict
    expected: dict  # a Signal for each output, by name

    def __str__(self):
        return f"{self.chain}\n{ {name: x.shape for name, x in self.inputs.items()} } -> {list(self.expected)}"


class GraphDraw:
    """A graph that grows by a statement at a time, with the reference's signals beside it."""

    def __init__(self, rng, inputs):
        self.rng, self.signals, self.arrays, self.statements = rng, dict(inputs), {}, []
        self.is_faint = False  # some signal has lost so much that it holds little but earlier rounding

    def define(self, source, *clauses):
        name, body = f"s{len(self.statements)}", " | ".join([source, *filter(None, clauses)])
        s = reference.apply_graph(body, self.signals, self.arrays)[""]
        self.statements.append(f"{name} = {body}")
        self.signals[name] = s
        return name

    def any_clauses(self, source):
        """One or two, which leave something of the signal."""
        for _ in range(self.rng.randint(1, 2)):
            clause = Draw(self.rng, self.signals[source], self.arrays, False).clause()
            after = reference.apply(clause, self.signals[source], self.arrays)
            if len(after.x) >= 8 and after.x.size <= MOST_VALUES and rms(after.x) > 0:
                source = self.define(source, clause)
        return source

    def looking_ahead(self, source):
        """At the same rate, but after much more input."""
        rng, s = self.rng, self.signals[source]
        reach = rng.randint(1, max(1, len(s.x) // 3))
        taps = Draw(rng, s, self.arrays, False).array(min(reach, 1500))
        long_sum = f"power | integrate count={reach} | repeat count={reach} | label unit=amplitude"
        return self.define(
            source, rng.choice([f"delay samples={-reach}", f"correlate template={taps}", long_sum, long_sum])
        )

    def at_the_rate_of(self, source, other):
        ratio = self.signals[other].rate / self.signals[source].rate
        up, down = ratio.numerator, ratio.denominator
        if ratio == 1:
            return source
        if max(up, down) <= 200 and self.rng.random() < 0.5:
            name = self.define(source, f"resample up={up} down={down}")
        else:
            name = self.define(source, f"integrate count={down}", f"repeat count={up}")
        self.is_faint |= rms(self.signals[name].x) * np.sqrt(down) < 0.3 * rms(self.signals[source].x)
        return name

    def with_unique_axes(self, source):
        s = self.signals[source]
        names = axis_names(s)
        for i in (i for i, name in enumerate(names) if name in names[i + 1 :]):
            source = self.define(source, f"label axis={i} name=u{len(self.statements)}")
        return source

    def able_to_meet(self, source, other):
        """Its axes are added up, or renamed so that the two broadcast. The input's channels stay as they are."""
        ours, theirs = self.signals[source], self.signals[other]
        cells, rank = theirs.x[0].size, len(theirs.axes)
        for i in reversed(range(len(ours.axes))):
            length = ours.x.shape[1 + i]
            if any(ours.axes[i] is axis and axis[0] == "channel" for axis in theirs.axes):
                continue
            if cells * length * len(theirs.x) <= MOST_VALUES and rank < 3:
                source = self.define(source, f"label axis={i} name=u{len(self.statements)}")
                cells, rank = cells * length, rank + 1
            else:
                source = self.define(source, "magnitude", f"reduce axis={i - len(self.signals[source].axes)}")
        return source

    def join(self, first, second):
        first = self.with_unique_axes(first)
        second = self.at_the_rate_of(self.able_to_meet(second, first), first)
        a, b = self.signals[first], self.signals[second]
        scale = f"{rms(a.x) / (rms(b.x) or 1):.3g}"
        ways = [f"expr x + {scale} * {second}", f"expr x * conj({second}) / {rms(b.x) or 1:.3g}"]
        ways += [f"expr x / (1 + abs({second}) / {rms(b.x) or 1:.3g})"]
        if len(set(axis_names(a) + axis_names(b))) < 4:
            ways += [f"stack with={second} name=u{len(self.statements)}"]
            ways += [f"xcorr with={second} size=8 lags=2 average=2 name=u{len(self.statements)}"] * (
                len(b.x) > 500 < len(a.x)
            )
        name = self.define(first, self.rng.choice(ways), "label unit=amplitude")
        self.signals[name].has_centre |= b.has_centre
        return name

    def diamond(self, first, second):
        """Two branches, of which one looks far ahead, and their join."""
        branches = [self.any_clauses(first), self.looking_ahead(self.any_clauses(second))]
        self.rng.shuffle(branches)
        return self.join(*branches)


def draw_graph(rng):
    length, item = rng.choice([997, 4096, 20011, 50021]), rng.choice([(), (), (2,), (3,)])
    inputs, rates = {"in": noise(rng.getrandbits(32), (length, *item), rng.random() < 0.6)}, {"in": 1e6}
    if rng.random() < 0.6:
        rates["ref"] = rng.choice([1e6, 1e6, 5e5, 3e6])
        ref_length = int(length * rates["ref"] / 1e6) + rng.choice([0, 0, -300, 411])
        inputs["ref"] = noise(rng.getrandbits(32), (ref_length, *rng.choice([(), item])), rng.random() < 0.6)
    signals = {name: reference.signal(x, rates[name]) for name, x in inputs.items()}
    for s in signals.values():
        s.axes = signals["in"].axes[: len(s.axes)]

    draw = GraphDraw(rng, signals)
    last = draw.diamond("in", list(inputs)[-1])
    for _ in range(rng.randint(0, 2)):
        if len(draw.statements) < 16 and len(draw.signals[last].x) >= 8:
            last = draw.diamond(last, rng.choice([last, *inputs]))
    outputs = [last, *rng.sample(sorted(draw.signals.keys() - {last}), rng.choice([0, 1, 2, 2]))]
    if rng.random() < 0.3:
        outputs[-1] = draw.define(outputs[-1], "power", "integrate count=all")
    expected = {name: draw.signals[name] for name in outputs}
    if draw.is_faint or not all(rms(s.x) > 0 for s in expected.values()):
        return draw_graph(rng)
    return GraphCase(";\n".join(draw.statements), inputs, rates, draw.arrays, expected)


def random_graph(seed):
    """With something in every output."""
    return draw_graph(random.Random(seed))
