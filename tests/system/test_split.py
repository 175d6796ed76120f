"""`run --split`: a file for each index of an axis."""

import csv
import json
import os
import resource
import signal
import subprocess
import tarfile
import wave
from pathlib import Path

import numpy as np
import pytest
from files import RAW, contents
from processes import PATIENCE, Daemon, tool, wait_until
from reference import assert_same_bits
from signals import noise

pytestmark = pytest.mark.host

X = noise(0, 24_000) / 8
CENTRE = 7_000_000
BANK = "channelize size=4"
BANK_NAMES = ["6500000", "6750000", "7000000", "7250000"]
SHIFTS = "shift freq=100k,-250k,30k"
PIPES = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    """An empty folder, beside a recording of two channels and one of one, with a note on every 100 kHz."""
    monkeypatch.chdir(tmp_path)
    notes = [
        {"core:sample_start": 400 * i, "core:sample_count": 300, "core:label": str(hz)}
        | {"core:freq_lower_edge": hz - 1000, "core:freq_upper_edge": hz + 1000}
        for i, hz in enumerate(range(CENTRE - 400_000, CENTRE + 500_000, 100_000))
    ]
    for name, channels in (("one", 1), ("two", 2)):
        fields = {"datatype": "cf32_le", "version": "1.2.0", "sample_rate": 1e6, "num_channels": channels}
        meta = {
            "global": {f"core:{key}": value for key, value in fields.items()},
            "captures": [{"core:sample_start": 0, "core:frequency": CENTRE}],
            "annotations": notes,
        }
        Path(f"{name}.sigmf-meta").write_text(json.dumps(meta))
        X.tofile(f"{name}.sigmf-data")
    Path("out").mkdir()
    return Path("out")


def names(folder):
    return sorted(os.listdir(folder))


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def limit(which, soft, hard=None):
    return lambda: resource.setrlimit(which, (soft, hard or soft))


def unpacked(path):
    """The bytes of a file, or of an archive's members without their names and dates."""
    if path.suffix != ".sigmf":
        return path.read_bytes()
    with tarfile.open(path) as archive:
        return [archive.extractfile(member).read() for member in archive]


def assert_as_selected(daemon, chain, source, axis, coordinates, extension, *options):
    daemon.run("run", *options, "--split", axis, chain, source, f"out/{{}}.{extension}")
    Path("selected").mkdir()
    for index, coordinate in enumerate(coordinates):
        selected = f"{chain} | select axis={axis} index={index}"
        daemon.run("run", *options, selected, source, f"selected/{coordinate}.{extension}")
    assert names("out") == names("selected")
    for name in names("out"):
        assert unpacked(Path("out", name)) == unpacked(Path("selected", name)), name


# ---- What the files hold ----


@pytest.mark.parametrize(
    "extension", ["cf32", "cs16", "cu8", "npy", "wav", "w64", "flac", "sigmf-meta", "sigmf", "csv", "png"]
)
def test_every_kind_is_what_select_writes(shredder, extension):
    assert_as_selected(shredder, BANK, "one", "freq", BANK_NAMES, extension)


@pytest.mark.parametrize("extension", ["sigmf-meta", "csv"])
@pytest.mark.parametrize(
    ("chain", "source", "axis", "coordinates"),
    [
        (f"{SHIFTS} | decimate factor=8", "one", "shift", [100000, -250000, 30000]),
        (f"conj | {SHIFTS} | decimate factor=8", "two", "-1", [100000, -250000, 30000]),
        (f"{SHIFTS} | decimate factor=8 | psd size=8", "one", "shift", [100000, -250000, 30000]),
        (f"{SHIFTS} | decimate factor=8 | power", "one", "shift", [100000, -250000, 30000]),
        ("shift freq=7M | shift freq=0,1k | psd size=8", "one", "shift", [0, 1000]),
        (f"{BANK} | fm_demod deviation=75k", "one", "freq", BANK_NAMES),
        (f"{BANK} | select from=3", "one", "freq", BANK_NAMES[3:]),
        (f"{BANK} | psd size=8", "one", "0", BANK_NAMES),
        (f"{BANK} | fm_demod deviation=75k | psd size=8", "one", "0", BANK_NAMES),
        (f"{BANK} | psd size=2", "two", "freq", [-125000, 0]),
        (f"power | {BANK}", "one", "freq", None),
        (BANK, "two", "freq", BANK_NAMES),
        (BANK, "two", "channel", [0, 1]),
        (f"{SHIFTS} | frame size=5", "two", "shift", [100000, -250000, 30000]),
    ],
)
def test_frequencies_axes_and_annotations_are_as_select_leaves_them(
    daemon, chain, source, axis, coordinates, extension
):
    if coordinates is None:
        daemon.run("run", chain, source, "whole.csv")
        coordinates = list(dict.fromkeys(row["freq_Hz"] for row in table("whole.csv")))
    assert_as_selected(daemon, chain, source, axis, coordinates, extension)


