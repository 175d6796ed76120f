"""The configuration: reading it, reloading it, and the limits that it sets."""

import errno
import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from binding import ENDED, READABLE, Buffer, Client, Error, Stream, raw
from processes import GPUDSPD, ROOT, Daemon
from reference import assert_same_bits
from signals import noise


def check(tmp_path, content):
    (tmp_path / "c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [GPUDSPD, "--check", "--config", tmp_path / "c.yaml"]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_shipped_file_and_its_examples_pass_however_they_are_saved(tmp_path, encoding):
    text = (ROOT / "config/gpudspd.yaml").read_text().replace("\n#  ", "\n  ").replace("\n", "\r\n")
    assert "\n  wbfm" in text
    assert check(tmp_path, text.encode(encoding)).returncode == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("buffers: 2\nshard_sise: 1MiB", "line 2: unknown key 'shard_sise'; did you mean 'shard_size'?"),
        ("\n\nshard_size: lots", "line 3: shard_size: 'lots' is not a size"),
        ("shard_size: 16M", "not a size"),
        ("buffers: 0", "line 1: buffers"),
        ("buffers: 1\nbuffers: 2", "line 2: 'buffers' is already set on line 1"),
        ("buffers: [1]", "single value"),
        ("buffers:2", "space after each colon"),
        ("\nworkspace: 1MiB", "line 2: workspace: it must be at least 112 MiB"),
        ("shard_timeout: 5m", "such as 500ms"),
        ("socket_mode: 999", "octal"),
        ("socket_group: no-such-group", "no group"),
        ("devices:\n  - cpu\n  - gpu0", "line 3: devices: 'gpu0'"),
        ("devices: []", "empty"),
        ("limits:\n  per_user:\n    job: 1", "line 3: unknown key 'job'"),
        ("log:\n\tlevel: info", "line 2"),
        ("sources:\n  share: [root, no-such-user]", "line 2: there is no user 'no-such-user'"),
        ("sources:\n  listen: group:no-such-group", "line 2: there is no group"),
        ("sources:\n  listen: [group: root]", "with no space"),
        ("sources:\n  publish:", "write all, none"),
        ("log: {level: loud}", "choose from error"),
        ("chains:\n  a: {chain: decimate, format: cu8}", "line 2: a: operator 1, 'decimate': factor=N is missing"),
        ("chains:\n  a: {chain: conj}", "format"),
        ("chains:\n  fft: {chain: conj, format: cu8}", "as an operator is"),
        ("workspace: 112MiB\nchains:\n  a: {chain: fft size=4194304, format: cu8}", "line 3: a: operator 1"),
        ("limits: &a {per_user: *a}", "unknown key 'per_user'"),
        ("buffers: 1\n---\nbuffers: 2", "second document"),
        ("log: " + "[" * 100_000, "nesting"),
        ("#" * 2**20 + "\n", "limit of 1 MiB"),
        (b"\n# caf\xe9\n", "line 2"),
    ],
    ids=lambda text: str(text)[:30],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, cause):
    done = check(tmp_path, text)
    assert done.returncode == 2 and cause in done.stderr, done.stderr


@pytest.mark.parametrize("chain", ["power | integrate count=20k", "decimate factor=50 | decimate factor=50"])
def test_rings_that_were_measured_before_a_reload_still_serve(chain):
    x = noise(0, 100_000)
    with Daemon(shard_size="16KiB") as daemon, Client(daemon.socket) as client:
        plan = client.plan(chain)
        expected, sizes = plan.batch(x), plan.measure(length=-1)
        daemon.reload(shard_size="16MiB")
        assert client.plan(chain).measure(length=-1).least_input_ring > sizes.best_input_ring
        out = Buffer(client, sizes.best_output_ring).region()
        for size in (sizes.least_input_ring, sizes.best_input_ring):
            assert_same_bits(plan.stream(x, lambda: 1000, input=Buffer(client, size).region(), output=out), expected)


