"""SigMF, in and out, judged by sigmf-python."""

import json
import tarfile
import zipfile

import numpy as np
import pytest
from files import RAW, contents, samples
from processes import recording
from reference import assert_matches, assert_same_bits
from signals import noise

pytestmark = pytest.mark.host


@pytest.fixture
def sigmf():
    return pytest.importorskip("sigmf")


def metadata(captures=({"sample_start": 0},), annotations=(), **fields):
    def core(entry):
        return {key if ":" in key else f"core:{key}": value for key, value in entry.items()}

    return {
        "global": core({"datatype": "cf32_le", "version": "1.2.0", **fields}),
        "captures": [core(capture) for capture in captures],
        "annotations": [core(annotation) for annotation in annotations],
    }


def record(folder, data, meta):
    (folder / "in.sigmf-data").write_bytes(bytes(data))
    (folder / "in.sigmf-meta").write_bytes(meta if isinstance(meta, bytes) else json.dumps(meta).encode())
    return folder / "in.sigmf-meta"


def pack(folder, name):
    files = sorted(folder.glob("in.*"))
    if name.endswith("zip"):
        with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in files:
                archive.write(path, f"in/{path.name}")
    else:
        with tarfile.open(folder / name, "w:" + name.split(".sigmf")[1].strip(".")) as archive:
            archive.add(files[0], "in/._in.sigmf-meta")
            for path in files:
                archive.add(path, f"in/{path.name}")
    return folder / name


@pytest.mark.recordings
@pytest.mark.parametrize("ending", [".sigmf-meta", ".sigmf-data", ""])
def test_the_logo(daemon, tmp_path, ending):
    done = daemon.run("run", "conj", recording(f"sigmf/sigmf_logo{ending}"), tmp_path / "out.npy")
    y = np.load(tmp_path / "out.npy")
    assert y.shape == (288_000, 2) and "at 48 kHz" in done.stderr
    assert (y[:3] * 32768).tolist() == [[-1, 0], [2, 0], [-2, 0]]
    np.testing.assert_allclose(np.sqrt(np.mean(y.astype(float) ** 2, 0)), [0.164327, 0.164138], atol=1e-6)


@pytest.mark.parametrize("form", ["pair", "x.sigmf", "x.sigmf.gz", "x.sigmf.xz", "x.sigmf.zip"])
@pytest.mark.parametrize("offset", [0, 2**60 + 1])
def test_headers_and_trailing_bytes_are_not_samples(daemon, tmp_path, form, offset):
    captures = [{"sample_start": offset, "header_bytes": 3}, {"sample_start": offset + 2, "header_bytes": 1}]
    meta = metadata(captures, datatype="ri8", trailing_bytes=2, offset=offset, dataset="in.dat")
    path = record(tmp_path, [99, 99, 99, 1, 2, 99, 3, 4, 99, 99], meta)
    (tmp_path / "in.sigmf-data").rename(tmp_path / "in.dat")
    y, said = samples(daemon, path if form == "pair" else pack(tmp_path, form))
    assert ((y * 128).tolist(), said) == ([1, 2, 3, 4], "")


@pytest.mark.parametrize(
    ("second", "warning"),
    [
        ({"frequency": 1e8, "global_index": 10, "datetime": "2026-01-01T00:00:01.000Z"}, ""),
        ({"datetime": "2026-01-01T00:00:01Z"}, ""),
        ({"frequency": 2e8}, "retunes at sample 10"),
        ({"global_index": 11}, "skips samples before sample 10"),
        ({"datetime": "2026-01-01T00:00:01.500Z"}, "skips samples before sample 10"),
    ],
)
def test_captures_that_retune_or_skip_are_warned_of(daemon, tmp_path, second, warning):
    first = {"sample_start": 0, "frequency": 1e8, "datetime": "2026-01-01T00:00:00.000Z"}
    y, said = samples(
        daemon, record(tmp_path, bytes(160), metadata([first, {"sample_start": 10, **second}], sample_rate=10))
    )
    assert len(y) == 40
    assert warning in said and bool(said) == bool(warning)


