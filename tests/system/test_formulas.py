"""`expr` against NumPy: seeded random formulas, special values, coordinates, and what is said of a bad one."""

import random

import formulas
import numpy as np
import pytest
from binding import Error
from binding_ports import Graph, input_for
from reference import assert_all_same_bits, assert_same_bits
from signals import noise

LENGTH, RATE = 211, 1e6
INPUTS = {"in": noise(0, (LENGTH, 3, 5)), "y": noise(1, (LENGTH, 5), False), "z": noise(2, LENGTH)}
AXES = {"in": ["rx", "sample"], "y": ["sample"], "z": []}
ARRAYS = {"a": noise(3, 5, False), "c": noise(4, (3, 1))}
INDEX = np.arange(LENGTH, dtype=float)[:, None, None]
VALUES = {
    "x": INPUTS["in"].astype(complex),
    "y": INPUTS["y"].astype(float)[:, None],
    "z": INPUTS["z"].astype(complex)[:, None, None],
    "_a": ARRAYS["a"].astype(float),
    "_c": ARRAYS["c"].astype(complex),
    "n": INDEX,
    "t": INDEX / RATE,
    "rx": np.arange(3.0)[:, None],
    "sample": np.arange(5.0),
}

# R is a real formula, C a complex one, and A either.
REAL = [
    *"R + R,R - R,R * R,R / R,R % R,abs(R) ** R,R ** 2,R ** 3,-R,+R,R < R,R <= R,R > R,R >= R".split(","),
    *("floor(R) == round(R)", "sign(R) != sign(R)", "round(C) == round(A)", "where(R > R, R, R)", "isnan(A)"),
    *(f"{name}(R)" for name in "abs sqrt exp log log10 sin cos tanh sign floor round conj".split()),
    *(f"{name}(A)" for name in "abs angle real imag".split()),
    *("arctan2(R, R)", "minimum(R, R)", "maximum(R, R)", "clip(R, R, R)"),
]
COMPLEX = [
    *"C + A,R + C,A - C,C - R,C * A,R * C,C / A,R / C,C ** A,C ** 2,C ** -3,abs(R) ** C,-C".split(","),
    *(f"{name}(C)" for name in "sqrt exp log log10 sin cos tanh sign round conj".split()),
    *("where(R < R, C, A)", "where(round(C), R, C)"),
]
LEAVES = {
    "R": ["y", "y", "real(x)", "imag(x)", "imag(z)", "@a", "rx", "sample", "(n / 64)", "(5k * t)", "(pi / 2)", "1.5"],
    "C": ["x", "x", "x", "z", "@c", "2j", "(0.5 - 1j)", "exp(2j * pi * 3k * t)"],
}
EXACT = {np.negative, np.positive, np.real, np.imag, np.conj, np.floor, np.round, np.minimum, np.maximum, np.clip}
EXACT |= {np.where, np.isnan, np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}


def draw_formula(rng, kind, depth):
    kind = rng.choice("RC") if kind == "A" else kind
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(LEAVES[kind])
    form = rng.choice(REAL if kind == "R" else COMPLEX)
    return "(" + "".join(draw_formula(rng, c, depth - 1) if c in "RCA" else c for c in form) + ")"


def with_tolerance(formula):
    """NumPy's values, and how far each moves when every step is rounded, and then disturbed by a millionth.

    That is NaN where a step overflows float32, or is complex and not finite: NumPy's own releases disagree on those.
    """
    rng, tolerance = np.random.default_rng(0), np.zeros(VALUES["x"].shape)

    def disturbed(function, result):
        is_complex = np.iscomplexobj(result)
        if function not in EXACT and not (function is formulas.sign and not is_complex):
            result = result * (1 + 1e-6 * noise(rng, np.shape(result) or 1, is_complex))
        rounded = result.astype(np.complex64 if is_complex else np.float32)
        tolerance[...] += np.where(~np.isfinite(rounded) & (is_complex | np.isfinite(result)), np.nan, 0)
        return rounded.astype(result.dtype)

    wanted = np.broadcast_to(formulas.evaluate(formula, VALUES), VALUES["x"].shape)
    for _ in range(24):
        other = formulas.evaluate(formula, VALUES, disturbed)
        both_nan = np.isnan(wanted) & np.isnan(other) & (not np.iscomplexobj(wanted))
        np.maximum(tolerance, np.where(both_nan, 0, np.abs(other - wanted)), out=tolerance)
    return wanted, 4 * tolerance + 1e-6 * np.abs(np.nan_to_num(wanted))


def random_formula(seed):
    """One of which most values are numbers, that differ and that rounding hardly moves."""
    rng = random.Random(seed)
    while True:
        formula = draw_formula(rng, "A", rng.randint(2, 5))
        with np.errstate(all="ignore"):
            wanted, tolerance = with_tolerance(formula)
            is_sharp = tolerance <= 1e-3 * np.abs(wanted)
        if is_sharp.mean() > 0.6 and len(np.unique(wanted[is_sharp])) > 1:
            return formula, wanted, tolerance


def graph_of(client, chain):
    return Graph(client, chain, [input_for(name, x, RATE, AXES[name]) for name, x in INPUTS.items()], [""], ARRAYS)


@pytest.mark.parametrize("seed", range(200))
def test_random_formulas_match_numpy_with_the_same_bits_in_any_shards(client, shredded, seed):
    formula, wanted, tolerance = random_formula(seed)
    print(formula)
    xs, rng = list(INPUTS.values()), random.Random(seed)
    (y,) = graph_of(client, f"expr {formula}").batch(xs)
    assert (y.shape, np.iscomplexobj(y)) == (wanted.shape, np.iscomplexobj(wanted))
    known = np.isfinite(tolerance)
    assert np.array_equal(np.isnan(y[known]), np.isnan(wanted[known]))
    known &= ~np.isnan(wanted)
    assert np.all(np.abs(y[known] - wanted[known]) <= tolerance[known])
    assert_all_same_bits(graph_of(shredded, f"expr {formula}").stream(xs, lambda: rng.randint(1, 99), 9), [y])


