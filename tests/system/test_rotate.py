"""`run --rotate`: a series of files with no sample lost."""

import json
import os
import signal
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from files import contents, samples
from processes import PATIENCE, Daemon, wait_until
from signals import noise

pytestmark = pytest.mark.host

X = (noise(0, 25_000) / 8).astype(np.complex64)
RAW = ["--format", "cf32", "--rate", "1k"]
STARTS = ["00000000s", "00000010s", "00000020s"]


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.tofile("in.cf32")
    Path("out").mkdir()
    return Path("out")


def names(folder):
    return sorted(os.listdir(folder))


@pytest.mark.parametrize("source", ["in.cf32", "-"])
@pytest.mark.parametrize("extension", ["rf32", "npy", "wav", "flac", "sigmf", "sigmf-meta"])
def test_the_files_join_up_to_the_whole(daemon, out, source, extension):
    chain = "fir taps=0.5,0.25,0.125 | real"
    daemon.run("run", *RAW, chain, "in.cf32", f"whole.{extension}")
    done = daemon.run("run", *RAW, "--rotate", "10s", chain, source, f"out/a.{extension}", stdin=X.tobytes())
    assert [name for name in names(out) if name.endswith(extension)] == [f"a_{s}.{extension}" for s in STARTS]
    parts = [samples(daemon, out / f"a_{start}.{extension}")[0] for start in STARTS]
    assert [len(part) for part in parts] == [10_000, 10_000, 5000] and "across 3 files" in done.stderr
    assert np.array_equal(np.concatenate(parts), samples(daemon, f"whole.{extension}")[0])


@pytest.mark.parametrize(
    ("period", "rate", "second", "lengths"),
    [
        ("10min", "20", "00000600s", [12_000, 12_000, 1000]),
        ("1h", "5", "00003600s", [18_000, 7000]),
        ("12.5s", "1k", "00000012.5s", [12_500, 12_500]),
        ("100ms", "62505", "00000000.1s", [6251, 6250, 6251, 6248]),
    ],
)
def test_periods(daemon, out, period, rate, second, lengths):
    daemon.run("run", "--r", rate, "--rotate", period, "gain factor=1", "in.cf32", "out/a.cf32")
    parts = [np.fromfile(out / name, np.complex64) for name in names(out)]
    assert names(out)[1] == f"a_{second}.cf32" and [len(part) for part in parts] == lengths
    assert np.array_equal(np.concatenate(parts), X)


def test_a_tables_times_go_on(daemon, out):
    daemon.run("run", *RAW, "stft size=8 hop=100", "in.cf32", "whole.csv")
    daemon.run("run", *RAW, "--rotate", "10s", "stft size=8 hop=100", "in.cf32", "out/a.csv")
    title, *lines = Path("whole.csv").read_text().splitlines()
    tables = [(out / name).read_text().splitlines() for name in names(out)]
    assert [table[0] for table in tables] == [title] * 3
    assert [line for table in tables for line in table[1:]] == lines


def test_each_picture_is_labelled_with_its_own_times(daemon, out):
    np.tile(X[:10_000], 2).tofile("twice.cf32")
    daemon.run("run", *RAW, "--rotate", "10s", "fft size=100", "twice.cf32", "out/a.png")
    first, second = (np.asarray(pytest.importorskip("PIL.Image").open(out / name)) for name in names(out))
    assert np.array_equal(first[:, 175:], second[:, 175:]) and not np.array_equal(first[:, :160], second[:, :160])


@pytest.mark.parametrize("extension", ["sigmf-meta", "sigmf"])
def test_each_recording_has_its_own_time_and_annotations(daemon, out, extension):
    def note(start, count, label):
        return {"core:sample_start": start, "core:sample_count": count, "core:label": label}

    def read(name):
        if extension == "sigmf-meta":
            return json.loads((out / f"{name}.sigmf-meta").read_text())
        with tarfile.open(out / f"{name}.sigmf") as archive:
            return json.load(archive.extractfile(f"{name}/{name}.sigmf-meta"))

    meta = {
        "global": {"core:datatype": "cf32_le", "core:version": "1.2.0", "core:sample_rate": 1000},
        "captures": [
            {"core:sample_start": 0, "core:frequency": 1e6, "core:datetime": "2025-12-31T23:59:55.25Z"},
            {"core:sample_start": 16_000, "core:frequency": 2e6, "core:datetime": "2026-01-01T03:00:00Z"},
        ],
        "annotations": [note(100, 200, "first"), note(9000, 12_000, "long"), note(10_000, 10_000, "second")],
    }
    Path("in.sigmf-meta").write_text(json.dumps(meta))
    X.tofile("in.sigmf-data")
    daemon.run("run", "--rotate", "10s", "decimate factor=2", "in.sigmf-meta", f"out/a.{extension}")
    metas = [read(f"a_{start}") for start in STARTS]
    keys = ("core:sample_start", "core:frequency", "core:datetime")
    assert [[tuple(capture[key] for key in keys) for capture in each["captures"]] for each in metas] == [
        [(0, 1e6, "2025-12-31T23:59:55.25Z")],
        [(0, 1e6, "2026-01-01T00:00:05.250Z"), (3000, 2e6, "2026-01-01T03:00:00Z")],
        [(0, 2e6, "2026-01-01T03:00:04Z")],
    ]
    assert [each["annotations"] for each in metas] == [
        [note(50, 100, "first"), note(4500, 500, "long")],
        [note(0, 5000, "long"), note(0, 5000, "second")],
        [note(0, 500, "long")],
    ]
    assert metas[2]["captures"][0]["core:global_index"] == 10_000
    pytest.importorskip("sigmf.sigmffile").fromfile(str(out / f"a_{STARTS[1]}.{extension}")).validate()


