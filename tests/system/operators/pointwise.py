"""What acts on each value alone, and the discriminator."""

from dataclasses import replace

import numpy as np


def angle(s, x=None, scale=1.0):
    x = s.x if x is None else x
    return s.then(scale * np.where(x == 0, 0, np.angle(x)), power=False, period=2 * np.pi * scale, weight=np.abs(x))


def fm_demod(s, deviation=None):
    before = np.concatenate([np.zeros_like(s.x[:1]), s.x[:-1]])
    s = replace(s, differenced=float(s.rate))
    return angle(s, s.x * np.conj(before), float(s.rate / deviation) / (2 * np.pi) if deviation else 1.0)


def gain(s, factor=None, db=None):
    return s.then(s.x * (float(factor) if db is None else 10 ** (float(db) / (10 if s.power else 20))))


def db(s):
    return s.then(
        10 * np.log10(np.maximum(np.abs(s.x) if s.cross else s.x if s.power else np.abs(s.x) ** 2, 1e-30)),
        power=False,
        is_db=True,
    )


OPERATORS = {f.__name__: f for f in [angle, fm_demod, gain, db]} | {
    "magnitude": lambda s: s.then(np.abs(s.x), cross=False),
    "power": lambda s: s.then(np.abs(s.x) ** 2, power=True),
    "real": lambda s: s.then(s.x.real, 1),
    "imag": lambda s: s.then(s.x.imag, 1),
    "conj": lambda s: s.then(np.conj(s.x)),
}


CHAINS = [
    "fm_demod",
    "fm_demod deviation=75k",
    *"magnitude power real imag angle conj db".split(),
    "gain factor=-2.5",
    "gain db=6",
    "power | gain db=6 | db",
    "conj | gain factor=2 | conj | gain db=1 | conj | shift freq=1k | conj | gain db=-3 | conj | imag",
]


def random_clauses(draw):
    yield lambda: draw.rng.choice(["magnitude", "power", "real", "conj", "gain db=3", "gain factor=-0.5"])
    if draw.is_last and np.iscomplexobj(draw.s.x):
        yield from [lambda: draw.rng.choice(["angle", "fm_demod", "db", "imag", "integrate count=all"])] * 8
