"""select, reduce, cfar and peaks: exact cases, awkward shapes, what they say of their axes, and what they refuse."""

import itertools

import numpy as np
import pytest
import reference
from binding import Error
from reference import assert_matches
from signals import noise

FOUR_AXES = "frame size=4 name=a | frame size=5 name=b | frame size=6 name=c"
nan, inf = np.nan, np.inf


def floats(values):
    return np.array(values, np.float32)


def with_spectrum(*values):
    """One frame whose four-point FFT is exactly `values`."""
    return np.fft.ifft(values).astype(np.complex64)


def assert_exact(client, chain, x):
    np.testing.assert_array_equal(client.run(chain, x), reference.apply(chain, reference.signal(x)).x)


@pytest.mark.parametrize("bounds", ["", "from=2", "to=-3", "from=-4 to=99", "from=-99 to=1", "index=0", "index=-7"])
def test_select_is_a_python_slice(client, bounds):
    assert_exact(client, f"frame size=7 | frame size=3 name=last | select axis=frame {bounds}", noise(0, (50, 2)))


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ("fft size=8 | select from=1 to=4", np.fft.fftfreq(8, 1e-6)[1:4]),
        ("fft size=8 | select from=4", np.fft.fftfreq(8, 1e-6)[4:]),
        ("fft size=7 | select from=2 to=6 | select from=1", np.fft.fftfreq(7, 1e-6)[3:6]),
        ("psd size=8 | select from=1 | select from=2 to=-1", np.fft.fftshift(np.fft.fftfreq(8, 1e-6))[3:-1]),
        ("real | fft size=8 | select from=2", np.fft.rfftfreq(8, 1e-6)[2:]),
        ("shift freq=5,-1,3 | select from=1", [-1, 3]),
        ("frame size=10 | select from=6", np.arange(6, 10) * 1e-6),
        ("frame size=10 | select from=6 | fft", np.fft.fftfreq(4, 1e-6)),
        ("frame size=10 | select from=6 | fft | ifft", np.arange(6, 10) * 1e-6),
        ("fft size=8 | select from=5 | ifft", np.arange(3)),
    ],
)
def test_a_slice_keeps_its_coordinates(client, chain, expected):
    np.testing.assert_allclose(client.plan(chain, rate=1e6).coordinates(0), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("chain", "centre"),
    [
        ("fft size=8 | select from=1 to=3 | power", 100e6),
        ("fft size=8 | select from=1 to=3 | ifft | power", 0),
        ("fft size=8 | select index=-1", 99.875e6),
        ("channelize size=8 | select from=5 | select index=1", 100.25e6),
        ("shift freq=-1k,2k | select index=0", 100.001e6),
        ("shift freq=-1k,2k | fm_demod | select index=0", 0),
        ("frame size=8 | select index=3", 100e6),
    ],
)
def test_the_centre_follows_what_is_selected(client, chain, centre):
    assert client.plan(chain, rate=1e6, center=100e6).info.output_center == centre


def test_a_long_axis_is_reduced_without_drift(client):
    y = client.run("frame size=3000001 | reduce", np.full(3000001, 0.1, np.float32))
    np.testing.assert_allclose(y, [0.1], rtol=1e-6)


@pytest.mark.parametrize("op", ["max", "min"])
def test_a_nan_wins_a_reduction(client, op):
    x = noise(0, 600, False)
    x[[0, 399]] = nan
    assert_exact(client, f"frame size=200 | reduce op={op}", x)


def test_cfar_at_the_ends_of_an_axis(client):
    y = client.run("frame size=6 | cfar train=1 guard=1", floats([1, 2, 4, 8, 0, 0]))
    np.testing.assert_allclose(y, [[1 / 4, 2 / 8, 4 / 0.5, 8 / 1, 0, 0]])
    assert not client.run("frame size=3 | cfar train=5 guard=2", floats([1, 2, 3])).any()


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("cfar train=1 guard=0", [1 / 5, 2 / 2.5, 4 / 5, 8 / 2.5]),
        ("select from=0 | cfar train=1 guard=0", [1 / 2, 2 / 2.5, 4 / 5, 8 / 4]),
        ("cfar train=2 guard=2", [1 / 3, 2 / 2.25, 4 / 4.5, 8 / 5.25]),
    ],
)
def test_cfar_wraps_a_whole_spectrum_as_often_as_the_box_needs(client, clauses, expected):
    y = client.run(f"fft size=4 | real | {clauses}", with_spectrum(1, 2, 4, 8))
    np.testing.assert_allclose(y, [expected], rtol=1e-6)


