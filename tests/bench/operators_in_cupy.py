"""The cases of single_operators.py and receivers.py in CuPy, in single precision.

Each function gives an operator's ways, and the fastest counts. Tables are made beforehand. Where CuPy has no routine, or
only a slow one, the way is a kernel such as a careful user would write. Ends are not always right, which favours it.
"""

import cupy as cp
import cupyx.scipy.ndimage as ndimage
import numpy as np
import scipy.signal
from chains_in_cupy import Steps, frames, single
from plausible import RATE
from reference import parse_value
from timing import median_seconds
from with_cupy import waited

MOST_DIRECT_SIZE = 1001  # of a window that ndimage is given, since its cost grows with that
PHASES = 512  # of the resampler's table
POINTS, MARGIN = 512, 40  # of a receiver's block, and those at each end that its filter spoils

# x is [channel, item] and y is [beam, item].
_delay_sum = cp.ElementwiseKernel(
    "raw float32 x, raw int32 delays, int32 channels, int32 items",
    "float32 y",
    """int beam = int(i) / items, item = int(i) % items;
    float sum = 0;
    for (int a = 0; a < channels; a++) {
        int at = item - delays[beam * channels + a];
        sum += at >= 0 ? x[a * items + at] : 0;
    }
    y = sum;""",
)
# `window` has been divided by the sum of its squares.
_overlap = cp.ElementwiseKernel(
    "raw T x, raw float32 window, int32 points, int32 hop",
    "T y",
    """int item = int(i) + points / 2;
    T sum = 0;
    for (int frame = item / hop, j = item % hop; j < points && frame >= 0; j += hop, frame--)
        sum += x[frame * points + j] * window[j];
    y = sum;""",
)
# `table` is [phase, tap], and neighbouring phases are interpolated.
_resample = cp.ElementwiseKernel(
    "raw T x, raw float32 table, float64 step, int32 taps, int32 items",
    "T y",
    f"""double place = i * step;
    int first = int(place) - taps / 2 + 1;
    float between = float(place - floor(place)) * {PHASES};
    int row = min(int(between), {PHASES} - 1) * taps;
    between -= row / taps;
    T sum = 0;
    if (first >= 0 && first + taps <= items)
        for (int k = 0; k < taps; k++)
            sum += x[first + k] * (table[row + k] + between * (table[row + taps + k] - table[row + k]));
    y = sum;""",
)
# y is [block, receiver, point].
_take_bins = cp.ElementwiseKernel(
    "raw complex64 spectra, raw int32 bins, raw float32 gains, int32 count, int32 points, int32 whole",
    "complex64 y",
    """int line = int(i) / points, point = int(i) % points, receiver = line % count;
    int bin = bins[receiver] + (point < points / 2 ? point : point - points);
    y = spectra[line / count * whole + (bin & (whole - 1))] * gains[receiver * points + point];""",
)
_turn = cp.ElementwiseKernel("complex64 x, complex64 a, complex64 b", "complex64 y", "y = x * a * b")


