"""Frames, transforms, filter banks and sums over time."""

import numpy as np
from scipy import signal as S
from signals import along_time, as_taps, find_axis, items, noise

from operators.filters import resample_poly


class TimeAxis(tuple):
    """An axis of consecutive items, which remembers their rate."""

    def __new__(cls, name, rate):
        axis = super().__new__(cls, (name, None))
        axis.rate = rate
        return axis

    def renamed(self, name):
        return TimeAxis(name, self.rate)


def get_window(window, size):
    if not isinstance(window, str):
        return np.asarray(window, float)
    name, _, beta = window.partition(":")
    return S.get_window((name, float(beta)) if beta else name, size)


def frame(s, size, hop=None, center="false", name="frame"):
    size, hop = items(s, size), items(s, hop)
    pad = size // 2 if center == "true" else 0
    x = np.pad(s.x, [(pad, pad)] + [(0, 0)] * (s.x.ndim - 1))
    hop = hop or size
    if len(x) < size:
        y = np.zeros((0, *x.shape[1:], size), x.dtype)
    else:
        y = np.lib.stride_tricks.sliding_window_view(x, size, axis=0)[::hop]
    return s.then(y, rate=s.rate / hop, axes=[*s.axes, TimeAxis(name, s.rate)])


def fft(s, size=None, axis=None, window="boxcar", shift="false", nfft=None):
    s = frame(s, size) if size else s
    i = find_axis(s, axis)
    size = s.x.shape[i + 1]
    x = np.moveaxis(s.x, i + 1, -1) * get_window(window, size)
    kind = "real" if not np.iscomplexobj(x) else "shifted" if shift == "true" else "plain"
    size = nfft or size
    y = np.fft.rfft(x, size) if kind == "real" else np.fft.fft(x, size)
    y = np.fft.fftshift(y, -1) if kind == "shifted" else y
    axes = [*s.axes[:i], ("freq", (kind, size, s.axes[i])), *s.axes[i + 1 :]]
    return s.then(np.moveaxis(y, -1, i + 1), np.sqrt(size), axes=axes, power=False)


def ifft(s, axis=None):
    i = find_axis(s, axis)
    kind, size, before = s.axes[i][1] or ("plain", None, s.axes[i])
    x = np.fft.ifftshift(s.x, i + 1) if kind == "shifted" else s.x
    y = np.fft.irfft(x, size, i + 1) if kind == "real" else np.fft.ifft(x, axis=i + 1)
    return s.then(y, 1, axes=[*s.axes[:i], before, *s.axes[i + 1 :]], power=False)


def detrended(framed, detrend):
    return framed.then(S.detrend(framed.x, type=detrend), 1) if detrend and framed.x.size else framed


def stft(s, size, hop=None, window="hann", center="false", scaling="spectrum", detrend=False, nfft=None):
    hop = hop or size - size // 2
    framed = fft(detrended(frame(s, size, hop, center), detrend), window=window, shift="true", nfft=nfft)
    w = get_window(window, size)
    framed.axes[-1][1][2].framing = w, hop, center == "true", scaling == "spectrum"
    if scaling == "none":
        return framed
    if center == "true" or hop > size or len(s.x) < size:
        return framed.then(framed.x / w.sum(), 1 / w.sum())
    is_complex = np.iscomplexobj(s.x)
    options = {"boundary": None, "padded": False, "return_onesided": not is_complex, "detrend": detrend, "nfft": nfft}
    y = S.stft(np.moveaxis(s.x, 0, -1), window=w, nperseg=size, noverlap=size - hop, **options)[2]
    return framed.then(np.moveaxis(np.fft.fftshift(y, -2) if is_complex else y, -1, 0), 1 / w.sum())


def istft(s, axis=None):
    i = find_axis(s, axis or "freq")
    kind, points, time = s.axes[i][1]
    w, hop, is_centred, is_scaled = time.framing
    x = np.moveaxis(s.x, [i + 1, 0], [-2, -1]) / (1 if is_scaled else w.sum())
    options = {"nfft": points, "input_onesided": kind == "real", "boundary": is_centred}
    x = x if len(s.x) else np.zeros((*x.shape[:-1], 1))
    y = S.istft(x if kind == "real" else np.fft.ifftshift(x, -2), 1, w, len(w), len(w) - hop, **options)[1]
    # SciPy takes no input without frames. There is then a hop less than with one.
    y = np.moveaxis(y, -1, 0)[: None if len(s.x) else -hop]
    gain = (w.sum() if is_scaled else 1) / np.sqrt(points) / w[w > 1e-5].min() ** (not is_centred)
    return s.then(y, gain, rate=s.rate * hop, axes=[*s.axes[:i], *s.axes[i + 1 :]], power=False)


