"""Running as a service: the socket, signals, systemd, syslog and metrics."""

import grp
import os
import re
import signal
import socket
import subprocess

import pytest
from binding import ENDED, READABLE, Buffer, Client, Error, Stream, raw
from processes import GPUDSPD, PATIENCE, PREFIX, ROOT, Daemon, is_running, tool, wait_until
from signals import noise

pytestmark = pytest.mark.host


def datagram_socket(path):
    receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    receiver.bind(str(path))
    receiver.settimeout(PATIENCE)
    return receiver


def test_a_live_socket_is_left_alone_and_a_stale_one_replaced():
    group = grp.getgrgid(os.getegid()).gr_name
    with Daemon(socket_mode="0640", socket_group=group) as daemon:
        second = subprocess.run([GPUDSPD, "--config", daemon.config], capture_output=True, text=True, check=False)
        assert second.returncode == 1 and "already listening" in second.stderr
        assert daemon.status()["clients"] == 1
        daemon.process.kill()
        daemon.process.wait()
        assert daemon.socket.is_socket()
        daemon.start()
        assert daemon.status()["clients"] == 1 and daemon.socket.stat().st_mode & 0o777 == 0o640


def test_a_file_is_not_taken_for_a_stale_socket(tmp_path):
    (tmp_path / "s").write_text("mine")
    done = subprocess.run([GPUDSPD, "--socket", tmp_path / "s"], capture_output=True, text=True, check=False)
    assert "not a socket" in done.stderr and (tmp_path / "s").read_text() == "mine"


def test_sigterm_lets_jobs_finish_and_takes_no_more():
    x = noise(0, 10)
    with Daemon() as daemon, Client(daemon.socket) as client:
        pid, stream = client.status()["devices"][0]["pid"], Stream(client.plan("conj"))
        daemon.process.terminate()
        daemon.wait_for_log("stopping")
        assert not daemon.socket.exists()
        with pytest.raises(Error, match="shutting down"):
            client.run("conj", x)
        stream.write(raw(x))
        stream.finish()
        assert daemon.process.wait(PATIENCE) == 0 and not is_running(pid)
        assert stream.wait(READABLE) == READABLE and stream.read().tobytes() == x.conj().tobytes()


def test_sigterm_does_not_lose_results_that_are_waiting_to_be_read():
    with Daemon() as daemon, Client(daemon.socket) as client:
        plan, buffer = client.plan("conj"), Buffer(client, 16)
        os.kill(pid := client.status()["devices"][0]["pid"], signal.SIGSTOP)
        client.submit(*[plan.job(length=1, input=buffer.region(), output=buffer.region(8))] * 20_000)
        wait_until(lambda: daemon.status()["jobs"] == 20_000)
        os.kill(pid, signal.SIGCONT)
        wait_until(lambda: daemon.status()["jobs"] == 0)
        daemon.process.terminate()
        daemon.wait_for_log("stopping")
        assert sum(client.finish().items for _ in range(20_000)) == 20_000


def test_draining_is_bounded_even_with_a_hung_worker():
    with Daemon(drain_timeout="100ms", shard_timeout="1000s") as daemon, Client(daemon.socket) as client:
        os.kill(client.status()["devices"][0]["pid"], signal.SIGSTOP)
        stream = Stream(client.plan("conj"))
        stream.write(raw(noise(0, 10)))
        wait_until(lambda: client.status()["devices"][0]["held"])
        daemon.process.terminate()
        with pytest.raises(Error, match="shut down before"):
            stream.wait(ENDED)
        assert daemon.process.wait(PATIENCE) == 0


def test_socket_activation():
    launcher = [tool("systemd-socket-activate"), "--seqpacket", "--listen", "{socket}"]
    with Daemon(launcher=launcher, wait=False, socket="/nonexistent/unused") as daemon:
        daemon.wait_for_log("Listening on")
        assert "ready" not in daemon.log()
        x = noise(0, 10)
        assert daemon.run("run", "--format", "cf32", "conj", "-", "-", stdin=x.tobytes()).stdout == x.conj().tobytes()
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE) == 0 and daemon.socket.exists()