def test_metadata_as_a_windows_editor_saves_it(daemon, tmp_path):
    text = json.dumps(metadata(description="café", num_channels=1.0, hw=None), indent="\t", ensure_ascii=False)
    path = record(tmp_path, np.float32([1, 2]), text.replace("\n", "\r\n").encode("utf-8-sig"))
    for file in list(tmp_path.iterdir()):
        file.rename(tmp_path / file.name.upper())
    assert samples(daemon, tmp_path / path.name.upper())[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        (json.dumps(metadata()).encode("utf-16"), "UTF-16"),
        (json.dumps(metadata(author="café"), ensure_ascii=False).encode("cp1252"), "save it as UTF-8"),
        (b'{"global": {\n"core:datatype": "cu8",\n}}', "line 3"),
        (b'{"global": {"core:datatype": "cu8", "core:datatype": "ci8"}}', "duplicate"),
        (b"[]", "no core:datatype"),
        (metadata(datatype="cf24_le"), "unknown sample format 'cf24_le'"),
        (metadata(sample_rate="1e6"), "core:sample_rate must be a number"),
        (metadata(sample_rate=-1), "not a usable sample rate"),
        (metadata(num_channels=1.5), "whole number"),
        (metadata(num_channels=2**40), "channels"),
        (metadata(metadata_only=True), "no samples"),
        (metadata(dataset="../in.sigmf-data"), "no folder"),
        (metadata(dataset="absent"), "absent: cannot open"),
        (metadata(trailing_bytes=81), "more than the dataset has"),
        (metadata([{"sample_start": 5}, {"sample_start": 4}]), "capture 2: it starts before"),
        (metadata([{"sample_start": 50, "header_bytes": 8}]), "cut short"),
    ],
)
def test_bad_metadata(daemon, tmp_path, meta, cause):
    assert cause in daemon.run("run", "conj", record(tmp_path, bytes(80), meta), "-", status=2).stderr


def test_bad_archives(daemon, tmp_path):
    record(tmp_path, bytes(80_000), metadata())
    whole = pack(tmp_path, "x.sigmf").read_bytes()
    (tmp_path / "in.2.sigmf-meta").write_text(json.dumps(metadata()))
    cases = {whole[:100_000]: "not a whole", b"text": "not a whole", pack(tmp_path, "x.sigmf").read_bytes(): "several"}
    for content, cause in cases.items():
        (tmp_path / "x.sigmf").write_bytes(content)
        assert cause in daemon.run("run", "conj", tmp_path / "x.sigmf", "-", status=2).stderr


@pytest.mark.parametrize("name", ["x.sigmf.gz", "x.sigmf.zip"])
def test_an_archive_that_fails_its_checksum_is_refused(daemon, tmp_path, name):
    data = np.random.default_rng(0).bytes(200_000)
    record(tmp_path, data, metadata(datatype="cu8"))
    content = bytearray(pack(tmp_path, name).read_bytes())
    content[content.index(data[100_000:100_008])] ^= 1
    (tmp_path / name).write_bytes(content)
    daemon.run("run", "conj", name, "out", status=2 if name.endswith("gz") else 1, cwd=tmp_path)
    assert not (tmp_path / "out").exists()


def test_an_archive_in_a_pipe_is_not_taken_for_raw_samples(daemon, tmp_path):
    record(tmp_path, bytes(80), metadata())
    assert (
        "an archive"
        in daemon.run("run", *RAW, "conj", "-", "-", stdin=pack(tmp_path, "x.sigmf").read_bytes(), status=1).stderr
    )


def test_indices_that_leave_out_the_offset_or_pass_the_end(daemon, tmp_path):
    captures = [{"sample_start": 0}, {"sample_start": 1, "header_bytes": 1}]
    y, said = samples(
        daemon, record(tmp_path, [1, 99, 2], metadata(captures, [{"sample_start": 3}], datatype="ri8", offset=1000))
    )
    assert (y * 128).tolist() == [1, 2] and "may be cut short" in said