def psd(s, size, hop=None, window="hann", average="all", op="mean", scaling="density", detrend=False, nfft=None):
    size = items(s, size)
    hop = items(s, hop) or size - size // 2
    framed, average = frame(s, size, hop), items(s, average, hop)
    shaped = fft(detrended(framed, detrend), shift="true", nfft=nfft)
    is_complex, w = np.iscomplexobj(s.x), get_window(window, size)
    options = {"detrend": detrend, "return_onesided": not is_complex, "scaling": scaling, "nfft": nfft}
    y = S.welch(framed.x, float(s.rate), w, size, 0, **options)[1] if shaped.x.size else shaped.x.real
    rows = integrate(shaped.then(np.fft.fftshift(y, -1) if is_complex else y, power=True), average, op)
    if op == "median" and len(rows.x):
        stretches = frame(s, size + (average - 1) * hop, average * hop).x
        y = S.welch(stretches, float(s.rate), w, size, size - hop, average="median", **options)[1]
        rows.x = np.fft.fftshift(y, -1) if is_complex else y
    return rows


def channelize(s, size, depth=20, hop=None, taps=None):
    hop = hop or size
    h = S.firwin(depth * size + 1, 1 / hop, window=("kaiser", 5)) if taps is None else as_taps(taps)
    is_complex = np.iscomplexobj(s.x)
    n = np.arange(len(s.x))
    channels = np.fft.fftshift(np.arange(size)) if is_complex else range(size // 2 + 1)
    mixed = (s.x * along_time(np.exp(-2j * np.pi * (k * n % size) / size), s.x) for k in channels)
    y = np.stack([resample_poly(x, 1, hop, h) for x in mixed], -1)
    made = ("shifted" if is_complex else "real", size, TimeAxis("frame", s.rate))
    return s.then(y, np.abs(h).sum(), rate=s.rate / hop, axes=[*s.axes, ("freq", made)], power=False)


def integrate(s, count, op="mean"):
    length = max(len(s.x), 1) if count == "all" else items(s, count)
    blocks = s.x[: len(s.x) // length * length].reshape(len(s.x) // length, length, *s.x.shape[1:])
    y = getattr(np, op)(blocks, axis=1) if len(blocks) else getattr(np, op)(blocks[:, :1], axis=1)
    return s.then(y, length if op == "sum" else 1, rate=s.rate / length)


OPERATORS = {f.__name__: f for f in [frame, fft, ifft, stft, istft, psd, channelize, integrate]}

ARRAYS = {"h33": noise(1, 33, False), "h190": noise(2, 190, False), "c300": noise(7, 300), "w100": np.hanning(100)}

CHAINS = [
    "frame size=1",
    "frame size=7 hop=3",
    "frame size=8 hop=20 center=true name=range",
    "frame size=5 | frame size=3 center=true",
    *(
        f"fft size={size}"
        for size in (1, 2, 3, 16, 32, 64, 97, 128, 256, 512, 1000, 1024, 2048, 4096, 8192, 16384, 32768)
    ),
    "fft size=64 window=hann shift=true",
    "fft size=15 window=kaiser:7.5 shift=true",
    "fft size=100 window=@w100",
    "frame size=12 name=fast | frame size=5 | fft axis=fast window=hamming shift=true",
    "frame size=6 | fft size=32 | fft axis=frame | magnitude",
    "fft size=64 | ifft",
    "fft size=8 | fft shift=true | ifft | ifft",
    "fft size=15 shift=true | ifft",
    "fft size=16 | power | ifft",
    "frame size=9 | ifft",
    "stft size=10 | frame size=3 | ifft axis=freq",
    "stft size=256",
    "stft size=400 hop=160 center=true scaling=none",
    "stft size=33 window=blackman",
    "stft size=64 hop=100 window=flattop",
    "stft size=1",
    "psd size=256",
    "psd size=4096 average=3",
    "psd size=32 average=40 window=blackmanharris",
    "psd size=101 hop=7 average=300 scaling=spectrum",
    "psd size=128 average=19 op=max",
    "psd size=64 average=1 window=boxcar",
    "psd size=512 | db",
    "psd size=64 detrend=constant nfft=100 window=tukey:0.25",
    "psd size=100us hop=30us average=2ms",
    "psd size=32 average=12 op=median",
    "psd size=50 hop=10 average=101 op=median detrend=linear",
    "stft size=40 nfft=64 detrend=linear center=true",
    "stft size=100 nfft=1000 window=tukey:1",
    "stft size=64 hop=16 nfft=211 window=tukey:0",
    "fft size=100 nfft=128",
    "fft size=64 nfft=48 window=hann shift=true",
    "frame size=12 name=fast | frame size=3 | fft axis=fast nfft=20 window=hamming",
    "frame size=12 | fft nfft=5",
    "stft size=256 center=true | istft",
    "stft size=64 hop=48 center=true window=hamming scaling=none | expr x * (1 + cos(n)) | istft",
    "stft size=33 hop=5 window=hamming nfft=50 | istft",
    "stft size=100 hop=100 window=boxcar center=true | expr conj(x) | frame size=1 | istft",
    "channelize size=8",
    "channelize size=32 depth=3",
    "channelize size=64 depth=4 hop=24",
    "channelize size=7 depth=64 hop=5",
    "channelize size=4 hop=1 taps=@h33",
    "channelize size=32 taps=@c300",
    "channelize size=32 taps=1,2,3",
    "channelize size=32 taps=@h190",
    "channelize size=128 depth=5 | magnitude",
    "channelize size=64 depth=6 | power | integrate count=37 op=max",
    "channelize size=32 depth=8 | power | integrate count=21",
    "channelize size=32 depth=2 | power | integrate count=5 op=min",
    *(f"integrate count={count}" for count in (1, 2, 16, 17, 1000, 5003, "all")),
    "integrate count=33 op=sum",
    "integrate count=0.25ms",
    *(f"integrate count={count} op=std" for count in (2, 300, 5003, "all")),
    *(f"real | integrate count={count} op=median" for count in (1, 2, 7, 100, 5003)),
    "magnitude | integrate count=300 op=max",
    "real | integrate count=all op=min",
    "integrate count=300 | fir taps=@h33 | integrate count=all",
]


def random_clauses(draw):
    rng, s = draw.rng, draw.s
    size = rng.choice([3, 8, 25, 32, 64])
    hop = rng.choice([2, 5, 16, 32, 70]) + size // 3
    window, flag = rng.choice(["boxcar", "hann", "hamming", "kaiser:6"]), rng.choice(["true", "false"])
    yield lambda: f"integrate count={rng.choice([2, 17, 40])} op={rng.choice(['mean', 'sum'])}"
    # A minimum is small but keeps its input's rounding errors, which a later stage's tolerance does not allow for.
    extremes = ["max", "min" if draw.is_last else "max"]
    yield lambda: f"magnitude | integrate count={rng.choice([3, 50])} op={rng.choice(extremes)}"
    yield lambda: f"integrate count={rng.choice([5, 40])} op=std"
    yield lambda: f"magnitude | integrate count={rng.choice([3, 50])} op=median"
    if draw.has_room_for_an_axis:
        trend = rng.choice(["constant", "linear"])
        yield lambda: f"stft size={size + 4} hop={hop} window=tukey:0.5 detrend={trend} nfft={2 * size + 4}"
        yield lambda: f"stft size={size + 1} hop={size // 2} window=hamming center={flag} | istft"
        yield lambda: f"frame size={size} hop={hop} center={flag}"
        yield lambda: f"fft size={size} window={window} shift={flag}"
        yield lambda: f"stft size={size} hop={hop} window={window} center={flag}"
        yield lambda: f"psd size={size} average={rng.choice([1, 5, 33])} op={rng.choice(['mean', 'max'])}"
        yield lambda: f"channelize size={size} depth={rng.randint(1, 6)} hop={hop}"
    if s.axes and min(s.x.shape[1:]) > 1:
        yield lambda: f"fft axis={rng.choice(s.axes)[0]}"
        # A one-sided spectrum can be undone only if nothing has been transformed since.
        if sum(bool(made) for _, made in s.axes) <= 1:
            yield lambda: f"ifft axis={rng.choice(s.axes)[0]}"