@pytest.mark.parametrize("chain", ["conj", "fm_demod deviation=5k", "psd size=8"])
def test_a_band_of_listed_frequencies(daemon, chain):
    stations = [7_100_000, 6_900_000, 7_300_000]
    meta = json.loads(Path("one.sigmf-meta").read_text())
    axis = {"name": "receiver", "length": 3, "unit": "Hz", "band": True, "coordinates": stations}
    meta["global"] |= {"core:num_channels": 3, "core:sample_rate": 48e3, "gpudsp:item": [axis]}
    del meta["captures"][0]["core:frequency"]
    Path("one.sigmf-meta").write_text(json.dumps(meta))
    assert_as_selected(daemon, chain, "one", "receiver", stations, "sigmf-meta", "--axes", "saved")


def test_a_receiver_is_tuned_to_its_station_and_keeps_only_its_notes(daemon):
    sigmf = pytest.importorskip("sigmf")
    daemon.run("run", "--split", "shift", "shift freq=-200k,300k | decimate factor=10", "one", "out/{}.sigmf-meta")
    for shift in (-200_000, 300_000):
        recording = sigmf.fromfile(f"out/{shift}.sigmf-meta")
        recording.validate()
        assert recording.get_global_field("core:sample_rate") == 100_000 and len(recording.read_samples()) == 2400
        assert recording.get_captures()[0]["core:frequency"] == CENTRE - shift
        assert [note["core:label"] for note in recording.get_annotations()] == [str(CENTRE - shift)]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_axis_of_several_records_is_cut_as_numpy_cuts_it(shredder, axis):
    x = noise(1, (3, 9001, 2, 5, 3))
    np.save("x.npy", x)
    shredder.run("run", "--axes", "record,time,a,b,c", "--split", axis, "conj", "x.npy", "out/{}.npy")
    assert len(names("out")) == x.shape[2 + axis]
    for index in range(x.shape[2 + axis]):
        assert_same_bits(np.load(f"out/{index}.npy"), x.conj().take(index, 2 + axis))


def test_sound_files_open_elsewhere(daemon):
    x = np.random.default_rng(0).integers(-30000, 30000, (700_001, 3), np.int16)
    x.tofile("x.ri16")
    for extension in ("wav", "flac"):
        options = ["--rate", "8k", "--channels", 3, "--out-format", "ri16", "--split", "channel"]
        said = daemon.run("run", *options, "gain factor=1", "x.ri16", f"out/{{}}.{extension}").stderr
        assert "700001 out (ri16_le at 8 kHz) to each of 3 files" in said
    for index in range(3):
        with wave.open(f"out/{index}.wav") as sound:
            assert (sound.getframerate(), sound.getnchannels()) == (8000, 1)
            assert sound.readframes(len(x) + 1) == x[:, index].tobytes()
        assert subprocess.check_output([tool("sox"), f"out/{index}.flac", "-t", "s16", "-"]) == x[:, index].tobytes()


def test_peaks_stay_a_table(daemon):
    chain = "psd size=64 | peaks count=2 axis=freq"
    daemon.run("run", chain, "two", "whole.csv")
    daemon.run("run", "--split", "channel", chain, "two", "out/{}.csv")
    whole = table("whole.csv")
    for index in "01":
        expected = [{key: row[key] for key in row if key != "channel"} for row in whole if row["channel"] == index]
        assert len(expected) == 2 and table(f"out/{index}.csv") == expected


def test_warnings_are_said_once_for_all_files(daemon):
    np.full((10, 3), 2, np.float32).tofile("x.rf32")
    options = ["--rate", "8000.5", "--channels", 3, "--split", "channel"]
    said = daemon.run("run", *options, "gain factor=1", "x.rf32", "out/{}.flac").stderr
    assert said.count("can only say") == 1 and "clipped 30 samples" in said


