"""Chains as they are typed, and what is said when one is wrong."""

import subprocess

import numpy as np
import pytest
from files import RAW


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("", "empty"),
        ("conj | | conj", "an operator is missing after 'conj |'"),
        (
            "conj | decimat factor=2",
            "operator 2, 'decimat factor=2': unknown operator 'decimat'; did you mean 'decimate'?",
        ),
        ("decimate factr=2", "did you mean 'factor'?"),
        ("decimate 2", "factor=2"),
        ("decimate", "factor=N is missing"),
        ("decimate factor=2 factor=3", "twice"),
        ("decimate factor=2.5", "whole number"),
        ("decimate factor=0", "whole number"),
        ("decimate factor=2 power", "'|' is missing"),
        ("decimate factor=1M", "past the limit"),
        ("resample rate=44100.123456 taps=1,2", "round the rate"),
        ("shift freq=1MHZ", "not a number"),
        ("shift freq=nan", "not a number"),
        ("shift freq=1e-300", "exact"),
        ("fir cutoff=600k width=1k", "half the rate, 500 kHz"),
        ("fir cutoff=100k width=0.001", "past the limit"),
        ("fir cutoff=100k width=1k type=bandpass", "LOW,HIGH"),
        ("fir taps=1 cutoff=1k", "cannot both"),
        ("fir taps=h.npy", "@h.npy"),
        ("fir taps=@absent", "absent: cannot open"),
        ("fir taps=0:1G:1", "past the limit"),
        ("fir taps='1", "unclosed"),
        ("fft", "size=N is missing"),
        ("fft size=8 window=han", "did you mean 'hann'?"),
        ("fft size=8 | ifft axis=frq", "did you mean 'freq'?"),
        ("stft size=3 window=1,2", "2 values"),
        ("channelize size=4 hop=1", "taps"),
        ("integrate count=4 op=max", "complex"),
        ("frame size=10000 | frame size=10000", "past the limit"),
        (" | ".join(["frame size=2"] * 5), "at most 4 axes"),
        (" | ".join(["conj"] * 65), "limit of 64 operators"),
        ("fir taps=" + "1," * 40000 + "1", "limit of 65536 bytes"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_chain_is_explained_and_leaves_nothing(daemon, tmp_path, chain, cause):
    assert cause in daemon.run("run", *RAW, chain, "-", "out", status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "chain", ["fir taps = 1, 2, 3", "\n fir\ttaps=1:3:1\r\n", "fir taps='1,2,3'|gain db=0dB", "fir taps=1000m,+2.,.3e1"]
)
def test_ways_to_type_one_chain(daemon, chain):
    done = daemon.run("run", "--format", "rf32", chain, "-", "-", stdin=np.float32([1, 0, 0]).tobytes())
    assert np.frombuffer(done.stdout, np.float32).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["abs"], "use 'magnitude'"),
        (["welch size=8"], "use 'psd'"),
        (["sqrt"], "use a formula"),
        (["mag"], "did you mean 'magnitude'?"),
        (["dely samples=1"], "did you mean 'delay'?"),
        (["shift frequency=1"], "did you mean 'freq'?"),
        (["median"], "use 'integrate' along time, or 'reduce' along an axis"),
        (["viterbi"], "choose from shift, "),
        (["integrate count=2 op=rms"], "choose from mean, sum, max, min"),
        (["--clever", "conj"], "choose from --format, --rate,"),
        (["--rtae=1", "conj"], "did you mean '--rate'?"),
    ],
)
def test_a_suggestion_is_what_was_meant_or_else_the_choices(daemon, arguments, advice):
    assert advice in daemon.run("run", *RAW, *arguments, "-", "-", status=2).stderr


@pytest.mark.parametrize("lead", range(3))
def test_a_quotation_is_cut_between_characters(daemon, lead):
    word = "a" * lead + "信" * 200
    for arguments in ([word], [f"fft size=8 window={word}"], [f"fir taps=@{word}"], [f"--{word}", "conj"]):
        with daemon.spawn("run", *RAW, *arguments, "/dev/null", "-", stderr=subprocess.PIPE) as process:
            assert "信信" in process.stderr.read().decode()
