"""Mixers, FIR filters, delays and changes of rate."""

from fractions import Fraction

import numpy as np
from scipy import signal as S
from scipy.integrate import cumulative_trapezoid, quad
from scipy.special import i0
from signals import along_time, as_taps, find_axis, noise


def held(x, before, after):
    return np.pad(x, [(before, after)] + [(0, 0)] * (x.ndim - 1), "edge")


def filtered(x, taps, offset, edge="zero"):
    if len(x) == 0:
        return x * taps[0]
    if edge == "hold":
        return filtered(held(x, len(taps), len(taps)), taps, offset)[len(taps) : -len(taps)]
    convolve = S.convolve if min(len(x), len(taps)) > 50 else lambda a, b: S.convolve(a, b, method="direct")
    return convolve(x, along_time(taps, x))[offset : offset + len(x)]


def design(rate, cutoff, width, atten, kind="lowpass"):
    length, beta = S.kaiserord(float(atten), float(width / (rate / 2)))
    return S.firwin(length | 1, np.array(cutoff, float), window=("kaiser", beta), pass_zero=kind, fs=float(rate))


def tracked_turns(rows, t):
    """The integral from 0 of a frequency that is linear between the rows, by trapezoids, which are exact for that."""
    times, hertz = np.array(rows, float).reshape(-1, 2).T
    knots = np.union1d(times, np.append(t, 0))
    turns = cumulative_trapezoid(np.interp(knots, times, hertz), knots, initial=0)
    return turns[np.searchsorted(knots, t)] - turns[np.searchsorted(knots, 0)]


def shift(s, freq=None, track=None):
    if track is not None:
        turns = tracked_turns(track, (s.first + np.arange(len(s.x))) / float(s.rate))
        return s.then(s.x * along_time(np.exp(2j * np.pi * turns), s.x), 1)
    if np.ndim(freq):
        tuned = [shift(s, Fraction(str(f))).x for f in freq]
        return s.then(np.stack(tuned, -1), 1, axes=[*s.axes, ("shift", None)])
    ratio = freq / s.rate
    turns = [float((s.first + n) * ratio % 1) for n in range(min(len(s.x), ratio.denominator))]
    return s.then(s.x * along_time(np.exp(2j * np.pi * np.resize(turns, len(s.x))), s.x), 1)


def by_rows(s, rows, function, name, per):
    """`function(x, row)` for each row: along a new axis `name`, or for each index of the axis `per`."""
    if per is None:
        return np.stack([function(s.x, row) for row in rows], -1), [*s.axes, (name, None)]
    axis = 1 + find_axis(s, per)
    assert len(rows) == s.x.shape[axis]
    return np.stack([function(np.take(s.x, i, axis), row) for i, row in enumerate(rows)], axis), s.axes


def by_filters(s, taps, function, name, per):
    if per is None and (taps.ndim == 1 or taps.shape[1] == 1):
        return s.then(function(s.x, taps.ravel()), np.abs(taps).sum())
    y, axes = by_rows(s, np.atleast_2d(taps), function, name, per)
    return s.then(y, np.abs(taps).sum(-1).max(), axes=axes)


def root_raised_cosine(sps, beta, span):
    """From its spectrum, which is flat and then a quarter of a cosine."""

    def at(t):
        flat, end = (1 - beta) / 2, (1 + beta) / 2
        slope = quad(lambda f: np.cos(np.pi / 2 * (f - flat) / beta) * np.cos(2 * np.pi * f * t), flat, end)[0]
        return flat * np.sinc(2 * flat * t) + slope

    side = int(span * sps / 2)
    h = np.array([at(k / float(sps)) for k in range(-side, side + 1)])
    return h / np.linalg.norm(h)


def designed_taps(s, cutoff=None, width=None, type="lowpass", atten=60, shape=None, **pulse):
    if shape == "rrc":
        return root_raised_cosine(s.rate / pulse["symbol_rate"], float(pulse.get("beta", 0.35)), pulse.get("span", 11))
    return design(s.rate, cutoff, width, atten, type)


