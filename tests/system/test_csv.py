"""Tables with labelled coordinates."""

import csv
import io

import numpy as np
import pytest
from files import RAW
from signals import noise


def table(daemon, chain, x, *options):
    text = daemon.run("run", *RAW, *options, "--out-ext", "csv", chain, "-", "-", stdin=x.tobytes()).stdout.decode()
    titles, *rows = csv.reader(io.StringIO(text))
    return dict(zip(titles, np.array(rows, float).reshape(-1, len(titles)).T, strict=True))


@pytest.mark.parametrize(
    ("chain", "titles"),
    [
        ("conj", "time_s real imag"),
        ("psd size=4 | db", "freq_Hz level_dB"),
        ("psd size=4 average=3", "time_s freq_Hz power_per_Hz"),
        (
            "frame size=3 name=time | frame size=2 name=x | frame size=2 name=x | angle",
            "time_s time1_s x_s x3_s angle_rad",
        ),
        ("frame size=1000", "time_s frame_s real imag"),
    ],
)
def test_titles_and_exact_values(daemon, client, chain, titles):
    x = noise(0, 100)
    columns = table(daemon, chain, x)
    assert list(columns) == titles.split()
    values = columns["real"] + 1j * columns["imag"] if "real" in columns else columns[titles.split()[-1]]
    expected = client.run(chain, x).ravel()
    assert np.array_equal(values.astype(expected.dtype), expected)


def test_coordinates_are_absolute(daemon):
    columns = table(
        daemon, "shift freq=-100k | fft size=4", noise(0, (8, 2)), "--center", "10.0000001G", "--channels", "2"
    )
    assert columns["time_s"].tolist() == [0] * 8 + [4e-6] * 8
    assert columns["channel"].tolist() == ([0] * 4 + [1] * 4) * 2
    assert (columns["freq_Hz"] - 10_000_100_100).tolist() == [0, 250e3, -500e3, -250e3] * 4


def test_records_with_no_rate(daemon, tmp_path):
    np.save(tmp_path / "in.npy", np.float32([[1, 2], [3, 4]]))
    daemon.run("run", "--axes", "record,time", "conj", "in.npy", "out.csv", cwd=tmp_path)
    assert (tmp_path / "out.csv").read_text() == "record,item,amplitude\n0,0,1\n0,1,2\n1,0,3\n1,1,4\n"
