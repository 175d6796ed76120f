"""The command line: files, pipes, and what it says when something is wrong."""

import io
import json
import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from processes import GPUDSP, PREFIX, TEST_PROGRAMS, Daemon, gpudsp, recording, resident_bytes, wait_until
from reference import assert_matches, assert_same_bits
from signals import noise

RAW = ["--format", "cf32", "--rate", "1M"]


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


def saved(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "taps"),
    [
        (b"0.5\n-1\n2e0\n", [0.5, -1, 2]),
        (b"\xef\xbb\xbfTaps\r\n0.5\r\n-1\r\n\r\n2", [0.5, -1, 2]),
        (b"# a filter\n[0.5, -1,  2,]  % three\n", [0.5, -1, 2]),
        (b'"0.5";"-1";"2";;\r', [0.5, -1, 2]),
        (b" (1.0e+00-2.0e+00j)\n (0+1j)\n", [1 - 2j, 1j]),
        (b"1 - 2i   3 + 0i", [1 - 2j, 3]),
        (saved(np.int64([[1], [-2]])), [1, -2]),
        (saved(np.array([1j, 2], ">c8")), [1j, 2]),
    ],
)
def test_coefficient_files(daemon, tmp_path, content, taps):
    (tmp_path / "my taps").write_bytes(content)
    impulse = np.eye(len(taps) + 1, dtype=np.complex64)[0].tobytes()
    done = daemon.run("run", *RAW, "fir taps=@'my taps'", "-", "-", stdin=impulse, cwd=tmp_path)
    assert np.frombuffer(done.stdout, np.complex64).tolist() == [*taps, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no numbers"),
        (b"1\n2\nthree\n", "line 3: 'three'"),
        (b"nan\n1\n", "line 1: 'nan'"),
        (b"\xe2\x88\x921\n2\n", "line 1"),
        (b"0,5;0,25\n", "decimal mark"),
        (b"0,5\n0,25\n", "several rows and columns"),
        (b"1,,2\n", "missing"),
        (b",1,2\n", "missing"),
        (b"1,(0.5),2\n", "negative"),
        (b"1\n#DIV/0!\n2\n", "line 2: '#DIV/0!'"),
        (b"1,#N/A,2\n", "'#N/A'"),
        (b"50%\n25%\n", "'50%'"),
        (b"1e999\n", "not a finite"),
        ("1\n2\n".encode("utf-16"), "UTF-16"),
        (saved(np.ones(9))[:-1], "shorter"),
    ],
)
def test_bad_coefficient_files(daemon, tmp_path, content, cause):
    (tmp_path / "h").write_bytes(content)
    assert cause in daemon.run("explain", *RAW, "fir taps=@h", status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("", "empty"),
        ("conj | | conj", "stage 2 is empty"),
        (
            "conj | decimat factor=2",
            "stage 2, 'decimat factor=2': unknown operator 'decimat'; did you mean 'decimate'?",
        ),
        ("decimate factr=2", "did you mean 'factor'?"),
        ("decimate 2", "factor=2"),
        ("decimate", "factor=N is missing"),
        ("decimate factor=2 factor=3", "twice"),
        ("decimate factor=2.5", "whole number"),
        ("decimate factor=0", "whole number"),
        ("decimate factor=2 power", "'|' is missing"),
        ("decimate factor=1M", "past the limit"),
        ("resample rate=44100.123456", "round the rate"),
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
    ("arguments", "cause"),
    [
        (["conj", "in", "out"], "--format"),
        (["--format", "cf16", "conj", "in", "out"], "unknown sample format 'cf16'"),
        (["--format", "cf32", "psd size=8", "in", "out"], "--rate"),
        ([*RAW, "--out-format", "ri16", "conj", "in", "out"], "output is complex"),
        ([*RAW, "--out-format", "ci16", "power", "in", "out"], "output is real"),
        ([*RAW, "--rate", "-1", "conj", "in", "out"], "--rate"),
        ([*RAW, "--chanels", "2", "conj", "in", "out"], "did you mean '--channels'?"),
        ([*RAW, "--latency", "20", "conj", "in", "out"], "20ms"),
        ([*RAW, "decimate", "factor=2", "in", "out"], "in quotes"),
        ([*RAW, "conj", "absent", "out"], "absent: cannot open"),
        ([*RAW, "conj", ".", "out"], "folder"),
        ([*RAW, "conj", "in", "./in"], "the input too"),
        ([*RAW, "conj", "in", "absent/out"], "cannot create"),
        ([*RAW, "conj", "in", "out.wav"], "not supported"),
        (["--format", "cf32", "--axes", "channel,time", "conj", "wide.npy", "out"], "holds rf64_le"),
        (["conj", "short.npy", "out"], "cut short"),
        (["conj", "wide.npy", "out"], "transposed"),
        (["--axes", "time", "conj", "wide.npy", "out"], "2 axes"),
    ],
)
def test_bad_options_and_files(daemon, tmp_path, arguments, cause):
    files = {"in": bytes(80), "out": b"older", "short.npy": saved(np.ones(9))[:-1], "wide.npy": saved(np.ones((2, 99)))}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert cause in daemon.run("run", *arguments, status=2, cwd=tmp_path).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_failed_write_leaves_the_older_file(daemon, tmp_path):
    (tmp_path / "out").write_bytes(b"older")
    arguments = [*RAW, "--priority", "live", "conj", "/dev/zero", tmp_path / "out"]
    with daemon.spawn("run", *arguments, stderr=subprocess.PIPE) as process:
        wait_until(lambda: any(path.stat().st_size > 100 for path in tmp_path.iterdir()), "some output")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
        assert b"cannot write" in process.stderr.read()
    assert process.returncode == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]


