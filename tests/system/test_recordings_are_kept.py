"""A pipe cannot be read twice, so whatever goes wrong, what it has given stays on disk."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from files import RAW, samples
from processes import PATIENCE, Daemon, wait_until
from reference import assert_same_bits
from signals import noise

X = noise(0, 50_000)
KINDS = ["cf32", "npy", "wav", "sigmf-meta", "sigmf"]
PIPES = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}


def read_back(daemon, path):
    return samples(daemon, path, "--iq", dtype=np.complex64)


def record(process, folder):
    process.stdin.write(X.tobytes())
    process.stdin.flush()
    wait_until(lambda: any(path.stat().st_size >= X.nbytes for path in folder.iterdir()), "the output")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "restarted"])
def test_the_daemon_goes(daemon, tmp_path, number):
    outputs = [f"--out=a{i}={tmp_path}/rec.{kind}" for i, kind in enumerate(KINDS)]
    names = "; ".join(f"a{i} = conj" for i in range(len(KINDS)))
    with Daemon(drain_timeout="50ms") as leaving, leaving.spawn("run", *RAW, names, "-", *outputs, **PIPES) as process:
        record(process, tmp_path)
        leaving.process.send_signal(number)
        assert process.wait(PATIENCE) == 1
        assert f"the 50000 items so far are kept in {tmp_path}/rec.cf32".encode() in process.stderr.read()
        leaving.process.wait()
    assert not list(tmp_path.glob("*partial*"))
    for kind in KINDS:
        y, said = read_back(daemon, tmp_path / f"rec.{kind}")
        assert_same_bits(y, X.conj())
        assert not said


def test_an_older_file_is_kept_too(daemon, tmp_path):
    (tmp_path / "rec.wav").write_bytes(b"older")
    with Daemon() as leaving, leaving.spawn("run", *RAW, "conj", "-", tmp_path / "rec.wav", **PIPES) as process:
        record(process, tmp_path)
        leaving.process.kill()
        leaving.process.wait()
        said = process.stderr.read().decode()
    (kept,) = tmp_path.glob("rec.partial-*.wav")
    assert f"kept in {kept}" in said and (tmp_path / "rec.wav").read_bytes() == b"older"
    assert_same_bits(read_back(daemon, kept)[0], X.conj())


@pytest.mark.parametrize("kind", KINDS)
def test_the_cli_is_killed(daemon, tmp_path, kind):
    with daemon.spawn("run", *RAW, "conj", "-", tmp_path / f"rec.{kind}", **PIPES) as process:
        record(process, tmp_path)
        (left,) = tmp_path.glob("rec.partial-*.sigmf-meta" if kind == "sigmf" else f"rec.partial-*.{kind}")
        wait_until(lambda: len(read_back(daemon, left)[0]) == len(X), "the header")
        process.kill()
    y, said = read_back(daemon, left)
    assert_same_bits(y, X.conj())
    assert not said


@pytest.mark.parametrize("kind", ["cf32", "npy", "wav", "sigmf-meta"])
def test_the_disk_fills(daemon, shredder, tmp_path, kind):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_003, 1_000_003))

    x = np.tile(X, 3)
    path = tmp_path / f"rec.{kind}"
    done = shredder.run("run", *RAW, "conj", "-", path, stdin=x.tobytes(), preexec_fn=limit, status=1)
    y = read_back(daemon, path)[0]
    assert "File too large" in done.stderr and len(y) > 100_000
    assert_same_bits(y, x[: len(y)].conj())


def test_a_run_that_gave_nothing_leaves_nothing(daemon, tmp_path):
    daemon.run("run", *RAW, "conj", "-", tmp_path / "rec.sigmf", stdin=b"\x93NUMPY" + bytes(200), status=1)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("extension", ["cf32", "csv", "sigmf"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_run_whose_reader_has_stalled(daemon, tmp_path, extension, number):
    np.tile(X, 10).tofile(tmp_path / "in")
    arguments = [*RAW, "--out-ext", extension, "conj", tmp_path / "in", "-"]
    with daemon.spawn("run", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert os.read(process.stdout.fileno(), 20_000)
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number and process.stderr.read() == b"gpudsp: interrupted\n"


def test_a_stalled_reader_costs_a_terminated_recording_nothing(daemon, tmp_path):
    arguments = [*RAW, "a = conj; a", "-", tmp_path / "rec.npy", "--out", "a=-"]
    with daemon.spawn("run", *arguments, stdout=subprocess.PIPE, **PIPES) as process:
        os.write(process.stdin.fileno(), X.tobytes()[:160_000])
        assert os.read(process.stdout.fileno(), 8)
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
    y = np.load(tmp_path / "rec.npy")
    assert len(y) > 0
    assert_same_bits(y, X[: len(y)].conj())
