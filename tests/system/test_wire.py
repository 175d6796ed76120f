"""The wire protocol, spoken from docs/protocol.md without the library, rightly and wrongly."""

import contextlib
import errno
import fcntl
import mmap
import os
import random
import socket
import struct

import numpy as np
import pytest
from binding import Client
from processes import Daemon, descriptor_count, wait_until
from reference import assert_same_bits
from signals import noise

HELLO, BUFFER_ADD, PLAN_ADD, JOB_START, JOB_FEED, QUERY = 1, 2, 4, 7, 8, 10
REPLY, ERROR, PROGRESS, DONE = 128, 129, 130, 131


def padded(data):
    return data + bytes(-len(data) % 8)


def message(kind, id=0, body=b"", tail=b"", flags=0):
    return struct.pack("<HHHHQ", kind, flags, len(body), len(tail), id) + padded(body) + padded(tail)


def ask(connection, packet, *fds):
    """Gives the type, body and tail of the first answer."""
    socket.send_fds(connection, [packet], fds)
    answer = connection.recv(32768)
    kind, _, body, tail, _ = struct.unpack_from("<HHHHQ", answer)
    return kind, answer[16:][:body], answer[16 + body + -body % 8 :][:tail]


def memfd(size, seals=fcntl.F_SEAL_SHRINK):
    fd = os.memfd_create("test", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    return fd


def greeted(daemon):
    connection = daemon.connect()
    assert ask(connection, message(HELLO, 1, b"gdsp\7\0\0\0")) == (REPLY, b"gdsp\1\0\0\0", b"")
    return connection


def plan_message(id, chain=b"conj\0", arrays=0):
    return message(
        PLAN_ADD, id, struct.pack("<16s16sddIIII", b"cf32", b"", 0, 0, 1, 0, len(chain), arrays), padded(chain)
    )


def job_message(id, length, stream=0):
    return message(JOB_START, id, struct.pack("<Q6q6QII", 3, length, 1, 0, -1, 0, -1, 2, 0, 80, 2, 80, 80, 0, stream))


@pytest.fixture
def prepared(daemon):
    """A connection with buffer 2 and plan 3, and a view of the buffer."""
    with greeted(daemon) as connection:
        fd = memfd(160)
        assert ask(connection, message(BUFFER_ADD, 2, flags=1), fd)[0] == REPLY
        assert ask(connection, plan_message(3))[0] == REPLY
        yield connection, np.frombuffer(mmap.mmap(fd, 160), np.complex64)
        os.close(fd)


def test_a_whole_job(prepared):
    connection, samples = prepared
    samples[:10] = noise(0, 10)
    assert ask(connection, job_message(4, 10)) == (DONE, struct.pack("<iIqqq", 0, 0, 10, 0, 0), b"")
    assert_same_bits(samples[10:], samples[:10].conj())


def test_a_job_with_two_inputs_and_two_outputs(daemon):
    def port(name, format=b""):
        return struct.pack("<32s16s16sddIIQ", name, format, b"", 0, 0, 1 if format else 0, 0, 0)

    chain = b"sum = expr x + ref; conj\0"
    ports = port(b"in", b"cf32") + port(b"ref", b"cf32") + port(b"sum") + port(b"")
    plan = struct.pack("<16s16sddIIII16sHHI", b"", b"", 0, 0, 0, 0, len(chain), 0, b"", 2, 2, len(ports) // 4)
    job = struct.pack("<Q6q6QIIHHI", 3, 10, 1, 0, -1, 0, -1, 2, 0, 80, 2, 160, 80, 0, 0, 1, 1, 48)
    further = struct.pack("<3q3Q", 10, 0, -1, 2, 80, 80) + struct.pack("<3q3Q", 0, 0, -1, 2, 240, 80)
    fd = memfd(320)
    samples = np.frombuffer(mmap.mmap(fd, 320), np.complex64).reshape(4, 10)
    samples[:2] = noise(0, (2, 10))
    with daemon.connect() as connection:
        hello = b"gdsp" + struct.pack("<IQ", 1, 1 | 1 << 63)
        assert ask(connection, message(HELLO, 1, hello)) == (REPLY, b"gdsp" + struct.pack("<IQQ", 1, 15, 0), b"")
        assert ask(connection, message(BUFFER_ADD, 2, flags=1), fd)[0] == REPLY
        assert ask(connection, message(PLAN_ADD, 3, plan, padded(chain) + ports))[0] == REPLY
        for tail, succeeds in [(further[:48], False), (further, True)]:
            kind, body, _ = ask(connection, message(JOB_START, 4, job, tail))
            assert (kind, body[:4] == bytes(4)) == (DONE, succeeds)
        assert ask(connection, job_message(5, 10))[1][:4] != bytes(4)
    os.close(fd)
    assert_same_bits(samples[2:], np.stack([samples[0] + samples[1], samples[0].conj()]))


@pytest.mark.parametrize(("valid", "consumed"), [(11, 0), (-1, 0), (0, 1), (2**63 - 1, 0), (0, -(2**63))])
def test_wrong_counters_fail_their_stream(prepared, valid, consumed):
    connection, _ = prepared
    assert ask(connection, job_message(4, -1, stream=1))[0] == PROGRESS
    kind, body, _ = ask(connection, message(JOB_FEED, 4, struct.pack("<qqQ", valid, consumed, 0)))
    assert (kind, struct.unpack_from("<i", body)[0]) == (DONE, -errno.ERANGE)


@pytest.mark.parametrize(
    ("packet", "make_fd", "cause"),
    [
        (message(99), None, b"does not know message type 99"),
        (message(BUFFER_ADD, 9), None, b"no descriptor"),
        (message(BUFFER_ADD, 9, flags=1), lambda: memfd(4096, 0), b"not sealed"),
        (message(BUFFER_ADD, 9, flags=1), lambda: os.open("/dev/null", os.O_RDWR), b"not a memfd"),
        (message(BUFFER_ADD, 9, flags=1), lambda: memfd(8, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE), b"writable"),
        (message(BUFFER_ADD, 9, flags=1), lambda: memfd(1 << 50), b"shared_memory"),
        (message(BUFFER_ADD, 2, flags=1), lambda: memfd(4096), b"already in use"),
        (message(PLAN_ADD, 9, flags=2), lambda: memfd(4096), b"not sealed"),
        (plan_message(9, b"conj"), None, b"malformed"),
        (plan_message(9, arrays=1), None, b"malformed"),
        (message(JOB_START, 9), None, b"does not have"),
    ],
    ids=lambda _: "",
)
def test_bad_requests_are_refused_and_the_connection_lives(prepared, packet, make_fd, cause):
    connection, _ = prepared
    fds = [make_fd()] if make_fd else []
    kind, _, text = ask(connection, packet, *fds)
    for fd in fds:
        os.close(fd)
    assert kind in (ERROR, DONE) and cause in text
    assert ask(connection, job_message(4, 10))[1][:4] == bytes(4)


@pytest.mark.parametrize(
    "packet", [b"x", message(QUERY, 1, bytes(32))[:-8], bytes(40000)], ids=["short", "cut", "long"]
)
def test_broken_framing_ends_the_connection(daemon, packet):
    with greeted(daemon) as connection:
        connection.send(packet)
        assert connection.recv(100) == b""


def test_nothing_is_served_before_the_greeting(daemon):
    with daemon.connect() as connection:
        assert b"hello" in ask(connection, plan_message(1))[2]
        assert connection.recv(100) == b""


def test_mutated_requests_and_extra_descriptors_leak_nothing():
    rng = random.Random(0)
    fd = memfd(160)
    with Daemon() as daemon:
        before = descriptor_count(daemon.process.pid)
        for _ in range(300):
            with greeted(daemon) as connection, contextlib.suppress(BrokenPipeError, ConnectionResetError):
                ask(connection, message(BUFFER_ADD, 2, flags=1), fd, fd, fd)
                ask(connection, plan_message(3))
                for id in range(4, 14):
                    packet = bytearray(job_message(id, 10, id % 2) + message(JOB_FEED, id, bytes(24)))
                    for _ in range(rng.randint(1, 3)):
                        packet[rng.randrange(len(packet))] = rng.choice([0, 1, 2, 63, 127, 255])
                    socket.send_fds(connection, [packet], [fd] * rng.randrange(3))
        daemon.wait_until_unused()
        # One more is the plan, which stays cached.
        wait_until(lambda: descriptor_count(daemon.process.pid) == before + 1, "the descriptors to be closed")
        assert daemon.status()["devices"][0]["restarts"] == 0
    os.close(fd)


def test_queries_cannot_be_piled_up(daemon):
    with greeted(daemon) as connection:
        connection.send(message(QUERY, 5, b"status") * 3)
        assert connection.recv(32768).count(b"read the answer to one query") == 2


def test_a_client_that_stops_reading_delays_no_one(daemon):
    with greeted(daemon) as deaf:
        deaf.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for id in range(10**6):
                deaf.send(message(QUERY, id, b"ops"))
        with Client(daemon.socket) as other:
            assert other.run("conj", np.complex64([1j])) == -1j