SPECIAL = np.float32([0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 2, -3, 7, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(
    "formula",
    [
        *(f"x {symbol} y" for symbol in "+ - * / % ** < <= > >= == !=".split()),
        *(f"{name}(x)" for name in "abs sqrt exp log log10 sin cos tanh angle imag sign floor round isnan".split()),
        *("arctan2(x, y)", "minimum(x, y)", "maximum(x, y)", "clip(x, y, 2)", "where(x, y, 9)", "2 ** x", "7 % x"),
        *("-x ** 2", "2 ** -y", "x ** y ** 2", "x - y - 1", "x / y / 2", "1 + x < y * 2", "(x > 0) + (y > 0)"),
    ],
)
def test_zeros_infinities_and_precedence_are_numpys(client, formula):
    x, y = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
    graph = Graph(client, f"expr {formula}", [input_for("in", x, RATE), input_for("y", y, RATE)], [""])
    with np.errstate(over="ignore"):
        wanted = formulas.evaluate(formula, {"x": x.astype(float), "y": y.astype(float)}).astype(np.float32)
    np.testing.assert_allclose(graph.batch([x, y])[0], wanted, rtol=1e-6, atol=1e-37)


def test_a_mixer_is_still_right_after_a_day(client):
    first, count = 86_400 * 2_400_000 + 17, 5000
    plan = client.plan("expr x * exp(-2j*pi*1001*t)", rate=2.4e6)
    part = {"length": 2 * first, "output_first": first, "output_count": count}
    y = plan.batch(np.ones(count, np.complex64), input_first=first, input_count=count, **part)
    turns = np.array([1001 * n % 2_400_000 for n in range(first, first + count)]) / 2.4e6
    np.testing.assert_allclose(y, np.exp(-2j * np.pi * turns), atol=1e-6)


def test_an_axis_stands_for_its_absolute_coordinates(client):
    plan = client.plan("fft size=8 shift=true | expr freq - 100M", rate=8e3, center=100e6)
    assert plan.batch(noise(0, 8)).tolist() == [list(range(-4000, 4000, 1000))]
    x = noise(0, 64)
    kept = client.plan("fft size=64 | expr x * (abs(freq) < 100k) | ifft", rate=1e6).batch(x)
    wanted = np.fft.ifft(np.fft.fft(x) * (np.abs(np.fft.fftfreq(64, 1e-6)) < 1e5))
    np.testing.assert_allclose(kept[0], wanted, atol=1e-5)


@pytest.mark.parametrize(("format", "dtype"), [("cu8", "u1"), ("ci16", "<i2"), ("ci16_be", ">i2"), ("ri8", "i1")])
def test_integers_give_the_bits_of_their_floats(client, format, dtype):
    stored = np.random.default_rng(0).integers(0, 256, 6000 * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    floats = client.plan("gain factor=1", format=format, channels=3).batch(stored)
    chain = "before = delay samples=5; expr x * conj(before) + abs(x)"
    assert_same_bits(client.plan(chain, format=format, channels=3).batch(stored), client.run(chain, floats))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("", "a formula is missing"),
        ("x +", "at the end of the formula: a value is expected"),
        ("(x + 1", "at the end of the formula: ')' is expected"),
        ("x + 1)", "at character 6 "),
        ("2 x", "at character 3 of the formula, 'x'"),
        ("x ^ 2", "**"),
        ("1 + sqr(x)", "at character 5 of the formula, 'sqr(x)': unknown function 'sqr'; did you mean 'sqrt'?"),
        ("np.abs(x)", "at character"),
        ("clip(y, 1)", "clip takes 3 arguments"),
        ("x * sampel", "at character 5 of the formula, 'sampel': no signal or axis is called 'sampel'; did you mean"),
        ("exp(j * y)", "the imaginary unit is 1j"),
        ("0 < y < 1", "at character 7 of the formula, '< 1': comparisons cannot be chained"),
        ("y + (x > 0)", "at character 8 of the formula, '> 0)': '>' needs real values"),
        ("floor(z)", "'floor' needs real values"),
        ("x * @absent", "no array called 'absent'"),
        ("(" * 65 + "x" + ")" * 65, "past the limit of 64 levels of nesting"),
        ("-" * 30_000 + "x", "past the limit of 64 levels of nesting"),
        ("x" + " + x" * 10_000, "past the limit of 1024 terms"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_formula_is_pointed_at(client, formula, cause):
    with pytest.raises(Error) as caught:
        graph_of(client, f"expr {formula}")
    assert str(caught.value).startswith("operator 1, 'expr") and cause in str(caught.value)


def test_formulas_at_the_limits_run(client):
    x = noise(0, 1000, False)
    nested = "x"
    for i in range(31):
        nested = f"(x * {i % 3}) + ({nested})" if i % 2 else f"minimum(x - {i}, {nested})"
    balanced = "x"
    for i in range(7):
        balanced = f"({balanced} + {i}) - ({balanced}) / 4"
    for formula in [nested, balanced, "x" + " + x" * 500]:
        wanted = formulas.evaluate(formula, {"x": x.astype(float)})
        np.testing.assert_allclose(client.run(f"expr {formula}", x), wanted, rtol=1e-4, atol=1e-4)
