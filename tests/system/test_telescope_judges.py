"""Telescopes' files, judged by baseband and blimpy."""

from pathlib import Path

import numpy as np
import pytest
from instruments import facts, guppi_block, integers, read, refusal, write

pytestmark = pytest.mark.host

# Its scale over ours, and a rate for a file that has none.
SAMPLES = {
    "sample.dada": (128, None),
    "sample_meerkat.dada": (128, None),
    "sample_puppi.raw": (128, None),
    "sample.vdif": (1, None),
    "sample_arochime.vdif": (1, 390_625),
    "sample_bps1.vdif": (1, 8_000_000),
    "sample_mwa.vdif": (128 / 35.5, 1_280_000),
}
REFUSED = {
    "sample_blc.raw": "cut short",
    "sample_vegas.raw": "cut short",
    "sample_drao_corrupted.vdif": "5 bits",
    "sample_vlbi.vdif": "threads disagree on the time",
}
GQRX = "gqrx_20200131_120000_1420000000_1000000_fc.raw"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def baseband():
    # astropy would otherwise look for a newer table of leap seconds on the network.
    with pytest.importorskip("astropy.utils.iers").conf.set_temp("auto_download", False):
        pytest.importorskip("baseband.data")
        yield pytest.importorskip("baseband")


def shipped(baseband):
    return Path(baseband.data.__file__).parent


def test_every_sample_is_listed(baseband):
    names = {path.name for path in shipped(baseband).iterdir() if path.suffix in (".dada", ".vdif", ".raw")}
    assert names == SAMPLES.keys() | REFUSED.keys()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_has_basebands_values(daemon, baseband, name):
    from astropy.units import Hz

    scale, rate = SAMPLES[name]
    path, options = shipped(baseband) / name, ["--rate", rate] if rate else []
    kind = {".raw": "guppi"}.get(path.suffix, path.suffix[1:])
    with baseband.open(str(path), "rs", format=kind, **({"sample_rate": rate * Hz} if rate else {})) as stream:
        expected, expected_rate, start = stream.read(), stream.sample_rate.to_value(Hz), stream.start_time
    y, said = read(daemon, path, *options)
    assert y.shape == expected.shape and said == ""
    np.testing.assert_allclose(y * scale, expected, rtol=3e-7)
    our_rate, _, time = facts(daemon, path, *options)
    assert our_rate == pytest.approx(expected_rate, rel=1e-12)
    assert abs(np.datetime64(time[:-1]) - start.datetime64) < np.timedelta64(1, "us")
    assert np.array_equal(read(daemon, path, *options, "--start", len(y) - 3)[0], y[-3:])
    if rate:
        assert "give --rate" in refusal(daemon, path)


@pytest.mark.parametrize("name", REFUSED)
def test_a_damaged_sample_is_refused(daemon, baseband, name):
    assert REFUSED[name] in refusal(daemon, shipped(baseband) / name)


@pytest.mark.parametrize(
    ("kind", "scale", "header"),
    [
        ("dada", 128, {"npol": 2, "bps": 8}),
        ("guppi", 128, {"npol": 2, "bps": 8, "pktsize": 512}),
        ("vdif", 1, {"nthread": 2, "bps": 2, "edv": False}),
        ("vdif", 1, {"nthread": 2, "bps": 4, "edv": 1}),
    ],
)
def test_what_baseband_writes(daemon, baseband, kind, scale, header):
    from astropy.time import Time
    from astropy.units import kHz

    header = {"nchan": 4, "complex_data": True, "samples_per_frame": 1600, "sample_rate": 8 * kHz, **header}
    if kind == "guppi":
        del header["complex_data"]
    module = pytest.importorskip(f"baseband.{kind}")
    with module.open(f"x.{kind}", "ws", time=Time("2020-01-31T12:30:00"), **header) as stream:
        stream.write(np.float32(integers((16000, 2, 4, 2)) / 32).view(np.complex64)[..., 0])
    with module.open(f"x.{kind}", "rs") as stream:
        expected = stream.read()
    np.testing.assert_allclose(read(daemon, f"x.{kind}")[0] * scale, expected, rtol=3e-7)
    assert facts(daemon, f"x.{kind}")[::2] == (8000, "2020-01-31T12:30:00Z")


# ---- SIGPROC ----


def filterbank(daemon, chain, path, *options):
    """What blimpy finds in our .fil, which must be the values of the .npy."""
    for name in "x.fil", "x.npy":
        daemon.run("run", *options, chain, path, name)
    opened, expected = pytest.importorskip("blimpy").Waterfall("x.fil"), np.load("x.npy")
    assert len(opened.data) == len(expected) and np.array_equal(opened.data.ravel(), expected.ravel())
    return opened.header


@pytest.mark.parametrize(("datatype", "bits"), [("rf32", 32), ("ru8", 8), ("ru16", 16)])
def test_blimpy_reads_our_spectra(daemon, datatype, bits):
    np.complex64(np.exp(2j * np.pi * np.arange(20_000) / 4) / 2).tofile(GQRX)
    options = ["--out-format", datatype, "--start", "10ms"]
    header = filterbank(daemon, "stft size=16 hop=16 | power | gain factor=0.01", GQRX, *options)
    assert [header[key] for key in ("nchans", "nifs", "nbits", "fch1", "foff")] == [16, 1, bits, 1419.5, 0.0625]
    assert header["tsamp"] == pytest.approx(16e-6)
    assert header["tstart"] == pytest.approx(58879.5 + 0.01 / 86400, abs=1e-10)


@pytest.mark.parametrize(
    ("chain", "channels", "first", "step"),
    [("power | integrate count=10", 4, 1398.5, 1), ("psd size=8 average=4", 32, 1398, 0.125)],
)
def test_guppi_becomes_a_filterbank(daemon, chain, channels, first, step):
    header = filterbank(daemon, chain, write("x.raw", guppi_block(integers((640, 2, 4, 2)), 0)))
    assert [header[key] for key in ("nchans", "nifs", "fch1", "foff")] == [channels, 2, first, step]


def test_a_filterbank_from_parts_or_a_pipe(daemon):
    raw, chain = integers(40_000).tobytes(), "psd size=16 average=4"
    options = ["--format", "ci8", "--rate", "1M", chain]
    assert "SIGPROC header" in daemon.run("run", *options, write("x.bin", raw), "whole.fil").stderr
    for part in "1/2", "0/2":
        daemon.run("run", "--part", part, *options, "x.bin", "parts.fil")
    piped = daemon.run("run", "--out-ext", "fil", *options, "-", "-", stdin=raw).stdout
    assert Path("whole.fil").read_bytes() == Path("parts.fil").read_bytes() == piped
    assert "can be written, but not read" in refusal(daemon, "whole.fil", "--format", "rf32")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rate", "1M", "stft size=16"], "'power'"),
        (["psd size=16 scaling=spectrum"], "give --rate"),
        (["--rate", "1M", "--out-format", "ri16", "psd size=16"], "cannot hold ri16"),
        (["--rate", "1M", "shift freq=0,1k,2k | power"], "shifts"),
        (["--rate", "1M", "tune freq=0,1k,5k rate=10k | power"], "even steps"),
    ],
)
def test_what_a_filterbank_cannot_hold(daemon, arguments, cause):
    assert cause in daemon.run("run", *arguments, write("x.ci8", bytes(400)), "x.fil", status=2).stderr
    assert not Path("x.fil").exists()
