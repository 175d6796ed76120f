"""Inputs that could give other numbers than were meant: each gives the right ones, a warning or an error."""

import json
import os
import struct
import zipfile
from pathlib import Path

import gpudsp
import numpy as np
import pytest
from files import RAW, samples
from processes import recording
from reference import assert_same_bits
from signals import noise


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tone(hz, length, rate=1e6):
    return np.exp(2j * np.pi * hz / rate * np.arange(length)).astype(np.complex64)


def write_sigmf(x, captures=({"core:sample_start": 0, "core:frequency": 100e6},), annotations=(), **fields):
    x.tofile("in.sigmf-data")
    described = {"core:datatype": "cf32_le", "core:sample_rate": 1e6, "core:version": "1.2.0", **fields}
    Path("in.sigmf-meta").write_text(
        json.dumps({"global": described, "captures": captures, "annotations": annotations})
    )


def meta_after(daemon, chain):
    daemon.run("run", chain, "in.sigmf-meta", "out.sigmf-meta")
    return json.loads(Path("out.sigmf-meta").read_text())


def table(daemon, *arguments):
    daemon.run("run", *arguments, "out.csv")
    return np.atleast_1d(np.genfromtxt("out.csv", delimiter=",", names=True))


# ---- Operators ----


@pytest.mark.parametrize("second", ["fft axis=channel", "fft size=2"])
def test_transforms_of_a_real_signal_are_undone_in_reverse_order(py, second):
    x = noise(0, (128, 16), False)
    other = 0 if "channel" in second else 2
    half = py.run(f"fft size=64 | {second}", x)
    for call in (lambda: py.run(f"fft size=64 | {second} | ifft axis=1", x), lambda: py.run("ifft axis=1", half)):
        with pytest.raises(gpudsp.InputError, match=f"put 'ifft axis={other}' first"):
            call()
    back = py.run(f"ifft axis={other} | ifft axis=1", half)
    np.testing.assert_allclose(np.sort(back.ravel()), np.sort(x.ravel()), atol=1e-5)


def test_every_axis_is_in_coords(py):
    y = py.run("fft size=64 | fft axis=channel | frame size=1 name=time", noise(0, (64, 16), False), rate=64)
    assert {name: len(values) for name, values in y.coords.items()} == {"time0": 1, "freq1": 16, "freq": 33, "time": 1}


@pytest.mark.parametrize("x", [np.float32([100, -100]), np.complex64([100, 100j])], ids=["real", "complex"])
@pytest.mark.parametrize(("tail", "level"), [("db", 40), ("magnitude | db", 40), ("gain db=3 | db", 43)])
def test_a_product_of_two_amplitudes_is_power(py, x, tail, level):
    y = py.run(f"covariance | integrate count=all | {tail}", np.tile(x, (50, 1)))
    np.testing.assert_allclose(y, level, atol=1e-4)


def test_cross_power_stays_power_when_it_is_labelled_or_saved(py):
    x = np.tile(np.complex64([100, 100j]), (50, 1))
    np.testing.assert_allclose(py.run("db", py.run("covariance", x)), 40, atol=1e-4)
    np.testing.assert_allclose(py.run("expr x * x | label unit=power | db", x), 40, atol=1e-4)


@pytest.mark.parametrize("op", ["mean", "sum", "max"])
def test_a_nan_has_the_same_bits_from_a_file_and_a_pipe(daemon, shredder, op):
    x = np.ones(100_000, np.float32)
    x[777] = np.nan
    x.tofile("in")
    arguments = ["--format", "rf32", f"integrate count=all op={op}"]
    ways = [daemon.run("run", *arguments, "in", "-"), shredder.run("run", *arguments, "-", "-", stdin=x.tobytes())]
    assert {done.stdout for done in ways} == {struct.pack("<I", 0x7FC00000)}


@pytest.mark.parametrize(
    ("chain", "rate", "words"),
    [
        ("shift freq=-7.175M", 240e3, "is past half the rate, and acts as 25 kHz"),
        ("shift freq=1k,121k", 240e3, "121 kHz is past half the rate"),
        ("psd size=64 | db | cfar train=4 guard=1", 1e3, "divides decibels"),
        ("stft size=512 | power | mel bands=128", 44100, "11 of its bands"),
        ("fft size=4096", 1, "a result is empty"),
    ],
)
def test_what_is_most_likely_a_mistake_is_a_warning(py, chain, rate, words):
    with pytest.warns(gpudsp.ResultWarning, match=words):
        py.run(chain, noise(0, 2000, False), rate=rate)


@pytest.mark.parametrize("rate", [100, 8000, 48000, 1e6])
@pytest.mark.parametrize("length", [41, 581, 5000, 100_000])
@pytest.mark.parametrize("chain", ["fir taps=@h", "fir taps=@h align=center", "correlate template=@h"])
def test_a_filter_looks_no_further_ahead_than_twice_its_length_and_20_ms(client, chain, length, rate):
    plan = client.plan(chain, rate=rate, arrays={"h": noise(0, length, False)})
    assert plan.info.look_ahead <= 2 * length + 0.02 * rate


