"""A failing device costs nobody anything."""

import errno
import os
import signal
import subprocess

import numpy as np
import pytest
from binding import ENDED, Client, Error, Stream
from processes import KIND, Daemon, is_running, wait_until
from reference import assert_same_bits
from signals import noise

CHAIN = "shift freq=1k | decimate factor=3 | psd size=4096 hop=256 | db"
X = noise(0, 1_000_000)


def restarts(daemon):
    return sum(device["restarts"] for device in daemon.status()["devices"])


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("cue", ["sticky", "total-kill"])
def test_a_fault_within_a_shard_changes_no_bit(client, workers, cue):
    with Daemon(workers, standin=KIND, shard_size="8KiB") as daemon, Client(daemon.socket) as victim:
        daemon.cue(cue)
        assert_same_bits(victim.run(CHAIN, X), client.run(CHAIN, X))
        assert restarts(daemon) == 1 and daemon.status()["retries"] >= 1


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "shard_timeout")])
def test_a_lone_worker_that_is_killed_or_hangs_is_replaced(client, tmp_path, number, cause):
    X.tofile(tmp_path / "in")
    with Daemon(standin=KIND, shard_timeout="1s", shard_size="1MiB") as daemon:
        pid, gate = daemon.status()["devices"][0]["pid"], daemon.cue("gate")
        arguments = ["--format", "cf32", "--rate", "1M", CHAIN, tmp_path / "in", "-"]
        with daemon.spawn("run", *arguments, stdout=subprocess.PIPE) as process:
            wait_until(lambda: list(daemon.folder.glob("busy-*")), "a shard")
            os.kill(pid, number)
            gate.unlink()
            assert process.stdout.read() == client.run(CHAIN, X).tobytes()
        assert not is_running(pid)
        assert cause in daemon.status()["devices"][0]["last_failure"]


def test_a_shard_that_keeps_killing_workers_fails_only_its_own_job(client, tmp_path):
    X.tofile(tmp_path / "in")
    with Daemon(standin=KIND, shard_size="16KiB") as daemon:
        gate = daemon.cue("gate")
        arguments = ["--format", "cf32", "--rate", "1M", CHAIN, tmp_path / "in", "-"]
        with (
            daemon.spawn("run", *arguments, stdout=subprocess.PIPE) as innocent,
            daemon.spawn("run", "--channels", "13", *arguments, stderr=subprocess.PIPE) as poisonous,
        ):
            wait_until(lambda: daemon.status()["jobs"] == 2, "both jobs")
            gate.unlink()
            assert innocent.stdout.read() == client.run(CHAIN, X).tobytes()
            assert b"took down its worker" in poisonous.stderr.read()
        assert (innocent.returncode, poisonous.returncode) == (0, 1)
        assert restarts(daemon) == 5
        daemon.wait_until_unused()


def test_a_device_that_cannot_come_back_fails_jobs_and_is_tried_again():
    with Daemon(standin=KIND) as daemon, Client(daemon.socket) as client:
        broken = daemon.cue("unopenable")
        daemon.cue("sticky")
        for _ in range(2):
            with pytest.raises(Error, match="no device is working.*fallen off the bus") as caught:
                client.run("conj", X)
            assert caught.value.errno == errno.ENODEV
        assert daemon.status()["devices"][0]["state"] == "failed"
        broken.unlink()
        daemon.wait_for_workers()
        assert_same_bits(client.run("conj", X), X.conj())


def test_the_others_carry_on_without_a_failed_device():
    with Daemon(devices=["cuda:999", "cpu"]) as daemon, Client(daemon.socket) as client:
        assert [device["state"] for device in daemon.status()["devices"]] == ["failed", "ready"]
        assert_same_bits(client.run("conj", X), X.conj())


def test_running_out_of_device_memory_fails_one_plan():
    with Daemon(standin=KIND) as daemon, Client(daemon.socket) as client:
        with pytest.raises(Error, match="too little free memory"):
            client.run("conj", noise(0, (10, 17)))
        assert client.run("conj", np.complex64([1j])) == -1j
        assert restarts(daemon) == 0


def test_when_the_daemon_dies_its_workers_end_and_clients_hear_at_once():
    with Daemon(workers=2) as daemon, Client(daemon.socket) as client:
        pids = [device["pid"] for device in daemon.status()["devices"]]
        stream = Stream(client.plan("conj"))
        with daemon.spawn("run", "--format", "cf32", "conj", "-", "-", stdin=subprocess.PIPE) as waiting:
            wait_until(lambda: daemon.status()["jobs"] == 2, "both jobs")
            os.kill(pids[0], signal.SIGSTOP)
            daemon.process.kill()
            with pytest.raises(Error, match="daemon has gone"):
                stream.wait(ENDED)
            assert waiting.wait(60) == 1
        wait_until(lambda: not any(map(is_running, pids)), "the workers to end")
        daemon.process.wait()


def test_a_heavy_job_on_little_data_is_still_cut_into_short_shards():
    with Daemon(shard_timeout="2s") as daemon, Client(daemon.socket) as client:
        chain = "channelize size=2 depth=2M | integrate count=all"
        stream = Stream(client.plan(chain, format="rf32"), length=65536)
        stream.write(np.zeros(4 * 65536, np.uint8))
        wait_until(lambda: client.status()["devices"][0]["shards"] > 0, "the first shard")
        stream.close()
        assert client.run("conj", np.complex64([1j])) == -1j
