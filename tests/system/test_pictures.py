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


def runs(is_set, gap=1):
    """Slices that span what is set, parted where `gap` in a row are not."""
    at = np.flatnonzero(is_set)
    return [slice(run[0], run[-1] + 1) for run in np.split(at, np.flatnonzero(np.diff(at) > gap) + 1)]


def ink_of(image):
    return 255 - image.min(-1)


def read(ink, candidates):
    """The candidate that looks most like this line of text, when Pillow sets it in the same font."""
    from PIL import Image, ImageDraw, ImageFilter, ImageFont

    def shape(image):
        box = image.point(lambda level: level > 80).getbbox()
        levels = np.asarray(image.crop(box).resize((160, 20)).filter(ImageFilter.GaussianBlur(1)), float)
        return (levels - levels.mean()) / levels.std()

    def likeness(text):
        page = Image.new("L", (900, 100))
        ImageDraw.Draw(page).text((10, 10), text, 255, ImageFont.truetype("DejaVuSans.ttf", 60))
        return (shape(page) * seen).mean()

    seen = shape(Image.fromarray(ink.astype(np.uint8)))
    return max(candidates, key=likeness)


def readings(megahertz, unit=""):
    """Each frequency in full, and what a wrong label might say: fewer digits, or its index."""
    texts = {f"{float(text):.{digits}g}{unit}" for text in megahertz for digits in range(1, 10)}
    return sorted(texts | {str(index) for index in range(len(megahertz))})


def labels_below(image, height, megahertz):
    """Each label, by where its middle is across the picture."""
    line = ink_of(image[TOP + height + 14 : TOP + height + 48, LEFT - 40 : LEFT + WIDTH + 27])
    return {
        ((run.start + run.stop) / 2 - 40) / WIDTH: read(line[:, run], readings(megahertz))
        for run in runs(line.max(0) > 80, 9)
    }


STATIONS = ["14.074", "7.074", "7.0745", "3.573", "10.136", "145.5125", "21.074", "50.313", "28.074", "145.525", "1.84"]
EVEN_STATIONS = [f"{7.003 + 0.003 * i:.4g}" for i in range(12)]


@pytest.fixture
def draw_bank(draw):
    """With a tone in the fourth receiver from the list's end."""

    def run(megahertz, ending):
        chain = f"shift freq={','.join(text + 'M' for text in megahertz)} | decimate factor=200 | {ending}"
        x = tone(-float(megahertz[-4 % len(megahertz)]) / 400, 100_000) + noise(0, 100_000) / 10
        return draw(chain, x, "--rate", "400M")

    return run


@pytest.mark.parametrize(
    ("megahertz", "count", "height"),
    [(STATIONS, 10, MAP_HEIGHT), (EVEN_STATIONS, 10, MAP_HEIGHT), (STATIONS[:6], "all", CURVE_HEIGHT)],
    ids=["unordered", "even", "one value each"],
)
def test_every_receiver_has_its_frequency_below_it(draw_bank, megahertz, count, height):
    labels = labels_below(draw_bank(megahertz, f"power | integrate count={count} | db"), height, megahertz)
    assert list(labels.values()) == sorted(megahertz, key=float)
    assert list(labels) == pytest.approx((np.arange(len(labels)) + 0.5) / len(labels), abs=0.003)


def test_a_station_is_drawn_beside_its_label(draw_bank):
    image = draw_bank(STATIONS, "psd size=16")
    margin = ink_of(image[TOP : TOP + MAP_HEIGHT, 46 : LEFT - 14])
    labels = {read(margin[run], readings(STATIONS)): (run.start + run.stop) / 2 for run in runs(margin.max(1) > 80)}
    assert list(labels) == sorted(STATIONS, key=float, reverse=True)
    assert brightest(image) == (0.5 + 0.5 / 16, labels["50.313"] / MAP_HEIGHT)


