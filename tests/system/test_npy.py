"""NumPy's files, in and out."""

import os
import subprocess

import numpy as np
import pytest
from files import RAW
from processes import recording, resident_bytes
from reference import assert_matches, assert_same_bits
from signals import noise


@pytest.fixture
def run_npy(daemon, tmp_path):
    def run(x, chain, *options):
        np.save(tmp_path / "in.npy", x)
        daemon.run("run", *options, chain, tmp_path / "in.npy", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


@pytest.mark.parametrize("shape", [(0,), (5000,), (5000, 1), (5000, 3)])
def test_npy_in_and_out(run_npy, shape):
    x = noise(0, shape)
    assert_matches(run_npy(x, "stft size=16"), "stft size=16", x)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<c8", ">c16", "<i2", ">i4", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_variants_give_the_same_values(run_npy, dtype, order):
    values = np.arange(-60, 60).reshape(40, 3)
    scale = 2.0 ** (8 * np.dtype(dtype).itemsize - 1) if np.dtype(dtype).kind == "i" else 1
    assert np.array_equal(run_npy(np.array(values, dtype, order=order), "conj"), values / scale)


def test_npy_of_version_2_with_a_long_header(daemon, tmp_path):
    header = b"{'shape': (2L,), 'fortran_order': False, 'descr': '<f4'}".ljust(70_000) + b"\n"
    data = np.float32([1, 2]).tobytes()
    (tmp_path / "in.npy").write_bytes(b"\x93NUMPY\2\0" + len(header).to_bytes(4, "little") + header + data)
    assert daemon.run("run", "conj", tmp_path / "in.npy", "-").stdout == data


@pytest.mark.parametrize("axes", ["record,time,channel", "channel,record,time", "time,channel,record"])
@pytest.mark.parametrize("length", [50, 400_000])
def test_npy_axes(run_npy, client, axes, length):
    x = noise(0, (5, length, 2))
    stored = x.transpose([["record", "time", "channel"].index(name) for name in axes.split(",")]).copy()
    chain = "psd size=8 scaling=spectrum"
    assert_same_bits(run_npy(stored, chain, "--axes", axes), client.run(chain, x, records=True))


def test_npy_of_integer_pairs_is_complex_both_ways(run_npy):
    pairs = np.int16([[1, 2], [3, -4]])
    assert run_npy(pairs, "conj", "--format", "ci16", "--out-format", "ci16").tolist() == [[1, -2], [3, 4]]


def test_npy_from_a_pipe_of_unknown_length(daemon, tmp_path):
    x = noise(0, 1000)
    daemon.run("run", *RAW, "frame size=7", "-", tmp_path / "out.npy", stdin=x.tobytes())
    assert_same_bits(np.load(tmp_path / "out.npy"), x[:994].reshape(-1, 7))


@pytest.mark.recordings
def test_npy_files_that_others_wrote(daemon):
    for name in ("python3", "win64python2", "rel_breitwigner_pdf_sample_data_ROOT"):
        path = recording(f"npy/{name}.npy")
        assert daemon.run("run", "conj", path, "-").stdout == np.load(path).astype(np.float32).tobytes()
    path = recording("npy/stable-loc-scale-sample-data.npy")
    assert "named fields" in daemon.run("run", "conj", path, "-", status=2).stderr


def test_iq_pairs_the_columns(run_npy):
    assert run_npy(np.float32([[1, 2], [3, 4]]), "conj", "--iq").tolist() == [1 - 2j, 3 - 4j]


@pytest.mark.host
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((25_000, 2048), "time,record"),
        ((10_000_000, 3), "time,record"),
        ((5, 7_000_001), "channel,time"),
        ((37, 1001, 3, 401), "rx,time,record,sample"),
    ],
)
def test_a_large_array_in_another_order_takes_constant_memory(daemon, tmp_path, shape, axes):
    x = np.resize(noise(0, 1_000_003, False), shape)
    np.save(tmp_path / "in.npy", x)
    names = axes.split(",")
    wanted = x.transpose(np.argsort([{"record": 0, "time": 1}.get(name, 2) for name in names], kind="stable"))
    arguments = ["--axes", axes, "gain factor=1", tmp_path / "in.npy", "-"]
    with daemon.spawn("run", *arguments, stdout=subprocess.PIPE) as process:
        most = process.stdout.read(x.nbytes - 1_000_000)
        held = resident_bytes(process.pid, "RssAnon") + resident_bytes(process.pid, "RssFile")
        assert most + process.stdout.read() == wanted.tobytes()
    assert held < 80 << 20


@pytest.mark.parametrize("axes", ["channel,time", "time,channel"])
@pytest.mark.parametrize(("size", "status", "words"), [(1000, 1, b"become shorter"), (1 << 30, 0, b"grew while")])
def test_a_file_that_changes_its_size_in_a_run_is_reported(shredder, tmp_path, axes, size, status, words):
    np.save(tmp_path / "in.npy", np.zeros((2, 5_000_000) if axes == "channel,time" else (5_000_000, 2), "f4"))
    arguments = ["--axes", axes, "select index=0 | frame size=1 hop=50", tmp_path / "in.npy", "-"]
    with shredder.spawn("run", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert os.read(process.stdout.fileno(), 4)
        os.truncate(tmp_path / "in.npy", size)
        assert words in process.communicate()[1] and process.returncode == status
