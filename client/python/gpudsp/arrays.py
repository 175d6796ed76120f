"""The arrays that a chain calls @name."""

import ctypes as c
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import native
from .errors import InputError, check
from .gpu_arrays import on_host
from .samples import as_array


def array_names(chain: str) -> list[str]:
    if "\0" in chain:
        raise InputError("the chain holds a NUL character")
    if "@" not in chain:
        return []
    names, text = [], c.c_void_p()
    count = check(native.library().gpudsp_chain_arrays(chain.encode(), c.byref(text)))
    address = text.value or 0
    for _ in range(count):
        name = c.string_at(address)
        names.append(name.decode())
        address += len(name) + 1
    native.free(text)
    return names


def load_array(path: str) -> NDArray[Any]:
    try:
        return np.asarray(np.load(path) if path.endswith(".npy") else np.loadtxt(path, encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"@{path} was not passed, and NumPy cannot load it: {error}") from None


def gather_arrays(chain: str, given: Mapping[str, ArrayLike], options: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """The chain's @names, in float64. One that was not given, and has an extension, is a file.

    One of the `options` whose name the chain has as an array's is that array, and becomes None there.
    """
    names = array_names(chain)
    for name in given.keys() - names:
        raise TypeError(f"'{name}' is neither an option nor an array that the chain calls @{name}")
    given = dict(given)
    for name in names:
        if name not in given and options.get(name) is not None:
            given[name], options[name] = options[name], None
    arrays = {name: load_array(name) for name in names if name not in given and "." in name}
    arrays |= {name: as_array(on_host(values)) for name, values in given.items()}
    for name, values in arrays.items():
        if values.dtype.kind not in "biufc" or values.ndim > 4:
            raise InputError(f"@{name} must be numbers, with at most 4 axes")
    return {name: np.ascontiguousarray(v, complex if v.dtype.kind == "c" else float) for name, v in arrays.items()}


def array_table(arrays: Mapping[str, NDArray[Any]]) -> "c.Array[native.Array]":
    """It points into `arrays`."""
    table = (native.Array * len(arrays))()
    for i, (name, v) in enumerate(arrays.items()):
        table[i] = native.Array(
            name=name.encode(), values=v.ctypes.data, is_complex=v.dtype.kind == "c", rank=v.ndim, shape=v.shape
        )
    return table
