"""`gpudsp detect` to SigMF: nothing that exists is lost, and the samples can be found."""

import json
import os
import wave
from pathlib import Path

import numpy as np
import pytest
from files import contents, samples
from signals import noise

pytestmark = pytest.mark.host

CENTRE, LENGTH = 433_000_000, 400_000
X = (noise(0, LENGTH) / 100).astype(np.complex64)
X[100_000:200_000] += np.exp(0.5j * np.pi * np.arange(100_000)) / 50
NOTES = [
    {"core:sample_start": 300_000, "core:sample_count": 10, "core:label": 'a "late" note\n\u00e9'},
    {"core:sample_start": 5, "core:comment": "early"},
]
RAW = ["--format", "cf32", "--rate", "1M", "--center", CENTRE]


def load(path):
    return json.loads(Path(path).read_text())


def save(name, notes, x=X, **fields):
    described = {"core:datatype": "cf32_le", "core:version": "1.2.0", "core:sample_rate": 1e6, "core:author": name}
    capture = {"core:sample_start": fields.get("core:offset", 0), "core:frequency": CENTRE}
    meta = {"global": described | fields, "captures": [capture], "annotations": notes}
    Path(f"{name}.sigmf-meta").write_text(json.dumps(meta))
    x.tofile(f"{name}.sigmf-data")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in", NOTES)
    X.tofile("raw.cf32")
    Path("other").mkdir()


def check(daemon, path, others, offset=0, x=X):
    """That it is valid, and has the samples, the burst once, and these other annotations."""
    recording = pytest.importorskip("sigmf.sigmffile").fromfile(path)
    recording.validate()
    assert recording.sample_count == LENGTH
    assert np.array_equal(samples(daemon, path, dtype=np.complex64)[0], x)
    notes = load(path)["annotations"]
    (found,) = (note for note in notes if note.get("core:generator") == "gpudsp detect")
    assert [note for note in notes if note is not found] == sorted(others, key=lambda note: note["core:sample_start"])
    assert (found["core:sample_start"] - offset, found["core:sample_count"]) == pytest.approx((1e5, 1e5), abs=4096)
    assert found["core:freq_lower_edge"] < CENTRE + 250_000 < found["core:freq_upper_edge"]


@pytest.mark.parametrize("out", ["in", "new", "other/new"])
def test_the_inputs_annotations_and_fields_are_kept(daemon, out):
    before = load("in.sigmf-meta")
    for options in ([], [], ["--threshold", "15dB"]):
        daemon.run("detect", *options, "in.sigmf-meta", f"{out}.sigmf-meta")
        check(daemon, f"{out}.sigmf-meta", NOTES)
    after = load(f"{out}.sigmf-meta")
    assert before["global"].items() <= after["global"].items() and before["captures"] == after["captures"]
    assert out == "in" or load("in.sigmf-meta") == before


def test_an_older_outputs_annotations_are_kept_too(daemon):
    own = {"core:sample_start": 150_000, "core:label": "mine"}
    save("old", [own, NOTES[0]])
    daemon.run("detect", "in.sigmf-meta", "old.sigmf-meta")
    check(daemon, "old.sigmf-meta", [own, *NOTES])
    assert load("old.sigmf-meta")["global"]["core:author"] == "old"


def test_metadata_that_has_no_samples_gets_them(daemon):
    save("old", NOTES)
    os.unlink("old.sigmf-data")
    daemon.run("detect", *RAW, "raw.cf32", "old.sigmf-meta")
    check(daemon, "old.sigmf-meta", NOTES)
    assert load("old.sigmf-meta")["global"]["core:author"] == "old"


def test_a_row_that_was_relabelled_stays_so(daemon):
    daemon.run("detect", "in.sigmf-meta", "in.sigmf-meta")
    meta = load("in.sigmf-meta")
    meta["annotations"][1]["core:label"] = "doorbell"
    Path("in.sigmf-meta").write_text(json.dumps(meta))
    for threshold in ("10dB", "90dB"):
        daemon.run("detect", "--threshold", threshold, "in.sigmf-meta", "in.sigmf-meta")
        assert load("in.sigmf-meta") == meta


@pytest.mark.parametrize("source", ["raw.cf32", "-"])
@pytest.mark.parametrize("out", ["raw.sigmf-meta", "other/new.sigmf-meta"])
def test_raw_samples_become_a_recording(daemon, source, out):
    for _ in range(2):
        daemon.run("detect", *RAW, source, out, stdin=X.tobytes())
        check(daemon, out, [])


def test_a_sound_file_is_copied(daemon):
    parts = np.rint(X.view(np.float32) * 32768).astype(np.int16)
    with wave.open("in.wav", "wb") as file:
        file.setparams((2, 2, 1_000_000, 0, "NONE", ""))
        file.writeframes(parts.tobytes())
    daemon.run("detect", "--iq", "--center", CENTRE, "in.wav", "new.sigmf-meta")
    check(daemon, "new.sigmf-meta", [], x=(parts / np.float32(32768)).view(np.complex64))


def test_an_archive_is_copied_with_its_annotations(daemon):
    daemon.run("run", "gain factor=1", "in.sigmf-meta", "packed.sigmf")
    daemon.run("detect", "packed.sigmf", "new.sigmf-meta")
    check(daemon, "new.sigmf-meta", NOTES)


def test_a_range_keeps_the_recordings_times(daemon):
    options = ["--start", "50ms", "--duration", "200ms"]
    row = daemon.run("detect", *options, "in.sigmf-meta", "-").stdout.splitlines()[1].split(b",")
    assert [float(text) for text in row[:2]] == pytest.approx([0.1, 0.2], abs=0.003)
    for out in ("new.sigmf-meta", "in.sigmf-meta"):
        daemon.run("detect", *options, "in.sigmf-meta", out)
        check(daemon, out, NOTES)


def test_a_copy_of_a_range_counts_from_its_own_start(daemon):
    daemon.run("run", "gain factor=1", "in.sigmf-meta", "packed.sigmf")
    for _ in range(2):
        daemon.run("detect", "--start", "50ms", "packed.sigmf", "new.sigmf-meta")
        starts = [note["core:sample_start"] for note in load("new.sigmf-meta")["annotations"]]
        assert starts == pytest.approx([0, 50_000, 250_000], abs=2048)


def test_indices_include_the_offset(daemon):
    save("later", [], **{"core:offset": 7_000_000})
    daemon.run("detect", "later.sigmf-meta", "later.sigmf-meta")
    assert load("later.sigmf-meta")["annotations"][0]["core:sample_start"] == pytest.approx(7_100_000, abs=2048)


def test_a_later_output_of_that_name_leaves_the_input_alone(daemon):
    daemon.run("detect", *RAW, "raw.cf32", "other/new.sigmf-meta")
    daemon.run("run", "conj", "in.sigmf-meta", "other/new.sigmf-meta")
    assert Path("raw.cf32").read_bytes() == X.tobytes()


@pytest.mark.parametrize(
    ("out", "message"),
    [("short", "another recording, of 1000 samples"), ("broken", "not SigMF metadata"), ("bare", "other samples")],
)
def test_what_is_something_else_is_left_alone(daemon, out, message):
    os.rmdir("other")
    save("short", NOTES, X[:1000])
    Path("broken.sigmf-meta").write_text('{"global": {}, "annotations": [')
    Path("bare.sigmf-data").write_text("samples")
    before = contents(Path())
    assert message in daemon.run("detect", "in.sigmf-meta", f"{out}.sigmf-meta", status=2).stderr
    assert contents(Path()) == before
