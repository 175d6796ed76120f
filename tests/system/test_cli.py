"""The command line: files, pipes, and what it says when something is wrong."""

import json
import os
import pty
import resource
import signal
import subprocess

import numpy as np
import pytest
from files import RAW, contents, samples, saved
from processes import GPUDSP, PREFIX, ROOT, TEST_PROGRAMS, Daemon, gpudsp, resident_bytes, wait_until
from reference import assert_matches, assert_same_bits
from signals import noise


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["conj", "in", "out"], "--format"),
        (["--format", "cf24", "conj", "in", "out"], "unknown sample format 'cf24'"),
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
        ([*RAW, "conj", "in", "out.mat"], "cannot be written"),
        ([*RAW, "--out-format", "ci16", "conj", "in", "out.cu8"], "its name says cu8"),
        ([*RAW, "correlate template=@wide.npy", "in", "wide.npy"], "the chain's coefficients"),
        ([*RAW, "conj", "x.mp3", "out"], ".mp3 files cannot be read"),
        ([*RAW, "conj", "in", "short.npy", "out"], "--out-dir"),
        ([*RAW, "--out-ext", "csv", "conj", "in", "out"], "--out-ext is for"),
        ([*RAW, "--out-ext", "npz", "conj", "in", "-"], "cannot be written"),
        ([*RAW, "--out-ext", "wave2", "conj", "in", "-"], "'wave2' is not"),
        (["--format", "rf32", "--iq", "conj", "in", "out"], "in pairs"),
        (["--format", "cf32", "--axes", "channel,time", "conj", "wide.npy", "out"], "holds rf64_le"),
        (["conj", "short.npy", "out"], "cut short"),
        (["conj", "wide.npy", "out"], "transposed"),
        (["--axes", "time", "conj", "wide.npy", "out"], "2 axes"),
    ],
)
def test_bad_options_and_files(daemon, tmp_path, arguments, cause):
    files = {
        "in": bytes(80),
        "x.mp3": b"",
        "out": b"older",
        "short.npy": saved(np.ones(9))[:-1],
        "wide.npy": saved(np.ones((2, 99))),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert cause in daemon.run("run", *arguments, status=2, cwd=tmp_path).stderr
    assert contents(tmp_path) == files


@pytest.mark.parametrize(
    ("name", "stored", "value"),
    [
        ("x.cu8", np.uint8([192, 64]), 0.5 - 0.5j),
        ("X.CS8", np.int8([64, -64]), 0.5 - 0.5j),
        ("x.Cs16", np.int16([16384, -16384]), 0.5 - 0.5j),
        ("x.cf32", np.float32([1, 2]), 1 + 2j),
        ("x.cfile", np.float32([1, 2]), 1 + 2j),
    ],
)
def test_a_raw_file_is_known_by_its_extension_both_ways(daemon, tmp_path, name, stored, value):
    stored.tofile(tmp_path / name)
    assert samples(daemon, tmp_path / name, dtype=np.complex64)[0].tolist() == [value]
    daemon.run("run", "gain factor=1", name, f"out.{name}", cwd=tmp_path)
    assert (tmp_path / f"out.{name}").read_bytes() == stored.tobytes()


@pytest.mark.parametrize("extension", ["cf32", "npy", "wav", "flac", "sigmf-meta", "sigmf", "csv", "png"])
@pytest.mark.parametrize("room", [0, 3000])
def test_a_full_disk_leaves_the_older_file(daemon, tmp_path, extension, room):
    files = {"in": (noise(0, 2000) / 8).tobytes(), f"out.{extension}": b"older"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    arguments = ["--format", "cf32", "--rate", "48k", "conj", "-", f"out.{extension}"]
    with daemon.spawn("run", *arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE, cwd=tmp_path) as process:
        wait_until(lambda: daemon.status()["jobs"] and len(list(tmp_path.iterdir())) > 2, "the job")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room))
        assert b"cannot write out" in process.communicate(files["in"])[1]
    assert process.returncode == 1
    assert {name: content for name, content in contents(tmp_path).items() if ".partial-" not in name} == files


