"""`gpudsp run` and `explain` with several inputs and outputs, chains in files, and items of any shape."""

import json
import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from files import RAW, contents
from reference import assert_matches, assert_same_bits
from scipy.io import wavfile
from signals import noise

X, Y = noise(0, 300_000), noise(1, 300_000)
CHAIN = "late = ref | delay samples=-70000; sum = expr x + late; spectrum = sum | psd size=64 average=100; magnitude"
SUM = X + np.concatenate([Y[70_000:], np.zeros(70_000, np.complex64)])
OUTPUTS = ["last.npy", "--out", "sum=sum.cf32", "--out", "spectrum=spectrum.npy"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.tofile("x.cf32")
    Y.tofile("y.cf32")
    return tmp_path


def written():
    return [Path(name).read_bytes() for name in ("last.npy", "sum.cf32", "spectrum.npy")]


def run_whole(daemon):
    done = daemon.run("run", "--rate", "1M", CHAIN, "x.cf32", *OUTPUTS, "--in", "ref=y.cf32")
    assert "warning" not in done.stderr and "sum: 300000 out" in done.stderr
    return written()


def test_two_inputs_and_three_outputs(daemon, shredder):
    assert run_whole(daemon) == run_whole(shredder)
    assert_same_bits(np.fromfile("sum.cf32", np.complex64), SUM)
    assert_matches(np.load("spectrum.npy"), "psd size=64 average=100", SUM)
    assert_matches(np.load("last.npy"), "magnitude", X)


def test_pipes_in_and_out_give_the_bits_of_files(daemon, shredder):
    whole = run_whole(daemon)
    os.mkfifo("fifo")
    writer = threading.Thread(target=Path("fifo").write_bytes, args=[Y.tobytes()])
    writer.start()
    outputs = ["last.npy", "--out", "sum=-", "--out", "spectrum=spectrum.npy"]
    done = shredder.run("run", *RAW, CHAIN, "-", *outputs, "--in", "ref=fifo", stdin=X.tobytes())
    writer.join()
    assert done.stdout == whole[1] and written() == whole


@pytest.mark.parametrize("count", [2, 7])
def test_parts_make_every_output_whole(daemon, count):
    whole = run_whole(daemon)
    for name in ("last.npy", "sum.cf32", "spectrum.npy"):
        os.remove(name)
    for i in reversed(range(count)):
        assert not os.path.exists("sum.cf32")
        daemon.run("run", "--part", f"{i}/{count}", "--rate", "1M", CHAIN, "x.cf32", *OUTPUTS, "--in", "ref=y.cf32")
    assert written() == whole and len(os.listdir()) == 5


def test_each_input_has_its_own_format_rate_and_centre(daemon):
    stored = np.random.default_rng(0).integers(-99, 99, (600_000, 2), np.int8)
    stored.tofile("y.raw")
    own = ["--format", "ref=ci8", "--rate", "ref=2M", "--center", "ref=5M", "--out-format", "half=ci16"]
    chain = "half = ref | integrate count=2; expr x * half"
    outputs = ["out.npy", "--out", "half=half.sigmf-meta"]
    daemon.run("run", "--rate", "1M", *own, chain, "x.cf32", *outputs, "--in", "ref=y.raw")
    half = (stored @ [1, 1j]).reshape(-1, 2).mean(1) / 128
    np.testing.assert_allclose(np.load("out.npy"), X * half, atol=1e-6)
    meta = json.loads(Path("half.sigmf-meta").read_text())
    assert (meta["global"]["core:datatype"], meta["global"]["core:sample_rate"]) == ("ci16_le", 1e6)
    assert (meta["captures"][0]["core:frequency"], meta["global"]["gpudsp:signal"]) == (5e6, "half")


def test_a_files_own_rate_is_kept_and_a_mismatch_refused(daemon):
    wavfile.write("a.wav", 48000, X.real)
    wavfile.write("b.wav", 44100, Y.real)
    done = daemon.run("run", "expr x + ref", "a.wav", "out.wav", "--in", "ref=b.wav", status=2)
    assert "'x' is at 48 kHz, but 'ref' at 44.1 kHz" in done.stderr


def test_inputs_of_unequal_length_are_a_warning(daemon):
    Y[:1000].tofile("y.cf32")
    done = daemon.run("run", "expr x - ref", "x.cf32", "-", "--in", "ref=y.cf32")
    assert done.stdout == (X[:1000] - Y[:1000]).tobytes() and "warning" in done.stderr and "shortest" in done.stderr


def test_a_plans_warnings_are_printed(daemon):
    done = daemon.run("run", "--quiet", "conj", "x.cf32", "-", "--in", "ref=y.cf32")
    assert done.stdout == X.conj().tobytes() and "warning" in done.stderr and "'ref'" in done.stderr


def test_one_further_input_serves_many_files(daemon):
    daemon.run("run", "expr x * conj(ref)", "x.cf32", "y.cf32", "--in", "ref=y.cf32", "--out-dir", "out")
    for name, x in [("x", X), ("y", Y)]:
        np.testing.assert_allclose(np.load(f"out/{name}.npy"), x * Y.conj(), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["out.npy", "--in", "y.cf32"], "write NAME=FILE"),
        (["out.npy"], "no signal or axis is called 'ref'"),
        (["out.npy", "--in", "ref=absent.cf32"], "absent.cf32"),
        (["out.npy", "--in", "ref=y.cf32", "--in", "ref=x.cf32"], "'ref' is given twice"),
        (["out.npy", "--in", "in=y.cf32"], "'in' is the name of INPUT"),
        (["out.npy", "--in", "ref=y.cf32", "--rate", "rfe=1M"], "an option describes 'rfe'"),
        (["--in", "ref=y.cf32", "--out", "som=out.npy"], "did you mean 'sum'?"),
        (["y.cf32", "--in", "ref=y.cf32"], "input"),
        (["out.npy", "--in", "ref=y.cf32", "--out", "sum=y.cf32"], "input"),
        (["out.npy", "--in", "ref=y.cf32", "--out", "sum=./out.npy"], "out.npy"),
        (["-", "--in", "ref=y.cf32", "--out", "sum=-"], "standard output"),
        (["out.npy", "--in", "ref=y.cf32", "--out", "sum=absent/sum.npy"], "absent/sum.npy"),
        (["--in", "ref=y.cf32", "--out", "sum=out.npy", "--out-dir", "out"], "cannot go with --out-dir"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_explained_and_changes_no_file(daemon, folder, arguments, cause):
    before = contents(folder)
    with daemon.spawn("run", "sum = expr x + ref", "x.cf32", *arguments, stderr=subprocess.PIPE, text=True) as process:
        assert cause in process.stderr.read()
    assert process.returncode in (1, 2) and contents(folder) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_chain_in_a_file_as_editors_save_it(daemon, folder, encoding, newline):
    (folder / "h.txt").write_text("2\n")
    text = (
        "# Spiegel, größer: @unused\nmirror = conj  # it's | not; read\n\t| fir taps=@h.txt;\n\nexpr x +\n  mirror;\n"
    )
    (folder / "my chain").write_text(text, encoding, newline=newline)
    assert daemon.run("run", "@my chain", "x.cf32", "-").stdout == (X + 2 * X.conj()).tobytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot open"),
        (b"", "empty"),
        (b"a = conj;\n# a comment\nb = a | decimat factor=2", "line 3"),
        ("conj".encode("utf-16"), "UTF-8"),
        (b"#" * 70_000, "limit"),
    ],
    ids=["absent", "empty", "misspelt", "utf-16", "long"],
)
def test_a_bad_chain_file_is_explained(daemon, folder, content, cause):
    if content is not None:
        (folder / "chain").write_bytes(content)
    assert cause in daemon.run("run", "@chain", "x.cf32", "-", status=2).stderr


