"""The operators in NumPy and SciPy, in float64, and the tolerance by which gpudsp is held to them."""

from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
from scipy import signal as S

PREFIXES = {"k": 1000, "M": 10**6, "m": Fraction(1, 1000), "u": Fraction(1, 10**6)}


@dataclass
class Signal:
    x: np.ndarray
    rate: Fraction
    axes: list = field(default_factory=list)  # (name, how it was transformed or None)
    power: bool = False
    first: int = 0  # the index of x[0]
    floor: float = 0.0  # the RMS of the last stage's input, times its peak gain
    period: float = 0.0  # of an angle
    weight: np.ndarray = None  # of an angle
    is_db: bool = False

    def then(self, x, gain=0.0, **changes):
        power = changes.pop("power", self.power) and not np.iscomplexobj(x)
        changes = {"period": 0.0, "is_db": False, **changes}
        return replace(self, x=x, power=power, floor=rms(self.x) * gain, **changes)


def rms(x):
    return float(np.sqrt(np.mean(np.abs(x) ** 2))) if np.size(x) else 0.0


def noise(seed, shape, is_complex=True):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape, np.float32)
    return x + 1j * rng.standard_normal(shape, np.float32) if is_complex else x


def along_time(v, x):
    return np.reshape(v, (-1,) + (1,) * (x.ndim - 1))


def filtered(x, taps, offset):
    if len(x) == 0:
        return x * taps[0]
    convolve = S.convolve if min(len(x), len(taps)) > 50 else lambda a, b: S.convolve(a, b, method="direct")
    return convolve(x, along_time(taps, x))[offset : offset + len(x)]


def design(rate, cutoff, width, atten, kind="lowpass"):
    length, beta = S.kaiserord(float(atten), float(width / (rate / 2)))
    return S.firwin(length | 1, np.array(cutoff, float), window=("kaiser", beta), pass_zero=kind, fs=float(rate))


def get_window(window, size):
    if not isinstance(window, str):
        return np.asarray(window, float)
    name, _, beta = window.partition(":")
    return S.get_window((name, float(beta)) if beta else name, size)


def as_taps(values):
    taps = np.atleast_1d(values).astype(complex)
    return taps if np.any(taps.imag) else taps.real


def shift(s, freq):
    if np.ndim(freq):
        tuned = [shift(s, Fraction(str(f))).x for f in freq]
        return s.then(np.stack(tuned, -1), 1, axes=[*s.axes, ("shift", None)])
    ratio = freq / s.rate
    turns = [float((s.first + n) * ratio % 1) for n in range(min(len(s.x), ratio.denominator))]
    return s.then(s.x * along_time(np.exp(2j * np.pi * np.resize(turns, len(s.x))), s.x), 1)


