"""libgpudsp's promises, and a client's mistakes."""

import ctypes as c
import errno
import select
import subprocess

import numpy as np
import pytest
from binding import ENDED, I64, POINTER, READABLE, Buffer, Client, Error, Region, Result, Stream, check, lib, raw
from processes import KIND, PREFIX, SANITIZED, Daemon, tool, wait_until
from reference import assert_same_bits
from signals import noise


def batch_of(client, chain, x, **values):
    plan = client.plan(chain)
    source, target = Buffer(client, x.nbytes), Buffer(client, x.nbytes)
    source.bytes[:] = raw(x)
    return plan.job(length=len(x), input=source.region(), output=target.region(), **values), plan, source, target


def test_each_batch_gives_one_result_with_its_tag(client):
    x = noise(0, 3000)
    _, plan, source, target = batch_of(client, "conj", x)
    client.submit(
        *(plan.job(length=1, input=source.region(8 * i), output=target.region(8 * i), tag=i) for i in range(3000))
    )
    assert sorted(client.finish().tag for _ in x) == list(range(3000))
    assert_same_bits(target.bytes.view(np.complex64), x.conj())
    with pytest.raises(Error, match="no batch is outstanding"):
        client.wait()


def test_a_buffer_that_small_jobs_keep_using_gives_the_same_bits(client):
    x = noise(0, 3000)
    plan, source, target = client.plan("fft size=1024"), Buffer(client, 50_000), Buffer(client, 50_000)
    expected = plan.batch(x).tobytes()
    for offset in range(400):
        source.bytes[offset:][: x.nbytes] = raw(x)
        client.submit(plan.job(length=len(x), input=source.region(offset), output=target.region(2 * offset)))
        client.finish()
        assert target.bytes[2 * offset :][: len(expected)].tobytes() == expected


def test_the_descriptor_is_readable_exactly_while_a_result_waits(client):
    job, *_ = batch_of(client, "conj", noise(0, 10))
    fd = check(lib.gpudsp_fd(client.handle))
    assert not select.select([fd], [], [], 0)[0]
    client.submit(job)
    wait_until(lambda: client.status()["jobs"] == 0)  # which takes the result off the socket
    assert select.select([fd], [], [], 0)[0]
    assert client.wait(0).status == 0
    assert not select.select([fd], [], [], 0)[0]


@pytest.mark.parametrize("length", [0, 5, 15_000_000])
def test_the_one_call_form(client, length):
    x = noise(0, length)
    plan, y, result = client.plan("conj"), np.empty_like(x), Result()
    arguments = [plan.handle, POINTER(x.ctypes.data), I64(length), POINTER(y.ctypes.data)]
    assert lib.gpudsp_run(*arguments, I64(length - 1), None) == -errno.ERANGE
    check(lib.gpudsp_run(*arguments, I64(length), c.byref(result)))
    assert result.items == length
    assert_same_bits(y, x.conj())


@pytest.mark.parametrize("side", ["input", "output"])
@pytest.mark.parametrize(("offset", "size"), [(4089, 8), (0, 8192), (2**64 - 8, 16), (0, 4088)])
def test_regions_out_of_bounds_are_refused_and_the_next_job_works(client, side, offset, size):
    job, plan, source, target = batch_of(client, "conj", noise(0, 512))
    bad = plan.job(length=512, input=source.region(), output=target.region())
    setattr(bad, side, (source if side == "input" else target).region(offset, size))
    client.submit(bad)
    assert client.wait().status == -errno.ERANGE and side.encode() in client.result.message
    client.submit(job)
    assert client.finish().items == 512


def test_regions_may_share_a_buffer_and_be_unaligned_but_not_overlap(client):
    x = noise(0, 100)
    plan, buffer = client.plan("conj"), Buffer(client, 2000)
    buffer.bytes[3:803] = raw(x)
    client.submit(plan.job(length=100, input=buffer.region(3), output=buffer.region(802)))
    assert b"overlap" in client.wait().message
    client.submit(plan.job(length=100, input=buffer.region(3), output=buffer.region(803)))
    client.finish()
    assert buffer.bytes[803:1603].tobytes() == x.conj().tobytes()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"length": -1}, "known length"),
        ({"length": -2}, "negative"),
        ({"length": 2**62}, "2\\^62"),
        ({"records": 2**61}, "2\\^62"),
        ({"output_first": -1}, "negative"),
        ({"input_first": 1}, "needs the input from item 0"),
    ],
)
def test_impossible_extents_are_refused(client, values, cause):
    job, *_ = batch_of(client, "conj", noise(0, 10))
    for name, value in values.items():
        setattr(job, name, value)
    client.submit(job)
    with pytest.raises(Error, match=cause):
        client.finish()


def test_a_struct_must_carry_its_size(client):
    job, *_ = batch_of(client, "conj", noise(0, 10))
    job.size = 0
    with pytest.raises(Error, match="sizeof"):
        client.submit(job)