def fir(s, taps=None, per=None, align=None, edge="zero", **options):
    h = designed_taps(s, **options) if taps is None else as_taps(taps)
    centred = align == "center" or (taps is None and align is None)
    return by_filters(s, h, lambda x, row: filtered(x, row, (len(row) - 1) // 2 if centred else 0, edge), "filter", per)


def resample_poly(x, up, down, h, edge="zero"):
    if up == down == 1:
        return filtered(x, h, (len(h) - 1) // 2, edge)
    if len(x) == 0:
        return x * h[0]
    if edge == "hold":
        blocks = len(h) // (up * down) + 2
        return resample_poly(held(x, blocks * down, blocks * down), up, down, h)[blocks * up : -blocks * up]
    return S.resample_poly(x, up, down, window=h.real) + (
        1j * S.resample_poly(x, up, down, window=h.imag) if np.iscomplexobj(h) else 0
    )


def kaiser_sinc(t, cutoff, side, beta):
    return np.where(abs(t) <= side, np.sinc(2 * cutoff * t) * i0(beta * np.sqrt(np.maximum(1 - (t / side) ** 2, 0))), 0)


def resample_continuous(s, ratio, cutoff=None, width=None, atten=None, edge="zero"):
    """The filter as a function of time in the input's items, at exact positions."""
    lower = float(min(1, ratio))
    shape = lower / 2, 10 / lower, 5
    if cutoff:
        span = (float(atten) - 7.95) / 2.285 / (2 * np.pi * float(width / s.rate))
        shape = float(cutoff / s.rate), span / 2, S.kaiser_beta(float(atten))
    t = np.linspace(-shape[1], shape[1], 400_001)
    area, side = np.sum(kaiser_sinc((t[1:] + t[:-1]) / 2, *shape)) * (t[1] - t[0]), int(shape[1]) + 1
    places = [divmod(m * ratio.denominator, ratio.numerator) for m in range(-(-len(s.x) * ratio // 1))]
    whole, rest = np.array([p for p, _ in places], int), np.array([r / ratio.numerator for _, r in places])
    x = np.pad(s.x, [(side, side)] + [(0, 0)] * (s.x.ndim - 1), "edge" if edge == "hold" and len(s.x) else "constant")
    lags = np.arange(-side, side + 1)
    return (
        np.einsum("mk,mk...->m...", kaiser_sinc(rest[:, None] - lags, *shape), x[whole[:, None] + lags + side]) / area
    )


def resample(s, up=1, down=1, rate=None, taps=None, cutoff=None, width=None, atten=None, edge="zero"):
    ratio = Fraction(up, down) if rate is None else rate / s.rate
    up, down = ratio.numerator, ratio.denominator
    if atten and not cutoff:
        cutoff = min(s.rate, s.rate * ratio) / 2
        width = cutoff * Fraction("0.32")
    if up > 20_000:
        y = resample_continuous(s, ratio, cutoff, width, atten or 60, edge)
    elif taps is not None or cutoff is not None:
        h = design(s.rate * up, cutoff, width, atten or 60) if taps is None else as_taps(taps)
        y = resample_poly(s.x, up, down, h, edge)
    elif edge == "hold" and up != down:
        y = resample_poly(
            s.x, up, down, S.firwin(20 * max(up, down) + 1, 1 / max(up, down), window=("kaiser", 5)), edge
        )
    else:
        y = S.resample_poly(s.x, up, down) if len(s.x) else s.x
    return s.then(y, 1, rate=s.rate * ratio)


def decimate(s, factor, **options):
    return resample(s, down=factor, **options)


def correlate(s, template, per=None):
    def correlated(x, t):
        return S.correlate(x, along_time(t, x), "full")[len(t) - 1 :] if len(x) else x * t[0]

    return by_filters(s, as_taps(template), correlated, "template", per)


def hilbert(s, length=255, edge="zero"):
    k = np.arange(length) - length // 2
    g = np.divide(2, np.pi * k, where=k % 2 == 1, out=np.zeros(length)) * np.kaiser(length, 8)
    return s.then(s.x + 1j * filtered(s.x, g, length // 2, edge), 2)


def fraction_taps(rest):
    """For the lags from -11 to 12."""
    return kaiser_sinc(np.arange(-11, 13) - float(rest), 0.5, 12, 7.5) / i0(7.5)


def delayed(x, samples):
    if samples % 1:
        return delayed(filtered(x, fraction_taps(samples % 1), 11), samples // 1)
    source = np.arange(len(x)) - int(samples)
    inside = (source >= 0) & (source < len(x))
    y = np.zeros_like(x)
    y[inside] = x[source[inside]]
    return y


def delay(s, samples, per=None):
    if per is None and np.ndim(samples) == 0:
        return s.then(delayed(s.x, samples), 1)
    y, axes = by_rows(s, np.ravel(samples), delayed, "delay", per)
    return s.then(y, 1, axes=axes)


def delay_sum(s, samples, axis=None, name="beam"):
    i = find_axis(s, axis)
    x = np.pad(np.moveaxis(s.x, i + 1, 0), [(0, 0), (12, 12)] + [(0, 0)] * (s.x.ndim - 2))
    y = [sum(map(delayed, x, row))[12:-12] for row in np.atleast_2d(samples)]
    return s.then(np.stack(y, i + 1), len(x), axes=[*s.axes[:i], (name, None), *s.axes[i + 1 :]])


OPERATORS = {f.__name__: f for f in [shift, fir, resample, decimate, correlate, hilbert, delay, delay_sum]}

ARRAYS = {
    "h33": noise(1, 33, False),
    "h40": noise(2, 40, False),
    "h255": noise(3, 255, False),
    "h1200": noise(4, 1200, False),
    "h20000": noise(5, 20000, False),
    "c20": noise(6, 20),
    "c300": noise(7, 300),
    "c8192": noise(8, 8192),
    "h1x9": noise(9, (1, 9), False),
    "h3x1": noise(10, (3, 1), False),
    "h3x30": noise(11, (3, 30), False),
    "h3x100": noise(12, (3, 100), False),
    "c2x7": noise(13, (2, 7)),
    "c6x300": noise(14, (6, 300)),
    "c2x13000": noise(15, (2, 13000)),
    "offsets": np.array([-123456.789, 0, 250e3]),
    "track": np.array([[-0.004, 2e3], [0.0000105, -90e3], [0.003, 40e3], [0.0031, 40e3], [0.05, -300e3]]),
    "whole19x5": np.random.default_rng(16).integers(-400, 400, (19, 5)),
    "fractions3x2": np.array([[0, 0.5], [-3.25, 7], [100.001, -0.999]]),
}

CHAINS = [
    "shift freq=123.4k",
    "shift freq=-1.75M",
    "shift freq=10k | shift freq=0.001",
    "shift freq=1k,-2.5k",
    "shift freq=-100k:100k:50k | decimate factor=64",
    "shift freq=1k | shift freq=@offsets | resample up=3 down=2 | magnitude",
    "shift freq=@offsets | decimate factor=700 | fm_demod",
    "shift freq=7k,8k | fir taps=@c20 | shift freq=1k,2k | fir taps=@h255",
    "fir taps=2",
    "fir taps=1,-1",
    "fir taps=1,2j,-0.5+0.25j align=center",
    "fir taps=@h33",
    "fir taps=@h40 align=center",
    "fir taps=@c20",
    "fir taps=@h255 align=center",
    "fir taps=@c300",
    "fir taps=@h1200",
    "fir taps=@h20000 align=center",
    "fir cutoff=100k width=20k",
    "fir cutoff=100k width=150k type=highpass atten=40",
    "fir cutoff=100k,200k width=20k type=bandpass atten=80",
    "fir cutoff=100k,200k width=20k type=bandstop atten=15",
    "resample up=1 down=1",
    "resample up=6 down=5",
    "resample up=160 down=147",
    "resample up=8",
    "resample up=4 down=6",
    "resample rate=44.1k",
    "resample up=3 down=2 taps=@c20",
    "resample up=5 down=2 taps=1,2",
    "resample up=2 down=3 taps=@h1200",
    "resample up=2 down=2 taps=@h40",
    "resample rate=48k cutoff=16k width=6k",
    "shift freq=77k | resample up=3 down=4",
    "decimate factor=2",
    "decimate factor=20 atten=100",
    "resample up=5 down=3 atten=80",
    "decimate factor=5",
    "decimate factor=10",
    "decimate factor=37",
    "decimate factor=700",
    "decimate factor=4 taps=@h255",
    "decimate factor=3 taps=@h1200",
    "decimate factor=9 taps=1",
    "decimate factor=4 cutoff=80k width=40k atten=70",
    "shift freq=123.4k | decimate factor=16",
    "decimate factor=3 | power",
    "correlate template=1,1,-1",
    "correlate template=@c300",
    "correlate template=@c8192 | magnitude",
    "fir taps=@h1x9 | fir taps=@h3x1",
    "fir taps=@h3x30 align=center | fir taps=@h3x1 per=filter",
    "fir taps=@h3x100 | correlate template=@c2x7 | correlate template=@h3x30 per=filter",
    "shift freq=@offsets | fir taps=@h3x30 per=shift",
    "shift freq=1k,2k | fir taps=@h3x30 | fir taps=@c2x7 per=shift",
    "frame size=3 | frame size=2 name=pair | fir taps=@h3x100 per=frame align=center | power",
    "correlate template=@c2x13000 | correlate template=@c2x13000 per=template | frame size=5",
    "correlate template=@c6x300 | frame size=70 | magnitude",
    "shift freq=1k,2k | correlate template=@h3x100 | power | frame size=100 name=lag | integrate count=3",
    "correlate template=@c6x300 | power | frame size=300 | integrate count=12",
    "fir taps=@h255 | frame size=64 | power | integrate count=56 op=sum | frame size=2 | db",
    "correlate template=@c2x13000 | power | frame size=17000 | integrate count=3",
    "correlate template=@c300 | frame size=100 name=range | fir taps=1,-1",
    "hilbert",
    "hilbert length=31 | magnitude",
    "delay samples=3",
    "delay samples=-1000 | power",
    "delay samples=20000 | fir taps=@h255 | delay samples=-15000",
    "delay samples=5,-70,0 | frame size=2 | delay samples=-2,9,1 per=delay",
    "delay samples=2.5",
    "delay samples=-0.125,3,700.9 | delay samples=0.5,-1.5,0 per=delay",
    "delay samples=0,1,2,3,4 | delay_sum samples=@whole19x5",
    "frame size=2 name=pair | frame size=3 | delay_sum samples=@fractions3x2 axis=pair",
    "shift track=@track",
    "shift track=0.01,5k",
    "fir shape=rrc symbol_rate=250k beta=0.25",
    "fir shape=rrc symbol_rate=93k span=6",
    "fir taps=@h33 edge=hold",
    "fir taps=@c300 align=center edge=hold | power",
    "fir taps=@h3x100 edge=hold",
    "shift freq=1k,2k | decimate factor=10 edge=hold",
    "decimate factor=3 taps=@h1200 edge=hold",
    "resample up=6 down=5 edge=hold",
    "resample up=5 down=2 taps=1,2 edge=hold",
    "resample up=2 down=3 taps=@h1200 edge=hold",
    "hilbert edge=hold",
    "resample rate=999999.7",
    "resample rate=1234567.891 edge=hold",
    "resample rate=44100.37",
    "resample rate=300000.001 cutoff=80k width=30k atten=40",
    "resample rate=700000.1 atten=90",
]


def random_clauses(draw):
    rng, taps, hertz = draw.rng, draw.taps, draw.hertz
    yield lambda: f"shift freq={hertz(-0.1, 0.1)}"
    yield lambda: f"fir taps={taps()} align={rng.choice(['causal', 'center'])}"
    yield lambda: f"fir cutoff={hertz(0.2, 0.4)} width={hertz(0.02, 0.1)}"
    yield lambda: f"resample up={rng.randint(1, 7)} down={rng.randint(2, 9)}"
    yield lambda: f"resample up={rng.randint(1, 3)} down={rng.randint(1, 3)} taps={taps()}"
    yield lambda: f"decimate factor={rng.randint(2, 20)}"
    yield lambda: f"correlate template={taps()}"
    yield lambda: f"hilbert length={rng.choice([1, 3, 47, 255])}"
    yield lambda: f"delay samples={rng.randint(-300, 300)}{rng.choice(['', '.3'])}"
    yield lambda: f"fir taps={taps()} edge=hold"
    yield lambda: f"resample up={rng.randint(1, 4)} down={rng.randint(2, 5)} edge=hold"
    yield (
        lambda: f"shift track=0,{hertz(-0.1, 0.1)},{len(draw.s.x) / 2 / float(draw.s.rate) + 1e-6:.4g},{hertz(0, 0.1)}"
    )

    def to_any_rate():
        return f"resample rate={float(draw.s.rate) * rng.uniform(0.3, 1.5):.12g} edge={rng.choice(['zero', 'hold'])}"

    if draw.may_take_any_rate:
        yield to_any_rate
    if (1000 * draw.s.rate).denominator == 1 and draw.s.x.size < 100_000:
        yield lambda: f"{to_any_rate()} | resample rate={float(draw.s.rate):.15g}"

    def tables(count, per=""):
        delays = ",".join(str(rng.randint(-300, 300)) for _ in range(count))
        return (
            rng.choice([f"fir taps={taps(count)}", f"correlate template={taps(count)}", f"delay samples={delays}"])
            + per
        )

    def delays_to_sum(axis):
        name, shape = f"d{len(draw.arrays)}", (rng.randint(1, 3), draw.s.x.shape[1 + find_axis(draw.s, axis)])
        delays = np.random.default_rng(rng.getrandbits(32)).uniform(-30, 30, shape)
        draw.arrays[name] = np.round(delays, rng.choice([0, 2]))
        return f"delay_sum samples=@{name} axis={axis}"

    if draw.s.axes:
        name = rng.choice(draw.s.axes)[0]
        yield lambda: tables(draw.s.x.shape[1 + find_axis(draw.s, name)], f" per={name}")
        yield lambda: delays_to_sum(name)
    if draw.has_room_for_an_axis:
        yield lambda: tables(rng.randint(1, 5))
        yield lambda: f"shift freq={hertz(-0.1, 0)},{hertz(0, 0.1)} | decimate factor={rng.randint(1, 9)}"