def fir(s, taps=None, align=None, cutoff=None, width=None, type="lowpass", atten=60):
    h = design(s.rate, cutoff, width, atten, type) if taps is None else as_taps(taps)
    centred = align == "center" or (taps is None and align is None)
    return s.then(filtered(s.x, h, (len(h) - 1) // 2 if centred else 0), np.abs(h).sum())


def resample_poly(x, up, down, h):
    if up == down == 1:
        return filtered(x, h, (len(h) - 1) // 2)
    if len(x) == 0:
        return x * h[0]
    return S.resample_poly(x, up, down, window=h.real) + (
        1j * S.resample_poly(x, up, down, window=h.imag) if np.iscomplexobj(h) else 0
    )


def resample(s, up=1, down=1, rate=None, taps=None, cutoff=None, width=None, atten=60):
    ratio = Fraction(up, down) if rate is None else rate / s.rate
    up, down = ratio.numerator, ratio.denominator
    if taps is not None or cutoff is not None:
        y = resample_poly(s.x, up, down, design(s.rate * up, cutoff, width, atten) if taps is None else as_taps(taps))
    else:
        y = S.resample_poly(s.x, up, down) if len(s.x) else s.x
    return s.then(y, 1, rate=s.rate * ratio)


def decimate(s, factor, **options):
    return resample(s, down=factor, **options)


def correlate(s, template):
    t = as_taps(template)
    y = S.correlate(s.x, along_time(t, s.x), "full")[len(t) - 1 :] if len(s.x) else s.x * t[0]
    return s.then(y, np.abs(t).sum())


def angle(s, x=None, scale=1.0):
    x = s.x if x is None else x
    return s.then(scale * np.where(x == 0, 0, np.angle(x)), power=False, period=2 * np.pi * scale, weight=np.abs(x))


def fm_demod(s, deviation=None):
    before = np.concatenate([np.zeros_like(s.x[:1]), s.x[:-1]])
    return angle(s, s.x * np.conj(before), float(s.rate / deviation) / (2 * np.pi) if deviation else 1.0)


def frame(s, size, hop=None, center="false", name="frame"):
    pad = size // 2 if center == "true" else 0
    x = np.pad(s.x, [(pad, pad)] + [(0, 0)] * (s.x.ndim - 1))
    hop = hop or size
    if len(x) < size:
        y = np.zeros((0, *x.shape[1:], size), x.dtype)
    else:
        y = np.lib.stride_tricks.sliding_window_view(x, size, axis=0)[::hop]
    return s.then(y, rate=s.rate / hop, axes=[*s.axes, (name, None)])


def find_axis(s, axis):
    return max(i for i, (name, _) in enumerate(s.axes) if axis in (None, name))


def fft(s, size=None, axis=None, window="boxcar", shift="false"):
    s = frame(s, size) if size else s
    i = find_axis(s, axis)
    size = s.x.shape[i + 1]
    x = np.moveaxis(s.x, i + 1, -1) * get_window(window, size)
    kind = "real" if not np.iscomplexobj(x) else "shifted" if shift == "true" else "plain"
    y = np.fft.rfft(x) if kind == "real" else np.fft.fft(x)
    y = np.fft.fftshift(y, -1) if kind == "shifted" else y
    axes = [*s.axes[:i], ("freq", (kind, size, s.axes[i])), *s.axes[i + 1 :]]
    return s.then(np.moveaxis(y, -1, i + 1), np.sqrt(size), axes=axes)


def ifft(s, axis=None):
    i = find_axis(s, axis)
    kind, size, before = s.axes[i][1] or ("plain", None, s.axes[i])
    x = np.fft.ifftshift(s.x, i + 1) if kind == "shifted" else s.x
    y = np.fft.irfft(x, size, i + 1) if kind == "real" else np.fft.ifft(x, axis=i + 1)
    return s.then(y, 1, axes=[*s.axes[:i], before, *s.axes[i + 1 :]], power=False)


def stft(s, size, hop=None, window="hann", center="false", scaling="spectrum"):
    hop = hop or size - size // 2
    framed = fft(frame(s, size, hop, center), window=window, shift="true")
    w = get_window(window, size)
    if scaling == "none":
        return framed
    if center == "true" or hop > size or len(s.x) < size:
        return framed.then(framed.x / w.sum(), 1 / w.sum())
    is_complex = np.iscomplexobj(s.x)
    options = {"boundary": None, "padded": False, "return_onesided": not is_complex}
    y = S.stft(np.moveaxis(s.x, 0, -1), window=w, nperseg=size, noverlap=size - hop, **options)[2]
    return framed.then(np.moveaxis(np.fft.fftshift(y, -2) if is_complex else y, -1, 0), 1 / w.sum())


def psd(s, size, hop=None, window="hann", average="all", op="mean", scaling="density"):
    framed = frame(s, size, hop or size - size // 2)
    shaped = fft(framed, shift="true")
    is_complex = np.iscomplexobj(s.x)
    y = shaped.x.real
    if y.size:
        options = {"detrend": False, "return_onesided": not is_complex, "scaling": scaling}
        y = S.welch(framed.x, float(s.rate), get_window(window, size), size, 0, **options)[1]
    return integrate(shaped.then(np.fft.fftshift(y, -1) if is_complex else y, power=True), average, op)


def channelize(s, size, depth=20, hop=None, taps=None):
    hop = hop or size
    h = S.firwin(depth * size + 1, 1 / hop, window=("kaiser", 5)) if taps is None else as_taps(taps)
    is_complex = np.iscomplexobj(s.x)
    n = np.arange(len(s.x))
    channels = np.fft.fftshift(np.arange(size)) if is_complex else range(size // 2 + 1)
    mixed = (s.x * along_time(np.exp(-2j * np.pi * (k * n % size) / size), s.x) for k in channels)
    y = np.stack([resample_poly(x, 1, hop, h) for x in mixed], -1)
    made = ("shifted" if is_complex else "real", size, ("frame", None))
    return s.then(y, np.abs(h).sum(), rate=s.rate / hop, axes=[*s.axes, ("freq", made)])


def integrate(s, count, op="mean"):
    length = max(len(s.x), 1) if count == "all" else count
    blocks = s.x[: len(s.x) // length * length].reshape(len(s.x) // length, length, *s.x.shape[1:])
    return s.then(getattr(np, op)(blocks, axis=1), length if op == "sum" else 1, rate=s.rate / length)


def gain(s, factor=None, db=None):
    return s.then(s.x * (float(factor) if db is None else 10 ** (float(db) / (10 if s.power else 20))))


def db(s):
    return s.then(10 * np.log10(np.maximum(s.x if s.power else np.abs(s.x) ** 2, 1e-30)), power=False, is_db=True)


OPERATORS = {
    f.__name__: f
    for f in [shift, fir, resample, decimate, correlate, fm_demod, frame, fft, ifft, stft, psd, channelize]
    + [integrate, angle, gain, db]
} | {
    "magnitude": lambda s: s.then(np.abs(s.x)),
    "power": lambda s: s.then(np.abs(s.x) ** 2, power=True),
    "real": lambda s: s.then(s.x.real, 1),
    "imag": lambda s: s.then(s.x.imag, 1),
    "conj": lambda s: s.then(np.conj(s.x)),
}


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
    if text.endswith("j"):
        return complex(text)
    number = Fraction(text[:-1]) * PREFIXES[text[-1]] if text[-1] in PREFIXES else Fraction(text)
    return int(number) if number.denominator == 1 else number


def apply(chain, s, arrays=None):
    for clause in chain.split("|"):
        name, *arguments = clause.split()
        pairs = (argument.split("=") for argument in arguments)
        s = OPERATORS[name](s, **{key: parse_value(text, arrays) for key, text in pairs})
    return s


def signal(x, rate=1e6, first=0):
    x = x.astype(complex if np.iscomplexobj(x) else float)
    return Signal(x, Fraction(rate), [("channel", None)] * (x.ndim - 1), first=first)


def assert_close(actual, expected):
    """The tolerance of docs/operators.md."""
    assert actual.shape == expected.x.shape
    assert np.iscomplexobj(actual) == np.iscomplexobj(expected.x)
    actual, wanted = actual.astype(expected.x.dtype), expected.x
    if expected.is_db:
        actual, wanted = 10 ** (actual / 20), 10 ** (wanted / 20)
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
