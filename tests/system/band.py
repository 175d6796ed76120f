"""Makes up a band of signals over a sloping floor, and compares what `detect` finds with what was planted."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

BIN = 1 / 1024  # of the detector, in cycles a sample
SLOT = 2048  # samples
KINDS = ("tone", "block", "fm", "psk", "fsk", "ook", "am", "chirp")
RIPPLE_DB = 1.5


@dataclass
class Planted:
    """In samples, and cycles a sample. Its SNR is against the noise in its own width."""

    kind: str
    start: int
    end: int
    centre: float
    width: float
    snr_db: float

    def meets(self, start, end, low, high):
        return (
            start < self.end
            and end > self.start
            and abs((low + high) / 2 - self.centre) < (high - low + self.width) / 2
        )


def floor_db(cycles, slope_db):
    return slope_db * cycles + RIPPLE_DB * np.sin(9 * cycles)


def white(rng, count):
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) / np.float32(np.sqrt(2))


def shaped(x, response):
    padded = fft.next_fast_len(len(x))
    return fft.ifft(fft.fft(x, padded) * response(fft.fftfreq(padded)).astype(np.float32))[: len(x)]


def keyed(rng, count, symbol_rate, values):
    symbols = rng.choice(values, int(count * symbol_rate) + 1)
    symbols[[0, -2 % len(symbols), -1]] = values[-1]
    return symbols[(np.arange(count) * symbol_rate).astype(int)]


def baseband(rng, kind, count, width):
    """With edges as sharp as can be."""
    n = np.arange(count)
    if kind == "block":
        return shaped(white(rng, count), lambda f: abs(f) <= width / 2)
    if kind == "fm":
        voice = shaped(white(rng, count), lambda f: abs(f) <= width / 8).real
        return np.exp(2j * np.pi * np.cumsum(voice / voice.std() * width / 6, dtype=float))
    if kind == "psk":  # its main lobe is its width, and the first few side lobes are left
        symbols = keyed(rng, count, width / 2, np.array([1, 1j, -1, -1j], np.complex64))
        return shaped(symbols, lambda f: 1 / (1 + (f / (0.6 * width)) ** 4))
    if kind == "fsk":
        return np.exp(2j * np.pi * np.cumsum(keyed(rng, count, width / 4, np.array([-width / 4, width / 4]))))
    if kind == "ook":
        symbols = keyed(rng, count, width / 2, np.array([0, 1], np.complex64))
        return shaped(symbols, lambda f: 1 / (1 + (f / (0.6 * width)) ** 4))
    if kind == "am":
        return 1 + 0.5 * np.cos(2 * np.pi * min(width / 2, 10 * BIN) * n)
    if kind == "chirp":
        return np.exp(1j * np.pi * width * (n**2 / count - n))
    return np.ones(count)


def place(rng, count, length, kinds):
    """A tenth last the whole recording. Each keeps clear of the others, in time or in frequency."""
    planted = []
    while len(planted) < count:
        kind, lasts = kinds[rng.integers(len(kinds))], len(planted) < count // 10
        width = BIN if kind == "tone" else BIN * np.exp(rng.uniform(np.log(3), np.log(25 if lasts else 100)))
        duration = length if lasts else int(np.exp(rng.uniform(np.log(3 * SLOT), np.log(length / 4))))
        start = int(rng.integers(length - duration + 1))
        centre = rng.uniform(-0.48 + width, 0.48 - width)
        new = Planted(kind, start, start + duration, centre, width, rng.uniform(12, 50))
        if all(
            abs(new.centre - old.centre) > new.width + old.width + 16 * BIN
            or max(new.start - old.end, old.start - new.end) > 15 * SLOT
            for old in planted
        ):
            planted.append(new)
    return planted


def band(seed, length=1 << 22, count=50, slope_db=15, kinds=KINDS):
    """Complex samples, and what was planted in them."""
    rng = np.random.default_rng(seed)
    x = shaped(white(rng, length), lambda f: 10 ** (floor_db(f, slope_db) / 20))
    planted = place(rng, count, length, kinds)
    for signal in planted:
        y = baseband(rng, signal.kind, signal.end - signal.start, signal.width)
        power = signal.width * 10 ** ((signal.snr_db + floor_db(signal.centre, slope_db)) / 10)
        carrier = np.exp(2j * np.pi * signal.centre * np.arange(len(y)))
        x[signal.start : signal.end] += y * carrier * np.sqrt(power / np.mean(abs(y) ** 2))
    return x / np.float32(1000), planted


def compare(planted, rows):
    """Rows are (start, end, low, high, snr_db). Gives each signal's row or None, and the rows that are left.

    A signal's row holds its centre, and is right in time to within a fifth of its length and a few slots."""
    left, found = [tuple(row) for row in rows], []
    for signal in planted:
        slack = (signal.end - signal.start) / 5 + 3 * SLOT
        fitting = [
            row
            for row in left
            if row[2] - BIN < signal.centre < row[3] + BIN
            and row[3] - row[2] < 3 * signal.width + 16 * BIN
            and abs(row[0] - signal.start) + abs(row[1] - signal.end) < slack
        ]
        found.append(fitting[0] if fitting else None)
        if fitting:
            left.remove(fitting[0])
    return found, left
