"""The workloads in CuPy: plain, tuned, and with the data already on the device."""

import cupy as cp
import cupyx
import cupyx.scipy.signal
import numpy as np
from timing import median_seconds
from workloads import RATE, Peer

STREAMS = 3
CHUNKS = (16 << 20, 64 << 20)

_unpack = cp.ElementwiseKernel(
    "raw T x, float32 zero, float32 scale, uint64 step",
    "complex64 y",
    """y = complex<float>((x[2 * i] - zero) * scale, (x[2 * i + 1] - zero) * scale);
    if (step) {
        float sine, cosine;
        sincospif(int(step * i >> 32) * 0x1p-31f, &sine, &cosine);
        y *= complex<float>(cosine, sine);
    }""",
)
_weigh = cp.ElementwiseKernel(
    "raw complex64 x, raw float32 h",
    "complex64 y",
    "y = 0; for (int k = 0; k < 8192; k += 1024) y += x[i + k] * h[i % 1024 + k];",
)
_square = cp.ElementwiseKernel("complex64 x", "float32 y", "y = norm(x)")


class Tuned(Peer):
    """With fused kernels for unpacking and mixing, for the filter bank's taps and for power."""

    def unpack(self, workload, stored, hz=0):
        half = 2 ** (8 * stored.dtype.itemsize - 1)
        step = np.uint64(int(hz / RATE % 1 * 2**64))
        return _unpack(stored, half if workload.format == "cu8" else 0, 1 / half, step, size=len(stored) // 2)

    def filter_bank(self, x):
        return self.mean_power(cp.fft.fft(_weigh(x, self.prototype, size=len(x) - 7 * 1024).reshape(-1, 1024)))

    def mean_power(self, spectra):
        power = _square(spectra)
        rows = max(1, len(power) // 1024)
        return power[: rows * 1024].reshape(rows, -1, power.shape[1]).mean(1)


def waited(work):
    def run():
        work()
        cp.cuda.Device().synchronize()

    return run


def plain(workload, x):
    way = Peer(cp, cp.fft, cupyx.scipy.signal).ways(workload)[0]
    return lambda: way(cp.asarray(x)).get()


def plain_seconds(workload, x):
    return median_seconds(plain(workload, x), 1)


def on_device_seconds(workload, x):
    x = cp.asarray(x)
    ways = Tuned(cp, cp.fft, cupyx.scipy.signal).ways(workload)
    return min(median_seconds(waited(lambda way=way: way(x)), 3) for way in ways)


def streamed_seconds(way, pinned, size):
    """Over three streams, in chunks of `size` bytes that do not overlap, which gives wrong edges and favours it."""
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(STREAMS)]
    chunks = pinned.reshape(pinned.nbytes // size, -1)
    model = way(cp.asarray(chunks[0]))
    results = cupyx.empty_pinned((len(chunks), *model.shape), model.dtype)

    def run():
        for i, chunk in enumerate(chunks):
            with streams[i % STREAMS]:
                on_device = cp.empty(chunk.shape, chunk.dtype)
                on_device.set(chunk, streams[i % STREAMS])
                way(on_device).get(streams[i % STREAMS], out=results[i], blocking=False)

    return median_seconds(waited(run), 3)


def best_seconds(ways, x, sizes):
    """From pinned memory, with the best routine and chunk size."""
    pinned = cupyx.empty_like_pinned(x)
    pinned[:] = x
    best = min(streamed_seconds(way, pinned, size) for way in ways for size in sizes)
    cp.get_default_memory_pool().free_all_blocks()
    cp.fft.config.get_plan_cache().clear()
    return best


def tuned_seconds(workload, x):
    return best_seconds(Tuned(cp, cp.fft, cupyx.scipy.signal).ways(workload), x, CHUNKS)


def small_fft_seconds():
    x = np.ones(4096, np.complex64)
    return median_seconds(lambda: cp.fft.fft(cp.asarray(x)).get(), 2000)


def formula_seconds(formula, arrays):
    """The formula as one would type it, with a kernel for each step."""
    names, code = {**vars(cp), **{name: cp.asarray(x) for name, x in arrays.items()}}, compile(formula, "", "eval")
    return median_seconds(waited(lambda: eval(code, names)), 9)
