"""Any chain of plausible.py in CuPy, in single precision, as a careful user would write it.

Filters are designed beforehand. Unpacking with a shift, power and a filter bank's taps are fused kernels. Where CuPy
has several routines for a step, each is timed and the fastest counts. Arrays are [time, *item], as gpudsp's are.
"""

import cupy as cp
import cupyx.scipy.signal as signal
import numpy as np
import scipy.signal
from operators.matrices import mel_weights
from plausible import RATE
from reference import parse_value
from timing import median_seconds
from with_cupy import waited

MOST_DIRECT_TAPS = 600

_unpack_real = cp.ElementwiseKernel("T x, float32 zero, float32 scale", "float32 y", "y = (x - zero) * scale")
_turn = """float sine, cosine;
    sincospif(int(step * (i / cells) >> 32) * 0x1p-31f, &sine, &cosine);
    y *= complex<float>(cosine, sine);"""
_unpack_complex = cp.ElementwiseKernel(
    "raw T x, float32 zero, float32 scale, uint64 step, int32 cells",
    "complex64 y",
    f"y = complex<float>((x[2 * i] - zero) * scale, (x[2 * i + 1] - zero) * scale); if (step) {{ {_turn} }}",
)
_shift = cp.ElementwiseKernel("T x, uint64 step, int32 cells", "complex64 y", f"y = x; {_turn}")
_power = cp.ElementwiseKernel("complex64 x", "float32 y", "y = norm(x)")
# y is [frame, cell, point]. Point p takes the items that are p modulo size, so each channel's phase counts from item 0.
_wrap = cp.ElementwiseKernel(
    "raw T x, raw float32 h, int32 taps, int32 items, int32 cells, int32 points, int32 hop",
    "T y",
    """int line = int(i) / points, start = line / cells * hop - taps / 2;
    y = 0;
    for (int k = ((int(i) - start) % points + points) % points; k < taps; k += points)
        if (unsigned(start + k) < items)
            y += x[(start + k) * cells + line % cells] * h[k];""",
)


def single(values):
    return cp.asarray(values, np.complex64 if np.iscomplexobj(values) else np.float32)


def phase_step(hz):
    return np.uint64(int(hz / RATE % 1 * 2**64))


def lowpass(taps, factor):
    return scipy.signal.firwin(taps, 1 / factor, window=("kaiser", 5))


