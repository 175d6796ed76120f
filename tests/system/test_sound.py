"""WAV, RF64, W64 and FLAC, judged by SciPy, sox and direwolf."""

import os
import re
import struct
import subprocess

import numpy as np
import pytest
from files import RAW, contents, samples
from processes import recording, tool, wait_until
from scipy.io import wavfile
from signals import noise

pytestmark = pytest.mark.host

VALUES = np.arange(-300, 300, dtype="<i2") * 100


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content + bytes(len(content) % 2)


def wav(data, size=None, before=b"", after=b"", bits=16, channels=1):
    block = channels * bits // 8
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, channels, 48000, 48000 * block, block, bits))
    body = b"WAVE" + form + before + chunk(b"data", data, size) + after
    return chunk(b"RIFF", body, None if size is None else min(36 + size, 2**32 - 1))


def sox_reads(path):
    facts = [int(float(subprocess.check_output([tool("sox"), "--i", flag, path]))) for flag in ("-r", "-c")]
    data = subprocess.run([tool("sox"), path, "-t", "f64", "-"], capture_output=True, check=True).stdout
    return facts[0], np.frombuffer(data).reshape(-1, facts[1])


@pytest.mark.recordings
@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
@pytest.mark.parametrize(
    "name",
    [
        "44100Hz-2ch-32bit-float-le",
        "44100Hz-be-1ch-4bytes",
        "44100Hz-le-1ch-4bytes",
        "44100Hz-le-1ch-4bytes-rf64",
        "44100Hz-le-1ch-4bytes-early-eof",
        "48000Hz-2ch-64bit-float-le-wavex",
        "8000Hz-le-2ch-1byteu",
        "8000Hz-le-3ch-5S-24bit",
    ],
)
def test_scipys_wav_files(daemon, name):
    x = wavfile.read(recording(f"wav/test-{name.removesuffix('-rf64')}.wav"))[1]
    half = 2.0 ** (8 * x.itemsize - 1)
    expected = {"f": x, "i": x / half, "u": (x - half) / half}[x.dtype.kind]
    y, said = samples(daemon, recording(f"wav/test-{name}.wav"))
    assert np.array_equal(y, expected.astype(np.float32).ravel())
    assert (len(y) == 236 and "cut short" in said) if "early" in name else said == ""


@pytest.mark.recordings
@pytest.mark.parametrize(
    ("name", "cause"),
    [("44100Hz-le-1ch-4bytes-incomplete-chunk", "No 'data'"), ("8000Hz-le-3ch-5S-64bit", "unimplemented")],
)
def test_scipys_bad_wav_files(daemon, name, cause):
    assert cause in daemon.run("run", "conj", recording(f"wav/test-{name}.wav"), "-", status=2).stderr


@pytest.mark.recordings
@pytest.mark.parametrize(
    ("name", "frames"), [("60_mono_audio", 227_247), ("45_no_total_number_of_samples_set", 336_410)]
)
def test_the_flac_test_files(daemon, tmp_path, name, frames):
    path = recording(f"flac/subset_{name}.flac")
    daemon.run("run", "conj", path, tmp_path / "out.npy")
    y = np.load(tmp_path / "out.npy")
    assert len(y) == frames
    assert np.array_equal(y.reshape(frames, -1), sox_reads(path)[1])

    (tmp_path / "cut.flac").write_bytes(path.read_bytes()[:20_000])
    said = daemon.run("run", "conj", tmp_path / "cut.flac", "-", status=1).stderr
    assert "damaged" in said or "ends after" in said


@pytest.mark.recordings
@pytest.mark.parametrize(
    ("name", "baud", "frames", "packets"), [("tigrisat", 9600, 88_658, 4), ("ao27", 1200, 98_332, 2)]
)
def test_direwolf_decodes_the_resampled_satellites(daemon, tmp_path, name, baud, frames, packets):
    path = tmp_path / "out.wav"
    daemon.run("run", "--out-format", "ri16", "resample rate=44.1k", recording(f"satellites/{name}.wav"), path)
    rate, y = wavfile.read(path)
    assert (rate, len(y)) == (44100, frames)
    heard = subprocess.run([tool("atest"), "-B", str(baud), path], capture_output=True, check=True).stdout
    assert int(re.search(rb"(\d+) packets decoded", heard)[1]) == packets