def test_an_npy_file_may_have_any_axes_in_any_order(daemon):
    x = noise(0, (3, 5, 40, 2))
    np.save("x.npy", x)
    daemon.run("run", "--axes", "rx,sample,time,record", "fft axis=sample | reduce axis=rx", "x.npy", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), np.fft.fft(x, axis=1).mean(0).transpose(2, 1, 0), atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("stft size=16", "power | peaks count=1"),
        ("fft size=16", "expr x * (freq > 100M) | ifft"),
        ("real | fft size=15", "ifft"),
        ("shift freq=1k,-7k,3k | frame size=8 name=range", "fft axis=range | expr x * shift * freq"),
    ],
)
def test_a_saved_result_goes_on_as_if_the_chain_had(daemon, first, second):
    options = ["--rate", "1M", "--center", "100M"]
    daemon.run("run", *options, first, "x.cf32", "saved.sigmf-meta")
    daemon.run("run", *options, f"{first} | {second}", "x.cf32", "whole.sigmf-meta")
    daemon.run("run", "--axes", "saved", second, "saved.sigmf-meta", "resumed.sigmf-meta")
    assert Path("resumed.sigmf-data").read_bytes() == Path("whole.sigmf-data").read_bytes()
    whole, resumed = (json.loads(Path(f"{name}.sigmf-meta").read_text())["global"] for name in ("whole", "resumed"))
    assert resumed["gpudsp:axes"] == whole["gpudsp:axes"]


def test_a_saved_result_is_channels_unless_its_axes_are_asked_for(daemon):
    daemon.run("run", "--rate", "1M", "fft size=16", "x.cf32", "saved.sigmf-meta")
    assert "[time 18750, channel 16]" in daemon.run("explain", "conj", "saved.sigmf-meta").stdout.decode()


def test_explain_shows_names_ports_and_what_is_not_computed(daemon):
    chain = "a = decimate factor=4; spare = power; b = ref | decimate factor=2; a | expr x * b"
    options = ["--format", "ci16", "--rate", "1M", "--format", "ref=cf32", "--rate", "ref=500k", "--out", "a=a.npy"]
    text = daemon.run("explain", *options, chain).stdout.decode()
    for words in ["input ref\n    gives       cf32_le amplitude [time] at 500 kHz", "ref | decimate factor=2\n"]:
        assert words in text
    assert "name        spare\n    method      none: no output needs it" in text and "output a\n" in text
    assert not os.path.exists("a.npy")
