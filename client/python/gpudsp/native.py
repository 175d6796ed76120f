"""gpudsp.h, through ctypes, which releases the GIL for each call. Not part of the public API."""

import ctypes as c
import functools
from pathlib import Path
from typing import Any

BUNDLED = Path(__file__).parent / "bundled"
SONAME = "libgpudsp.so.1"

UNKNOWN = -1
START_IF_ABSENT, START_PRIVATE = 1, 2
WRITABLE, READABLE, ENDED = 1, 2, 4

INT, I64, SIZE, DOUBLE, POINTER, TEXT = c.c_int, c.c_int64, c.c_size_t, c.c_double, c.c_void_p, c.c_char_p


def fields(**types: Any) -> list[tuple[str, Any]]:  # noqa: ANN401
    return list(types.items())


class Sized(c.Structure):
    def __init__(self, **values: object) -> None:
        super().__init__(size=c.sizeof(self), **values)


class Options(Sized):
    _fields_ = fields(size=SIZE, socket=TEXT, daemon=TEXT, flags=c.c_uint)


class Array(Sized):
    _fields_ = fields(size=SIZE, name=TEXT, values=POINTER, is_complex=INT, rank=INT, shape=I64 * 4)


class Input(Sized):
    _fields_ = [
        *fields(size=SIZE, format=TEXT, out_format=TEXT, rate=DOUBLE, center=DOUBLE, channels=INT, channel_axis=INT),
        *fields(arrays=POINTER, array_count=SIZE, unit=TEXT),
    ]


class Info(c.Structure):
    _fields_ = [
        *fields(input_format=TEXT, input_item_bytes=SIZE, input_rate=DOUBLE, output_format=TEXT),
        *fields(output_item_bytes=SIZE, output_rate=DOUBLE, output_center=DOUBLE, output_unit=TEXT, output_rank=INT),
        *fields(look_ahead=I64, chain=TEXT, input_center=DOUBLE, output_per_input=DOUBLE, searched_rank=INT),
    ]


class Axis(c.Structure):
    _fields_ = fields(name=TEXT, unit=TEXT, length=I64, origin=DOUBLE)


class Region(c.Structure):
    _fields_ = fields(buffer=POINTER, offset=SIZE, bytes=SIZE)


class Job(Sized):
    _fields_ = [
        *fields(size=SIZE, plan=POINTER, length=I64, records=I64, input=Region, output=Region, tag=c.c_uint64),
        *fields(priority=INT, output_first=I64, output_count=I64, input_first=I64, input_count=I64),
    ]


class Sizes(Sized):
    _fields_ = [
        *fields(size=SIZE, output_length=I64, output_count=I64, input_first=I64, input_count=I64),
        *fields(least_input_ring=SIZE, least_output_ring=SIZE, best_input_ring=SIZE, best_output_ring=SIZE),
    ]


class Result(Sized):
    _fields_ = [
        *fields(size=SIZE, tag=c.c_uint64, status=INT, underflow=INT, items=I64, clipped=I64, non_finite=I64),
        *fields(message=c.c_char * 512),
    ]


# The result, and then the parameters.
SIGNATURES: dict[str, list[Any]] = {
    "version": [TEXT],
    "error": [TEXT],
    "connect": [INT, POINTER, POINTER],
    "close": [None, POINTER],
    "is_private": [INT, POINTER],
    "fd": [INT, POINTER],
    "query": [INT, POINTER, TEXT, TEXT, POINTER],
    "buffer_create": [INT, POINTER, SIZE, POINTER],
    "buffer_data": [POINTER, POINTER],
    "buffer_size": [SIZE, POINTER],
    "buffer_destroy": [None, POINTER],
    "plan_create": [INT, POINTER, TEXT, POINTER, POINTER],
    "plan_destroy": [None, POINTER],
    "plan_info": [c.POINTER(Info), POINTER],
    "plan_axis": [c.POINTER(Axis), POINTER, INT],
    "plan_coordinates": [INT, POINTER, INT, POINTER],
    "plan_output_length": [I64, POINTER, I64],
    "plan_explain": [INT, POINTER, I64, POINTER],
    "measure": [INT, POINTER, POINTER],
    "submit": [INT, POINTER, SIZE],
    "wait": [INT, POINTER, INT, POINTER],
    "cancel": [INT, POINTER, c.c_uint64],
    "run": [INT, POINTER, POINTER, I64, POINTER, I64, POINTER],
    "stream_open": [INT, POINTER, POINTER],
    "stream_close": [None, POINTER],
    "stream_reserve": [I64, POINTER, POINTER],
    "stream_commit": [INT, POINTER, I64],
    "stream_finish": [INT, POINTER],
    "stream_peek": [I64, POINTER, POINTER],
    "stream_release": [INT, POINTER, I64],
    "stream_wait": [INT, POINTER, INT, INT],
    "stream_result": [INT, POINTER, POINTER],
}


def load(path: Path | str) -> c.CDLL:
    loaded = c.CDLL(str(path))
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(loaded, f"gpudsp_{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


@functools.cache
def library() -> c.CDLL:
    """The wheel's own, or for a checkout the one that the loader finds."""
    return load(BUNDLED / "lib" / SONAME if BUNDLED.exists() else SONAME)


def daemon_path() -> bytes | None:
    return bytes(BUNDLED / "bin/gpudspd") if BUNDLED.exists() else None


def take_text(address: c.c_void_p) -> str:
    """Decodes and frees text that the library allocated."""
    text = c.string_at(address).decode(errors="replace")
    c.CDLL(None).free(address)
    return text
