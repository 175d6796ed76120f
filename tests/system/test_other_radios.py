"""GNU Radio and sox make the signals that we receive, and receive those that we make."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from processes import PATIENCE, tool
from scipy import signal as S
from signals import noise, rms
from transmitters import amplitude_at, carrier, decibels

pytestmark = pytest.mark.host

PYTHON = "/usr/bin/python3"  # the one that the distribution's GNU Radio is for


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gnuradio(tmp_path):
    tool("gnuradio-config-info")

    def run(name):
        command = [PYTHON, Path(__file__).with_name("flowgraphs.py"), name]
        subprocess.run(command, env={**os.environ, "HOME": str(tmp_path)}, check=True, timeout=PATIENCE)

    return run


def load(name):
    return np.fromfile(name, np.complex64 if name.endswith("cf32") else np.float32)


def band_of_noise(seed, low, high, rate, length):
    taps = S.firwin(1001, [low, high], pass_zero=False, fs=rate, window=("kaiser", 12))
    return np.float32(S.fftconvolve(noise(seed, length - 1000, False), taps) / 8)


def test_each_sideband_from_gnu_radio(client, gnuradio):
    voices = {"usb": band_of_noise(0, 400, 2600, 12000, 12000), "lsb": band_of_noise(1, 400, 2600, 12000, 12000)}
    voices["usb"].tofile("upper.rf32")
    voices["lsb"].tofile("lower.rf32")
    gnuradio("two_sidebands")
    for side, voice in voices.items():
        # GNU Radio's filters are causal, and their delay is no whole number of items at 12 kHz.
        heard = client.run(f"tune freq=60k rate=240k bandwidth=9k | ssb_demod side={side}", load("sent.cf32"), 240e3)
        lag = S.correlate(heard, np.kron(voice, S.unit_impulse(20)))[20 * len(voice) - 1 :].argmax()
        assert decibels(rms(heard[lag::20][:11000] - voice[:11000]) / rms(voice)) < -60


def assert_stereo(audio):
    for channel, hz, sent in [(0, 1000, 0.8), (1, 3100, 0.5)]:
        heard = amplitude_at(audio, hz * 1.0001, 48000)
        assert heard[channel] == pytest.approx(sent / abs(1 + 2j * np.pi * hz * 75e-6), rel=0.03)
        assert decibels(heard[channel] / heard[1 - channel]) > 35


def test_stereo_from_gnu_radio(client, gnuradio):
    gnuradio("stereo_transmitter")
    assert_stereo(client.run("tune freq=0 rate=240k | fm_demod deviation=75k | fm_stereo", load("sent.cf32"), 1.92e6))


def test_gnu_radio_hears_the_same_left_and_right_in_what_we_tune(client, gnuradio):
    gnuradio("stereo_transmitter")
    client.run(
        "tune freq=400k rate=384k", np.complex64(load("sent.cf32") * carrier(400e3, 1.92e6, 960_000)), 1.92e6
    ).tofile("tuned.cf32")
    gnuradio("stereo_receiver")
    assert_stereo(np.stack([load("left.rf32")[8000:20000], load("right.rf32")[8000:20000]], 1))


def test_nfm_from_gnu_radio_and_back_to_it(client, gnuradio):
    np.float32(0.5 * carrier(800, 16000, 8000).real).tofile("voice.rf32")
    gnuradio("nfm_transmitter")
    sent = load("sent.cf32")
    client.run("tune freq=-37.5k rate=48k", sent, 192e3).tofile("tuned.cf32")
    gnuradio("nfm_receiver")
    chain = "tune freq=-37.5k rate=48k | squelch threshold=-20dB | fm_demod deviation=2.5k | deemphasis tau=75us"
    ours, theirs = (
        amplitude_at(client.run(chain, sent, 192e3), 800, 48000),
        amplitude_at(load("heard.rf32"), 800, 16000),
    )
    assert ours == pytest.approx(theirs, rel=0.02) and ours > 0.3


def test_the_root_raised_cosine_is_gnu_radios(client, gnuradio):
    gnuradio("root_raised_cosine")
    taps = load("taps.rf32")
    y = client.run("fir shape=rrc symbol_rate=125k", np.float32(S.unit_impulse(89, "mid")))
    np.testing.assert_allclose(y, taps / np.linalg.norm(taps), atol=1e-6)


def sox_resamples(x, rate, new_rate):
    raw = ["-t", "f32", "-c", "1", "-r"]
    command = [tool("sox"), *raw, str(rate), "-", *raw, str(new_rate), "-", "rate", "-v"]
    return np.frombuffer(subprocess.run(command, input=x.tobytes(), capture_output=True, check=True).stdout, np.float32)


@pytest.mark.parametrize("odd_rate", [48000.37, 44099.123, 96001.7])
def test_an_odd_rate_from_sox_and_back_to_it(client, odd_rate):
    x = band_of_noise(0, 100, 15000, 48000, 200_000)
    made_by_sox = sox_resamples(x, 48000, odd_rate)
    made_by_us = client.run(f"resample rate={odd_rate} atten=120", x, 48000)
    for back in (
        client.run("resample rate=48k atten=120", made_by_sox, odd_rate),
        client.run("tune freq=0 rate=48k | real", made_by_sox, odd_rate),
        sox_resamples(made_by_us, odd_rate, 48000),
    ):
        assert abs(len(back) - len(x)) <= 1 and decibels(rms(back[:199_000] - x[:199_000]) / rms(x)) < -80