def test_skipped_input_passes_through_a_ring_of_a_useful_size(client):
    assert client.plan("frame size=1 hop=2.4M").measure(length=2_500_000).best_input_ring >= 1 << 20


# ---- Python's arrays ----


class Named:
    """As an xarray.DataArray is to NumPy."""

    def __init__(self, x, dims):
        self.x, self.dims = x, dims

    def __array__(self, *_, **__):
        return self.x


@pytest.mark.parametrize("other", ["channel", "antenna"])
def test_an_arrays_own_names_are_followed(py, other):
    x, chain = noise(0, (30, 3)), "fir taps=1,2 | reduce axis=channel"
    plan, wanted = py.plan(chain, np.complex64, channels=3), py.run(chain, x)
    for named in (Named(x.T, (other, "time")), Named(x, ("time", other))):
        for y in (py.run(chain, named), plan(named), np.concatenate(list(plan.map([named])))):
            assert_same_bits(y, wanted)


def test_axes_may_be_a_sequence_and_a_stream_takes_them(py):
    x = noise(0, (300, 3))
    wanted, plan = py.run("fir taps=1,2", x), py.plan("fir taps=1,2", np.complex64, axes=["channel=3"])
    assert_same_bits(py.run("fir taps=1,2", x.T, axes=("channel", "time")), wanted)
    assert_same_bits(np.concatenate(list(plan.map(np.split(x.T, 3, 1), axes="channel,time"))), wanted)


# ---- SigMF ----


@pytest.mark.parametrize(
    "bank", ["shift freq=-75k,50k | decimate factor=20", "channelize size=20 | select from=8 to=12"]
)
def test_a_saved_bank_keeps_its_frequencies_or_says_that_it_does_not(daemon, bank):
    write_sigmf(tone(76e3, 100_000) + tone(-48e3, 100_000))
    search = "psd size=50 | peaks count=1 axis=-1"
    daemon.run("run", bank, "in.sigmf-meta", "bank.sigmf-meta")
    assert "say --axes saved" in daemon.run("run", search, "bank.sigmf-meta", "plain.csv").stderr
    rows = table(daemon, "--axes", "saved", search, "bank.sigmf-meta")
    assert rows.tolist() == table(daemon, f"{bank} | {search}", "in.sigmf-meta").tolist()
    found = 100e6 - rows["shift_Hz"] + rows["freq_Hz"] if "shift" in bank else rows["freq_Hz"] + rows["freq4_Hz"]
    assert {100.076e6, 99.952e6} & set(found) == ({100.076e6, 99.952e6} if "shift" in bank else {99.952e6})


def test_a_csv_has_each_captures_own_frequencies(daemon):
    centres = [100e6, 433e6, 100e6, 915e6]
    captures = [{"core:sample_start": 10_000 * i, "core:frequency": hz} for i, hz in enumerate(centres)]
    write_sigmf(tone(250e3, 40_000), captures)
    rows = table(daemon, "psd size=100 hop=100 average=50 | peaks count=1", "in.sigmf-meta")
    assert rows["freq_Hz"].tolist() == np.repeat(np.add(centres, 250e3), 2).tolist()


def note(label, start, low, high):
    edges = {"core:freq_lower_edge": 100e6 + low, "core:freq_upper_edge": 100e6 + high}
    return {"core:label": label, "core:sample_start": start, "core:sample_count": 100, **edges}


@pytest.mark.parametrize(
    ("chain", "wanted"),
    [
        ("shift freq=-200k | decimate factor=10", [("up", 100, 190e3, 210e3)]),
        ("shift freq=-200k | decimate factor=10 | fm_demod | decimate factor=10", [("up", 10, None, None)]),
        ("channelize size=10 | select index=2", [("down", 500, -310e3, -290e3)]),
        ("delay samples=70 | decimate factor=1", [("up", 1070, 190e3, 210e3), ("down", 5070, -310e3, -290e3)]),
        ("delay samples=-2000", [("down", 3000, -310e3, -290e3)]),
        ("conj", [("up", 1000, -210e3, -190e3), ("down", 5000, 290e3, 310e3)]),
        ("delay samples=40 | conj | shift freq=-300k | decimate factor=4 | conj", [("down", 1260, 290e3, 310e3)]),
    ],
)
def test_annotations_follow_the_signal(daemon, chain, wanted):
    write_sigmf(noise(0, 10_000), annotations=[note("up", 1000, 190e3, 210e3), note("down", 5000, -310e3, -290e3)])
    meta = meta_after(daemon, chain)
    edges = ("core:freq_lower_edge", "core:freq_upper_edge")
    found = [
        (a["core:label"], a["core:sample_start"], *(a[key] - 100e6 if key in a else None for key in edges))
        for a in meta["annotations"]
    ]
    assert found == wanted and meta["captures"][0]["core:sample_start"] == 0


