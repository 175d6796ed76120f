"""PNG output: that what was planted is drawn where its axes say."""

import subprocess

import numpy as np
import pytest
from files import RAW
from processes import resident_bytes
from signals import noise

pytestmark = pytest.mark.host

LEFT, TOP, WIDTH, MAP_HEIGHT, CURVE_HEIGHT = 170, 112, 1400, 900, 760


def pixels(path):
    return np.asarray(pytest.importorskip("PIL.Image").open(path).convert("RGB"), int)


@pytest.fixture
def draw(daemon, tmp_path):
    def run(chain, x, *options, source="in"):
        x.astype(np.complex64).tofile(tmp_path / "in")
        data = (tmp_path / "in").read_bytes()
        daemon.run("run", *RAW, *options, chain, source, "out.png", stdin=data, cwd=tmp_path)
        return pixels(tmp_path / "out.png")

    return run


def brightest(image):
    """As fractions of a map's width, and of its height from the top."""
    light = image[TOP:, LEFT:][:MAP_HEIGHT, :WIDTH].sum(-1)
    y, x = np.nonzero(light == light.max())
    return pytest.approx((x.mean() / WIDTH, y.mean() / MAP_HEIGHT), abs=0.004)


def tone(cycles, length):
    return np.exp(2j * np.pi * cycles * np.arange(length))


@pytest.mark.parametrize("chain", ["psd size=512", "psd size=65536 | db", "fft size=131072"])
def test_a_spectrum_peaks_at_its_tone(draw, chain):
    image = draw(chain, tone(-0.25, 131072) + noise(0, 131072) / 10)
    area = image[TOP:, LEFT:][:CURVE_HEIGHT, :WIDTH]
    y, x = np.nonzero(area[..., 2] - area[..., 0] > 60)
    assert x[y == y.min()].mean() / WIDTH == pytest.approx(0.25, abs=0.003)
    assert image[-100:].min() < 80 and image[TOP:, : LEFT - 20].min() < 80, "the axes have no labels"


@pytest.mark.parametrize("source", ["in", "-"])
@pytest.mark.parametrize(("size", "frames"), [(64, 20_000), (2048, 200)])
def test_a_waterfall_keeps_a_burst_of_one_frame(draw, source, size, frames):
    x = noise(0, (frames, size)) / 100
    x[frames * 3 // 4] += tone(0.125, size)
    image = draw(f"fft size={size}", x, source=source)
    assert brightest(image) == (0.625 + 0.5 / size, 0.75 + 0.5 / frames)
    bar = image[TOP : TOP + MAP_HEIGHT, LEFT + WIDTH + 40] @ [0.2126, 0.7152, 0.0722]
    assert np.all(np.diff(bar[::20]) < 0), "the colour bar does not darken steadily"


def test_a_range_doppler_map(draw):
    x = noise(0, (128, 1000)) / 100
    x[:, 300] += tone(0.25, 128)
    assert brightest(draw("frame size=1000 name=range | fft size=64 | power", x)) == (0.75 + 0.5 / 64, 0.7)


@pytest.mark.parametrize(
    ("chain", "channels"),
    [("conj", 1), ("conj", 8), ("real", 9), ("psd size=16", 2), ("fft size=16", 8), ("fft size=4", 20)]
    + [("integrate count=all", 1), ("frame size=9 | fft size=16", 3), ("shift freq=1,-7,2,3,4,5,60,8,8 | power", 1)],
)
@pytest.mark.parametrize("value", ["noise", 0, np.nan, 3e38, "none"])
def test_any_shape_of_any_values_is_drawn(draw, chain, channels, value):
    x = noise(0, (0 if value == "none" else 500, channels))
    x = x if isinstance(value, str) else np.full_like(x, value)
    assert draw(chain, x, "--channels", channels).shape[1] > WIDTH


def test_a_long_input_takes_no_more_memory(daemon, tmp_path):
    with daemon.spawn("run", *RAW, "frame size=4096", "-", tmp_path / "out.png", stdin=subprocess.PIPE) as process:
        peaks = []
        for mebibytes in (200, 400):
            for _ in range(mebibytes):
                process.stdin.write(bytes(1 << 20))
            peaks.append(resident_bytes(process.pid, "RssAnon"))
    assert process.returncode == 0
    assert peaks[1] - peaks[0] < 4 << 20


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frame size=9 | frame size=9 | frame size=9"], "'select' or 'reduce'"),
        (["--channels", "2", "frame size=2 | frame size=2 | frame size=2"], "'select' or 'reduce'"),
        (["--out-format", "ci16", "conj"], "leave out --out-format"),
    ],
)
def test_refusals(daemon, tmp_path, arguments, cause):
    assert cause in daemon.run("run", *RAW, *arguments, "-", tmp_path / "out.png", status=2).stderr
    assert not list(tmp_path.iterdir())
