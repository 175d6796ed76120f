"""Receivers, and what follows a signal's level. These are the manual's definitions, in the other operators' terms;
test_levels.py, test_demodulators.py and test_tune.py have the properties that they are for."""

from fractions import Fraction

import numpy as np
from signals import Decibels, Seconds, along_time, items, level, rms

from operators.filters import fir, resample, shift
from operators.recursive import deemphasis as deemphasize
from operators.windows import moving


def tune(s, freq, rate, bandwidth=None, name="receiver"):
    bandwidth = Fraction(bandwidth or Fraction(4, 5) * rate)
    width = min(bandwidth / 8, (rate - bandwidth) / 2)
    shifted = shift(s, -np.array(freq) if np.ndim(freq) else -freq)
    tuned = resample(shifted, rate=Fraction(rate), cutoff=(bandwidth + width) / 2, width=width, atten=120)
    tuned.axes = [*s.axes, (name, None)] if np.ndim(freq) else s.axes
    return tuned


def around(s, middle, **design):
    return shift(fir(shift(s, -middle), atten=80, **design), middle)


def ssb_demod(s, side="usb", band=(300, 2700)):
    low, high = map(Fraction, band)
    width = min((high - low) / 4, 2 * low, s.rate - 2 * high)
    kept = around(s, (low + high) / (2 if side == "usb" else -2), cutoff=(high - low + width) / 2, width=width)
    return s.then(kept.x.real, 1)


def agc(s, **options):
    wanted, most_gain = (
        level(options.get(key, Decibels(db)), s.power) for key, db in [("level", -12), ("max_gain", 80)]
    )
    step = max(1, int(1e-3 * float(s.rate)))
    attack = int(3e-3 * float(s.rate) / step)
    half = items(s, Seconds(options.get("release", Fraction(1, 2))), 2 * step) + 1

    def smoothed(x, size, op="mean", align="center"):
        return moving(s.then(x), size, op, align, "hold").x

    peaks = moving(s.then(abs(s.x)), 2 * step - 1, "max", "center").x[::step]
    held = smoothed(np.log(np.maximum(peaks, wanted / most_gain)), half, "max", "causal")
    envelope = np.maximum(held, smoothed(held, half, align="causal"))
    envelope = smoothed(smoothed(envelope, 2 * (attack + (step > 1)) + 1, "max"), 2 * attack + 1)
    return s.then(s.x * smoothed(np.repeat(wanted * np.exp(-envelope), step, 0), step)[: len(s.x)])


def squelch(s, threshold, average=Fraction(1, 100), hang=Fraction(1, 5)):
    mean = moving(s.then(abs(s.x) ** (1 if s.power else 2)), max(1, items(s, Seconds(average))))
    return s.then(np.where(moving(mean, items(s, Seconds(hang)) + 1, "max").x < level(threshold, True), 0, s.x))


def dc_block(s, time=Fraction(1, 10)):
    size = items(s, Seconds(time))
    block = 1 if size <= 4096 else size // 1024

    def mean(x):
        blocks = moving(s.then(x), block, align="center").x[::block]
        return moving(s.then(blocks), round(size / block), align="center").x

    local = mean(s.x) / along_time(mean(np.ones(len(s.x))), s.x)
    return s.then(s.x - np.repeat(local, block, 0)[: len(s.x)], 1)


def fm_stereo(s, deemphasis=Fraction(75, 10**6), name="channel"):
    pilot = around(s, 19000, cutoff=500, width=1000).x
    is_stereo = moving(s.then(abs(pilot) ** 2 - 5e-4 * s.x**2), Seconds(1, 50), align="center").x > 0
    droop = np.sinc(38e3 / s.differenced) if s.differenced else 1
    side = np.where(is_stereo, -2 / droop * s.x * np.sin(2 * np.angle(pilot)), 0)
    both = s.then(np.stack([s.x + side, s.x - side], -1), axes=[*s.axes, (name, None)])
    return resample(
        deemphasize(both, deemphasis) if deemphasis else both, rate=48000, cutoff=16500, width=3000, atten=70
    )


OPERATORS = {f.__name__: f for f in [tune, ssb_demod, agc, squelch, dc_block, fm_stereo]}

CHAINS = [
    "tune freq=123.456k rate=50k",
    "tune freq=-500k,-1,0,499.9k rate=125k bandwidth=30k | magnitude",
    "tune freq=-300k:300k:60k rate=12k",
    "tune freq=10k rate=1M",
    "tune freq=-400k rate=1.5M bandwidth=1.4M",
    "tune freq=7k,-250k rate=44.1k",
    "tune freq=200k rate=300000.7 bandwidth=100k",
    "shift freq=1k | ssb_demod band=30k,270k",
    "tune freq=100k rate=12k | ssb_demod side=lsb",
    "agc release=4ms",
    "decimate factor=700 | agc level=0.5 max_gain=20dB",
    "expr x * (sin(n / 500) > 0.8) | squelch threshold=-20dB average=50us hang=0.3ms",
    "dc_block time=100us",
    "expr x + 3 | dc_block time=20ms",
    "real | expr x + 3 * sin(2 * pi * 19k * t) | decimate factor=4 | fm_stereo",
]


def random_clauses(draw):
    rng, s, hertz = draw.rng, draw.s, draw.hertz

    def lasting(least, most):
        return f"{rng.uniform(least, most) / float(s.rate):.3g}"

    if s.rate < 1000 or len(s.x) == 0:
        return
    if len(s.x) > 100 and rms(s.x - s.x.mean(0)) > 0.1 * rms(s.x):
        yield lambda: f"dc_block time={lasting(10, 6000)}"
    yield lambda: f"agc release={lasting(0, 9000)} level={rms(s.x) or 1:.2g} max_gain=10dB"
    # The threshold is far below any mean, but for those of zeros.
    yield lambda: f"squelch threshold=-290dB average={lasting(1, 50)} hang={lasting(0, 50)}"
    if np.iscomplexobj(s.x):
        yield lambda: f"ssb_demod side={rng.choice(['usb', 'lsb'])} band={hertz(0.02, 0.05)},{hertz(0.3, 0.45)}"
    if 110e3 <= s.rate <= 1e6 and draw.has_room_for_an_axis and len(s.x) > 500 and s.x.size < 200_000:
        # The phase of a pilot that was only noise would be ill-conditioned.
        pilot = f"{rms(s.x) or 1:.2g} * sin(2 * pi * 19k * t)"
        options = f"deemphasis={rng.choice(['0', '50us'])} name=ear{len(s.axes)}"
        yield lambda: f"expr real(x) + {pilot} | label unit=amplitude | fm_stereo {options}"
    down = rng.choice([2, 4, 5, 8])
    if (s.rate / down * 1000).denominator == 1 and not s.has_centre:
        freq = ",".join(hertz(-0.2, 0.2) for _ in range(rng.randint(1, 3) if draw.has_room_for_an_axis else 1))
        yield lambda: f"tune freq={freq} rate={float(s.rate / down):.15g}"
