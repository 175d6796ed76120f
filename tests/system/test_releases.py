"""What was written for a release, or stored by it, still works; and today's clients work with its daemon."""

import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import gpudsp
import numpy as np
import pytest
from files import RAW
from processes import GPUDSPD, LIBRARY, PREFIX, Daemon
from reference import assert_matches, assert_same_bits
from releases import RELEASES, build_release
from signals import noise

pytestmark = [pytest.mark.host, pytest.mark.timeout(900)]

X = noise(0, 200_000)
CHAIN = "shift freq=-250k | decimate factor=10 | fir taps=1,2j,3 | stft size=64"


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return build_release(request.param)


@pytest.fixture(scope="module")
def old_daemon(release):
    with Daemon(program=release.prefix / "bin/gpudspd", shard_size="64KiB") as running:
        yield running


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.tofile("x.cf32")
    return tmp_path


@pytest.fixture(params=["release", "today"])
def either(request, release, old_daemon, daemon):
    """Runs the release's CLI with its daemon, or today's with today's: the test is right only if both pass."""
    if request.param == "release":
        return lambda *arguments, **options: release.run(old_daemon, *arguments, **options)
    return lambda *arguments, **options: daemon.run(*arguments, **options).stdout


# ---- Its clients, today's daemon and library ----


def test_its_cli(release, shredder):
    release.run(shredder, "run", "--rate", "1M", CHAIN, "x.cf32", "out.npy")
    assert_matches(np.load("out.npy"), CHAIN, X)
    assert release.run(shredder, "run", *RAW, CHAIN, "-", "-", input=X.tobytes()) == np.load("out.npy").tobytes()
    for i in range(2):
        release.run(shredder, "run", "--part", f"{i}/2", "--rate", "1M", CHAIN, "x.cf32", "parts.npy")
    assert_same_bits(np.load("parts.npy"), np.load("out.npy"))
    assert b"[time, freq 64]" in release.run(shredder, "explain", *RAW, CHAIN)
    assert b"ready" in release.run(shredder, "status")


def test_its_example(release, daemon):
    env = {**os.environ, "GPUDSP_SOCKET": str(daemon.socket), "LD_PRELOAD": str(LIBRARY)}
    said = subprocess.check_output([release.prefix / "libexec/gpudsp-tests/find_tone"], env=env, text=True)
    assert said.startswith("a tone at 250000 Hz")


