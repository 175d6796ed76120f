"""Matrix products along an axis."""

import numpy as np
from signals import find_axis, noise

from operators.spectra import TimeAxis


def mix(s, weights, axis=None, per=None, name=None):
    i = find_axis(s, axis)
    w = np.atleast_2d(weights).astype(complex)
    w = w if np.iscomplexobj(weights) else w.real
    given = "tuvwx"[: s.x.ndim].replace("uvwx"[i], "a")
    sets = given[find_axis(s, per) + 1] if per else ""
    y = np.einsum(f"ba{sets},{given}->{given.replace('a', 'b')}", w, s.x)
    return s.then(y, np.abs(w).sum(1).max(), axes=[*s.axes[:i], (name or s.axes[i][0], None), *s.axes[i + 1 :]])


def mel_corners(bands, fmin, fmax):
    """Slaney's scale: 200/3 Hz for each mel up to 1 kHz, and then a factor of 6.4 for 27 mels."""
    low, high = (hz * 3 / 200 if hz < 1000 else 15 + 27 * np.log(hz / 1000) / np.log(6.4) for hz in (fmin, fmax))
    mels = np.linspace(low, high, bands + 2)
    return np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))


def mel_weights(rate, size, bands, fmin=0, fmax=None):
    corners = mel_corners(bands, float(fmin), float(fmax or rate / 2))
    hz = np.fft.rfftfreq(size, 1 / rate)
    return np.array([np.interp(hz, c, [0, 2 / (c[2] - c[0]), 0]) for c in zip(corners, corners[1:], corners[2:])])


def mel(s, bands, fmin=0, fmax=None):
    _, size, before = s.axes[find_axis(s, "freq")][1]
    return mix(s, mel_weights(float(before.rate), size, bands, fmin, fmax), "freq", name="mel")


def covariance(s, axis=None):
    i = find_axis(s, axis)
    name, made = s.axes[i]
    y = np.expand_dims(s.x, i + 2) * np.expand_dims(s.x, i + 1).conj()
    return s.then(y, axes=[*s.axes[: i + 1], (name + "2", made), *s.axes[i + 1 :]], power=True, cross=True)


OPERATORS = {f.__name__: f for f in [mix, mel, covariance]}

ARRAYS = {
    "r5x7": noise(1, (5, 7), False),
    "c9x600": noise(2, (9, 600)),
    "c6x3x37": noise(3, (6, 3, 37)),
    "r2x37x3": noise(4, (2, 37, 3), False),
    "banded": np.triu(np.tril(noise(5, (13, 7), False)), -1),
}

CHAINS = [
    "frame size=3 | mix weights=1,-2,1",
    "frame size=7 | mix weights=@r5x7 axis=frame name=beam | power",
    "frame size=600 | mix weights=@c9x600 | magnitude",
    "frame size=7 name=a | frame size=5 | mix weights=@banded axis=a",
    "frame size=3 name=a | frame size=37 | mix weights=@c6x3x37 axis=a per=frame",
    "frame size=3 name=a | frame size=37 | mix weights=@r2x37x3 axis=frame per=a",
    "real | stft size=400 hop=160 center=true scaling=none | power | mel bands=40 | db",
    "real | fft size=63 | frame size=2 | mel bands=5 fmin=500 fmax=300k",
    "frame size=1 | covariance",
    "frame size=5 hop=9 | covariance axis=frame",
    "frame size=9 | covariance | integrate count=100",
    "frame size=2 | covariance | integrate count=all",
    "frame size=3 | covariance | integrate count=1000 op=sum",
    "frame size=6 name=a | fft size=35 | covariance axis=a | integrate count=3 | integrate count=2",
    "real | frame size=4 | covariance | integrate count=20 op=max",
]


def has_mel_axis(s):
    made = [made for name, made in s.axes if name == "freq"]
    return bool(made and made[-1]) and made[-1][0] == "real" and isinstance(made[-1][2], TimeAxis)


def random_clauses(draw):
    rng, s = draw.rng, draw.s
    if not s.axes:
        return
    names = [name for name, _ in s.axes]
    axis, per = rng.choice(names), rng.choice(names)
    length, sets = (s.x.shape[find_axis(s, name) + 1] for name in (axis, per))
    outputs = rng.choice([2, 5])
    yield lambda: f"mix weights={draw.array(outputs, length)} axis={axis}"
    if per != axis:
        yield lambda: f"mix weights={draw.array(outputs, length, sets)} axis={axis} per={per} name=beam"
    if has_mel_axis(s):
        yield lambda: f"mel bands={rng.choice([2, 6])}"
    if draw.has_room_for_an_axis:
        yield lambda: f"covariance axis={axis} | integrate count={rng.choice([1, 7, 70])}"
