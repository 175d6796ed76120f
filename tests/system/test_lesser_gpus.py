"""Cards with less shared memory, and vGPU slices, as the stand-in shows them."""

import pytest
from binding import Client
from processes import Daemon
from reference import assert_same_bits
from signals import noise, rms

pytestmark = pytest.mark.gpu

X = noise(0, 200_003)
ARRAYS = {"short": noise(1, 2000), "long": noise(2, 9000), "table": noise(3, (3, 3000))}
BLOCKS_OF_8192 = ["fir taps=@short"]
BLOCKS_OF_16384 = [
    "fir taps=@long",
    "correlate template=@table | magnitude",
    "fir taps=@table | frame size=1000 | power | integrate count=13",
]
OTHERS = [
    "fft size=8192",
    "fft size=16384 | ifft",
    "psd size=16384 average=2",
    "channelize size=8192 depth=4 | power",
    "channelize size=1024 depth=8 | power | integrate count=16",
    "psd size=10000 average=3",
    "real | stft size=32768",
    "channelize size=40000 depth=2",
    "decimate factor=200",
    "decimate factor=1000",
    "frame size=3000 | mix weights=@table",
    "resample up=160 down=147",
    "stft size=1024 | power | cfar guard=2 train=200",
]


@pytest.mark.parametrize(
    ("card", "with_the_same_bits"),
    [
        ({"SHARED_KIB": "99"}, BLOCKS_OF_8192 + BLOCKS_OF_16384),
        ({"SHARED_KIB": "64"}, BLOCKS_OF_8192),
        ({"NO_POOL": "1"}, BLOCKS_OF_8192 + BLOCKS_OF_16384 + OTHERS),
    ],
    ids=["99 KB", "64 KB", "no pool"],
)
def test_every_chain_runs(client, card, with_the_same_bits):
    """The whole card is held to SciPy elsewhere. A convolution by another kind of FFT would round differently."""
    env = {f"GPUDSP_STANDIN_{key}": value for key, value in card.items()}
    with Daemon(standin="cuda", env=env) as daemon, Client(daemon.socket) as lesser:
        for chain in BLOCKS_OF_8192 + BLOCKS_OF_16384 + OTHERS:
            y, whole = (each.run(chain, X, arrays=ARRAYS) for each in (lesser, client))
            if chain in with_the_same_bits:
                assert_same_bits(y, whole)
            assert y.size and y.shape == whole.shape and rms(y - whole) <= 1e-5 * rms(whole), chain
        assert daemon.status()["devices"][0]["restarts"] == 0