def moving_sums(x, size):
    """In float64, without which a long running sum loses the signal."""
    sums, y = cp.cumsum(x, 0, cp.float64), cp.zeros_like(x)
    y[size // 2 + 1 : -(size // 2)] = (sums[size:] - sums[:-size]) / size
    return y


def moving_maxima(x, size):
    """By doubling the window."""
    y, span = cp.zeros_like(x), 1
    while 2 * span < size:
        x, span = cp.maximum(x[span:], x[:-span]), 2 * span
    cp.maximum(x[size - span :], x[: span - size], out=y[size // 2 : -(size // 2)])
    return y


def moving(x, size, align, op="mean"):
    if op == "median":
        return [lambda: ndimage.median_filter(x, size, mode="constant")]
    quick = moving_sums if op == "mean" else moving_maxima
    direct = ndimage.uniform_filter1d if op == "mean" else ndimage.maximum_filter1d
    ways = [lambda: quick(x, size)] + [lambda: direct(x, size, 0, mode="constant")] * (size <= MOST_DIRECT_SIZE)
    if op == "mean" and x.ndim > 1:
        ways.append(lambda: moving_sums(cp.ascontiguousarray(x.T).ravel(), size).reshape(x.T.shape).T)
    return ways


def delay_sum(x, samples):
    delays, shape = cp.asarray(samples, np.int32), (len(samples), len(x))
    return [lambda: _delay_sum(cp.ascontiguousarray(x.T), delays, x.shape[1], len(x), cp.empty(shape, x.dtype)).T]


def istft(x, size, center, hop=None):
    hop = hop or size // 2
    window = scipy.signal.get_window("hann", size)
    window = single(window * window.sum() / np.tile((window**2).reshape(-1, hop).sum(0), size // hop))
    inverse = cp.fft.irfft if x.shape[1] < size else cp.fft.ifft
    x = x if x.shape[1] < size else cp.fft.ifftshift(x, 1)
    return [lambda: _overlap(inverse(x), window, size, hop, size=len(x) * hop - size // 2)]


def resample(x, rate):
    step = RATE / float(rate)
    half = 10 * max(step, 1)
    taps = 2 * int(np.ceil(half))
    t = np.arange(PHASES + 1)[:, None] / PHASES + taps // 2 - 1 - np.arange(taps)
    table = np.sinc(t * 10 / half) * np.i0(5 * np.sqrt(np.maximum(1 - (t / half) ** 2, 0))) * (abs(t) <= half)
    table = single(table / table[:-1].sum() * PHASES)
    return [lambda: _resample(x, table, step, taps, len(x), size=int(len(x) / step))]


def tune(x, freq, rate):
    """Overlap-save with one shared FFT. The result is [block, receiver, item], and lacks its first MARGIN items."""
    down, kept = round(RATE / rate), POINTS - 2 * MARGIN
    whole, cycles = POINTS * down, np.array(freq, float) / RATE
    bins = np.round(cycles * whole)
    taps = scipy.signal.firwin(2 * MARGIN - 1, 0.9, window=("kaiser", scipy.signal.kaiser_beta(120)))
    fine = np.exp(-2j * np.pi * np.outer(cycles * whole - bins, np.arange(-MARGIN, POINTS)) / POINTS)
    moved = np.pad(taps * fine[:, 1 : 2 * MARGIN].conj(), ((0, 0), (0, POINTS - len(taps))))
    gains = single(np.fft.fft(np.roll(moved, 1 - MARGIN, 1)).real / down)
    blocks = frames(x, whole, kept * down)
    starts = single(np.exp(-2j * np.pi * np.outer(np.arange(len(blocks)) * kept * down, cycles)))[..., None]
    bins, fine = cp.asarray(bins, np.int32), single(fine[:, 2 * MARGIN : POINTS])

    def way():
        lines = cp.empty((len(blocks), len(freq), POINTS), cp.complex64)
        lines = cp.fft.ifft(_take_bins(cp.fft.fft(blocks), bins, gains, len(freq), POINTS, whole, lines))
        return _turn(lines[..., MARGIN:-MARGIN], starts, fine)

    return [way]


def best_of(ways):
    times = [median_seconds(waited(way), 3) for way in ways]
    y = ways[np.argmin(times)]()
    cp.fft.config.get_plan_cache().clear()
    return min(times), y


def arguments_of(clause, arrays):
    return {key: parse_value(text, arrays) for key, text in (pair.split("=") for pair in clause.split()[1:])}


def run(case, x):
    """The seconds that a case of single_operators.py takes once `x` is on the device, and its output."""
    operator = {f.__name__: f for f in (moving, delay_sum, istft, resample)}[case.chain.split()[0]]
    return best_of(operator(cp.asarray(x), **arguments_of(case.before or case.chain, case.arrays)))


def run_tune(case, stored):
    """The same for receivers.py, with the count of samples that its whole blocks cover, and its first item's index."""
    unpacking, x = best_of(Steps().unpack(cp.asarray(stored), case))
    arguments = arguments_of(case.chain, {})
    seconds, y = best_of(tune(x, **arguments))
    y = y.transpose(0, 2, 1).reshape(-1, y.shape[1])
    return unpacking + seconds, y, len(y) * RATE / float(arguments["rate"]), MARGIN
