"""Arguments in hertz, seconds and decibels mean what the plain numbers do."""

import numpy as np
import pytest
from reference import assert_same_bits
from signals import noise

X = noise(0, 20_000)


def assert_same(client, chain, plain):
    y, wanted = (client.plan(text, rate=1e6, center=7e6).batch(X) for text in (chain, plain))
    assert np.any(wanted > 0)
    assert_same_bits(y, wanted)


@pytest.mark.parametrize(
    ("front", "coordinates", "indices"),
    [
        ("psd size=100", "from=7.15MHz to=7.2MHz", "from=65 to=70"),
        ("psd size=100", "from=7.151MHz to=7.201MHz", "from=66 to=71"),
        ("psd size=100", "from=7.4MHz", "from=90"),
        ("psd size=100", "from=1Hz to=6.6MHz step=3", "to=10 step=3"),
        ("psd size=100", "index=7.154MHz", "index=65"),
        ("psd size=100", "index=7.156MHz,6.5MHz", "index=66,0"),
        ("psd size=100", "index=7MHz:7.04MHz:20kHz", "index=50,52,54"),
        ("psd size=100 | select from=10 step=2", "index=6.64MHz", "index=2"),
        ("fft size=10", "from=6.8MHz to=7.2MHz", "index=0,1,8,9"),
        ("shift freq=-100k | psd size=100", "index=7.1MHz", "index=50"),
        ("fm_demod | psd size=100", "from=20kHz to=50kHz", "from=2 to=5"),
        ("tune freq=7.3M,7.1M,7.2M rate=20k", "from=7.15MHz", "index=0,2"),
        ("tune freq=7.3M,7.1M rate=20k | fm_demod", "index=7.1MHz", "index=1"),
        ("tune freq=7.3M,7.1M rate=20k | fm_demod | psd size=20", "from=1kHz to=3kHz", "from=1 to=3"),
        ("frame size=1000", "from=0.3ms to=700us", "from=300 to=700"),
    ],
)
def test_select_by_coordinate(client, front, coordinates, indices):
    assert_same(client, f"{front} | select {coordinates}", f"{front} | select {indices}")


def test_a_selection_keeps_its_absolute_coordinates(py):
    y = py.run("psd size=100 | select from=7.15MHz to=7.2MHz step=2", X, rate=1e6, center=7e6)
    assert y.coords["freq"].tolist() == [7.15e6, 7.17e6, 7.19e6]


@pytest.mark.parametrize(
    ("durations", "counts"),
    [
        ("frame size=1ms hop=0.25ms", "frame size=1000 hop=250"),
        ("fft size=64us", "fft size=64"),
        ("stft size=100.4us hop=30.6us", "stft size=100 hop=31"),
        ("psd size=100 average=2ms", "psd size=100 average=40"),
        ("decimate factor=10 | integrate count=1ms", "decimate factor=10 | integrate count=100"),
        ("fft size=50 | moving size=0.001s", "fft size=50 | moving size=20"),
        ("xcorr with=in size=0.1ms lags=7us average=3ms", "xcorr with=in size=100 lags=7 average=30"),
        ("fold period=0.3ms bins=4 count=3.1ms", "fold period=0.3ms bins=4 count=10"),
        ("delay samples=0.29ms", "delay samples=290"),
        ("delay samples=3000ns", "delay samples=3"),
        ("delay samples=-2.5us", "delay samples=-2.5"),
        ("delay samples=3us,0", "delay samples=3,0"),
        ("delay samples=0:4us:2us", "delay samples=0,2,4"),
        ("frame size=2 | delay_sum samples=0,6us", "frame size=2 | delay_sum samples=0,3"),
    ],
)
def test_durations(client, durations, counts):
    assert_same(client, durations, counts)


@pytest.mark.parametrize(
    ("chain", "plain"),
    [
        ("power | frame size=50 | peaks count=3 threshold={}dB", 10),
        ("magnitude | frame size=500 | peaks count=3 threshold={}dB", 10**0.5),
        ("db | frame size=50 | peaks count=3 threshold={}dB", 10),
        ("power | frame size=500 | cfar train=20 guard=1 | gain factor=2 | peaks count=3 threshold={}dB", 10),
        ("gain factor=2.2 | squelch average=20us hang=0 threshold={}dB", 10),
        ("agc level={}dB", 10**0.5),
        ("gain factor=0.01 | agc max_gain={}dB", 10**0.5),
    ],
)
def test_ten_decibels(client, chain, plain):
    assert_same(client, chain.format(10), chain.replace("dB", "").format(plain))