@pytest.mark.parametrize("ending", ["", ";", " # a comment"])
def test_the_chain_in_the_metadata_gives_the_file_again(daemon, ending):
    daemon.run("run", "--split", "freq", f"b = {BANK}; b | power{ending}", "one", "out/{}.sigmf", "--out=b=b{}.sigmf")
    for path in (Path("out/6750000.sigmf"), Path("b6750000.sigmf")):
        data, meta = unpacked(path)
        assert daemon.run("run", json.loads(meta)["global"]["gpudsp:chain"], "one", "-").stdout == data


def test_receivers_of_tune_keep_their_frequencies_and_notes(daemon):
    daemon.run("run", "--split", "receiver", "tune freq=7.2M,6.7M rate=50k", "one", "out/{}.sigmf-meta")
    for hz in (7_200_000, 6_700_000):
        meta = json.loads(Path(f"out/{hz}.sigmf-meta").read_text())
        (note,) = meta["annotations"]
        assert (meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]) == (50_000, hz)
        assert (note["core:label"], note["core:sample_start"]) == (str(hz), 20 * (hz - 6_600_000) // 100_000)


# ---- Names ----


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [
        ("1e10,-3", ["10000000000", "-3"]),
        ("333333.333,-0.2", ["333333", "0"]),
        ("7,7.25,7.5,-0.01", ["7", "7.2", "7.5", "0"]),
        ("1e-7,2e-7,100", ["0.0000001", "0.0000002", "100"]),
    ],
)
def test_coordinates_are_written_plainly(daemon, shifts, expected):
    daemon.run("run", "--split", "shift", f"shift freq={shifts}", "one", "out/{}_{}Hz.cf32")
    assert names("out") == sorted(f"{text}_{text}Hz.cf32" for text in expected)


def test_a_name_wins_over_a_position(daemon):
    daemon.run("run", "--split", "0", f"{SHIFTS} name=0", "two", "out/{}")
    assert names("out") == ["-250000", "100000", "30000"]


def test_braces_mean_nothing_without_split(daemon, out):
    X.tofile("i{}.cf32")
    daemon.run("run", "--channels", 2, "a = conj; a", "i{}.cf32", "out/o{}.cf32", "--out", "a=out/a{}.cf32")
    assert contents(out) == {"o{}.cf32": X.conj().tobytes(), "a{}.cf32": X.conj().tobytes()}


def test_s_is_still_short_for_socket(daemon):
    assert "/nowhere" in daemon.run("run", "--s", "./nowhere", "conj", "one", "out/x", status=1).stderr
    daemon.run("run", "--sp", "channel", "conj", "two", "out/{}")
    assert names("out") == ["0", "1"]


def test_only_outputs_with_braces_are_split(daemon, out):
    chain = "a = conj; b = a | gain factor=2; in"
    done = daemon.run("run", "--split", "channel", chain, "two", "-", "--out=a=out/a{}", "--out=b=out/b{}")
    assert done.stdout == X.tobytes()
    expected = {f"{name}{i}": (k * X[i::2].conj()).tobytes() for name, k in (("a", 1), ("b", 2)) for i in (0, 1)}
    assert contents(out) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["freq", BANK, "one", "out/x.wav"], "out/x.wav has none"),
        (["freq", f"a = {BANK}", "one", "--out", "a=out/x.wav"], "out/x.wav has none"),
        (["freq", BANK, "one", "-"], "standard output"),
        (["frq", BANK, "one", "out/{}.wav"], "unknown axis 'frq'; did you mean 'freq'"),
        (["2", BANK, "two", "out/{}.wav"], "no axis at position 2"),
        (["time", "conj", "one", "out/{}.wav"], "no axis but time"),
        (["shift", "shift freq=5,7k,1,7k", "one", "out/{}.wav"], "indices 1 and 3 would both go to out/7000.wav"),
        (["freq", f"a = {BANK}", "one", "out/{}", "--out", "a=out/../out/{}"], "two outputs would go there"),
        (["freq", f"a = conj; {BANK}", "one", "out/{}", "--out", "a=out/7000000"], "out/7000000: two outputs"),
        (["freq", BANK, "one", "out/{}.mp3"], "such files cannot be written"),
        (["freq", BANK, "one", "out/{}/x.wav"], "out/6500000/x.wav: cannot create it"),
        (["freq", BANK, "one", "out/{}.wav", "--part", "0/2"], "parts can write only"),
        (["freq", "fft size=131072", "one", "out/{}"], "131072 files, and the limit is 65536"),
        (["0", "channelize size=512 | fft size=2048", "one", "out/{}.png"], "over 2 GiB of memory"),
    ],
)
def test_refusals(daemon, arguments, cause):
    done = daemon.run("run", "--split", *arguments, status=2)
    assert cause in done.stderr and not done.stdout and not names("out")