def test_its_python_package_and_structs_pass_its_own_tests(release):
    command = [sys.executable, "-m", "pytest", "-q", "tests/system/test_python.py", "tests/system/test_api.py"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    subprocess.run(command, cwd=release.source, env={**env, "GPUDSP_TEST_PREFIX": str(PREFIX)}, check=True)


# ---- Today's clients, its daemon ----


def test_todays_cli(old_daemon):
    Path("chain").write_text(CHAIN)
    old_daemon.run("run", "--rate", "1M", "@chain", "x.cf32", "out.sigmf-meta")
    piped = old_daemon.run("run", *RAW, CHAIN, "-", "-", stdin=X.tobytes()).stdout
    assert piped == Path("out.sigmf-data").read_bytes()
    assert_matches(np.frombuffer(piped, np.complex64).reshape(-1, 64), CHAIN, X)
    assert b"rings of" in old_daemon.run("explain", *RAW, CHAIN).stdout


def test_todays_example(old_daemon):
    env = {**os.environ, "GPUDSP_SOCKET": str(old_daemon.socket)}
    said = subprocess.check_output([PREFIX / "libexec/gpudsp-tests/find_tone"], env=env, text=True)
    assert said.startswith("a tone at 250000 Hz")


def test_todays_python_package(old_daemon):
    with gpudsp.Client(old_daemon.socket) as client:
        y = client.run(CHAIN, X, rate=1e6)
        assert_matches(y, CHAIN, X)
        assert y.coords["freq"][32] == 250e3
        plan = client.plan(CHAIN, np.complex64, rate=1e6)
        assert_same_bits(np.concatenate(list(plan.map(np.split(X, 8)))), y)
        assert_same_bits(client.run("conj", client.run("conj", X.reshape(-1, 2))), X.reshape(-1, 2))


@pytest.mark.parametrize(
    "options",
    [{"inputs": {"ref": X}}, {"outputs": ("in",)}, {"axes": "time,rx"}],
    ids=lambda options: next(iter(options)),
)
def test_a_new_feature_is_refused_by_name(old_daemon, options):
    with gpudsp.Client(old_daemon.socket) as client, pytest.raises(gpudsp.Error, match="older release") as caught:
        client.run("conj", X.reshape(-1, 1) if "axes" in options else X, **options)
    assert caught.value.errno == errno.EOPNOTSUPP


def test_arrays_on_a_gpu_are_refused(old_daemon, xp):
    with gpudsp.Client(old_daemon.socket) as client, pytest.raises(gpudsp.Error, match="older release"):
        client.run("conj", xp.asarray(X))


def test_sources_and_switches_are_refused(old_daemon):
    with gpudsp.Client(old_daemon.socket) as client:
        plan = client.plan("conj", "cf32")
        for call in (
            lambda: client.plan("conj", "source:radio"),
            lambda: client.source("radio", "cf32"),
            lambda: plan.stream(source="radio"),
            lambda: plan.stream().switch(plan),
        ):
            with pytest.raises(gpudsp.Error, match="older release"):
                call()
        assert client.sources() == {}


def test_a_new_feature_in_the_cli_is_refused_and_writes_nothing(old_daemon):
    assert "older release" in old_daemon.run("run", "conj", "x.cf32", "y", "--in", "ref=x.cf32", status=1).stderr
    assert "unknown operator 'expr'" in old_daemon.run("run", "expr x", "x.cf32", "y", status=2).stderr
    assert os.listdir() == ["x.cf32"]


# ---- What it stored ----


def test_its_configuration(release, folder):
    text = (release.source / "config/gpudspd.yaml").read_text()
    chains = "chains:\n  fm:\n    chain: decimate factor=10 | fm_demod deviation=75k\n    format: cu8\n    rate: 2.4M\n"
    (folder / "used.yaml").write_text(text[: text.index("\nchains:") + 1] + chains)
    for program in (release.prefix / "bin/gpudspd", GPUDSPD):
        for path in (release.source / "config/gpudspd.yaml", folder / "used.yaml"):
            assert "warning" not in subprocess.check_output([program, "--check", "--config", path], text=True)


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf", "a.npy", "a.wav", "a.flac", "a.rf32"])
@pytest.mark.parametrize("chain", ["real | gain factor=0.1", "psd size=4 average=10"])
def test_its_output_files(release, old_daemon, daemon, name, chain):
    release.run(old_daemon, "run", "--rate", "48k", "--center", "5M", chain, "x.cf32", name)
    release.run(old_daemon, "run", "gain db=3", name, "then.sigmf-meta")
    daemon.run("run", "gain db=3", name, "now.sigmf-meta")
    assert Path("now.sigmf-data").read_bytes() == Path("then.sigmf-data").read_bytes() != b""
    then, now = (json.loads(Path(f"{when}.sigmf-meta").read_text()) for when in ("then", "now"))
    del then["global"]["core:extensions"], then["global"]["core:recorder"]  # which have version numbers
    assert now["captures"] == then["captures"] and now["global"].items() >= then["global"].items()


# ---- What it accepted, which newer syntax could have taken over ----


@pytest.mark.parametrize("name", ["agc", "tune", "expr", "repeat"])
def test_a_configured_chain_hides_a_newer_operator(release, name):
    for program in (release.prefix / "bin/gpudspd", GPUDSPD):
        with Daemon(program=program, chains={name: {"chain": "conj", "format": "cf32"}}) as daemon:
            assert daemon.run("run", name, "x.cf32", "-").stdout == X.conj().tobytes()


@pytest.mark.parametrize("name", ["a;b.txt", "h#1.txt", "#h.txt", "a=b.txt"])
def test_an_arrays_name_may_hold_newer_punctuation(either, name):
    Path(name).write_text("2\n")
    assert either("run", f"fir taps=@{name} | conj", "x.cf32", "-") == (2 * X.conj()).tobytes()


@pytest.mark.parametrize("command", ["run", "explain", "bench", "status"])
def test_every_option_may_be_cut_as_short_as_before(release, old_daemon, daemon, command):
    flags = re.findall(r"^  (--[a-z-]+)( [^ ])?", release.run(old_daemon, command, "--help").decode(), re.M)
    assert len(flags) >= 5
    for flag, takes_a_value in flags:
        for prefix in (flag[:end] for end in range(3, len(flag))):
            if sum(other.startswith(prefix) for other, _ in flags) > 1:
                continue
            if takes_a_value:  # an empty one is refused under the flag's whole name
                assert f"{flag}: " in daemon.run(command, f"{prefix}=", status=2).stderr
            else:
                daemon.run(command, prefix, "--help")


def test_short_options_work(either):
    X.view(np.float32).tofile("pairs")
    options = ["--f", "rf32", "--ch", "2", "--i", "--r", "1M", "--l", "20ms", "--q"]
    assert either("run", *options, "conj", "pairs", "-") == X.conj().tobytes()
    assert b"ci16_le" in either("explain", "--f", "cf32", "--out", "ci16", "conj")


@pytest.mark.parametrize("keyword", ["inputs", "outputs", "axes"])
def test_a_newer_keyword_is_an_array_if_the_chain_says_so(daemon, keyword):
    with gpudsp.Client(daemon.socket) as client:
        assert_same_bits(client.plan(f"fir taps=@{keyword}", "cf32", **{keyword: [2]})(X), 2 * X)
        if keyword != "axes":  # which run() always had
            assert_same_bits(client.run(f"fir taps=@{keyword}", X, **{keyword: np.array([2.0])}), 2 * X)


def test_a_name_wins_over_a_position(either):
    found = either("run", "frame size=2 name=1 | frame size=5 | select axis=1 index=0", "x.cf32", "-")
    assert found == X[::2].tobytes()


@pytest.mark.parametrize(("source", "target"), [("source:a.cf32", "o{}.cf32"), ("a=b.cf32", "c=d.cf32")])
def test_a_files_name_may_look_like_newer_syntax(either, source, target):
    X.tofile(source)
    either("run", "conj", source, target)
    assert Path(target).read_bytes() == X.conj().tobytes()


@pytest.mark.parametrize("extension", ["dada", "fil", "c16"])
def test_raw_samples_may_have_the_name_of_a_newer_kind(either, extension):
    X.tofile(f"x.{extension}")
    assert either("run", "--format", "cf32", "conj", f"x.{extension}", "-") == X.conj().tobytes()
