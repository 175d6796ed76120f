"""Every operator against SciPy: real and complex, one or many channels, one or many records."""

import numpy as np
import pytest
import reference
from reference import assert_matches, assert_same_bits, noise

ARRAYS = {
    "h33": noise(1, 33, False),
    "h48": noise(2, 48, False),
    "h255": noise(3, 255, False),
    "h1200": noise(4, 1200, False),
    "h20000": noise(5, 20000, False),
    "c20": noise(6, 20),
    "c300": noise(7, 300),
    "c8192": noise(8, 8192),
    "offsets": np.array([-123456.789, 0, 250e3]),
    "w100": np.hanning(100),
}

CHAINS = [
    "shift freq=123.4k",
    "shift freq=-1.75M",
    "shift freq=10k | shift freq=0.001",
    "shift freq=1k,-2.5k",
    "shift freq=-100k:100k:50k | decimate factor=64",
    "shift freq=1k | shift freq=@offsets | resample up=3 down=2 | magnitude",
    "shift freq=@offsets | decimate factor=700 | fm_demod",
    "shift freq=7k,8k | fir taps=@c20 | shift freq=1k,2k | fir taps=@h255",
    "fir taps=2",
    "fir taps=1,-1",
    "fir taps=1,2j,-0.5+0.25j align=center",
    "fir taps=@h33",
    "fir taps=@h48 align=center",
    "fir taps=@c20",
    "fir taps=@h255 align=center",
    "fir taps=@c300",
    "fir taps=@h1200",
    "fir taps=@h20000 align=center",
    "fir cutoff=100k width=20k",
    "fir cutoff=100k width=150k type=highpass atten=40",
    "fir cutoff=100k,200k width=20k type=bandpass atten=80",
    "fir cutoff=100k,200k width=20k type=bandstop atten=15",
    "resample up=1 down=1",
    "resample up=6 down=5",
    "resample up=160 down=147",
    "resample up=8",
    "resample up=4 down=6",
    "resample rate=44.1k",
    "resample up=3 down=2 taps=@c20",
    "resample up=5 down=2 taps=1,2",
    "resample up=2 down=3 taps=@h1200",
    "resample up=2 down=2 taps=@h48",
    "resample rate=48k cutoff=16k width=6k",
    "shift freq=77k | resample up=3 down=4",
    "decimate factor=2",
    "decimate factor=5",
    "decimate factor=10",
    "decimate factor=37",
    "decimate factor=700",
    "decimate factor=4 taps=@h255",
    "decimate factor=3 taps=@h1200",
    "decimate factor=9 taps=1",
    "decimate factor=4 cutoff=80k width=40k atten=70",
    "shift freq=123.4k | decimate factor=16",
    "decimate factor=3 | power",
    "correlate template=1,1,-1",
    "correlate template=@c300",
    "correlate template=@c8192 | magnitude",
    "fm_demod",
    "fm_demod deviation=75k",
    "frame size=1",
    "frame size=7 hop=3",
    "frame size=8 hop=20 center=true name=range",
    "frame size=5 | frame size=3 center=true",
    *(
        f"fft size={size}"
        for size in (1, 2, 3, 16, 32, 64, 97, 128, 256, 512, 1000, 1024, 2048, 4096, 8192, 16384, 32768)
    ),
    "fft size=64 window=hann shift=true",
    "fft size=15 window=kaiser:7.5 shift=true",
    "fft size=100 window=@w100",
    "frame size=12 name=fast | frame size=5 | fft axis=fast window=hamming shift=true",
    "frame size=6 | fft size=32 | fft axis=frame | magnitude",
    "fft size=64 | ifft",
    "fft size=8 | fft shift=true | ifft | ifft",
    "fft size=15 shift=true | ifft",
    "fft size=16 | power | ifft",
    "frame size=9 | ifft",
    "stft size=10 | frame size=3 | ifft axis=freq",
    "stft size=256",
    "stft size=400 hop=160 center=true scaling=none",
    "stft size=33 window=blackman",
    "stft size=64 hop=100 window=flattop",
    "stft size=1",
    "psd size=256",
    "psd size=4096 average=3",
    "psd size=32 average=40 window=blackmanharris",
    "psd size=101 hop=7 average=300 scaling=spectrum",
    "psd size=128 average=19 op=max",
    "psd size=64 average=1 window=boxcar",
    "psd size=512 | db",
    "channelize size=8",
    "channelize size=32 depth=3",
    "channelize size=64 depth=4 hop=24",
    "channelize size=7 depth=64 hop=5",
    "channelize size=4 hop=1 taps=@h33",
    "channelize size=32 taps=@c300",
    "channelize size=32 taps=1,2,3",
    "channelize size=32 depth=8 | power | integrate count=21",
    "channelize size=32 depth=2 | power | integrate count=5 op=min",
    *(f"integrate count={count}" for count in (1, 2, 16, 17, 1000, 5003, "all")),
    "integrate count=33 op=sum",
    "magnitude | integrate count=300 op=max",
    "real | integrate count=all op=min",
    "integrate count=300 | fir taps=@h33 | integrate count=all",
    *"magnitude power real imag angle conj db".split(),
    "gain factor=-2.5",
    "gain db=6",
    "power | gain db=6 | db",
    "conj | gain factor=2 | conj | gain db=1 | conj | shift freq=1k | conj | gain db=-3 | conj | imag",
]