@pytest.mark.parametrize("ending", ["kill", "daemon"])
def test_finished_files_get_their_names_at_once_and_survive(out, ending):
    with Daemon() as daemon:
        arguments = [*RAW, "--rotate", "10s", "gain factor=1", "-", "out/a.cf32"]
        with daemon.spawn("run", *arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdin.write(X.tobytes())
            process.stdin.flush()
            wait_until(lambda: any(path.stat().st_size == 40_000 for path in out.glob("*20s.partial*")), "the third")
            assert names(out)[:2] == [f"a_{start}.cf32" for start in STARTS[:2]]
            (process if ending == "kill" else daemon.process).send_signal(signal.SIGKILL)
            assert process.wait(PATIENCE) != 0
            assert ending == "kill" or b"25000 items so far are kept in out/a_00000020s.cf32" in process.stderr.read()
    assert b"".join((out / name).read_bytes() for name in names(out)) == X.tobytes()


def test_a_failure_keeps_the_finished_files_of_a_file_too(daemon, out):
    (out / "a_00000020s.cf32").mkdir()
    done = daemon.run("run", *RAW, "--rotate", "10s", "gain factor=1", "in.cf32", "out/a.cf32", status=1)
    assert "a_00000020s.cf32" in done.stderr
    assert b"".join((out / name).read_bytes() for name in names(out)[:2]) == X[:20_000].tobytes()


def test_with_split(daemon, out):
    daemon.run("run", *RAW, "--rotate", "10s", "--split", "shift", "shift freq=0,100", "in.cf32", "out/{}.cf32")
    assert names(out) == [f"{hz}_{start}.cf32" for hz in (0, 100) for start in STARTS]
    assert np.array_equal(np.fromfile(out / "0_00000010s.cf32", np.complex64), X[10_000:20_000])


def test_with_many_inputs(daemon, out):
    X[:12_000].tofile("b.cf32")
    daemon.run("run", *RAW, "--rotate", "10s", "conj", "in.cf32", "b.cf32", "--out-dir", "out")
    assert names(out) == [f"b_{start}.npy" for start in STARTS[:2]] + [f"in_{start}.npy" for start in STARTS]


def test_an_output_that_cannot_be_cut_is_written_whole(daemon, out):
    chain = "a = conj; s = psd size=16; gain factor=1"
    options = ["--rotate", "10s", "--out", "a=out/a.npy", "--out", "s=out/s.csv"]
    assert daemon.run("run", *RAW, *options, chain, "in.cf32", "-").stdout == X.tobytes()
    assert names(out) == [f"a_{start}.npy" for start in STARTS] + ["s.csv"]


def test_an_earlier_series(daemon, out):
    arguments = ["run", *RAW, "--rotate", "10s", "conj"]
    daemon.run(*arguments, "in.cf32", "out/a.cf32")
    before = contents(out)
    assert "does not replace a series" in daemon.run(*arguments, "-", "out/a.cf32", stdin=b"\0" * 80, status=2).stderr
    assert contents(out) == before
    X[:100].tofile("short.cf32")
    assert "a_00000010s.cf32, and any after it" in daemon.run(*arguments, "short.cf32", "out/a.cf32").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--rate 1k --rotate 10 conj in.cf32 out/a.wav", "not a time such as"),
        ("--rate 1k --rotate 0s conj in.cf32 out/a.wav", "not a time such as"),
        ("--rate 1k --rotate 10us conj in.cf32 out/a.wav", "shorter than one of its items"),
        ("--rotate 1s conj in.cf32 out/a.cf32", "give --rate"),
        ("--rate 1k --rotate 1s conj in.cf32 -", "a pipe or a device"),
        ("--rate 1k --rotate 1s --part 0/2 conj in.cf32 out/a.cf32", "cannot go with --rotate"),
        ("--rate 1k --rotate 1s @sum in.cf32 out/a.csv", "one result for the whole input"),
        ("--rate 1k --rotate 10s conj out/a_00000020s.cf32 out/a.cf32", "it is the input too"),
        ("--rate 1k --rotate 10s conj in.cf32 out/a.cf32 --in b=out/a_00000020s.cf32", "it is the input too"),
    ],
)
def test_refusals(daemon, out, arguments, message):
    Path("sum").write_text("psd size=16")
    X.tofile(out / "a_00000020s.cf32")
    assert message in daemon.run("run", *arguments.split(), status=2).stderr
    assert contents(out) == {"a_00000020s.cf32": X.tobytes()}


def test_each_filterbank_has_its_own_start(daemon, out):
    meta = {
        "global": {"core:datatype": "cf32_le", "core:version": "1.2.0", "core:sample_rate": 1000},
        "captures": [{"core:sample_start": 0, "core:frequency": 1e6, "core:datetime": "2026-01-01T00:00:00Z"}],
    }
    Path("in.sigmf-meta").write_text(json.dumps(meta))
    X.tofile("in.sigmf-data")
    daemon.run("run", "--rotate", "10s", "psd size=20 average=1", "in.sigmf-meta", "out/a.fil")
    days = [np.frombuffer((out / name).read_bytes().partition(b"tstart")[2][:8])[0] for name in names(out)]
    assert (np.array(days) - 61041) * 86400 == pytest.approx([0, 10, 20], abs=1e-3)
