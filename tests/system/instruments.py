"""Writes small files as instruments do, and reads any file through gpudsp."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np

VDIF_LEVELS = {
    1: np.float32([-1, 1]),
    2: np.float32([-3.316505, -1, 1, 3.316505]),
    4: np.float32((np.arange(16) - 8) / 2.95),
    8: np.float32((np.arange(256) - 127.5) / 128),
}


def read(daemon, path, *options):
    """The samples in their shape, and the warnings."""
    said = daemon.run("run", "--quiet", *options, "gain factor=1", path, "read.npy").stderr
    return np.load("read.npy"), said


def refusal(daemon, path, *options, status=2):
    said = daemon.run("run", *options, "gain factor=1", path, "refused.npy", status=status).stderr
    assert not Path("refused.npy").exists()
    return said


def described(daemon, path, *options, chain="gain factor=1"):
    """The SigMF metadata that a file is given, and all that gpudsp says."""
    said = daemon.run("run", *options, chain, path, "described.sigmf-meta").stderr
    return json.loads(Path("described.sigmf-meta").read_text()), said


def facts(daemon, path, *options):
    """Its rate, centre and time."""
    meta = described(daemon, path, *options)[0]
    capture = meta["captures"][0]
    return meta["global"].get("core:sample_rate"), capture.get("core:frequency"), capture.get("core:datetime")


def integers(shape, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, shape, np.int8)


def as_complex(pairs):
    return np.float32(pairs / 128).view(np.complex64)[..., 0]


def write(path, *pieces):
    Path(path).write_bytes(b"".join(pieces))
    return path


def sdriq_header(bits=16, stamp=1580473800):
    fields = struct.pack("<IQQII", 48000, 7_100_000, stamp, bits, 0)
    return fields + struct.pack("<I", zlib.crc32(fields))


def dada_header(**changes):
    keys = {"HEADER": "DADA", "HDR_SIZE": 4096, "NBIT": 8, "NDIM": 2, "NPOL": 2, "NCHAN": 1, "TSAMP": 0.5}
    keys |= {"FREQ": 320, "BW": 2, "UTC_START": "2020-01-31-12:30:00", "OBS_OFFSET": 0} | changes
    text = "".join(f"{key} {value} # a comment\n" for key, value in keys.items() if value is not None)
    return text.encode().ljust(int(keys["HDR_SIZE"] or 4096), b"\0")


def guppi_block(pairs, index, **changes):
    """`pairs` is [time][pol][channel][part]."""
    _, pols, channels, _ = pairs.shape
    overlap = changes.get("OVERLAP", 0)
    keys = {"BLOCSIZE": pairs.size, "OBSNCHAN": channels, "NPOL": 2 * pols, "NBITS": 8, "PKTFMT": "'1SFA    '"}
    keys |= {"PKTSIZE": pairs[0].size, "PKTIDX": index * (len(pairs) - overlap), "TBIN": "'1e-06'", "OBSFREQ": 1400}
    keys |= {"OBSBW": channels, "STT_IMJD": 58879, "STT_SMJD": 45000, "STT_OFFS": 0} | changes
    header = ("".join(f"{key:8}= {value}".ljust(80) for key, value in keys.items()) + "END".ljust(80)).encode()
    order = (0, 2, 1, 3) if "SIMPLE" in keys["PKTFMT"] else (2, 0, 1, 3)
    return header + bytes(-len(header) % 512 if keys.get("DIRECTIO") else 0) + pairs.transpose(order).tobytes()


def vdif_frame(codes, bits, tick, per_second, thread=0, invalid=False, legacy=False, width_khz=0):
    """`codes` is [time][channel][part]. Tick 0 is at 2020-01-31T12:30:00."""
    payload = np.packbits(np.unpackbits(np.uint8(codes).reshape(-1, 1), 1, bits, "little"), bitorder="little")
    second, number = divmod(tick, per_second)
    extension = [] if legacy else [3 << 24 | width_khz, 0xACABFEED, 0, 0] if width_khz else [0] * 4
    words = [
        invalid << 31 | legacy << 30 | 30 * 86400 + 45000 + second,
        40 << 24 | number,
        codes.shape[1].bit_length() - 1 << 24 | (16 + 4 * len(extension) + len(payload)) // 8,
        codes.shape[2] - 1 << 31 | bits - 1 << 26 | thread << 16,
    ]
    return np.uint32(words + extension).tobytes() + payload.tobytes()


def vdif_frames(bits=2, threads=(0, 1), channels=1, parts=1, sets=12, items=64, per_second=5, first=3, **options):
    """The frames by (set, place of the thread), and their values as [set][time][thread][channel]."""
    codes = np.random.default_rng(bits).integers(0, 2**bits, (sets, items, len(threads), channels, parts), np.uint8)
    frames = {
        (i, place): vdif_frame(codes[i, :, place], bits, first + i, per_second, thread, **options)
        for i in range(sets)
        for place, thread in enumerate(threads)
    }
    return frames, VDIF_LEVELS[bits][codes].view(np.complex64 if parts == 2 else np.float32)[..., 0]


def marked_invalid(frame):
    return frame[:3] + bytes([frame[3] | 0x80]) + frame[4:]


def in_time(values):
    return values.reshape(-1, *values.shape[2:]).squeeze()
