"""Chains in NumPy and SciPy, in float64, and the tolerance by which gpudsp is held to them."""

import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
from operators import OPERATORS
from signals import Decibels, Seconds, Signal, rms

PREFIXES = {"k": 1000, "M": 10**6, "m": Fraction(1, 1000), "u": Fraction(1, 10**6)}
MOVE_THE_CENTRE = {"shift", "tune", "fft", "stft", "psd", "channelize"}
UNITS = {"s": Seconds, "dB": Decibels}


def parse_value(text, arrays):
    if text.startswith("@"):
        return arrays[text[1:]]
    if text.count(":") == 2:
        start, stop, step = (parse_value(part, arrays) for part in text.split(":"))
        return [start + i * step for i in range((stop - start) // step + 1)]
    if "," in text:
        return [parse_value(part, arrays) for part in text.split(",")]
    if text[0] not in "-.0123456789":
        return text
    for unit, kind in UNITS.items():
        if text.endswith(unit):
            return kind(parse_value(text.removesuffix(unit), arrays))
    if text.endswith("j"):
        return complex(text)
    number = Fraction(text[:-1]) * PREFIXES[text[-1]] if text[-1] in PREFIXES else Fraction(text)
    return int(number) if number.denominator == 1 else number


def apply_clause(clause, s, signals, arrays):
    name, *arguments = clause.split()
    s = replace(s, signals=signals, arrays=arrays or {}, has_centre=s.has_centre or name in MOVE_THE_CENTRE)
    if name == "expr":
        return OPERATORS[name](s, " ".join(arguments))
    pairs = (argument.split("=") for argument in arguments)
    return OPERATORS[name](s, **{key: parse_value(text, arrays) for key, text in pairs})


def statements_of(chain):
    """Each one's name or None, and its clauses."""
    for statement in filter(str.strip, re.sub(r"(?<!\S)#.*", "", chain).split(";")):
        name, body = re.fullmatch(r"\s*(?:(\w+)\s*=)?(.*)", statement, re.S).groups()
        yield name, [clause.strip() for clause in body.split("|")]


def apply_graph(chain, inputs, arrays=None):
    """Gives the inputs and every named signal, and the last statement under the empty name."""
    signals = dict(inputs)
    for name, clauses in statements_of(chain):
        s = signals[clauses.pop(0) if clauses[0] in signals else "in"]
        for clause in clauses:
            s = apply_clause(clause, s, signals, arrays)
        signals[name or ""] = signals[""] = s
    return signals


def apply(chain, s, arrays=None):
    return apply_graph(chain, {"in": s}, arrays)[""]


def signal(x, rate=1e6, first=0):
    x = x.astype(complex if np.iscomplexobj(x) else float)
    return Signal(x, Fraction(rate), [("channel", None)] * (x.ndim - 1), first=first)


def assert_close(actual, expected):
    """The tolerance of docs/operators.md."""
    assert actual.shape == expected.x.shape
    assert np.iscomplexobj(actual) == np.iscomplexobj(expected.x)
    if expected.check:
        expected.check(actual)
        return
    actual, wanted = actual.astype(expected.x.dtype), expected.x
    if expected.is_db:
        actual, wanted = 10 ** (actual / 20), 10 ** (wanted / 20)
    is_empty = np.isnan(wanted) if expected.may_hold_nan else False
    assert np.all(np.isnan(actual)[is_empty])
    actual, wanted = np.where(is_empty, 0, actual), np.where(is_empty, 0, wanted)
    error = actual - wanted
    if expected.period:
        error = ((error / expected.period + 0.5) % 1 - 0.5) * 2 * np.pi * expected.weight
        wanted = expected.weight
    assert rms(error) <= 1e-5 * rms(wanted) + 1e-6 * expected.floor


def assert_matches(actual, chain, x, rate=1e6, arrays=None):
    assert_close(actual, apply(chain, signal(x, rate), arrays))


def assert_same_bits(actual, expected):
    assert actual.shape == expected.shape
    assert actual.tobytes() == expected.tobytes(), f"{np.count_nonzero(actual != expected)} values differ"


def assert_all_same_bits(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same_bits(ours, theirs)