def test_power_is_still_power_in_a_second_run(daemon, tmp_path):
    daemon.run("run", "power", record(tmp_path, np.float32([10, 0]), metadata()), tmp_path / "power.sigmf")
    assert np.frombuffer(daemon.run("run", "db", tmp_path / "power.sigmf", "-").stdout, np.float32).tolist() == [20]


@pytest.mark.parametrize("output", ["in.sigmf-meta", "in.sigmf-data"])
def test_neither_file_of_the_input_is_overwritten(daemon, tmp_path, output):
    record(tmp_path, bytes(80), metadata(dataset="in.dat"))
    (tmp_path / "in.sigmf-data").rename(tmp_path / "in.dat")
    before = contents(tmp_path)
    assert "the input too" in daemon.run("run", "conj", "in", output, status=2, cwd=tmp_path).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["in.sigmf-meta", "in.sigmf"])
def test_we_read_what_sigmf_python_writes(daemon, tmp_path, sigmf, name):
    x = noise(0, 1000)
    x.tofile(tmp_path / "in.sigmf-data")
    theirs = sigmf.SigMFFile(data_file=tmp_path / "in.sigmf-data", global_info=metadata(sample_rate=1e6)["global"])
    theirs.add_capture(0, {"core:frequency": 915e6})
    theirs.tofile(tmp_path / name, toarchive=name == "in.sigmf")
    assert_same_bits(samples(daemon, tmp_path / name, dtype=np.complex64)[0], x)
    assert "at 1 MHz, centred on 915 MHz" in daemon.run("explain", "conj", tmp_path / name).stdout.decode()


@pytest.mark.parametrize("name", ["out.sigmf-meta", "out.sigmf-data", "out.sigmf"])
def test_sigmf_python_reads_what_we_write(daemon, tmp_path, sigmf, name):
    x, chain = noise(0, 5000), "shift freq=-250k | decimate factor=10"
    captures = [{"sample_start": 0, "frequency": 1e8, "datetime": "2026-01-01T00:00:00Z", "header_bytes": 0}]
    band = {"freq_lower_edge": 100.24e6, "freq_upper_edge": 100.26e6}
    notes = [{"sample_start": 1000, "sample_count": 2005, "label": '"a"\n', **band}, {"sample_start": 4999}]
    meta = metadata(captures, notes, sample_rate=1e6, author="A. Tester", sha512="0" * 128)
    daemon.run("run", chain, record(tmp_path, x, meta), tmp_path / name)

    ours = sigmf.fromfile(tmp_path / name)
    ours.validate()
    assert_matches(ours.read_samples(), chain, x)
    fields = [ours.get_global_field(key) for key in ("core:sample_rate", "core:author", "gpudsp:chain")]
    assert fields == [1e5, "A. Tester", chain]
    expected = metadata(
        [{"sample_start": 0, "frequency": 100.25e6, "datetime": "2026-01-01T00:00:00Z"}],
        [{"sample_start": 100, "sample_count": 201, "label": '"a"\n', **band}, {"sample_start": 499}],
    )
    assert (ours.get_captures(), ours.get_annotations()) == (expected["captures"], expected["annotations"])

    daemon.run("run", "--out-format", "ri16", "fm_demod", tmp_path / name, tmp_path / "audio.sigmf-meta")
    audio = sigmf.fromfile(tmp_path / "audio.sigmf-meta")
    audio.validate()
    assert audio.get_global_field("gpudsp:chain") == f"{chain} | fm_demod"
    assert audio.get_global_field("core:datatype") == "ri16_le"
    assert "freq" not in json.dumps([audio.get_captures(), audio.get_annotations()])


def test_spectra_become_channels_with_their_axis_described(daemon, tmp_path, sigmf):
    x = noise(0, 1000)
    daemon.run("run", *RAW, "--center", "1G", "psd size=8", "-", tmp_path / "out.sigmf", stdin=x.tobytes())
    ours = sigmf.fromfile(tmp_path / "out.sigmf")
    ours.validate()
    assert_matches(ours.read_samples(), "psd size=8", x)
    axis = {"name": "freq", "length": 8, "unit": "Hz", "first": 1e9 - 5e5, "last": 1e9 + 3.75e5}
    assert ours.get_global_field("gpudsp:axes") == [axis]