@pytest.mark.parametrize("chain", ["decimate factor=3", "fir cutoff=100k width=20k", "psd size=8 average=700"])
def test_the_least_rings_suffice_and_less_is_refused(client, chain):
    x = noise(0, 6000)
    plan = client.plan(chain, rate=1e6)
    sizes = plan.measure(length=-1)
    rings = {"input": Region(None, 0, sizes.least_input_ring), "output": Region(None, 0, sizes.least_output_ring)}
    assert_same_bits(plan.stream(x, lambda: 1000, **rings), plan.batch(x))
    with pytest.raises(Error, match="input ring"):
        Stream(plan, input=Region(None, 0, sizes.least_input_ring - 1))


def test_a_stream_gives_all_that_its_input_settles_without_being_finished(client):
    plan = client.plan("decimate factor=10")
    stream = Stream(plan)
    stream.write(raw(noise(0, 1001)))
    items = 0
    while items < (1001 - plan.info.look_ahead + 9) // 10:
        assert stream.wait(READABLE) == READABLE
        items += len(stream.read()) // 8
    assert (items, stream.wait(READABLE | ENDED, 50)) == (91, 0)


def test_a_stream_that_ends_short_of_its_length_fails(client):
    stream = Stream(client.plan("integrate count=100"), length=100)
    stream.write(raw(noise(0, 60)))
    with pytest.raises(Error, match="after 60 of its 100"):
        stream.finish()
        stream.wait(ENDED)


def test_things_released_in_flight():
    x = noise(0, 1_000_000)
    with Daemon(standin=KIND, shard_size="256KiB") as daemon:
        with Client(daemon.socket) as client, Client(daemon.socket) as leaver:
            gate = daemon.cue("gate")
            job, plan, source, target = batch_of(client, "conj", x, tag=1)
            client.submit(job, batch_of(client, "conj", x, tag=2)[0])
            leaver.submit(batch_of(leaver, "conj", x)[0])
            wait_until(lambda: leaver.status()["jobs"] == 3 and list(daemon.folder.glob("busy-*")))
            plan.destroy()
            source.destroy()
            check(lib.gpudsp_cancel(client.handle, c.c_uint64(2)))
            leaver.close()
            # A worker still holds shards of both jobs, so not even the cancelled one may end yet.
            with pytest.raises(Error, match="in time"):
                client.wait(100)
            gate.unlink()
            assert {client.wait().tag: client.result.status for _ in range(2)} == {1: 0, 2: -errno.ECANCELED}
            assert_same_bits(target.bytes.view(np.complex64), x.conj())
        daemon.wait_until_unused()


def test_no_client_sees_what_another_left_on_the_device(daemon, client):
    for chain in ["conj", "fir cutoff=100k width=10k", "decimate factor=7", "stft size=100 center=true", "psd size=64"]:
        for priority in (0, 1):
            with Client(daemon.socket) as other:
                other.run(chain, noise(0, 300_000) * 1e6, priority=priority)
            for length in (1001, 100_001):
                assert not client.run(chain, np.zeros(length, np.complex64), priority=priority).any()


@pytest.mark.host
@pytest.mark.skipif(SANITIZED, reason="the sanitizers bring their own libraries")
def test_the_library_needs_only_libc_and_exports_only_its_api():
    shared, static = (next(PREFIX.glob(f"lib*/**/libgpudsp.{end}")) for end in ("so.1", "a"))
    dynamic = subprocess.check_output([tool("readelf"), "-d", shared], text=True)
    needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-")} == {"libc"}
    for arguments in (["-D", shared], [static]):
        names = subprocess.check_output([tool("nm"), "-gj", "--defined-only", *arguments], text=True).split()
        assert len(names) > 25 and all(name.lower().startswith("gpudsp_") for name in names)


def test_a_stream_runs_on_when_the_buffer_of_its_rings_is_destroyed(client):
    x, rings = noise(0, 1000), Buffer(client, 1 << 16)
    stream = Stream(client.plan("conj"), input=rings.region(0, 1 << 15), output=rings.region(1 << 15))
    rings.destroy()
    assert stream.write(raw(x)) == x.nbytes and stream.wait(READABLE)
    assert_same_bits(stream.read().view(np.complex64), x.conj())
    stream.close()
    assert client.status()["shared_bytes"] == 0


def test_a_batch_like_the_last_is_still_checked_and_goes_where_it_is_told(client):
    x, plan = noise(0, 6000), client.plan("decimate factor=3")
    source, target = Buffer(client, x.nbytes), Buffer(client, x.nbytes)
    source.bytes[:] = x.view(np.uint8)
    rng = np.random.default_rng(0)
    for _ in range(60):
        length, records, first = (int(rng.choice(choices, p=[0.8, 0.2])) for choices in ([900, 903], [1, 2], [0, 7]))
        start, place = (int(rng.integers(0, 3000)) for _ in range(2))
        alone = [client.run("decimate factor=3", x[start + r * length :][:length])[first:] for r in range(records)]
        expected = np.concatenate(alone).view(np.uint8)
        job = plan.job(length=length, records=records, output_first=first, input=source.region(8 * start))
        job.output = target.region(8 * place, len(expected))
        client.submit(job)
        client.finish()
        assert_same_bits(target.bytes[8 * place :][: len(expected)], expected)
        job.output.bytes -= 1
        client.submit(job)
        assert client.wait().status == -errno.ERANGE