def test_labels_of_many_receivers_thin_out_and_stay_true(draw_bank):
    megahertz = [f"{145 + i * i / 80:.9g}" for i in range(40)]
    labels = labels_below(draw_bank(megahertz, "power | integrate count=10 | db"), MAP_HEIGHT, megahertz)
    assert 10 <= len(labels) < 40
    assert list(labels.values()) == [megahertz[int(at * 40)] for at in labels]


def test_a_legend_gives_whole_frequencies(draw_bank):
    megahertz = STATIONS[:6]
    legend = ink_of(draw_bank(megahertz, "power | integrate count=10 | db")[TOP:, LEFT + WIDTH + 62 :])
    names = [read(legend[run], readings(megahertz, " MHz")) for run in runs(legend.max(1) > 80)]
    assert names == [f"{text} MHz" for text in megahertz]


def test_a_bank_of_one_is_named_under_the_title(draw_bank):
    line = ink_of(draw_bank(STATIONS[5:7], "select to=1 | power")[66:100, LEFT - 5 :])
    assert read(line, ["in", "in; shift 145.512 MHz", "in; shift 145.5125 MHz"]) == "in; shift 145.5125 MHz"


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


def shades(image):
    """Where each pixel of a map lies on its colour bar, from 0 to 1."""
    weights = [0.2126, 0.7152, 0.0722]
    bar = np.sort(image[TOP + 2 : TOP + MAP_HEIGHT - 2, LEFT + WIDTH + 40] @ weights)
    return np.searchsorted(bar, image[TOP:, LEFT:][:MAP_HEIGHT, :WIDTH] @ weights) / len(bar)


@pytest.mark.parametrize(
    ("option", "expected"),
    [("-80:0", (0.75, 0.5, 0.25)), ("-50dB:-30dB", (1, 0.5, 0)), ("80", (1, 0.75, 0.5)), ("30dB", (1, 1 / 3, 0))],
)
def test_db_range_sets_a_maps_scale(draw, option, expected):
    x = np.tile(np.repeat([0.1, 0.01, 0.001], 10), 20)
    image = draw("frame size=30 | db", x, "--db-range", option)
    assert shades(image)[450, [200, 700, 1200]] == pytest.approx(expected, abs=0.02)


def curve_heights(image):
    area = image[TOP:, LEFT:][:CURVE_HEIGHT, :WIDTH]
    return [1 - np.flatnonzero(area[:, x, 2] - area[:, x, 0] > 60).mean() / CURVE_HEIGHT for x in (200, 1200)]


def test_db_range_sets_a_curves_scale(draw):
    image = draw("db", np.repeat([0.1, 0.001], 500), "--db-range=-100:0")
    assert curve_heights(image) == pytest.approx([0.8, 0.4], abs=0.01)


@pytest.mark.parametrize("chain", ["fft size=256", "psd size=256 hop=256 average=1 | db"])
def test_silence_does_not_wash_out_a_map(draw, chain):
    x = noise(0, 256 * 900) / 100 + tone(0.25, 256 * 900)
    whole = shades(draw(chain, x))[5:295]
    x[256 * 300 :] = 0
    gappy = shades(draw(chain, x))
    assert np.median(gappy[5:295]) == pytest.approx(np.median(whole), abs=0.02) and gappy[305:-5, 5:-5].max() < 0.02


def test_silence_does_not_flatten_a_curve(draw):
    low, high = sorted(curve_heights(draw("db", np.repeat([0.1, 0, 0.01], 500))))
    assert high - low > 0.8


@pytest.mark.parametrize(
    ("option", "chain", "name", "message"),
    [
        ("0:-60", "db", "out.png", "is not LOW:HIGH"),
        ("-60", "db", "out.png", "is not LOW:HIGH"),
        ("60", "real", "out.png", "needs a picture in decibels"),
        ("60", "db", "out.csv", "no output is a .png"),
    ],
)
def test_db_range_refusals(daemon, tmp_path, option, chain, name, message):
    done = daemon.run("run", *RAW, "--db-range", option, chain, "-", tmp_path / name, status=2)
    assert message in done.stderr and not list(tmp_path.iterdir())
