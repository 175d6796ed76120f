"""`gpudsp extract`: a recording for each annotation."""

import json
import tarfile

import numpy as np
import pytest
from reference import assert_same_bits
from signals import noise

RATE, CENTER = 1e6, 433.92e6


def save(path, x, annotations, captures=None, **more):
    x.astype(np.complex64 if np.iscomplexobj(x) else np.float32).tofile(path.with_suffix(".sigmf-data"))
    described = {"core:datatype": "cf32_le" if np.iscomplexobj(x) else "rf32_le", "core:sample_rate": RATE}
    first = {"core:sample_start": 0, "core:frequency": CENTER, "core:datetime": "2020-01-31T12:00:00Z"}
    meta = {"global": described | {"core:version": "1.2.0"} | more, "captures": captures or [first]}
    path.write_text(json.dumps(meta | {"annotations": annotations}))
    return path


def annotation(start, count=None, low=None, high=None, **more):
    fields = {"sample_start": start, "sample_count": count, "freq_lower_edge": low, "freq_upper_edge": high} | more
    return {f"core:{key}": value for key, value in fields.items() if value is not None}


def load(path):
    """Its samples, rate and first capture, and its annotations."""
    meta = json.loads(path.read_text())
    x = np.fromfile(path.with_suffix(".sigmf-data"), np.complex64)
    return x, meta["global"]["core:sample_rate"], meta["captures"][0], meta["annotations"]


def tone(hz, length):
    return np.exp(2j * np.pi * hz / RATE * np.arange(length))