@pytest.mark.parametrize("extension", ["npy", "wav", "sigmf-meta", "sigmf"])
def test_ctrl_c_finishes_a_live_recording(daemon, tmp_path, extension):
    x, path = noise(0, 1000), tmp_path / f"out.{extension}"
    with daemon.spawn("run", *RAW, "conj", "-", path, stdin=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), x.tobytes())
        wait_until(lambda: any(path.stat().st_size >= x.nbytes for path in tmp_path.iterdir()), "the output")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert_same_bits(samples(daemon, path, "--iq", dtype=np.complex64)[0], x.conj())
    assert not list(tmp_path.glob(".*"))


def test_a_terminated_recording_is_kept_but_does_not_pass_for_a_success(daemon, tmp_path):
    with daemon.spawn("run", *RAW, "conj", "-", tmp_path / "out", stdin=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), bytes(80))
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.iterdir()), "the output")
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert (tmp_path / "out").stat().st_size == 80


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_the_older_file(daemon, tmp_path):
    with open(tmp_path / "in.cu8", "wb") as sparse:
        sparse.truncate(1 << 42)
    (tmp_path / "out").write_bytes(b"older")
    terminal, device = pty.openpty()
    shown = b""
    with daemon.spawn("run", "integrate count=all", "in.cu8", "out", stderr=device, cwd=tmp_path) as process:
        while b"left" not in shown:
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
        while not shown.endswith(b"\n"):
            shown += os.read(terminal, 1000)
    os.close(terminal)
    os.close(device)
    assert process.returncode == -signal.SIGINT
    assert b"% [" in shown and b"MB/s" in shown and shown.endswith(b"\r\x1b[Kgpudsp: interrupted\r\n")
    assert sorted(os.listdir(tmp_path)) == ["in.cu8", "out"] and (tmp_path / "out").read_bytes() == b"older"


def test_stdout_has_only_data_and_stderr_one_line(daemon):
    done = daemon.run("run", *RAW, "conj", "-", "-", stdin=bytes(80))
    assert len(done.stdout) == 80
    assert done.stderr.startswith("gpudsp: 10 items in, 10 out (cf32_le at 1 MHz)") and done.stderr.count("\n") == 1


@pytest.mark.host
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("gpudsp ru", {"run"}),
        ("gpudsp run --out-", {"--out-format", "--out-dir", "--out-ext"}),
        ("gpudsp status --out-", set()),
        ("gpudsp run --priority l", {"live"}),
        ("gpudsp run --format = cf", {"cf16", "cf32", "cf64"}),
        ("gpudsp ops deci", {"decimate"}),
        ("gpudspd -", {"--config", "--socket", "--log", "--check", "--version", "--help"}),
        ("gpudspd --log =", {"syslog", "stderr"}),
        ("gpudspd --config -", set()),
    ],
)
def test_bash_completion(daemon, line, offered):
    program, *words = line.split()
    script = f"""source {ROOT}/client/cli/gpudsp.bash; source {ROOT}/daemon/gpudspd.bash
        COMP_WORDS=({line}); COMP_CWORD={len(words)}; _{program} {program}; echo "${{COMPREPLY[@]}}" """
    env = {**os.environ, "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}", "GPUDSP_SOCKET": str(daemon.socket)}
    assert set(subprocess.check_output(["bash", "-c", script], env=env, text=True).split()) == offered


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


@pytest.mark.parametrize(
    ("chain", "bound"),
    [("shift freq=1k | decimate factor=64", "the link"), ("shift freq=1k:100k:1k | decimate factor=64", "arithmetic")],
)
def test_explain_says_what_binds_a_chain(daemon, chain, bound):
    text = daemon.run("explain", "--format", "ci16", "--rate", "1M", chain).stdout.decode()
    assert f"on a GPU, {bound} binds it" in text
