"""Spectra at the shapes where a GPU chooses among ways to read them, which must not show in the bits."""

import numpy as np
import pytest
from reference import assert_same_bits
from signals import noise, samples


@pytest.mark.parametrize(
    ("format_name", "channels", "chain"),
    [
        ("ci8", 16, "channelize size=2048 depth=8"),
        ("cu8", 2, "channelize size=4096 depth=4 | power | integrate count=19"),
        ("ci16", 5, "channelize size=1024 depth=8 | power | integrate count=23"),
        ("rf32", 3, "channelize size=64 depth=20 | power | integrate count=50"),
        ("ri8", 70, "channelize size=256 depth=4"),
        ("ri16", 33, "psd size=512 average=7"),
        ("cf32", 67, "channelize size=100 depth=4"),
    ],
)
def test_interleaved_channels_are_as_when_run_alone(client, format_name, channels, chain):
    raw, values = samples(format_name, (2, 600_000 // channels, channels))
    y = client.plan(chain, format=format_name, channels=channels, rate=1e6).batch(raw, records=2)
    for channel in {0, channels // 2, channels - 1}:
        assert_same_bits(y[1, :, channel], client.run(chain, np.ascontiguousarray(values[1, :, channel])))


@pytest.mark.parametrize("size", [512, 1024, 2048, 4096, 8192])
def test_a_filter_bank_gives_the_same_bits_a_frame_at_a_time(client, size):
    x = noise(size, 22 * size + 5)
    plan = client.plan(f"channelize size={size} depth=5")
    whole = plan.batch(x)
    for m in range(len(whole)):
        assert_same_bits(plan.batch(x, length=len(x), output_first=m, output_count=1), whole[m : m + 1])
    sums = client.run(f"channelize size={size} depth=5 | power | integrate count=7 op=sum", x)
    assert_same_bits(sums, client.run("power | integrate count=7 op=sum", whole))


@pytest.mark.parametrize("chain", ["fft size=4001", "fft size=97 | power", "fft size=32769 window=hann"])
def test_whole_batches_of_a_library_fft_are_as_short_ones(client, chain):
    """Long enough for shards of 16 MiB, in which cuFFT reads or writes a whole batch where it lies."""
    x = np.tile(noise(0, 1 << 20), 13)
    x[5] = np.nan
    plan = client.plan(chain)
    whole = plan.batch(x)
    assert client.result.non_finite == 1
    assert_same_bits(plan.batch(x[: 1 << 20])[1:], whole[1 : (len(whole) // 13)])
