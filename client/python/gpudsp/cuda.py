"""The little of NVIDIA's driver that arrays on a GPU need. It is loaded when the first of those is met."""

import contextlib
import ctypes as c
import errno
import functools
import re
from collections.abc import Iterator

from .errors import Error, InputError
from .native import INT, POINTER, SIZE, fields

DRIVER = "libcuda.so.1"
Device = int | str | object  # a GPU's number, "cuda:N" or "cpu"; or PyTorch's or CuPy's object for one

# From cuda.h.
OUT_OF_MEMORY, PINNED, FILE_DESCRIPTOR, ON_DEVICE, READ_AND_WRITE = 2, 1, 1, 1, 3
U64 = c.c_uint64


class Properties(c.Structure):
    _fields_ = fields(type=INT, handle_types=INT, location_type=INT, device=INT, for_windows=POINTER, flags=U64)


class Access(c.Structure):
    _fields_ = fields(location_type=INT, device=INT, flags=INT)


@functools.cache
def driver() -> c.CDLL:
    try:
        return c.CDLL(DRIVER)
    except OSError:
        raise Error(f"this host has no GPU: NVIDIA's driver, {DRIVER}, is not installed", errno.ENODEV) from None


def call(doing: str, function: str, *arguments: object) -> None:
    if status := getattr(driver(), function)(*arguments):
        driver().cuGetErrorString(status, c.byref(text := c.c_char_p()))
        cause = text.value.decode() if text.value else f"CUDA error {status}"
        raise Error(f"cannot {doing}: {cause}", errno.ENOMEM if status == OUT_OF_MEMORY else errno.ENODEV)


def gpu_number(device: Device) -> int | None:
    """None for the host. "cuda" alone is the GPU that this thread last used, or else the first."""
    text = str(getattr(device, "id", device))
    if text == "cpu":
        return None
    if text == "cuda":
        driver().cuCtxGetDevice(c.byref(current := INT(0)))
        return current.value
    if not (found := re.fullmatch(r"(?:cuda:)?([0-9]{1,4})", text)):
        raise InputError(f"device= takes the number of a GPU, 'cuda:N' or 'cpu', and not {device!r}")
    return int(found[1])


class Gpu:
    """Through its primary context, which CuPy, PyTorch and JAX use too."""

    def __init__(self, number: int) -> None:
        doing, count = f"open GPU {number}", INT()
        call("find a GPU", "cuInit", 0)
        call("find a GPU", "cuDeviceGetCount", c.byref(count))
        if number >= count.value:
            raise Error(f"there is no GPU {number} among the {count.value} visible", errno.ENODEV)
        self.number, self._context = number, POINTER()
        self._properties = Properties(PINNED, FILE_DESCRIPTOR, ON_DEVICE, number)
        call(doing, "cuDevicePrimaryCtxRetain", c.byref(self._context), number)
        call(doing, "cuDeviceGetUuid_v2", uuid := c.create_string_buffer(16), number)
        call(doing, "cuDeviceTotalMem_v2", c.byref(total := SIZE()), number)
        call(doing, "cuMemGetAllocationGranularity", c.byref(page := SIZE()), c.byref(self._properties), 0)
        self.uuid, self.total_bytes, self.page_bytes = uuid.raw, total.value, page.value

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        call(f"use GPU {self.number}", "cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            driver().cuCtxPopCurrent_v2(c.byref(POINTER()))

    def allocate(self, size: int) -> tuple[int, int]:
        """Whole pages that another process can map. Gives their address, and a descriptor to pass on and close."""
        doing, handle, address, fd = f"take {size} bytes of GPU {self.number}", U64(), U64(), INT()
        with self._current(), contextlib.ExitStack() as always, contextlib.ExitStack() as on_failure:
            call(doing, "cuMemCreate", c.byref(handle), SIZE(size), c.byref(self._properties), U64(0))
            always.callback(driver().cuMemRelease, handle)  # the mapping keeps it
            call(doing, "cuMemAddressReserve", c.byref(address), SIZE(size), SIZE(0), U64(0), U64(0))
            on_failure.callback(driver().cuMemAddressFree, address, SIZE(size))
            call(doing, "cuMemMap", address, SIZE(size), SIZE(0), handle, U64(0))
            on_failure.callback(driver().cuMemUnmap, address, SIZE(size))
            access = Access(ON_DEVICE, self.number, READ_AND_WRITE)
            call(doing, "cuMemSetAccess", address, SIZE(size), c.byref(access), SIZE(1))
            call(doing, "cuMemExportToShareableHandle", c.byref(fd), handle, FILE_DESCRIPTOR, U64(0))
            on_failure.pop_all()
        return address.value, fd.value

    def free(self, address: int, size: int) -> None:
        """After any work that may still use it. A GPU that has failed is left for the next call to report."""
        with contextlib.suppress(Error), self._current():
            driver().cuCtxSynchronize()
            driver().cuMemUnmap(U64(address), SIZE(size))
            driver().cuMemAddressFree(U64(address), SIZE(size))

    def wait(self) -> None:
        """For all the work that this process has queued, on any stream."""
        with self._current():
            call(f"wait for GPU {self.number}", "cuCtxSynchronize")

    def copy(self, to: int, source: int, size: int) -> None:
        """After that work. A copy to the host is complete when this returns, and any other after wait()."""
        self.wait()
        with self._current():
            call(f"copy an array on GPU {self.number}", "cuMemcpy", U64(to), U64(source), SIZE(size))


@functools.cache
def gpu(number: int) -> Gpu:
    return Gpu(number)