@pytest.mark.parametrize("target", [1e12, nan])
def test_a_target_disturbs_only_the_cells_that_train_on_it(client, target):
    chain = "frame size=40 | frame size=30 | cfar train=4,3 guard=2,1"
    x = noise(0, 1200, False) ** 2
    x[617] = target
    np.testing.assert_allclose(client.run(chain, x), reference.apply(chain, reference.signal(x)).x, rtol=1e-5)


@pytest.mark.parametrize("level", [1e-39, 1e35])
def test_cfar_does_not_depend_on_the_level(client, level):
    x = ((1 + noise(0, 500, False).astype(float) ** 2) * level).astype(np.float32)
    chain = "frame size=50 | cfar train=4 guard=1"
    assert_matches(client.run(chain, x), chain, x)


def test_cfar_of_a_level_floor_is_one_however_large_the_box(client):
    y = client.run("frame size=2100 | frame size=70 | cfar train=1024,69 guard=0", np.full(147000, 0.1, "f4"))
    np.testing.assert_allclose(y, 1, rtol=3e-6)


@pytest.mark.parametrize(
    "chain",
    [
        *(f"{FOUR_AXES} | power | cfar train=2 guard=1 axis={a}" for a in ["channel", "a", "b", "c"]),
        *(f"{FOUR_AXES} | power | cfar train=1,2 guard=1,0 axis={a}" for a in ["channel,b", "c,a", "a,b", "channel,c"]),
        "frame size=5000 | power | cfar train=1000 guard=24",
        "fft size=1100 | frame size=5 | power | cfar train=1020,1 guard=4,0",
        "fft size=300 | fft size=33 | power | cfar train=40,0 guard=3,2",
        "fft size=3 | fft size=300 | power | cfar train=4,35 guard=1",
    ],
)
def test_cfar_along_any_axes_and_with_any_box(client, chain):
    x = noise(1, (10000, 2))
    assert_matches(client.run(chain, x), chain, x)


def test_a_table_of_peaks(client):
    x = floats([5, 1, 7, 7, 2, nan, 5, 0, 3, -inf])
    np.testing.assert_array_equal(
        client.run("frame size=10 | peaks count=5", x), [[[7, 2], [5, 0], [5, 6], [3, 8], [nan, nan]]]
    )
    np.testing.assert_array_equal(client.run("frame size=10 | peaks count=2 threshold=5", x), [[[7, 2], [nan, nan]]])


def test_peaks_wrap_a_whole_spectrum(client):
    def indices(clauses, *spectrum):
        return client.run(f"fft size=4 | real | {clauses}", with_spectrum(*spectrum))[0, :, 1]

    np.testing.assert_array_equal(indices("peaks count=2", 4, 1, 2, 8), [3, nan])
    np.testing.assert_array_equal(indices("select from=0 | peaks count=2", 4, 1, 2, 8), [3, 0])
    np.testing.assert_array_equal(indices("peaks count=2", 8, 1, 2, 8), [0, nan])
    np.testing.assert_array_equal(indices("peaks count=2 radius=9", 1, 1, 1, 1), [0, nan])


def test_the_threshold_is_compared_as_written(client):
    x = floats([0.1, 0, 0.7])
    assert float(x[0]) > 0.1
    assert float(x[2]) < 0.7
    for threshold in ["0.1", "0.7"]:
        assert_exact(client, f"frame size=3 | peaks count=2 threshold={threshold}", x)


def ties_and_non_finite_values(shape):
    x = np.round(noise(2, shape, False) * 3)
    for seed, value in enumerate([nan, inf, -inf]):
        x[noise(seed + 3, shape, False) > 3] = value
    return x


@pytest.mark.parametrize("count", [1, 7])
def test_peaks_over_any_axes_in_any_order(client, count):
    x = ties_and_non_finite_values((240, 3))
    for rank in (2, 3, 4):
        for axes in itertools.permutations(["channel", "a", "b", "c"], rank):
            assert_exact(client, f"{FOUR_AXES} | peaks count={count} axis={','.join(axes)}", x)


@pytest.mark.parametrize(
    "chain",
    [
        "frame size=1 | peaks count=3 axis=frame",
        "frame size=4097 | peaks count=1 axis=frame",
        "frame size=50000 | peaks count=1024 radius=0",
        "frame size=50000 | peaks count=1000 radius=37 axis=frame",
        "frame size=700 | frame size=33 | peaks count=100 radius=3 threshold=-1",
        "frame size=9000 name=lag | frame size=3 | peaks count=1 axis=channel,lag",
        "frame size=3 | frame size=9000 name=lag | peaks count=1 axis=channel,lag",
        "frame size=9000 name=lag | frame size=3 | peaks count=20 axis=lag",
        "frame size=5000 | peaks count=1 threshold=1e30 axis=channel",
    ],
)
def test_peaks_across_tiles(client, chain):
    assert_exact(client, chain, ties_and_non_finite_values((50000, 2)))
    assert_exact(client, chain, noise(6, (50000, 2), False))


