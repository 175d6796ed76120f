"""DLPack, by which array libraries lend each other their memory."""

import ctypes as c
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .native import I64, POINTER, fields

CUDA, CUDA_MANAGED = 2, 13
DEFAULT_STREAM = 1
KINDS = {0: "i", 1: "u", 2: "f", 5: "c"}
TYPES = "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()


class Tensor(c.Structure):
    _fields_ = [
        *fields(data=POINTER, device_type=c.c_int32, device=c.c_int32, rank=c.c_int32),
        *fields(kind=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16),
        *fields(shape=c.POINTER(I64), strides=c.POINTER(I64), byte_offset=c.c_uint64),
    ]


_capsule_contents = c.PYFUNCTYPE(c.POINTER(Tensor), c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))


def tensor_in(capsule: object) -> Tensor:
    tensor: Tensor = _capsule_contents(capsule, b"dltensor").contents
    return tensor


def is_on_gpu(x: Any) -> bool:  # noqa: ANN401
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack_device__"):
        return False
    try:
        return x.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)
    except (TypeError, ValueError, BufferError):  # as from an array of Arrow with gaps, which NumPy can still read
        return False


@dataclass(frozen=True)
class Borrowed:
    """An array on a GPU, for as long as this lasts."""

    owner: object
    gpu: int
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_contiguous: bool


def borrow(x: Any) -> Borrowed:  # noqa: ANN401
    """Its library queues whatever makes its values, if it has not done so yet."""
    capsule = x.__dlpack__(stream=DEFAULT_STREAM)
    tensor = tensor_in(capsule)
    name = f"{KINDS.get(tensor.kind)}{tensor.bits // 8}"
    if name not in TYPES or tensor.lanes != 1:
        raise InputError(f"{x.dtype} is not a type of sample; use float32, complex64, or integers of up to 32 bits")
    shape, step, is_contiguous = tuple(tensor.shape[: tensor.rank]), 1, True
    for axis in reversed(range(tensor.rank)) if tensor.strides else ():
        is_contiguous &= shape[axis] == 1 or tensor.strides[axis] == step
        step *= shape[axis]
    address = (tensor.data or 0) + tensor.byte_offset
    return Borrowed(capsule, tensor.device, address, shape, np.dtype(name), is_contiguous)


def lend(like: NDArray[Any], gpu: int, address: int) -> object:
    """A capsule for memory on a GPU that has the form of `like`, and lasts as long as that does.

    NumPy makes it, since its deleter is in C, and so may be called from any thread and while Python exits.
    """
    capsule = like.__dlpack__()
    tensor = tensor_in(capsule)
    tensor.data, tensor.byte_offset, tensor.device_type, tensor.device = address, 0, CUDA, gpu
    return capsule
