"""One job over several workers, through the CLI."""

import os
import subprocess

import numpy as np
import pytest
from processes import Daemon, recording, tool, wait_until
from reference import assert_matches
from signals import noise

CHAINS = [
    "shift freq=-250k | decimate factor=10 | fm_demod deviation=75k | resample rate=48k",
    "fir cutoff=100k width=2k | stft size=1000",
    "psd size=1024 | db",
    "channelize size=64 depth=8 | power | integrate count=1000",
]
DESCRIPTION = ["--format", "cf32", "--rate", "2.4M"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("sharding") / "in.cf32"
    noise(5, 2_000_003).tofile(path)
    return path


@pytest.fixture(scope="module")
def expected(daemon, source):
    return {chain: daemon.run("run", *DESCRIPTION, chain, source, "-").stdout for chain in CHAINS}


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_same_bits_for_any_workers_and_shard_size(source, expected, workers):
    with Daemon(workers=workers, buffers=workers, workspace="512MiB") as daemon:
        for shard_size in ("20KiB", "333333", "16MiB"):
            daemon.reload(shard_size=shard_size)
            for chain in CHAINS:
                assert daemon.run("run", *DESCRIPTION, chain, source, "-").stdout == expected[chain]
        assert [device["shards"] > 10 for device in daemon.status()["devices"]] == [True] * workers


@pytest.mark.parametrize("chain", CHAINS)
def test_a_pipe_fed_in_odd_pieces_gives_the_bits_of_the_file(shredder, source, expected, chain, tmp_path):
    data = source.read_bytes()
    arguments = [*DESCRIPTION, "--latency", "100us", chain, "-", tmp_path / "out"]
    with shredder.spawn("run", *arguments, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        done = 0
        for size in [1] * 3000 + [7] * 3000 + [4096] * 300 + [100_003] * 200:
            done += os.write(process.stdin.fileno(), data[done : done + size])
    assert (done, process.returncode) == (len(data), 0)
    assert (tmp_path / "out").read_bytes() == expected[chain]


def test_a_chain_too_long_for_one_shard_is_cut_into_segments():
    chain = "decimate factor=100 | decimate factor=50 | fft size=1024"
    x = noise(0, 5_300_000)
    with Daemon(workspace="112MiB") as daemon:
        y = daemon.run("run", *DESCRIPTION, chain, "-", "-", stdin=x.tobytes()).stdout
        assert_matches(np.frombuffer(y, np.complex64).reshape(-1, 1024), chain, x)
        refusal = daemon.run("explain", *DESCRIPTION, "conj | fft size=4194304", status=2).stderr
        assert "operator 2, 'fft size=4194304'" in refusal and "32 MiB" in refusal


def test_eight_listed_gpus_get_a_worker_each_and_all_work_at_once(tmp_path):
    x = noise(0, 4_000_000)
    x.tofile(tmp_path / "in")
    with Daemon(standin="cuda", devices="auto") as daemon:
        devices = daemon.status()["devices"]
        assert [(d["id"], d["kind"], d["name"]) for d in devices] == [
            (f"cuda:{i}", "cuda", f"stand-in {i}") for i in range(8)
        ]
        assert len({device["pid"] for device in devices}) == 8

        gate = daemon.cue("gate")
        with daemon.spawn("run", *DESCRIPTION, "conj", tmp_path / "in", tmp_path / "out") as process:
            try:
                wait_until(lambda: len(list(daemon.folder.glob("busy-*"))) == 8, "eight workers in a shard each")
            finally:
                gate.unlink()
        assert process.returncode == 0
        assert (tmp_path / "out").read_bytes() == x.conj().tobytes()


@pytest.mark.recordings
def test_a_real_recording_decodes_after_resampling(daemon, tmp_path):
    description = ["--format", "cu8", "--rate", "2M", "--out-format", "cu8"]
    daemon.run("run", *description, "resample up=6 down=5", recording("adsb/modes1.bin"), tmp_path / "out")
    assert (tmp_path / "out").stat().st_size == 2 * 428_242
    command = [tool("dump1090-mutability"), "--ifile", tmp_path / "out", "--raw"]
    messages = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
    print(len(messages), "messages")
    assert abs(len(messages) - 319) <= 3
    assert messages[0] == "*8f4d2023587f345e35837e2218b2;"