def test_reloading_keeps_jobs_and_applies_what_it_can():
    x = noise(0, 10)
    with Daemon() as daemon, Client(daemon.socket) as client:
        stream = Stream(client.plan("conj"))
        daemon.reload(limits={"jobs": 1}, chains={"mine": {"chain": "power", "format": "cf32"}}, buffers=3)
        assert "'buffers' needs a restart" in daemon.log() and "'devices'" not in daemon.log()

        daemon.configure(limits={"jobs": "many"}, chains={})
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("the old configuration stays in force")
        with pytest.raises(Error, match="limits.jobs: 1"):
            client.run("mine", x)

        stream.write(raw(x))
        stream.finish()
        stream.wait(READABLE)
        assert stream.read().tobytes() == x.conj().tobytes()
        assert stream.wait(ENDED) == ENDED

        daemon.reload(limits={}, log={"to": "stderr", "level": "debug"})
        with pytest.raises(Error, match="unknown operator 'mine'"):
            client.plan("mine")
        daemon.run("ops", "line\nbreak", status=2)
        assert "unknown operator 'line break'" in daemon.log()


TAKERS = {
    "clients": (3, lambda daemon, client: Client(daemon.socket)),
    "buffers": (2, lambda daemon, client: Buffer(client, 1)),
    "shared_memory": (2500, lambda daemon, client: Buffer(client, 1000)),
    "plans": (2, lambda daemon, client: client.plan("conj")),
    "plan_memory": (700_000, lambda daemon, client: client.plan("fft size=65536 window=hann")),
}


@pytest.mark.host
@pytest.mark.parametrize("scope", ["", "per_user."])
@pytest.mark.parametrize("name", TAKERS)
def test_past_a_limit_comes_a_refusal_that_names_it(name, scope):
    limit, take = TAKERS[name]
    with (
        Daemon(limits={"per_user": {name: limit}} if scope else {name: limit}) as daemon,
        Client(daemon.socket) as client,
    ):
        held = [take(daemon, client), take(daemon, client)]
        with pytest.raises(Error, match=f"limits.{scope}{name}: ") as caught:
            take(daemon, client)
        assert caught.value.errno == errno.EDQUOT
        (held[0].close if name == "clients" else held[0].destroy)()
        client.status()
        take(daemon, client)


@pytest.mark.host
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_one_user_at_the_limit_does_not_stop_another():
    with Daemon(socket_mode="0666", limits={"per_user": {"buffers": 1}}) as daemon, Client(daemon.socket) as first:
        Buffer(first, 1)
        os.seteuid(65534)
        try:
            second = Client(daemon.socket)
        finally:
            os.seteuid(0)
        with second:
            Buffer(second, 1)
            assert [connection["uid"] for connection in first.status()["connections"]] == [0, 65534]
            with pytest.raises(Error, match="per_user.buffers"):
                Buffer(second, 1)


@pytest.mark.host
def test_a_thousand_connected_clients_are_all_served():
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with Daemon(workers=2) as daemon:
        clients = [Client(daemon.socket) for _ in range(1000)]
        buffers = [Buffer(client, 16) for client in clients]
        for i, (client, buffer) in enumerate(zip(clients, buffers)):
            buffer.bytes.view(np.complex64)[0] = i * 1j
            client.submit(client.plan("conj").job(length=1, input=buffer.region(), output=buffer.region(8)))
        assert daemon.status()["clients"] == 1001
        for i, (client, buffer) in enumerate(zip(clients, buffers)):
            client.finish()
            assert buffer.bytes.view(np.complex64)[1] == -i * 1j
            client.close()
        daemon.wait_until_unused()


@pytest.mark.host
def test_clients_cannot_take_the_descriptors_that_workers_need():
    with Daemon(launcher=["prlimit", "--nofile=256"]) as daemon, Client(daemon.socket) as client:
        plan, buffer = client.plan("conj"), Buffer(client, 16)
        with pytest.raises(Error, match="RLIMIT_NOFILE"):
            for _ in range(256):
                Buffer(client, 1)
        client.submit(plan.job(length=1, input=buffer.region(), output=buffer.region(8)))
        assert client.finish().items == 1


@pytest.mark.host
def test_a_size_that_lacks_its_unit_is_a_warning():
    with Daemon(limits={"shared_memory": 75}) as daemon:
        checked = subprocess.run(
            [GPUDSPD, "--check", "--config", daemon.config], capture_output=True, text=True, check=True
        )
        assert all("shared_memory: 75 is that many bytes" in text for text in (checked.stderr, daemon.log()))