def test_what_cfar_and_peaks_give(client):
    assert client.plan("fft size=8 | magnitude | cfar train=2 guard=0").info.output_unit == b"power"
    plan = client.plan(
        "frame size=9 | psd size=8 | db | peaks count=5 threshold=3dB axis=freq,channel", rate=1, channels=4
    )
    assert [(axis.name, axis.length) for axis in plan.axes] == [(b"frame", 9), (b"peak", 5), (b"field", 3)]
    assert plan.info.output_unit == b"dB"


def test_a_radar_finds_its_targets(client):
    chirp = np.exp(1j * np.pi * np.arange(50) ** 2 / 50)
    x = noise(0, (64, 1000)).astype(complex)
    for amplitude, delay, doppler in [(1, 300, 20), (0.5, 777, 45)]:
        x[:, delay : delay + 50] += amplitude * np.outer(np.exp(2j * np.pi * doppler / 64 * np.arange(64)), chirp)
    chain = (
        "correlate template=@chirp | frame size=1000 name=range | fir taps=1,-1 | fft size=64 window=hann | power"
        " | cfar train=8,2 guard=2,2 | peaks count=16 threshold=30"
    )
    table = client.run(chain, x.ravel().astype(np.complex64), arrays={"chirp": chirp})[0]
    assert sorted(table[:2, 1:].tolist()) == [[300, 20], [777, 45]]


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ("select index=0", "no axis but time"),
        ("frame size=8 | select axis=fram", "unknown axis 'fram'"),
        ("frame size=8 | select from=5 to=-3", "the slice is empty; the axis 'frame' has 8 cells"),
        ("frame size=8 | select from=1.5", "from: '1.5' is not a whole number"),
        ("frame size=8 | select index=8", "index: '8' is not a whole number from -8 to 7"),
        ("frame size=8 | select index=1 to=3", "index and to cannot both be given"),
        ("fft size=2097152 | select from=1", "a slice across half the rate is past the limit of 1048576 bins"),
        ("reduce", "no axis but time"),
        ("frame size=8 | reduce op=max", "complex values have no max"),
        ("frame size=8 | reduce op=min", "complex values have no min"),
        ("frame size=8 | cfar train=1 guard=0", "complex values have no level to compare"),
        ("power | cfar train=1 guard=0", "no axis but time"),
        ("psd size=8 | cfar train=1", "guard=N.* is missing"),
        ("psd size=8 | cfar train=0 guard=1", "there are no training cells"),
        ("psd size=8 | cfar train=1.5 guard=1", "train counts cells"),
        ("psd size=8 | cfar train=1 guard=-1", "guard counts cells"),
        ("psd size=8 | cfar train=1,2,3 guard=1", "3 values are past the limit of 2"),
        ("psd size=8 | cfar train=1,2 guard=1", "there is only one axis"),
        ("psd size=8 | cfar train=1e30 guard=1", "past the limit of 1024 cells on each side"),
        ("psd size=8 | cfar train=1 guard=1 axis=freq,freq", "the axis 'freq' is named twice"),
        (f"{FOUR_AXES} | power | cfar train=1 guard=1 axis=a,b,c", "at most 2 axes can be named"),
        ("frame size=8 | peaks count=1", "complex values have no peaks"),
        ("power | peaks count=1", "no axis but time"),
        ("psd size=8 | peaks count=1025", "count: '1025' is not a whole number from 1 to 1024"),
        ("psd size=8 | peaks count=1 radius=-1", "radius: '-1' is not a whole number from 0"),
        ("psd size=8 | peaks count=1 threshold=1e39", "outside the range of float32"),
        ("psd size=8 | peaks count=1 axis=freq,", "unknown axis ''"),
        (f"{FOUR_AXES} | psd size=8 | peaks count=1 axis=a", "at most 2 can be left out of the search"),
        ("power | frame size=16777217 | peaks count=1", "past the limit of 16777216 cells, which keeps indices exact"),
        (
            "power | frame size=2k | frame size=2k | peaks count=2 radius=512",
            "a box of 1050625 cells is past the limit",
        ),
    ],
)
def test_refusals_name_their_cause(client, chain, message):
    with pytest.raises(Error, match=message):
        client.plan(chain, rate=1e6)
