"""Packed formats through NumPy's own handling of bits."""

import re

import numpy as np

DEVICES = {"uhd12": "ci12_be", "airspy12": "ru12_be"}


def layout_of(format_name):
    """Parts in a sample, whether they are signed, their bits, and the order of those."""
    shape, kind, bits, order = re.fullmatch(r"(.)(.)(\d+)(.*)", DEVICES.get(format_name, format_name)).groups()
    return 1 + (shape == "c"), kind == "i", int(bits), "big" if order == "_be" else "little"


def bytes_of(codes, format_name):
    _, _, bits, order = layout_of(format_name)
    rows = codes.reshape(-1, 1) >> np.arange(bits)[:: -1 if order == "big" else 1] & 1
    data = np.packbits(rows.astype(np.uint8), bitorder=order)
    return data.view(">u4").astype("<u4").view(np.uint8) if format_name in DEVICES else data


def values_of(codes, format_name, levels=None):
    """The last axis of `codes` holds a sample's parts."""
    parts, is_signed, bits, _ = layout_of(format_name)
    half = 1 << bits - 1
    values = np.asarray(levels)[codes] if levels is not None else ((codes ^ half * is_signed) - half) / half
    return np.ascontiguousarray(values, np.float32).view(np.complex64 if parts == 2 else np.float32)[..., 0]


def packed_noise(format_name, shape, levels=None, seed=1):
    """Its bytes, and its values."""
    parts, _, bits, _ = layout_of(format_name)
    codes = np.random.default_rng(seed).integers(0, 1 << bits, (*shape, parts))
    return bytes_of(codes, format_name), values_of(codes, format_name, levels)