def test_a_chain_needs_room_for_two_selects_only_if_its_files_tell_frequencies(daemon):
    def run(operators, extension, status):
        chain = " | ".join(["conj"] * operators)
        return daemon.run("run", "--split", "channel", chain, "two", f"out/{{}}.{extension}", status=status).stderr

    assert "two 'select's" in run(63, "csv", 2) and not names("out")
    run(62, "csv", 0)
    run(64, "wav", 0)


@pytest.mark.parametrize(
    ("link", "target", "cause"),
    [
        ("1.sigmf-meta", "../two.sigmf-meta", "it is the input too"),
        ("1.sigmf-data", "../taps.txt", "it holds the chain's coefficients"),
        ("1.sigmf-data", "0.sigmf-data", "two outputs would go there"),
    ],
)
def test_no_file_replaces_another_of_the_run(daemon, out, link, target, cause):
    Path("taps.txt").write_text("1 2")
    (out / "0.sigmf-data").write_text("older")
    (out / link).symlink_to(target)
    before = contents(out)
    said = daemon.run("run", "--split", "channel", "fir taps=@taps.txt", "two", "out/{}.sigmf-meta", status=2).stderr
    assert f"out/1.sigmf-meta: {cause}" in said and contents(out) == before


# ---- With many inputs, and in parts ----


def test_many_inputs_are_each_split(daemon):
    inputs = {"a": X, "b{}": X[::-1], "c": X[:10], "d": X[:0], "e": 2 * X}
    for name, x in inputs.items():
        x.tofile(f"{name}.cf32")
    options = ["--channels", 2, "--split", "channel", "--out-dir", "out/{}", "--out-ext", "cf32"]
    daemon.run("run", *options, "conj", *(f"{name}.cf32" for name in inputs))
    expected = {f"{name}_{i}.cf32": x[i::2].conj().tobytes() for name, x in inputs.items() for i in (0, 1)}
    assert contents(Path("out/{}")) == expected


def test_one_of_many_inputs_is_not_split_onto_another(daemon, out):
    for name in ("a", "a_1"):
        X.tofile(out / f"{name}.cf32")
    options = ["--channels", 2, "--split", "channel", "--out-dir", "out", "--out-ext", "cf32"]
    said = daemon.run("run", *options, "conj", "out/a.cf32", "out/a_1.cf32", status=2).stderr
    assert "out/a_1.cf32: it is another of the inputs" in said
    assert names(out) == ["a.cf32", "a_1.cf32", "a_1_0.cf32", "a_1_1.cf32"]
    assert (out / "a_1.cf32").read_bytes() == X.tobytes()


@pytest.mark.parametrize("extension", ["cf32", "npy", "sigmf-meta"])
def test_parts_make_the_same_files(daemon, out, extension):
    Path("whole").mkdir()
    daemon.run("run", "--split", "freq", BANK, "one", f"whole/{{}}.{extension}")
    for done, index in enumerate([2, 0, 6, 1, 5, 4, 3], 1):
        assert not list(out.glob(f"*.{extension}"))
        said = daemon.run("run", "--part", f"{index}/7", "--split", "freq", BANK, "one", f"out/{{}}.{extension}").stderr
        assert f"{done} of 7 are done" in said
    assert contents(out) == contents(Path("whole"))


# ---- Very many files ----