@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
@pytest.mark.parametrize("chain", CHAINS)
def test_matches_scipy(client, chain, is_complex):
    for shape in [(0,), (1,), (2,), (97,), (1009, 1), (70001,), (0, 2), (10007, 3), (1511, 20)]:
        x = noise(shape[0], shape, is_complex)
        assert_matches(client.run(chain, x, arrays=ARRAYS), chain, x, arrays=ARRAYS)


@pytest.mark.parametrize("chain", CHAINS)
def test_records_are_as_when_run_alone(client, shredded, chain):
    for shape, is_complex in [((3, 0), True), ((37, 61), True), ((3, 4999, 2), False)]:
        x = noise(shape[1], shape, is_complex)
        alone = np.stack([client.run(chain, record, arrays=ARRAYS) for record in x])
        assert_same_bits(client.run(chain, x, arrays=ARRAYS, records=True), alone)
        assert_same_bits(shredded.run(chain, x, arrays=ARRAYS, records=True), alone)


@pytest.mark.parametrize("chain", CHAINS)
def test_bits_do_not_depend_on_shards_or_priority(client, shredded, chain):
    x = noise(11, 100003)
    whole = client.run(chain, x, arrays=ARRAYS)
    assert_same_bits(shredded.run(chain, x, arrays=ARRAYS), whole)
    assert_same_bits(client.run(chain, x, arrays=ARRAYS, priority=1), whole)


def test_every_operator_is_tested_and_its_example_runs(daemon, client):
    listed = {line.split()[0] for line in daemon.run("ops").stdout.decode().splitlines()}
    assert listed == set(reference.OPERATORS)
    assert listed == {clause.split()[0] for chain in CHAINS for clause in chain.split("|")}
    x = noise(0, 60000)
    for name in listed:
        example = daemon.run("ops", name).stdout.decode().split("Example: ")[1].strip()
        assert_matches(client.run(example, x), example, x)


@pytest.mark.parametrize(
    ("chain", "is_complex", "expected"),
    [
        ("fft size=8", True, np.fft.fftfreq(8, 1e-6)),
        ("fft size=7", True, np.fft.fftfreq(7, 1e-6)),
        ("fft size=7", False, np.fft.rfftfreq(7, 1e-6)),
        ("psd size=8", True, np.fft.fftshift(np.fft.fftfreq(8, 1e-6))),
        ("decimate factor=4 | channelize size=5", True, np.fft.fftshift(np.fft.fftfreq(5, 4e-6))),
        ("frame size=100 | fft size=4", True, np.fft.fftfreq(4, 1e-4)),
        ("shift freq=1k,2k | shift freq=5,-1,3 | fft | ifft | decimate factor=2", False, [5, -1, 3]),
        ("fft size=6 | ifft", False, np.arange(6) * 1e-6),
    ],
)
def test_axis_coordinates(client, chain, is_complex, expected):
    plan = client.plan(chain, format="cf32" if is_complex else "rf32", rate=1e6)
    np.testing.assert_allclose(plan.coordinates(len(plan.axes) - 1), expected, rtol=1e-12)


def test_rate_centre_and_unit_follow_the_chain(client):
    info = client.plan("shift freq=-250k | decimate factor=3 | psd size=10 average=4", rate=1e6, center=100e6).info
    assert (info.output_rate, info.output_center, info.output_unit) == (1e6 / 60, 100.25e6, b"power/Hz")


def test_a_rate_that_is_no_decimal_stays_exact(client):
    assert client.plan("resample rate=1M", rate=1e6 / 3).measure(length=1000).output_length == 3000
