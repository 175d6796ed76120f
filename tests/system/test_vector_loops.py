"""The sizes at which a CPU kernel changes its way: a vector's length, a block of sums, a tile. A GPU must pass too."""

import numpy as np
import pytest
from reference import assert_matches, assert_same_bits
from scipy import signal as S
from signals import noise


def check(client, shredded, chain, x, **arrays):
    y = client.run(chain, x, arrays=arrays)
    assert_matches(y, chain, x, arrays=arrays)
    assert_same_bits(shredded.run(chain, x, arrays=arrays), y)


@pytest.mark.parametrize(("up", "down"), [(1, 1), (1, 3), (1, 16), (3, 2), (7, 10)])
@pytest.mark.parametrize("row", [1, 7, 8, 9, 16, 23])
def test_rows_of_taps_around_a_vectors_length(client, shredded, up, down, row):
    chain = f"resample up={up} down={down} taps=@h"
    for seed, (shape, complex_x, complex_taps) in enumerate(
        [
            (1013, False, False),
            (1013, True, True),
            ((307, 3), False, True),
            ((307, 8), True, False),
            ((307, 83), False, False),
        ]
    ):
        check(client, shredded, chain, noise(seed, shape, complex_x), h=noise(row, row * up - up // 2, complex_taps))


@pytest.mark.parametrize("row", [512, 513, 2048, 2049, 2055, 4096, 6151])
def test_long_rows(client, shredded, row):
    for up, shape in (1, (9001, 8)), (2, 30_011):
        check(
            client,
            shredded,
            f"resample up={up} down=201 taps=@h",
            noise(0, shape),
            h=noise(1, row * up - up // 2, False),
        )


@pytest.mark.parametrize("channels", [1, 17])
@pytest.mark.parametrize(("up", "down", "taps"), [(1, 1, 11), (1, 5, 43), (3, 2, 25), (3, 2, 14), (5, 3, 61)])
def test_a_nan_spoils_just_the_outputs_that_read_it(client, up, down, taps, channels):
    x = noise(0, (2000, channels), False)
    x[100::131] = np.nan
    y = client.run(f"resample up={up} down={down} taps=1:{taps}:1", x)
    first = (taps - 1) // 2
    reads = S.upfirdn(np.ones(taps), np.isnan(x), up, axis=0)[first::down][: len(y)] > 0
    np.testing.assert_array_equal(np.isnan(y), reads)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("size", [2, 15, 16, 18, 32, 33, 50, 70])
def test_frames_around_a_run_of_vectors(client, shredded, size, is_complex):
    x = noise(size, 3001, is_complex)
    for chain in f"stft size={size} hop=7", f"channelize size={size}", f"channelize size={size} depth=3":
        check(client, shredded, chain, x)


@pytest.mark.parametrize("format", ["cu8", "ci16", "ri16", "cf32"])
def test_a_filter_that_unpacks_and_shifts_gives_the_bits_of_separate_stages(client, format):
    dtype = {"cu8": np.uint8, "cf32": np.float32}.get(format, np.int16)
    stored = np.random.default_rng(0).integers(0, 256, 2 * 40_009).astype(dtype)
    shifted = client.plan("shift freq=123.4k", format=format, rate=1e6).batch(stored)
    both = client.plan("shift freq=123.4k | decimate factor=10", format=format, rate=1e6).batch(stored)
    assert_same_bits(both, client.run("decimate factor=10", shifted))


@pytest.mark.parametrize("length", [61, 5003, 70_001])
def test_records_that_share_a_tile_or_need_several(client, length):
    chain, x = "shift freq=9k | psd size=16 average=3 | integrate count=all", noise(0, (300_000 // length, length))
    y = client.run(chain, x, records=True)
    for record in 0, len(x) // 2, len(x) - 1:
        assert_matches(y[record], chain, x[record])
        assert_same_bits(y[record], client.run(chain, x[record]))


@pytest.mark.host
def test_angles_in_every_octant_and_at_any_scale(client):
    rng = np.random.default_rng(0)
    x = np.complex64(10 ** rng.uniform(-36, 38, 50_001) * np.exp(2j * np.pi * rng.random(50_001)))
    x[:1000] = 1 + 1j * np.logspace(-30, 0, 1000)
    edges = [0, 1, -1, np.inf, -np.inf, np.nan]
    x = np.append(x, np.complex64([complex(re, im) for re in edges for im in edges]))
    np.testing.assert_allclose(client.run("angle", x), np.angle(x.astype(complex)), rtol=4e-7)


@pytest.mark.host
def test_decibels_over_the_range_of_float32(client):
    x = np.float32([*np.logspace(-15, 38, 50_001), *(1 + np.logspace(-7, 0, 1000)), 1, np.inf, np.nan])
    np.testing.assert_allclose(client.run("db", x), 20 * np.log10(x.astype(float)), rtol=4e-7)


@pytest.mark.host
def test_decibels_of_powers_of_ten_are_exact(client):
    assert client.run("db", np.float32(10.0 ** np.arange(-15, 39))).tolist() == list(range(-300, 780, 20))