@pytest.mark.parametrize(
    "how",
    [
        "-b 8 x.wav",
        "-b 16 x.WAV",
        "-b 24 x.wav",
        "-b 32 x.wav",
        "-e float x.wav",
        "-B -b 16 x.wav",
        "-e u-law x.wav",
        "-e ms-adpcm x.wav",
        "-b 16 x.w64",
        "-b 24 x.w64",
        "-b 8 x.flac",
        "-b 24 x.flac",
        "-t wav -b 16 unnamed",
    ],
)
def test_we_read_what_sox_writes(daemon, tmp_path, how):
    command = f"-R -n -r 8000 -c 2 {how} synth 1001s sine 300 sine 700 gain -3".split()
    subprocess.run([tool("sox"), *command], cwd=tmp_path, check=True)
    path = tmp_path / how.split()[-1]
    expected = sox_reads(path)[1]
    y, said = samples(daemon, path)
    np.testing.assert_allclose(y, expected.ravel(), rtol=0, atol=1e-3 if "adpcm" in how else 1e-7)
    assert said == ""
    assert np.array_equal(samples(daemon, path, "--iq")[0], y)
    assert (
        f"complex amplitude [time {len(expected)}] at 8 kHz"
        in daemon.run("explain", "--iq", "conj", path).stdout.decode()
    )


@pytest.mark.parametrize(
    ("name", "out_format", "step"),
    [
        ("x.wav", "cf32", 2**-24),
        ("x.wav", "cf64", 2**-24),
        ("x.wav", "ci32", 2**-24),
        ("x.wav", "ci16", 2**-15),
        ("x.wav", "cu8", 2**-7),
        ("x.w64", "ci16", 2**-15),
        ("x.flac", "cf32", 2**-23),
        ("x.flac", "ci16", 2**-15),
    ],
)
@pytest.mark.parametrize("source", ["in", "-"])
def test_sox_reads_what_we_write(daemon, tmp_path, name, out_format, step, source):
    x = noise(0, 20_001) / 8
    x.tofile(tmp_path / "in")
    options = ["--format", "cf32", "--rate", "96k", "--out-format", out_format]
    daemon.run("run", *options, "gain factor=1", source, name, stdin=x.tobytes(), cwd=tmp_path)
    rate, y = sox_reads(tmp_path / name)
    assert (rate, y.shape) == (96000, (len(x), 2))
    assert np.abs(y.ravel() - x.view(np.float32)).max() <= step / 2
    assert not (tmp_path / name).read_bytes().startswith(b"RF64")


@pytest.mark.parametrize("name", ["x.wav", "x.rf64", "x.w64", "x.flac"])
@pytest.mark.parametrize("length", [0, 3])
def test_we_read_what_we_write(daemon, tmp_path, name, length):
    x = np.float32([0.5, -0.25, 0.125][:length])
    daemon.run("run", "--format", "rf32", "--rate", "8k", "conj", "-", tmp_path / name, stdin=x.tobytes())
    y, said = samples(daemon, tmp_path / name)
    assert y.tolist() == x.tolist() and (said == "" if length else "no samples" in said)


def test_a_compressed_wav_that_is_cut_short_is_warned_of(daemon, tmp_path):
    subprocess.run(
        [tool("sox"), *"-n -r 8000 -e ima-adpcm x.wav synth 1 sine 300 gain -3".split()], cwd=tmp_path, check=True
    )
    os.truncate(tmp_path / "x.wav", 2000)
    assert "cut short" in samples(daemon, tmp_path / "x.wav")[1]


def test_flac_saturates_and_says_so(daemon, tmp_path):
    x = np.float32([1, -1, 1.5, 0.5])
    done = daemon.run("run", "--format", "rf32", "--rate", "8k", "conj", "-", tmp_path / "x.flac", stdin=x.tobytes())
    assert "clipped 2 samples" in done.stderr
    assert samples(daemon, tmp_path / "x.flac")[0].tolist() == [1 - 2**-23, -1, 1 - 2**-23, 0.5]


