"""The three whole jobs in CuPy: its best routines, with fused kernels between them. Each gives its alternatives."""

import cupy as cp
import cupyx.scipy.ndimage as ndimage
import cupyx.scipy.signal
import numpy as np
import scipy.signal
from with_cupy import Tuned

PEER = Tuned(cp, cp.fft, cupyx.scipy.signal)

_cancel = cp.ElementwiseKernel("complex64 x, complex64 before, float32 w", "complex64 y", "y = (x - before) * w")
_square = cp.ElementwiseKernel("complex64 x", "float32 y", "y = norm(x)")
_ratio = cp.ElementwiseKernel(
    "float32 p, float32 box, float32 guard", "float32 y", "y = p * 164 / (189 * box - 25 * guard)"
)
_detect = cp.ElementwiseKernel("float32 x, float32 best", "float32 y", "y = x == best && x > 14 ? x : 0")
# [frame][antenna][point] from interleaved bytes, with zeros past the chunk's end.
_weigh = cp.ElementwiseKernel(
    "raw int8 x, raw float32 h, int32 items",
    "complex64 y",
    """int point = i % 2048, antenna = i / 2048 % 16, first = i / (2048 * 16) * 2048;
    y = 0;
    for (int k = point; k < 8 * 2048 && first + k < items; k += 2048) {
        int at = 2 * ((first + k) * 16 + antenna);
        y += complex<float>(x[at], x[at + 1]) * h[k];
    }""",
)
_mean_power = cp.ElementwiseKernel(
    "complex64 a, complex64 b, complex64 c", "float32 y", "y = (norm(a) + norm(b) + norm(c)) / 3"
)


def radar(job, arrays):
    taps = cp.asarray(arrays["chirp"][::-1].conj(), np.complex64)
    response, hann = cp.fft.fft(taps, 1000) / 1000, cp.asarray(scipy.signal.get_window("hann", 64), np.float32)[:, None]

    def detect(x):
        pulses = x.reshape(-1, 64, 1000)
        power = _square(cp.fft.fft(_cancel(pulses, cp.roll(pulses, 1, 1), hann), axis=1))
        ratio = _ratio(power, *(ndimage.uniform_filter(power, (1, *box), mode="wrap") for box in [(9, 21), (5, 5)]))
        found = _detect(ratio, ndimage.maximum_filter(ratio, (1, 3, 3), mode="wrap"))
        # The best of each of 16 stretches of an item: cheaper than its 16 best, which favours it.
        return found.reshape(len(pulses) * 16, -1).argmax(1)

    return [
        lambda x: detect(cupyx.scipy.signal.oaconvolve(PEER.unpack(job, x), taps, "same")),
        lambda x: detect(cp.fft.ifft(cp.fft.fft(PEER.unpack(job, x).reshape(-1, 1000)) * response, norm="forward")),
    ]


def fx(job, arrays):
    prototype = cp.asarray(scipy.signal.firwin(8 * 2048, 1 / 2048) / 128 / 128**0.5, np.float32)

    def correlate(x):
        spectra = cp.fft.fft(_weigh(x, prototype, len(x) // 32, size=len(x) // 2).reshape(-1, 128, 16, 2048))
        spectra = cp.ascontiguousarray(spectra.transpose(0, 3, 2, 1))
        return spectra @ spectra.conj().swapaxes(2, 3)

    return [correlate]


def gps(job, arrays):
    carriers = cp.asarray(
        np.exp(2j * np.pi * np.outer(np.arange(-10e3, 10001, 250) / 4e6, np.arange(12_000))), np.complex64
    )
    codes = cp.asarray(arrays["codes"], np.complex64)

    def search(size):
        responses = cp.fft.fft(codes, size).conj()[:, None] / size

        def run(x):
            spectra = cp.fft.fft(x.reshape(-1, 1, 1, 12_000) * carriers, size)
            y = cp.fft.ifft(spectra * responses, norm="forward")
            power = _mean_power(y[..., :4000], y[..., 4000:8000], y[..., 8000:12_000])
            best = power.max(-1).argmax(-1)
            return cp.take_along_axis(power, best[..., None, None], 2).argmax(-1)

        return run

    return [search(16_000), search(16_384)]
