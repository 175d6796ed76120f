"""The way back from an STFT."""

import re

import gpudsp
import numpy as np
import pytest
from binding import Error
from scipy import signal as S
from signals import noise
from transmitters import carrier


@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
@pytest.mark.parametrize(
    ("hop", "options"),
    [
        (128, "size=256"),
        (1, "size=2"),
        (160, "size=400 scaling=none"),
        (7, "size=100 window=blackman nfft=211"),
        (64, "size=64 window=boxcar"),
        (900, "size=1000 window=tukey:0.25"),
        (1024, "size=8192 window=kaiser:8"),
    ],
)
def test_a_round_trip_gives_the_input(client, hop, options, is_complex):
    x = noise(0, (20_011, 2), is_complex)
    y = client.run(f"stft {options} hop={hop} center=true | istft", x)
    np.testing.assert_allclose(y, x[: len(x) // hop * hop], atol=2e-5)


def test_a_formula_between_the_two_filters_the_signal(py):
    low, high = (carrier(hz, 48000, 12_800).real for hz in (440, 9000))
    y = py.run("stft size=512 hop=128 center=true | expr x * (freq < 5k) | istft", low + high, rate=48000)
    assert (y.rate, y.shape, y.unit) == (48000, low.shape, "amplitude")
    np.testing.assert_allclose(y[512:-512], low[512:-512], atol=1e-4)


def test_a_mask_from_another_branch_may_come_first(client):
    x = noise(0, 4096)
    y = client.run("s = stft size=64 center=true; s | magnitude | expr (x > 0) * s | istft", x)
    np.testing.assert_allclose(y, x, atol=1e-5)


@pytest.mark.parametrize("options", ["", "window=kaiser:6 scaling=none nfft=150", "window=1,2,3,2", "name=bin"])
def test_a_result_remembers_its_stft(py, options):
    x, size = noise(0, 3000), "size=4 hop=3" if "," in options else "size=100 hop=30"
    y = py.run("istft", py.run(f"stft {size} center=true {options}", x, rate=48000, center=7e6))
    assert (y.rate, y.center) == (48000, 7e6)
    np.testing.assert_allclose(y, x, atol=1e-5)


def test_a_window_that_was_an_array_has_to_be_given_again(py):
    x, window = noise(0, 3200, False), np.hamming(64)
    np.testing.assert_allclose(py.run("stft size=64 center=true window=@w | istft", x, w=window), x, atol=1e-5)
    spectra = py.run("stft size=64 center=true window=@w", x, w=window)
    with pytest.raises(gpudsp.InputError, match="give window="):
        py.run("istft", spectra)
    np.testing.assert_allclose(py.run("istft window=@w", spectra, w=window), x, atol=1e-5)


def test_a_sigmf_file_remembers_its_stft(daemon, tmp_path):
    x = noise(0, 7000, False)
    x.tofile(tmp_path / "x.rf32")
    chain = "stft size=200 hop=70 center=true window=hamming"
    daemon.run("run", "--rate", "44.1k", chain, "x.rf32", "s.sigmf-meta", cwd=tmp_path)
    said = daemon.run("run", "--axes", "saved", "istft", "s.sigmf-meta", "y.npy", cwd=tmp_path).stderr
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), x, atol=1e-5)
    assert "at 44.1 kHz" in said


@pytest.mark.parametrize("window", ["hann", "hamming", "boxcar", "blackman", "tukey:0.5"])
def test_it_refuses_just_the_windows_that_fail_nola(client, window):
    name, _, alpha = window.partition(":")
    for hop in (1, 16, 31, 32, 33):
        chain = f"stft size=32 hop={hop} window={window} | istft"
        if hop <= 32 and S.check_NOLA((name, float(alpha)) if alpha else name, 32, 32 - hop):
            assert client.plan(chain, rate=1e6).info.output_rate == 1e6
        else:
            with pytest.raises(Error, match=re.escape("leaves out some items (S.check_NOLA)")):
                client.plan(chain, rate=1e6)