def test_an_output_past_4_gib_is_rf64_from_the_start(daemon, tmp_path):
    with open(tmp_path / "in.cu8", "wb") as sparse:
        sparse.truncate(1 << 40)
    with daemon.spawn("run", "--rate", "1M", "conj", "in.cu8", "out.wav", cwd=tmp_path) as process:
        written = wait_until(lambda: [path for path in tmp_path.glob(".out*") if path.stat().st_size > 1000])
        with open(written[0], "rb") as partial:
            start = partial.read(4)
        process.terminate()
    assert start == b"RF64"


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000, 100])
@pytest.mark.parametrize("bits", [16, 24])
def test_an_unfinished_wav_gives_all_of_its_samples(daemon, tmp_path, size, bits):
    data = b"".join(bytes(bits // 8 - 2) + value.tobytes() for value in VALUES)
    (tmp_path / "x.wav").write_bytes(wav(data, size, bits=bits))
    y, said = samples(daemon, tmp_path / "x.wav")
    assert np.array_equal(y, VALUES / 32768)
    assert "unfinished" in said or "cut short" in said


@pytest.mark.parametrize("after", [b"", chunk(b"LIST", b"INFO")])
def test_a_wav_whose_size_wrapped_past_4_gib(daemon, tmp_path, after):
    with open(tmp_path / "x.wav", "wb") as sparse:
        sparse.write(wav(VALUES.tobytes()))
        sparse.seek(2**32 - VALUES.nbytes, 1)
        sparse.write(VALUES[::-1].tobytes() + after)
    done = daemon.run("explain", "conj", tmp_path / "x.wav")
    assert f"[time {2**31 + len(VALUES)}]" in done.stdout.decode()
    assert "4 GiB" in done.stderr


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (chunk(b"JUNK", bytes(28)) + chunk(b"auxi", bytes(164)) + chunk(b"LIST", b"INFOx"), b""),
        (b"", chunk(b"LIST", b"INFOx") + chunk(b"id3 ", bytes(40))),
        (b"", chunk(b"LIST", b"INFO", 400)),
    ],
)
@pytest.mark.parametrize("bits", [8, 16])
def test_other_chunks_are_not_samples(daemon, tmp_path, before, after, bits):
    data = VALUES[1:].tobytes() if bits == 16 else bytes(range(65, 120))
    (tmp_path / "x.wav").write_bytes(wav(data, before=before, after=after, bits=bits))
    y, said = samples(daemon, tmp_path / "x.wav")
    assert np.array_equal(y, VALUES[1:] / 32768 if bits == 16 else np.arange(65, 120) / 128 - 1)
    assert ("damaged chunks" in said) if after == chunk(b"LIST", b"INFO", 400) else said == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--iq", "conj", "x.wav", "out.wav"], "in pairs, but it has 1"),
        (["--format", "cf32", "conj", "x.wav", "out.wav"], "it holds ri16"),
        (["conj", "x.wav", "x.wav"], "the input too"),
        (["psd size=8", "x.wav", "out.wav"], "the output has none"),
        (["frame size=9", "x.wav", "out.flac"], "9 channels"),
        (["--rate", "2.4M", "conj", "x.wav", "out.flac"], "sample rate"),
        (["--out-format", "ri8", "conj", "x.wav", "out.wav"], "cannot hold ri8"),
        (["--out-ext", "wav", "conj", "x.wav", "-"], "cannot go to a pipe"),
    ],
)
def test_refusals(daemon, tmp_path, arguments, cause):
    (tmp_path / "x.wav").write_bytes(wav(VALUES.tobytes()))
    assert cause in daemon.run("run", *arguments, status=2, cwd=tmp_path).stderr
    assert list(contents(tmp_path)) == ["x.wav"]


def test_a_wav_in_a_pipe_is_not_taken_for_raw_samples(daemon):
    assert "a sound file" in daemon.run("run", *RAW, "conj", "-", "-", stdin=wav(bytes(100)), status=1).stderr


def test_a_rate_that_wav_cannot_say_is_warned_of(daemon, tmp_path):
    assert "only say 333333 Hz" in daemon.run("run", *RAW, "decimate factor=3", "-", tmp_path / "x.wav").stderr