def test_ten_thousand_files_pass_the_soft_limit_on_open_files(daemon):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 10_100:
        pytest.skip("the hard limit on open files is too low")
    x = noise(2, (1100, 10_000))
    x.tofile("x.cf32")
    arguments = ["--channels", 10_000, "--split", "channel", "conj", "x.cf32", "out/{}.cf32"]
    daemon.run("run", *arguments, preexec_fn=limit(resource.RLIMIT_NOFILE, 1024, hard))
    assert len(names("out")) == 10_000
    assert_same_bits(np.stack([np.fromfile(f"out/{i}.cf32", np.complex64) for i in range(10_000)], 1), x.conj())


def test_the_hard_limit_on_open_files_is_named(daemon):
    arguments = ["--split", "freq", "channelize size=100", "one", "out/{}.sigmf-meta"]
    said = daemon.run("run", *arguments, preexec_fn=limit(resource.RLIMIT_NOFILE, 200), status=2).stderr
    assert "264 open files, and the limit is 200" in said and not names("out")
    daemon.run("run", *arguments, preexec_fn=limit(resource.RLIMIT_NOFILE, 264))
    assert len(names("out")) == 200


# ---- Failures and signals ----


def test_a_full_disk_leaves_older_files_and_no_new_ones(shredder, out):
    (out / "0.npy").write_text("older")
    np.tile(X, 20).tofile("two.sigmf-data")
    arguments = ["--split", "channel", "conj", "two", "out/{}.npy"]
    said = shredder.run("run", *arguments, preexec_fn=limit(resource.RLIMIT_FSIZE, 1_000_003), status=1).stderr
    assert said.startswith("gpudsp: cannot write out/0.npy: File too large") and contents(out) == {"0.npy": b"older"}


def test_a_file_that_cannot_be_opened_takes_the_earlier_ones_away(daemon, out):
    (out / "7250000.wav").mkdir()
    assert "out/7250000.wav: " in daemon.run("run", "--split", "freq", BANK, "one", "out/{}.wav", status=2).stderr
    assert names(out) == ["7250000.wav"]


def test_ctrl_c_abandons_a_files_run(daemon, out):
    with open("long.cu8", "wb") as file:
        file.truncate(1 << 36)
    (out / "0.npy").write_text("older")
    arguments = ["--channels", 4, "--split", "channel", "power | integrate count=64", "long.cu8", "out/{}.npy"]
    with daemon.spawn("run", *arguments, stderr=subprocess.PIPE) as process:
        wait_until(lambda: sum(path.stat().st_size > 1000 for path in out.iterdir()) == 4, "the drafts")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT and process.stderr.read() == b"gpudsp: interrupted\n"
    assert contents(out) == {"0.npy": b"older"}


LIVE = [*RAW, "--channels", 2, "--split", "channel", "conj", "-", "out/{}.npy"]


def record(process, out):
    """Until both files, which programs can open meanwhile, have all that was sent."""
    process.stdin.write(X.tobytes())
    process.stdin.flush()

    def lengths():
        return [len(np.load(path)) for path in out.glob("*.partial-*.npy") if path.stat().st_size > X.nbytes / 2]

    wait_until(lambda: lengths() == [len(X) // 2] * 2, "the output")


def test_ctrl_c_ends_a_pipes_run_with_whole_files(daemon, out):
    with daemon.spawn("run", *LIVE, **PIPES) as process:
        record(process, out)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
    assert names(out) == ["0.npy", "1.npy"]
    assert_same_bits(np.load("out/1.npy"), X[1::2].conj())


def test_a_pipes_files_are_kept_if_the_daemon_goes(out):
    (out / "1.npy").write_text("older")
    with Daemon() as leaving, leaving.spawn("run", *LIVE, **PIPES) as process:
        record(process, out)
        leaving.process.kill()
        leaving.process.wait()
        said = process.stderr.read().decode()
    (kept,) = out.glob("1.partial-*.npy")
    assert process.returncode == 1 and "the 12000 items so far are kept in" in said and kept.name in said
    assert (out / "1.npy").read_text() == "older"
    assert_same_bits(np.load("out/0.npy"), X[::2].conj())
    assert_same_bits(np.load(kept), X[1::2].conj())


def test_a_reader_that_leaves_one_file_fails_the_run(daemon, out):
    os.mkfifo(out / "0")
    with daemon.spawn("run", "--split", "channel", "conj", "two", "out/{}", stderr=subprocess.PIPE) as process:
        with open(out / "0", "rb", buffering=0) as pipe:
            pipe.read(8)
        assert process.wait(PATIENCE) == 1
    assert names(out) == ["0"]