def hertz_of(x, rate):
    middle = x[len(x) // 4 : -len(x) // 4]
    return np.angle(np.sum(middle[1:] * middle[:-1].conj())) * rate / 2 / np.pi


def test_what_detect_finds_demodulates(daemon, tmp_path):
    """Three bursts of BPSK. Only each recording's own centre, rate and time are used to read it."""
    rng, bursts = np.random.default_rng(0), [(100_000, -300e3, 50), (300_000, 20e3, 20), (420_000, 251e3, 100)]
    x, bits = noise(0, 1 << 20) * 0.01, rng.choice([-1, 1], (3, 2000))
    for (start, hz, step), symbols in zip(bursts, bits):
        shaped = np.convolve(np.repeat(symbols, step), np.hanning(step) / step, "same")
        x[start : start + len(shaped)] += (0.2 * shaped * tone(hz, len(x))[start : start + len(shaped)]).astype(x.dtype)
    band = save(tmp_path / "band.sigmf-meta", x, [])
    daemon.run("detect", band, band)
    daemon.run("extract", band, "--out-dir", tmp_path / "cut")

    paths = sorted((tmp_path / "cut").glob("*.sigmf-meta"))
    assert [path.name for path in paths] == [f"band_{i}.sigmf-meta" for i in range(3)]
    for path, (start, hz, step), symbols in zip(paths, bursts, bits):
        y, rate, capture, _ = load(path)
        assert rate < 8 * RATE / step
        began = (np.datetime64(capture["core:datetime"][:-1]) - np.datetime64("2020-01-31T12")) / np.timedelta64(1, "s")
        times = began + np.arange(len(y)) / rate
        y = y * np.exp(2j * np.pi * (capture["core:frequency"] - CENTER - hz) * times)
        y *= np.exp(-0.5j * np.angle(np.sum(y**2)))
        read = np.sign(np.interp((start + (np.arange(2000) + 0.5) * step) / RATE, times, y.real))
        assert abs(read[60:-60] @ symbols[60:-60]) == 1880


def test_each_has_its_own_centre_rate_time_and_label(daemon, tmp_path):
    x = tone(-200e3, 300_000) + 0.5 * tone(-180e3, 300_000)
    boxes = [
        annotation(1000, 50_000, CENTER - 206e3, CENTER - 196e3, label="weak, ü"),
        annotation(250_000, 40_000, CENTER - 181e3, CENTER - 178e3),
    ]
    daemon.run("extract", save(tmp_path / "a.sigmf-meta", x, boxes), "--out-dir", tmp_path)
    wanted = [(20e3, -201e3, 1000, "00.001", 1, 1e3), (6400, -179.5e3, 256, "00.25", 0.5, -500)]
    for i, (rate, offset, length, seconds, amplitude, hz) in enumerate(wanted):
        y, own_rate, capture, (box,) = load(tmp_path / f"a_{i}.sigmf-meta")
        assert (own_rate, capture["core:frequency"], len(y)) == (rate, CENTER + offset, length)
        assert np.datetime64(capture["core:datetime"][:-1]) == np.datetime64(f"2020-01-31T12:00:{seconds}")
        assert box == boxes[i] | {"core:sample_start": 0, "core:sample_count": length}
        assert abs(y[length // 2]) == pytest.approx(amplitude, rel=1e-3)
        assert hertz_of(y, rate) == pytest.approx(hz, abs=1)


def test_an_offset_a_retune_and_annotations_that_say_little(daemon, tmp_path):
    x = tone(100e3, 200_000).astype(np.complex64)
    captures = [{"core:sample_start": 500 + start, "core:frequency": hz} for start, hz in ((0, 1e9), (100_000, 2e9))]
    boxes = [annotation(510, 90), annotation(90_500), annotation(150_500, 9000, 2.0001e9, 2.0001e9)]
    path = save(tmp_path / "a.sigmf-meta", x, boxes, captures, **{"core:offset": 500})
    daemon.run("extract", path, "--out-dir", tmp_path)
    assert_same_bits(load(tmp_path / "a_0.sigmf-meta")[0], x[10:100])
    assert_same_bits(load(tmp_path / "a_1.sigmf-meta")[0], x[90_000:100_000])
    y, _, capture, _ = load(tmp_path / "a_2.sigmf-meta")
    assert capture["core:frequency"] == 2.0001e9
    assert abs(y[len(y) // 2]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_real_recording_in_an_archive_to_another_kind_of_file(daemon, tmp_path, mode):
    boxes = [annotation(50_000, 20_000, 99e3, 103e3), annotation(0, 80_000, 98e3, 100.5e3)]
    save(tmp_path / "a.sigmf-meta", tone(100e3, 100_000).real, boxes, [{"core:sample_start": 0}])
    path = tmp_path / ("b.sigmf" + ".gz" * (mode != "w"))
    with tarfile.open(path, mode) as archive:
        for name in "a.sigmf-meta", "a.sigmf-data":
            archive.add(tmp_path / name, f"a/{name}")
    daemon.run("extract", path, "--out-dir", tmp_path, "--out-ext", "npy")
    assert hertz_of(np.load(tmp_path / "b_0.npy"), 8000) == pytest.approx(-1000, abs=1)
    assert hertz_of(np.load(tmp_path / "b_1.npy"), 5000) == pytest.approx(750, abs=1)


def test_an_annotation_that_cannot_be_cut_stops_no_other(daemon, tmp_path):
    boxes = [annotation(0, 0), annotation(5, 100, 0, 1e3), "text", annotation(9, 10), annotation(5000, 10)]
    path = save(tmp_path / "a.sigmf-meta", noise(0, 1000), boxes)
    said = daemon.run("extract", path, "--out-dir", tmp_path / "cut", status=2).stderr
    for cause in "0: it has no samples", "1: 0 to 1000 Hz is outside", "2: its core:sample_start", "4: its", "4 of 5":
        assert cause in said
    assert sorted(path.name for path in (tmp_path / "cut").iterdir()) == ["a_3.sigmf-data", "a_3.sigmf-meta"]


def test_it_says_what_is_missing(daemon, tmp_path):
    path = save(tmp_path / "a.sigmf-meta", noise(0, 1000), [])
    assert "no SigMF annotations" in daemon.run("extract", path, "--out-dir", tmp_path, status=2).stderr
    assert "--out-dir DIR" in daemon.run("extract", path, status=2).stderr
