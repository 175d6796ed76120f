"""gpudsp run --out-dir."""

import os
import signal
import subprocess

import numpy as np
import pytest
from processes import wait_until
from reference import assert_matches
from scipy.io import wavfile
from signals import noise

CHAIN = "resample rate=4k"


def test_each_file_is_run_as_it_is_and_a_bad_one_stops_no_other(daemon, tmp_path):
    inputs = {
        f"take {i}.5": (8000 * (1 + i % 2), noise(i, (3000 * i + 9, 1 + i % 3), False).squeeze()) for i in range(11)
    }
    for name, (rate, x) in inputs.items():
        wavfile.write(tmp_path / f"{name}.wav", rate, x)
    (tmp_path / "bad.wav").write_bytes(b"RIFF")
    np.save(tmp_path / "rateless.npy", np.ones(9))
    arguments = [CHAIN, "absent.wav", *sorted(os.listdir(tmp_path)), "--out-dir", "a/b", "--out-ext", "npy"]
    lines = daemon.run("run", *arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert [line.split(": ")[1] for line in lines] == [
        "absent.wav",
        "bad.wav",
        "rateless.npy",
        "3 of 14 files were not done",
    ]
    assert len(os.listdir(tmp_path / "a/b")) == len(inputs)
    for name, (rate, x) in inputs.items():
        assert_matches(np.load(tmp_path / f"a/b/{name}.npy"), CHAIN, x, rate)


def test_files_are_under_way_together(daemon, tmp_path):
    for name in ("a.cu8", "b.cu8", "c.cu8", "d.cu8", "e.cu8"):
        with open(tmp_path / name, "wb") as sparse:
            sparse.truncate(1 << 42)
    arguments = ["integrate count=all", *tmp_path.iterdir(), "--out-dir", tmp_path / "out"]
    with daemon.spawn("run", *arguments, stderr=subprocess.PIPE) as process:
        wait_until(lambda: daemon.status()["jobs"] == 4, "four jobs at once")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b"gpudsp: interrupted: 5 of 5 files were not done\n"
    assert (process.returncode, os.listdir(tmp_path / "out")) == (-signal.SIGINT, [])


def test_both_files_of_a_sigmf_pair_are_one_input(daemon, tmp_path):
    daemon.run("run", "--format", "cu8", "conj", "-", "x.sigmf-meta", stdin=b"ab", cwd=tmp_path)
    done = daemon.run("run", "conj", *os.listdir(tmp_path), "--out-dir", "out", "--out-ext", ".cu8", cwd=tmp_path)
    assert "1 files" in done.stderr
    assert (tmp_path / "out/x.cu8").read_bytes() == b"ab"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x.cu8", "x.npy", "--out-dir", "."], "would both become ./x.npy"),
        (["x.npy", "--out-dir", "."], "the input too"),
        (["x.npy", "--out-dir", "x.cu8"], "cannot create the folder"),
        (["-", "--out-dir", "."], "has no name"),
    ],
)
def test_nothing_is_overwritten(daemon, tmp_path, arguments, cause):
    np.save(tmp_path / "x.npy", np.ones(3))
    (tmp_path / "x.cu8").write_bytes(b"ab")
    assert cause in daemon.run("run", "conj", *arguments, status=2, cwd=tmp_path).stderr
    assert sorted(os.listdir(tmp_path)) == ["x.cu8", "x.npy"] and np.load(tmp_path / "x.npy").dtype == float