def test_readiness_waits_for_a_warm_worker_and_the_watchdog_is_fed(tmp_path):
    environment = {"NOTIFY_SOCKET": str(tmp_path / "n"), "WATCHDOG_USEC": "90000", "GPUDSP_STANDIN": str(tmp_path)}
    (tmp_path / "unopenable").touch()
    with datagram_socket(tmp_path / "n") as systemd, Daemon(standin="cpu", wait=False, env=environment) as daemon:
        assert {systemd.recv(100) for _ in range(10)} == {b"WATCHDOG=1"}
        (tmp_path / "unopenable").unlink()
        wait_until(lambda: systemd.recv(100) == b"READY=1", "readiness")
        assert daemon.status()["devices"][0]["state"] == "ready"
        daemon.process.terminate()
        wait_until(lambda: systemd.recv(100) == b"STOPPING=1", "the notice of stopping")


@pytest.fixture
def launcher(tmp_path):
    """Gives the daemon tmp_path as its /dev."""
    unshare = [tool("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
        pytest.skip("user namespaces are not allowed here")
    (tmp_path / "null").touch()
    script = f'mount --bind /dev/null {tmp_path}/null && mount --rbind {tmp_path} /dev && exec "$@"'
    return [*unshare, "sh", "-c", script, "sh"]


def test_falling_back_from_an_unusable_gpu_is_never_silent(tmp_path, launcher):
    (tmp_path / "nvidiactl").touch()
    with Daemon(launcher=launcher, devices="auto") as daemon:
        assert {device["kind"] for device in daemon.status()["devices"]} == {"cpu"}
        for text in (daemon.log(), daemon.status()["notice"], daemon.run("status").stdout.decode()):
            assert "GPU is installed but cannot be used" in text


def test_a_line_arrives_at_syslog(tmp_path, launcher):
    with datagram_socket(tmp_path / "log") as syslog, Daemon(launcher=launcher, wait=False, log={}) as daemon:
        line = wait_until(lambda: b"ready, with" in (received := syslog.recv(2000)) and received)
        assert re.match(rf"<29>.* gpudspd\[{daemon.process.pid}\]: ready, with 1 of 1", line.decode())


@pytest.fixture
def units(tmp_path):
    service = (ROOT / "systemd/gpudspd.service.in").read_text().replace("@CMAKE_INSTALL_PREFIX@", str(PREFIX))
    (tmp_path / "gpudspd.service").write_text(service)
    (tmp_path / "gpudspd.socket").write_text((ROOT / "systemd/gpudspd.socket").read_text())
    return [tmp_path / "gpudspd.service", tmp_path / "gpudspd.socket"]


def test_the_units_verify(units):
    command = [tool("systemd-analyze"), "verify", "--recursive-errors=yes", *units]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "gpudspd" not in done.stderr, done.stderr


def test_the_service_is_hardened(units):
    report = subprocess.check_output([tool("systemd-analyze"), "security", "--offline=yes", units[0]], text=True)
    exposure = float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1])
    print("exposure", exposure)
    assert exposure <= 2.5


def test_status_and_metrics():
    with Daemon(workers=2) as daemon, Client(daemon.socket) as client:
        client.run("conj", noise(0, 1000), priority=1)
        Stream(client.plan("conj"))
        status = daemon.status()
        assert (status["clients"], status["jobs"]) == (2, 1) and status["shared_bytes"] > 0
        assert [c["jobs"] for c in status["connections"] if c["pid"] == os.getpid()] == [1]
        assert sum(device["bytes"] for device in status["devices"]) == 16000
        assert re.search(r"^cpu +ready +\d+ ", daemon.run("status").stdout.decode(), re.MULTILINE)

        metrics = daemon.run("status", "--prometheus").stdout
        assert b'gpudsp_jobs_total{outcome="done"} 1\n' in metrics
        assert b'gpudsp_batch_duration_seconds_bucket{priority="live",le="+Inf"} 1\n' in metrics
        subprocess.run([tool("promtool"), "check", "metrics"], input=metrics, check=True)
