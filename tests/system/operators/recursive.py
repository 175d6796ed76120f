"""IIR filters. The reference runs the recursion itself, with no cut."""

import numpy as np
from scipy import signal as S

from . import pointwise
from .filters import held


def forwards(sos, x):
    return S.sosfilt(sos, x, axis=0) if len(x) else x


def ringing(sos):
    radius = max(np.abs(np.roots(section[3:])).max(initial=0) for section in sos)
    return int(40 / (1 - radius)) + 2 * len(sos)


def both_ways(sos, x):
    """The response rings on past the end of the input, and the backward pass must start from there."""
    padded = np.concatenate([x, np.zeros((ringing(sos), *x.shape[1:]))])
    return forwards(sos, forwards(sos, padded)[::-1])[::-1][: len(x)]


def iir(s, sos=None, type="lowpass", order=None, cutoff=None, zero_phase="false", q=None, edge="zero"):
    if type == "notch":
        sos = np.concatenate(S.iirnotch(float(cutoff), float(q), float(s.rate)))
    elif sos is None:
        sos = S.butter(order, np.array(cutoff, float), type, fs=float(s.rate), output="sos")
    sos, run = np.array(sos, float).reshape(-1, 6), both_ways if zero_phase == "true" else forwards
    if edge == "hold" and len(s.x):
        return s.then(run(sos, held(s.x, ringing(sos), ringing(sos)))[ringing(sos) : -ringing(sos)], 1)
    return s.then(run(sos, s.x), 1)


def deemphasis(s, tau):
    a = np.exp(-1 / float(s.rate * tau))
    return iir(s, [1 - a, 0, 0, 1, -a, 0])


def am_demod(s, cutoff=20):
    return iir(pointwise.OPERATORS["magnitude"](s), type="highpass", order=1, cutoff=cutoff)


OPERATORS = {f.__name__: f for f in [iir, deemphasis, am_demod]}

ARRAYS = {"elliptic": S.ellip(7, 0.5, 70, 0.2, output="sos")}

CHAINS = [
    "iir sos=@elliptic",
    "iir sos=0,0,1,1,0,0,1,2,1,1,-0.1,0 zero_phase=true",
    "iir order=5 cutoff=100k",
    "iir type=highpass order=2 cutoff=30k zero_phase=true",
    "iir type=bandpass order=4 cutoff=100k,200k | hilbert | magnitude",
    "iir type=bandstop order=3 cutoff=50k,400k",
    "iir type=notch cutoff=50k q=30",
    "iir order=3 cutoff=20k edge=hold",
    "iir type=highpass order=1 cutoff=200k zero_phase=true edge=hold",
    "deemphasis tau=2u",
    "decimate factor=20 | deemphasis tau=750u",
    "am_demod cutoff=2k",
]


def random_clauses(draw):
    rng, hertz = draw.rng, draw.hertz

    def butterworth():
        kind = rng.choice(["lowpass", "highpass", "bandpass", "bandstop"])
        cutoff = f"{hertz(0.02, 0.15)},{hertz(0.3, 0.48)}" if "band" in kind else hertz(0.2, 0.3)
        return f"iir type={kind} order={rng.randint(1, 8)} cutoff={cutoff} zero_phase={rng.choice(['true', 'false'])}"

    yield butterworth
    yield lambda: f"iir type=notch cutoff={hertz(0.05, 0.4)} q={rng.randint(2, 20)} edge={rng.choice(['zero', 'hold'])}"
    yield lambda: f"deemphasis tau={rng.uniform(0.5, 10) / float(draw.s.rate):.4g}"
    yield lambda: f"am_demod cutoff={hertz(0.005, 0.05)}"