def test_an_extension_that_must_be_known_is_a_warning_and_is_not_passed_on(daemon):
    listed = [{"name": name, "version": "1.0.0", "optional": name == "antenna"} for name in ("packed", "antenna")]
    captures = [{"core:sample_start": 0, "packed:order": 1}]
    write_sigmf(noise(0, 10), captures, **{"core:extensions": listed, "packed:bits": 4, "antenna:gain": 3})
    assert "needs the extension 'packed'" in samples(daemon, "in.sigmf-meta")[1]
    meta = meta_after(daemon, "conj")
    assert "packed" not in json.dumps(meta) and meta["global"]["antenna:gain"] == 3


@pytest.mark.parametrize("name", ["größe", "信号"])
def test_an_archive_may_have_names_beyond_ascii(daemon, name):
    x = noise(0, 100)
    write_sigmf(x)
    with zipfile.ZipFile("in.sigmf.zip", "w") as archive:
        for extension in ("sigmf-meta", "sigmf-data"):
            archive.write(f"in.{extension}", f"{name}/{name}.{extension}")
    daemon.run("run", "conj", "in.sigmf.zip", f"{name}.sigmf", env={**os.environ, "LC_ALL": "C"})
    assert_same_bits(samples(daemon, f"{name}.sigmf", dtype=np.complex64)[0], x.conj())


# ---- WAV ----


def write_wav(chunks, bits=16, frame_bytes=2):
    layout = struct.pack("<HHIIHH", 1, 1, 8000, 8000 * frame_bytes, frame_bytes, bits)
    body = b"WAVE" + b"".join(name + struct.pack("<I", len(data)) + data for name, data in [(b"fmt ", layout), *chunks])
    Path("in.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


@pytest.mark.parametrize("count", [2, 500, 50_000])
@pytest.mark.parametrize("layout", ["top", "low", "low with its sign"])
def test_24_bits_at_either_end_of_4_bytes(daemon, layout, count):
    values = np.random.default_rng(0).integers(-(2**23), 2**23, count, np.int32)
    values[: count - 500] = 0
    write_wav([(b"data", {"top": values << 8, "low": values & 0xFFFFFF}.get(layout, values).tobytes())], 24, 4)
    assert_same_bits(samples(daemon, "in.wav")[0], np.float32(values / 2**23))


def test_slots_that_are_neither_are_refused(daemon):
    write_wav([(b"data", np.random.default_rng(0).bytes(2000))], 24, 4)
    assert "the samples use all 32" in daemon.run("run", "conj", "in.wav", "-", status=2).stderr


@pytest.mark.parametrize("cut", [0, 100])
def test_samples_in_many_chunks(shredder, cut):
    values = np.random.default_rng(0).integers(-(2**15), 2**15, (3000, 128), np.int16)
    write_wav([chunk for row in values for chunk in [(b"kiwi", bytes(10)), (b"data", row.tobytes())]])
    Path("in.wav").write_bytes(Path("in.wav").read_bytes()[: -cut or None])
    assert_same_bits(samples(shredder, "in.wav")[0], np.float32(values.ravel()[: values.size - cut // 2] / 2**15))


@pytest.mark.recordings
def test_wav_files_of_arecord_and_of_a_kiwisdr(daemon):
    y = samples(daemon, recording("wav/hound-24bit-4byte-48kHz-stereo.wav"))[0]
    assert (y * 2**23).tolist() == [-96, 23052, 8388607, -8360672]
    y, said = samples(daemon, recording("kiwisdr/20171127T104156Z_77500_DF0KL_iq.wav"), "--iq", dtype=np.complex64)
    assert (len(y), (y[:2] * 32768).tolist(), said) == (351_744, [-787 - 197j, -885 - 331j], "")
    assert np.sqrt(np.mean(np.abs(y) ** 2)) == pytest.approx(0.0224649, rel=1e-5)


# ---- Coefficients ----


@pytest.mark.parametrize("brackets", ["{}", "[]", "()"])
def test_taps_that_wrap_within_any_brackets_are_one_filter(daemon, brackets):
    taps = np.arange(48) / 64
    lines = ",\n".join(", ".join(map(str, row)) for row in taps.reshape(-1, 4))
    Path("h.txt").write_text(f"{brackets[0]}\n{lines}\n{brackets[1]};\n")
    done = daemon.run("run", "--format", "rf32", "fir taps=@h.txt", "-", "-", stdin=np.eye(1, 48, dtype="f4").tobytes())
    np.testing.assert_allclose(np.frombuffer(done.stdout, np.float32), taps, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "% Generated by MATLAB\n% Coefficient Format: Binary\n1111111111110110\n",
        "% Coefficient Format: Hexadecimal\n0012\n0345\n",
        "1111111111110110\n0000000101100001\n",
    ],
)
def test_taps_in_another_base_are_refused(daemon, text):
    Path("h.fcf").write_text(text)
    assert "decimal" in daemon.run("run", *RAW, "fir taps=@h.fcf", "-", "-", status=2).stderr
