"""Files that several threads read and write, and pictures that a GPU reduces to their rows."""

import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import pytest
from files import RAW
from processes import KIND, Daemon
from reference import assert_same_bits
from signals import noise

THREADS = {**os.environ, "GPUDSP_COPY_THREADS": "4", "LD_PRELOAD": ""}


@pytest.fixture(params=["/dev/shm", None], ids=["tmpfs", "temporary"])
def folder(request):
    with tempfile.TemporaryDirectory(dir=request.param) as path:
        yield Path(path)


@pytest.mark.parametrize("name", ["out.cf32", "out.npy"])
def test_every_byte_is_in_its_place(daemon, folder, name):
    x = noise(0, 3_000_001)
    x.tofile(folder / "in")
    daemon.run("run", *RAW, "conj", folder / "in", folder / name, env=THREADS)
    assert_same_bits(np.load(folder / name) if name == "out.npy" else np.fromfile(folder / name, "c8"), x.conj())


def test_a_file_that_cannot_grow_is_an_error_and_leaves_the_old_one(daemon, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (110_000_000, 110_000_000))

    with (tmp_path / "in").open("wb") as file:
        file.truncate(120_000_000)
    (tmp_path / "out").write_bytes(b"older")
    done = daemon.run("run", *RAW, "conj", "in", "out", env=THREADS, cwd=tmp_path, preexec_fn=limit, status=1)
    assert "cannot write out: File too large" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["in", "out"] and (tmp_path / "out").read_bytes() == b"older"


# ---- Pictures ----

NAMED = {"mine": {"chain": "power | frame size=64 # of two", "format": "cf32", "rate": "2M", "channels": 2}}


@pytest.fixture(scope="module", params=["16MiB", "100KiB"])
def gpu(request):
    """With no GPU, a CPU worker plays one."""
    played = {} if KIND == "cuda" else {"standin": "cuda", "devices": ["cuda:0"]}
    with Daemon(shard_size=request.param, chains=NAMED, **played) as running:
        yield running


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """A burst in the last item, and values that a picture leaves out."""
    x = noise(0, 64 * 20_002)
    x[-64:] += 30
    x[[5000, 70_000, 900_000]] = np.nan, np.inf, -np.inf
    path = tmp_path_factory.mktemp("pictures") / "in"
    x.tofile(path)
    return path


def draw(daemon, recording, *arguments):
    """The picture, the items that the summary counts, and the bytes that came from the device."""
    before = daemon.status()["devices"][0]["bytes"]
    said = daemon.run("run", *arguments, cwd=recording.parent).stderr
    moved = daemon.status()["devices"][0]["bytes"] - before - recording.stat().st_size
    image = np.asarray(pytest.importorskip("PIL.Image").open(recording.parent / "out.png"), int)
    return image, said.split(" out (a picture")[0].split()[-1], moved


@pytest.mark.parametrize(
    "chain",
    [
        "psd size=64 hop=64 average=1",
        "fft size=64",
        "frame size=64 hop=71 | real # 18,030 items",
        "a = frame size=64; b = a | real; b;",
        "last = real",
        "conj",
        "frame size=64 name=range | fft size=16 | power",
        "frame size=10 | covariance | select index=0",
    ],
)
def test_a_gpu_gives_the_picture_that_the_host_would(gpu, recording, chain):
    arguments = [*RAW, chain, "in", "out.png"]
    image, items, moved = draw(gpu, recording, *arguments)
    # With no ports to spare, the picture pools its items itself.
    spares = [f"--out=s{i}=/dev/null" for i in range(15)]
    tiny = "; ".join(f"s{i} = frame size=1 hop=1000000" for i in range(15))
    expected, expected_items, moved_whole = draw(gpu, recording, *RAW, f"{tiny}; {chain}", "in", "out.png", *spares)
    assert items == expected_items and moved < moved_whole / 2
    below_the_title = np.s_[66:]
    assert np.abs(image - expected)[below_the_title].max() <= 2


def test_a_configured_chain_beside_another_output(gpu, recording):
    image, items, moved = draw(gpu, recording, "mine", "in", "out.png")
    options = ["--format", "cf32", "--rate", "2M", "--channels", "2", "--out", "in=copy.cf32"]
    expected, _, _ = draw(gpu, recording, *options, NAMED["mine"]["chain"], "in", "out.png")
    assert items == "10001" and moved < recording.stat().st_size / 4 and np.array_equal(image, expected)
    assert_same_bits(np.fromfile(recording.parent / "copy.cf32", "c8")[-1000:], np.fromfile(recording, "c8")[-1000:])