def frames(x, size, hop):
    shape, strides = (
        ((len(x) - size) // hop + 1, *x.shape[1:], size),
        (hop * x.strides[0], *x.strides[1:], x.strides[0]),
    )
    return cp.lib.stride_tricks.as_strided(x, shape, strides)


def transform(x):
    return cp.fft.fft(x) if x.dtype.kind == "c" else cp.fft.rfft(x)


def convolutions(x, taps, offset):
    h = single(taps)
    shaped, kept = h.reshape(-1, *[1] * (x.ndim - 1)), slice(offset, offset + len(x))
    ways = [lambda: signal.oaconvolve(x, shaped, axes=0)[kept], lambda: signal.fftconvolve(x, shaped, axes=0)[kept]]
    return ways + [lambda: signal.upfirdn(h, x, axis=0)[kept]] * (len(h) <= MOST_DIRECT_TAPS)


class Steps:
    """A method for each operator, which takes its input and gives its ways as functions.

    Spectra stay in NumPy's order, which favours CuPy; `is_unshifted` says that gpudsp's would ascend.
    """

    def __init__(self):
        self.is_unshifted, self.size = False, None

    def unpack(self, stored, case, hz=0):
        if case.format[1] == "f":
            return [lambda: stored]
        half = 2 ** (8 * stored.itemsize - 1)
        zero, shape = half * (case.format[1] == "u"), (-1, case.channels)[: 1 + (case.channels > 1)]
        if case.format[0] == "r":
            return [lambda: _unpack_real(stored, zero, 1 / half).reshape(shape)]
        arguments = stored, zero, 1 / half, phase_step(hz), case.channels
        return [lambda: _unpack_complex(*arguments, size=stored.size // 2).reshape(shape)]

    def shift(self, x, freq):
        if not isinstance(freq, list):
            return [lambda: _shift(x, phase_step(freq), x[0].size)]
        steps = cp.asarray(np.array([phase_step(hz) for hz in freq]))
        return [lambda: _shift(x[:, None], steps, len(freq))]

    def resample(self, x, up, down):
        factor = max(up, down)
        padding = -10 * factor % down
        h = single(np.pad(up * lowpass(20 * factor + 1, factor), (padding, 0)))
        first = (10 * factor + padding) // down
        kept = slice(first, first - (-len(x) * up // down))
        ways = [lambda: signal.upfirdn(h, x, up, down, axis=0)[kept]]
        return ways + [lambda: signal.upfirdn(h, cp.ascontiguousarray(x.T), up, down).T[kept]] * (x.ndim > 1)

    def decimate(self, x, factor):
        return self.resample(x, 1, factor)

    def fir(self, x, taps):
        return convolutions(x, taps, 0)

    def correlate(self, x, template):
        return convolutions(x, template[::-1].conj(), len(template) - 1)

    def iir(self, x, type, order, cutoff):
        sos = single(scipy.signal.butter(order, cutoff, type, fs=RATE, output="sos"))
        return [lambda: signal.sosfilt(sos, x, axis=0)]

    def fft(self, x, size, window=None, hop=None, scale=1):
        if not window:
            return [lambda: transform(x[: len(x) // size * size].reshape(-1, size))]
        w = single(scale * scipy.signal.get_window(window, size))
        return [lambda: transform(frames(x, size, hop or size) * w)]

    def stft(self, x, size, hop, scale=None):
        self.is_unshifted, self.size = x.dtype.kind == "c", size
        return self.fft(x, size, "hann", hop, scale or 2 / size)

    def psd(self, x, size, average):
        # The first and last bins of a real signal's are left doubled.
        (spectra,) = self.stft(x, size, size // 2, np.sqrt((1 + (x.dtype.kind == "f")) / (RATE * 3 / 8 * size)))
        return [lambda: self.integrate(_power(spectra()), average)[0]()]

    def channelize(self, x, size, depth=20, hop=None):
        self.is_unshifted, hop = x.dtype.kind == "c", hop or size
        h, shape = single(lowpass(depth * size + 1, hop)), (-(-len(x) // hop), *x.shape[1:], size)
        return [lambda: transform(_wrap(x, h, len(h), len(x), x[0].size, size, hop, cp.empty(shape, x.dtype)))]

    def integrate(self, x, count):
        count = len(x) if count == "all" else count
        return [lambda: x[: len(x) // count * count].reshape(-1, count, *x.shape[1:]).mean(1)]

    def mix(self, x, weights):
        w = single(weights.T).astype(x.dtype)
        return [lambda: (x.reshape(-1, len(w)) @ w).reshape(*x.shape[:-1], -1)]

    def mel(self, x, bands):
        return self.mix(x, mel_weights(RATE, self.size, bands))

    def summed_covariance(self, x, count):
        blocks = x[: len(x) // count * count].reshape(-1, count, x.shape[1])
        return [lambda: blocks.transpose(0, 2, 1) @ blocks.conj() / count]

    def fm_demod(self, x):
        return [lambda: cp.angle(x[1:] * x[:-1].conj())]

    def power(self, x):
        return [lambda: _power(x)]

    def magnitude(self, x):
        return [lambda: abs(x)]

    def db(self, x):
        return [lambda: 10 * cp.log10(cp.maximum(x, 1e-30))]


def clauses_of(case):
    """Each one's operator and its arguments. Unpacking is the first, and takes on a shift that follows it."""
    clauses = [("unpack", {"case": case})]
    for clause in case.chain.replace("covariance | integrate", "summed_covariance").split("|"):
        name, *pairs = clause.split()
        clauses.append((name, {key: parse_value(text, case.arrays) for key, text in (p.split("=") for p in pairs)}))
    name, arguments = clauses[1]
    if name == "shift" and case.format[:2] in ("ci", "cu") and not isinstance(arguments["freq"], list):
        clauses[:2] = [("unpack", {"case": case, "hz": arguments["freq"]})]
    return clauses


def run(case, stored):
    """The seconds that the chain takes over `stored` once that is on the device, and its output in gpudsp's order."""
    steps, x, seconds = Steps(), cp.asarray(stored), 0
    for name, arguments in clauses_of(case):
        ways = getattr(steps, name)(x, **arguments)
        times = [median_seconds(waited(way), 3) for way in ways]
        x, seconds = ways[np.argmin(times)](), seconds + min(times)
    cp.fft.config.get_plan_cache().clear()
    return seconds, cp.fft.fftshift(x, -1) if steps.is_unshifted else x
