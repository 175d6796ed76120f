"""gpudsp.h, through ctypes, which releases the GIL for each call. Not part of the public API."""

import ctypes as c
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

BUNDLED = Path(__file__).parent / "bundled"
SONAME = "libgpudsp.so.1"

UNKNOWN = -1
START_IF_ABSENT, START_PRIVATE, INTERRUPTIBLE_PLANS, COPY_WITH_THREADS = 1, 2, 8, 16
WRITABLE, READABLE, ENDED = 1, 2, 4

INT, I64, SIZE, DOUBLE, POINTER, TEXT = c.c_int, c.c_int64, c.c_size_t, c.c_double, c.c_void_p, c.c_char_p

_Struct = TypeVar("_Struct", bound=c.Structure)


def fields(**types: Any) -> list[tuple[str, Any]]:  # noqa: ANN401
    return list(types.items())


class Sized(c.Structure):
    def __init__(self, **values: object) -> None:
        super().__init__(size=c.sizeof(self), **values)


class Options(Sized):
    _fields_ = fields(size=SIZE, socket=TEXT, daemon=TEXT, flags=c.c_uint)


class Array(Sized):
    _fields_ = fields(size=SIZE, name=TEXT, values=POINTER, is_complex=INT, rank=INT, shape=I64 * 4)


class GpuMemory(Sized):
    _fields_ = fields(size=SIZE, fd=INT, bytes=SIZE, gpu_uuid=c.c_uint8 * 16, data=POINTER)


class Format(Sized):
    _fields_ = fields(
        size=SIZE, name=c.c_char * 16, kind=INT, bits=INT, is_complex=INT, is_big_endian=INT, is_packed=INT
    )


class Input(Sized):
    _fields_ = [
        *fields(size=SIZE, format=TEXT, out_format=TEXT, rate=DOUBLE, center=DOUBLE, channels=INT, channel_axis=INT),
        *fields(arrays=POINTER, array_count=SIZE, unit=TEXT, item=TEXT, name=TEXT),
        *fields(levels=c.POINTER(DOUBLE), level_count=SIZE, drop_first=INT, drop_last=INT),
    ]


class Output(Sized):
    _fields_ = fields(size=SIZE, name=TEXT, format=TEXT)


class Info(c.Structure):
    _fields_ = [
        *fields(input_format=TEXT, input_item_bytes=SIZE, input_rate=DOUBLE, output_format=TEXT),
        *fields(output_item_bytes=SIZE, output_rate=DOUBLE, output_center=DOUBLE, output_unit=TEXT, output_rank=INT),
        *fields(look_ahead=I64, chain=TEXT, input_center=DOUBLE, output_per_input=DOUBLE, searched_rank=INT),
        *fields(input_count=INT, output_count=INT, warnings=TEXT, memory_bytes=SIZE, input_pack_items=INT),
    ]


class Port(c.Structure):
    _fields_ = [
        *fields(name=TEXT, format=TEXT, item_bytes=SIZE, rate=DOUBLE, center=DOUBLE, unit=TEXT, rank=INT),
        *fields(searched_rank=INT, item=TEXT, main_input=INT, look_ahead=I64, per_input=DOUBLE),
        *fields(delay=DOUBLE, band_low=DOUBLE, band_high=DOUBLE, frequency_sign=DOUBLE, frequency_offset=DOUBLE),
        *fields(pack_items=INT, item_samples=I64),
    ]


class Axis(c.Structure):
    _fields_ = fields(name=TEXT, unit=TEXT, length=I64, origin=DOUBLE)


class Region(c.Structure):
    _fields_ = fields(buffer=POINTER, offset=SIZE, bytes=SIZE)


class JobPort(Sized):
    _fields_ = fields(size=SIZE, region=Region, length=I64, first=I64, count=I64)


class Job(Sized):
    _fields_ = [
        *fields(size=SIZE, plan=POINTER, length=I64, records=I64, input=Region, output=Region, tag=c.c_uint64),
        *fields(priority=INT, output_first=I64, output_count=I64, input_first=I64, input_count=I64),
        *fields(inputs=c.POINTER(JobPort), outputs=c.POINTER(JobPort)),
        *fields(source=TEXT, source_start=I64, source_count=I64, source_whence=INT),
    ]


class Sizes(Sized):
    _fields_ = [
        *fields(size=SIZE, output_length=I64, output_count=I64, input_first=I64, input_count=I64),
        *fields(least_input_ring=SIZE, least_output_ring=SIZE, best_input_ring=SIZE, best_output_ring=SIZE),
    ]


