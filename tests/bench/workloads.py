"""The nine workloads, and how one would write each for SciPy or CuPy."""

from dataclasses import dataclass

import numpy as np
import scipy.signal

RATE = 1e6
OFFSETS = [-450_000 + 29_001 * i for i in range(32)]
_rng = np.random.default_rng(0)
ARRAYS = {
    "h": scipy.signal.firwin(255, 0.2),
    "chirp": np.exp(1j * np.pi * np.arange(8192) ** 2 / 8192) / 8192,
}
STORED = {"cf32": np.complex64, "rf32": np.float32, "ci16": np.int16, "ci8": np.int8, "cu8": np.uint8}


@dataclass
class Workload:
    name: str
    format: str
    chain: str

    @property
    def sample_bytes(self):
        return np.dtype(STORED[self.format]).itemsize * (1 if self.format[1] == "f" else 2)

    def noise(self, size):
        """`size` bytes of input, as they are stored."""
        block = min(size, 1 << 26)
        data = (
            _rng.standard_normal(block // 4, np.float32)
            if self.format[1] == "f"
            else _rng.integers(0, 256, block, np.uint8)
        )
        return np.tile(data.view(STORED[self.format]), size // block)

    def unpack(self, stored):
        if self.format[1] == "f":
            return stored
        half = 2 ** (8 * stored.dtype.itemsize - 1)
        return ((stored.astype(np.float32) - (half if self.format == "cu8" else 0)) / np.float32(half)).view(
            np.complex64
        )


WORKLOADS = [
    Workload("fft", "cf32", "fft size=4096"),
    Workload("fir", "cf32", "fir taps=@h align=center"),
    Workload("ddc", "ci16", "shift freq=123.4k | decimate factor=16"),
    Workload("resample", "rf32", "resample up=160 down=147"),
    Workload("psd", "ci8", "psd size=4096 average=1024"),
    Workload("pfb", "ci8", "channelize size=1024 depth=8 | power | integrate count=1024"),
    Workload("matched", "cf32", "correlate template=@chirp | magnitude"),
    Workload("fm", "cu8", "shift freq=123.4k | decimate factor=10 | fm_demod | decimate factor=5"),
    Workload("bank", "ci16", "shift freq=-450000:449031:29001 | decimate factor=64"),
]


class Peer:
    """The workloads in single precision, for `xp` (NumPy or CuPy) with its `fft` and `signal` modules.

    Filters are designed once. Each workload gives its alternatives, the most obvious first.
    """

    def __init__(self, xp, fft, signal):
        self.xp, self.fft, self.signal = xp, fft, signal
        self.h, self.chirp = xp.asarray(ARRAYS["h"], np.float32), xp.asarray(ARRAYS["chirp"], np.complex64)
        self.hann = xp.asarray(scipy.signal.get_window("hann", 4096), np.float32)
        self.prototype = xp.asarray(scipy.signal.firwin(8192, 1 / 1024), np.float32)
        self.lowpass = {
            n: xp.asarray(scipy.signal.firwin(20 * n + 1, 1 / n, window=("kaiser", 5)), np.float32)
            for n in (5, 10, 16, 64, 160)
        }

    def unpack(self, workload, stored, hz=0):
        x = workload.unpack(stored)
        if hz:
            x = x * self.xp.exp(2j * np.pi * hz / RATE * self.xp.arange(len(x))).astype(np.complex64)
        return x

    def resample(self, x, up, down):
        return self.signal.upfirdn(self.lowpass[max(up, down)], x, up, down)

    def convolutions(self, taps, direct):
        ways = [lambda x: self.signal.oaconvolve(x, taps, "same"), lambda x: self.signal.fftconvolve(x, taps, "same")]
        return ways + [lambda x: self.signal.upfirdn(taps, x)] * direct

    def mean_power(self, spectra):
        power = spectra.real**2 + spectra.imag**2
        return self.xp.stack([power[i : i + 1024].mean(0) for i in range(0, len(power), 1024)])

    def welch(self, x):
        frames = self.xp.lib.stride_tricks.as_strided(x, (len(x) // 2048 - 1, 4096), (2048 * 8, 8))
        return self.mean_power(self.fft.fft(frames * self.hann))

    def filter_bank(self, x):
        rows, taps = x.reshape(-1, 1024), self.prototype.reshape(8, 1024)
        return self.mean_power(self.fft.fft(sum(rows[i : len(rows) - 7 + i] * taps[i] for i in range(8))))

    def demodulate(self, x):
        x = self.resample(x, 1, 10)
        return self.resample(self.xp.angle(x[1:] * x[:-1].conj()), 1, 5)

    def ways(self, w):
        return {
            "fft": [lambda x: self.fft.fft(x.reshape(-1, 4096))],
            "fir": self.convolutions(self.h, direct=True),
            "ddc": [lambda x: self.resample(self.unpack(w, x, 123.4e3), 1, 16)],
            "decimate": [lambda x: self.resample(x, 1, 10)],
            "resample": [lambda x: self.resample(x, 160, 147)],
            "psd": [lambda x: self.welch(self.unpack(w, x))],
            "pfb": [lambda x: self.filter_bank(self.unpack(w, x))],
            "matched": [lambda x, f=f: abs(f(x)) for f in self.convolutions(self.chirp, direct=False)],
            "fm": [lambda x: self.demodulate(self.unpack(w, x, 123.4e3))],
            "bank": [lambda x: self.xp.stack([self.resample(self.unpack(w, x, hz), 1, 64) for hz in OFFSETS])],
        }[w.name]
