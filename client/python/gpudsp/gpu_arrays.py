"""Arrays on a GPU: our own, and how those of other libraries reach a job."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import cuda, dlpack
from .dlpack import Borrowed, is_on_gpu
from .errors import InputError
from .gpu_memory import GpuBuffer, GpuPool
from .memory import base_of
from .result import Description, Labelled, Signal
from .samples import Samples
from .stored import StandIn


def gpu_of(shadow: NDArray[Any]) -> int | None:
    """None if it is no shadow, but an array on the host."""
    base = base_of(shadow)
    return base.allocation.gpu.number if isinstance(base, GpuBuffer) else None


def wait_for_gpus(arrays: Iterable[NDArray[Any]]) -> None:
    """Until no work that this process has queued can touch these arrays, of which some may be shadows."""
    for number in set(map(gpu_of, arrays)):
        if number is not None:
            cuda.gpu(number).wait()


class GpuArray(Labelled):
    """A contiguous array on a GPU, from `gpudsp.empty(..., device=)` or from a job.

    `torch.from_dlpack` and `cupy.from_dlpack` take it with no copy. A job's result has the labels of a Signal.
    """

    def __init__(self, shadow: NDArray[Any]) -> None:
        buffer = base_of(shadow)
        assert isinstance(buffer, GpuBuffer)
        self._shadow: Any = shadow  # for a result, a Signal
        self._gpu, self._address = buffer.allocation.gpu, buffer.address_on_gpu(shadow)
        self.device: int = self._gpu.number
        self.shape: tuple[int, ...] = shadow.shape
        self.dtype: np.dtype[Any] = shadow.dtype
        self.ndim: int = shadow.ndim
        self.nbytes: int = shadow.nbytes

    def __len__(self) -> int:
        return len(self._shadow)

    def __repr__(self) -> str:
        return f"<gpudsp.GpuArray of {self.dtype} with the shape {self.shape}, on GPU {self.device}>"

    @property
    def description(self) -> Description:
        if not isinstance(self._shadow, Signal):
            raise AttributeError("only a result has labels")
        return self._shadow.description

    @property
    def coords(self) -> dict[str, NDArray[np.float64]]:
        return Signal._label(self._shadow, self.description).coords

    def to_numpy(self) -> Any:  # noqa: ANN401
        """A copy on the host, which for a result is a Signal."""
        values = np.empty(self.shape, self.dtype)
        self._gpu.copy(values.ctypes.data, self._address, values.nbytes)
        return Signal._label(values, self.description) if isinstance(self._shadow, Signal) else values

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("NumPy can have only a copy of an array that is on a GPU")
        return np.asarray(self.to_numpy(), dtype)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an array on a GPU cannot be pickled or copied; its to_numpy() can")

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.device

    def __dlpack__(
        self, *, stream: object = None, max_version: object = None, dl_device: object = None, copy: bool | None = None
    ) -> object:
        """Nothing of ours is still to be written to it, so any stream may use it at once."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("gpudsp lends an array only where it is; copy it afterwards, or call to_numpy()")
        return dlpack.lend(np.asarray(self._shadow), self.device, self._address)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """For `cupy.asarray`, `torch.as_tensor` and Numba."""
        data = (self._address if self.nbytes else 0, False)
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "strides": None, "data": data}


def borrow(x: Any) -> Borrowed:  # noqa: ANN401
    """Our own arrays may have types that DLPack lacks, such as big-endian ones."""
    return Borrowed(x, x.device, x._address, x.shape, x.dtype, True) if isinstance(x, GpuArray) else dlpack.borrow(x)


def form_of(x: Any, format: str | None) -> NDArray[Any]:  # noqa: ANN401
    """Zeros with the shape, type and labels of an array that is on a GPU, to find its samples in."""
    borrowed = borrow(x)
    zeros = StandIn.of(borrowed, format)
    if zeros.dtype != borrowed.dtype:
        raise InputError(f"the array holds {borrowed.dtype}, which is not {format}; on a GPU it is not converted")
    return x._shadow if isinstance(x, GpuArray) and isinstance(x._shadow, Signal) else zeros


def borrow_in_order(x: Any, wanted: NDArray[Any]) -> Borrowed:  # noqa: ANN401
    """`x` in one piece, in the order of `wanted`, which is a view of its form whose axes may be swapped about.

    If that takes a copy, its own library makes it, through methods that CuPy and PyTorch have in common.
    """
    borrowed = borrow(x)
    if not wanted.size or (wanted.flags.c_contiguous and borrowed.is_contiguous):
        return borrowed
    if all(hasattr(x, method) for method in ("reshape", "swapaxes", "ravel", "flatten")):
        if not wanted.flags.c_contiguous:
            axes = sorted(range(wanted.ndim), key=lambda axis: -wanted.strides[axis])  # as they lie in x
            x = x.reshape((*(wanted.shape[axis] for axis in axes), -1))
            for axis in range(wanted.ndim):
                found = axes.index(axis)
                x, axes[found], axes[axis] = x.swapaxes(axis, found), axes[axis], axis
        # PyTorch promises one piece only from the first, and CuPy only from the second.
        for make_flat in (x.ravel, x.flatten):
            if (borrowed := borrow(make_flat())).is_contiguous:
                return borrowed
    raise InputError(
        "this array on a GPU must be contiguous, with the axes [record,] time, *item; "
        "one of CuPy or PyTorch may have any order"
    )


@dataclass(frozen=True)
class GpuSamples(Samples):
    """Its `array` is a shadow. That may still be being copied from `source`, until wait_for_gpus()."""

    source: object = None


def share_input(pool: GpuPool, x: Any, samples: Samples) -> Samples:  # noqa: ANN401
    """Turns the samples of the form of `x` into those of a shadow. That is of a copy, unless `x` is shared."""
    wanted, borrowed = samples.array, borrow_in_order(x, samples.array)
    gpu, shadow = cuda.gpu(borrowed.gpu), pool.find(borrowed.address, wanted.shape, wanted.dtype)
    if shadow is None:
        shadow = pool.array(gpu.number, wanted.shape, wanted.dtype)
        gpu.copy(GpuArray(shadow)._address, borrowed.address, wanted.nbytes)
    return GpuSamples(**vars(samples) | {"array": shadow}, source=borrowed)


def share_output(pool: GpuPool, out: Any) -> Any:  # noqa: ANN401
    """The shadow of `out`, if it is on a GPU; and otherwise itself."""
    if not is_on_gpu(out):
        return out
    borrowed = borrow(out)
    if 0 in borrowed.shape:
        return pool.array(borrowed.gpu, borrowed.shape, borrowed.dtype)
    shadow = pool.find(borrowed.address, borrowed.shape, borrowed.dtype) if borrowed.is_contiguous else None
    if shadow is None:
        raise InputError("on a GPU, out must be a contiguous part of an array from this client's empty(..., device=)")
    return shadow


def on_host(x: Any) -> Any:  # noqa: ANN401
    """A copy of an array that is on a GPU; and anything else as it is."""
    if not is_on_gpu(x):
        return x
    values = np.empty((borrowed := borrow(x)).shape, borrowed.dtype)
    borrowed = borrow_in_order(x, values)
    cuda.gpu(borrowed.gpu).copy(values.ctypes.data, borrowed.address, values.nbytes)
    return values