class PortSizes(Sized):
    _fields_ = fields(size=SIZE, length=I64, first=I64, count=I64, least_ring=SIZE, best_ring=SIZE)


class Result(Sized):
    _fields_ = [
        *fields(size=SIZE, tag=c.c_uint64, status=INT, underflow=INT, items=I64, clipped=I64, non_finite=I64),
        *fields(message=c.c_char * 512, unequal_inputs=INT, overflow=INT),
    ]


class SourceOptions(Sized):
    _fields_ = [
        *fields(size=SIZE, name=TEXT, input=c.POINTER(Input), keep_seconds=DOUBLE, keep_items=I64, utc_ns=I64),
        *fields(is_shared=INT),
    ]


class SourceInfo(c.Structure):
    _fields_ = fields(input=c.POINTER(Input), pack_items=INT, oldest=I64, next=I64, utc_ns=I64, is_shared=INT)


# The result, and then the parameters.
SIGNATURES: dict[str, list[Any]] = {
    "version": [TEXT],
    "error": [TEXT],
    "connect": [INT, POINTER, POINTER],
    "connect_named": [INT, POINTER, TEXT, POINTER],
    "close": [None, POINTER],
    "is_private": [INT, POINTER],
    "fd": [INT, POINTER],
    "query": [INT, POINTER, TEXT, TEXT, POINTER],
    "buffer_create": [INT, POINTER, SIZE, POINTER],
    "buffer_import": [INT, POINTER, POINTER, POINTER],
    "buffer_data": [POINTER, POINTER],
    "buffer_size": [SIZE, POINTER],
    "buffer_destroy": [None, POINTER],
    "copy": [None, POINTER, POINTER, POINTER, SIZE],
    "prefault": [None, POINTER, POINTER, SIZE],
    "format_parse": [INT, TEXT, POINTER],
    "chain_arrays": [INT, TEXT, POINTER],
    "plan_create": [INT, POINTER, TEXT, POINTER, POINTER],
    "plan_create_graph": [INT, POINTER, TEXT, POINTER, SIZE, POINTER, SIZE, POINTER],
    "plan_destroy": [None, POINTER],
    "plan_info": [c.POINTER(Info), POINTER],
    "plan_axis": [c.POINTER(Axis), POINTER, INT],
    "plan_coordinates": [INT, POINTER, INT, POINTER],
    "plan_input": [c.POINTER(Port), POINTER, INT],
    "plan_output": [c.POINTER(Port), POINTER, INT],
    "port_axis": [c.POINTER(Axis), POINTER, INT],
    "port_coordinates": [INT, POINTER, INT, POINTER],
    "plan_output_length": [I64, POINTER, I64],
    "plan_explain": [INT, POINTER, I64, POINTER],
    "measure": [INT, POINTER, POINTER],
    "measure_ports": [INT, POINTER, POINTER, POINTER],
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
    "stream_reserve_at": [I64, POINTER, INT, POINTER],
    "stream_commit_at": [INT, POINTER, INT, I64],
    "stream_finish_at": [INT, POINTER, INT],
    "stream_peek_at": [I64, POINTER, INT, POINTER],
    "stream_release_at": [INT, POINTER, INT, I64],
    "stream_wait": [INT, POINTER, INT, INT],
    "stream_wait_for": [INT, POINTER, c.c_uint, c.c_uint, INT],
    "stream_result": [INT, POINTER, POINTER],
    "stream_index": [I64, POINTER, INT],
    "stream_switch": [I64, POINTER, POINTER, I64, POINTER],
    "source_open": [INT, POINTER, POINTER, POINTER],
    "source_close": [None, POINTER],
    "source_reserve": [I64, POINTER, POINTER],
    "source_commit": [INT, POINTER, I64],
    "source_set_filled": [None, POINTER, I64],
    "source_check": [INT, POINTER],
    "source_find": [INT, POINTER, TEXT, POINTER],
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


def array_of(structs: Sequence[_Struct]) -> "c.Array[_Struct]":
    """At least one struct, in a row. The texts that they point to live as long as the result."""
    return (type(structs[0]) * len(structs))(*structs)


def free(address: c.c_void_p) -> None:
    c.CDLL(None).free(address)


def take_text(address: c.c_void_p) -> str:
    """Decodes and frees text that the library allocated."""
    text = c.string_at(address).decode(errors="replace")
    free(address)
    return text