def test_ctrl_c_finishes_a_live_recording(daemon, tmp_path):
    x = noise(0, 1000)
    with daemon.spawn("run", *RAW, "conj", "-", tmp_path / "out.npy", stdin=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), x.tobytes())
        wait_until(lambda: any(path.stat().st_size > x.nbytes for path in tmp_path.iterdir()), "the output")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert_same_bits(np.load(tmp_path / "out.npy"), x.conj())


def test_naming_a_redirected_stdout_appends_to_it(daemon, tmp_path):
    (tmp_path / "in").write_bytes(saved(np.float32([1])))
    (tmp_path / "out").write_bytes(b"older")
    with open(tmp_path / "out", "ab") as out:
        assert daemon.spawn("run", "conj", tmp_path / "in", "/dev/stdout", stdout=out).wait() == 0
    assert (tmp_path / "out").read_bytes() == b"older" + np.float32([1]).tobytes()


def test_a_closed_pipe_ends_quietly(daemon):
    with daemon.spawn("run", *RAW, "conj", "/dev/zero", "-", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert len(process.stdout.read(1000)) == 1000
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_long_pipe_runs_in_the_memory_of_a_short_one(daemon):
    with daemon.spawn("run", *RAW, "integrate count=all", "-", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as p:
        peaks = []
        for mebibytes in (200, 600):
            for _ in range(mebibytes):
                p.stdin.write(bytes(1 << 20))
            peaks.append(resident_bytes(p.pid, "VmHWM"))
        assert p.communicate()[0] == bytes(8)
    assert peaks[1] - peaks[0] < 4 << 20


def test_latency_below_the_look_ahead_is_warned_of(daemon):
    assert "look-ahead of 65.535 ms" in daemon.run("run", *RAW, "--latency", "20ms", "fft size=65536", "-", "-").stderr


def test_explain(daemon):
    text = daemon.run(
        "explain", "--format", "cu8", "--rate", "2.4M", "decimate factor=10 | psd size=64"
    ).stdout.decode()
    for fact in ("240 kHz", "201 taps", "look-ahead  100", "freq 64", "the whole record", "rf32_le"):
        assert fact in text


def test_bench_reports_each_workload(daemon):
    rows = json.loads(daemon.run("bench", "--json", "--size", "8MiB", "--rounds", "1", "psd", "conj").stdout)
    assert [(row["name"], row["format"]) for row in rows] == [("psd", "ci8"), ("conj", "cf32_le")]
    has_gpu = daemon.status()["devices"][0]["kind"] == "cuda"
    assert all((row["share_of_ceiling"] is not None) == has_gpu for row in rows)


def test_named_chains():
    chains = {"wbfm": {"chain": "decimate factor=10 | fm_demod deviation=75k", "format": "cf32", "rate": "2.4M"}}
    x = noise(0, 5000)
    with Daemon(chains=chains) as daemon:
        for rate, options in ((2.4e6, []), (1e6, ["--rate", "1M"])):
            y = np.frombuffer(daemon.run("run", *options, "wbfm", "-", "-", stdin=x.tobytes()).stdout, np.float32)
            assert_matches(y, chains["wbfm"]["chain"], x, rate)
        assert "did you mean 'wbfm'?" in daemon.run("explain", "wbf", status=2).stderr


def test_a_named_socket_that_is_absent_is_an_error(tmp_path):
    assert "cannot connect" in gpudsp("run", "--socket", tmp_path / "s", *RAW, "conj", "-", "-", status=1).stderr


@pytest.fixture
def no_daemon():
    if os.path.exists("/run/gpudsp/gpudsp.sock"):
        pytest.skip("this host has a daemon on the default socket")
    return {**os.environ, "GPUDSP_SOCKET": "", "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}"}


def test_with_no_daemon_a_private_one_serves_and_ends(no_daemon):
    x = noise(0, 100)
    command = [GPUDSP, "run", *RAW, "conj", "-", "-"]
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen(command, env=no_daemon, **pipes) as process:
        # The daemon and its workers share this stderr, so it ends only when all of them have.
        output, messages = process.communicate(x.tobytes(), timeout=120)
    assert (process.returncode, output) == (0, x.conj().tobytes())
    assert b"started a private one" in messages


def test_the_example_finds_its_tone(no_daemon):
    done = subprocess.run([TEST_PROGRAMS / "find_tone"], env=no_daemon, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("a tone at 250000 Hz")
