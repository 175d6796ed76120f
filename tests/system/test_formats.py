"""Every SigMF datatype, in and out."""

import numpy as np
import pytest
from binding import dtype_of
from reference import assert_matches, assert_same_bits

FORMATS = [
    kind + scalar + order
    for kind in "rc"
    for scalar in ("f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8")
    for order in ([""] if scalar.endswith("8") else ["_le", "_be"])
]


def stored_noise(name, length):
    """Random samples as `name` stores them, with both extremes, and what they stand for."""
    rng = np.random.default_rng(length)
    part = dtype_of("r" + name[1:])
    if part.kind == "f":
        stored = rng.standard_normal((length, 2)).astype(part)
        values = stored.astype(float)
    else:
        limits, half = np.iinfo(part), 2.0 ** (8 * part.itemsize - 1)
        stored = rng.integers(limits.min, limits.max, (length, 2), endpoint=True).astype(part)
        stored[:2] = [[limits.min, limits.max], [limits.max, limits.min]]
        values = (stored.astype(float) - (half if part.kind == "u" else 0)) / half
    return (stored, values[:, 0] + 1j * values[:, 1]) if name[0] == "c" else (stored[:, 0], values[:, 0])


@pytest.mark.parametrize("name", FORMATS)
def test_unpacking_is_exact(client, name):
    stored, values = stored_noise(name, 5003)
    y = client.plan("gain factor=1", format=name).batch(stored)
    assert_same_bits(y, values.astype(y.dtype))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", FORMATS)
def test_kernels_that_unpack_for_themselves(client, name, channels):
    stored, values = stored_noise(name, 3 * 4001)
    values = values.reshape(-1, channels) if channels > 1 else values
    for chain in [
        "shift freq=100k | decimate factor=5",
        "shift freq=100k,-33k | decimate factor=5",
        "decimate factor=12",
        "resample up=3 down=2",
        "fir cutoff=100k width=30k",
        "fft size=256",
        "stft size=100",
        "psd size=64 average=20",
    ]:
        assert_matches(client.plan(chain, format=name, rate=1e6, channels=channels).batch(stored), chain, values)


@pytest.mark.parametrize("name", FORMATS)
def test_packing_rounds_and_saturates(shredded, name):
    parts = np.random.default_rng(0).uniform(-1.1, 1.1, (5003, 2)).astype(np.float32)
    parts[:4, 0] = [0.5 / 128, 1.5 / 128, -1, 1]
    parts = parts if name[0] == "c" else parts[:, :1]
    y = shredded.plan("gain factor=1", format=name[0] + "f32", out_format=name).batch(parts)

    part, expected, clipped = dtype_of("r" + name[1:]), parts, 0
    if part.kind != "f":
        half = 2.0 ** (8 * part.itemsize - 1)
        rounded = np.rint(parts.astype(float) * half)
        clipped = np.any((rounded < -half) | (rounded >= half), axis=1).sum()
        expected = np.clip(rounded, -half, half - 1) + (half if part.kind == "u" else 0)
    assert y.tobytes() == expected.astype(part).tobytes()
    assert shredded.result.clipped == clipped


@pytest.mark.parametrize(("alias", "name"), [("cs8", "ci8"), ("cs16", "ci16_le"), ("CF32", "cf32_le"), ("cu8", "cu8")])
def test_aliases(client, alias, name):
    assert client.plan("conj", format=alias).info.input_format.decode() == name
