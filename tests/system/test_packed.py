"""Samples of 1 to 24 bits and float16, which the device unpacks."""

import random

import gpudsp
import numpy as np
import pytest
import scipy.io.wavfile
from gpudsp.native import DOUBLE
from packing import bytes_of, layout_of, packed_noise, values_of
from reference import assert_same_bits

FORMATS = [
    *(
        f"{kind}{bits}{order}"
        for kind in ("ri", "ru", "ci", "cu")
        for bits in (1, 2, 4, 10, 12, 14, 24)
        for order in ("_le", "_be")
    ),
    "uhd12",
    "airspy12",
]
CHAINS = [
    "shift freq=100k | decimate factor=5",
    "fir cutoff=100k width=30k edge=hold",
    "psd size=64 average=20",
    "power | integrate count=all",
    "tune freq=-100k,200k rate=50k",
    "delay samples=-3 | moving size=5",
    "a = frame size=7; b = in | gain factor=2 | frame size=7; a | expr x * b + n",
]
COPY = "gain factor=1"


def shape_of(items, channels):
    return (items, channels) if channels > 1 else (items,)


@pytest.mark.parametrize(
    ("format_name", "data", "wanted"),
    [
        ("ci12", "23c1dc", [(0x123 - 0x234 * 1j) / 2048]),
        ("ci12_be", "123dcc", [(0x123 - 0x234 * 1j) / 2048]),
        ("cu4_be", "f0", [(7 - 8j) / 8]),
        ("ri2", "e4", [0, 0.5, -1, -0.5]),
        ("ri2_be", "e4", [-0.5, -1, 0.5, 0]),
        ("ri24", "000080ffff7f", [-1, 1 - 2**-23]),
        ("uhd12", "00021000 50000430 08700006", [(1 + 2j) / 2048, (3 + 4j) / 2048, (5 + 6j) / 2048, (7 + 8j) / 2048]),
    ],
)
def test_known_layouts(py, format_name, data, wanted):
    assert py.run(COPY, bytes.fromhex(data), format=format_name).tolist() == wanted


@pytest.mark.parametrize("format_name", FORMATS)
def test_unpacking_is_exact(client, format_name):
    for channels in 1, 3:
        data, values = packed_noise(format_name, shape_of(5008, channels))
        assert_same_bits(client.plan(COPY, format=format_name, channels=channels).batch(data), values)


@pytest.mark.parametrize("seed", range(42))
def test_a_chain_gives_the_bits_of_the_unpacked_twin_however_it_is_cut(client, shredded, seed):
    rng = random.Random(seed)
    format_name, chain, channels = rng.choice(FORMATS), CHAINS[seed % len(CHAINS)], rng.choice([1, 1, 2, 3, 8])
    data, values = packed_noise(format_name, shape_of(2 * 6000, channels))
    pack_items = client.plan(COPY, format=format_name, channels=channels).info.input_pack_items
    first, last = rng.randrange(pack_items), rng.randrange(pack_items)
    plan = shredded.plan(chain, format=format_name, channels=channels, rate=1e6, drop_first=first, drop_last=last)
    wanted = client.run(chain, values[first : len(values) - last])
    assert_same_bits(plan.batch(data), wanted)
    assert_same_bits(plan.stream(data, lambda: rng.choice([1, 7, 900])), wanted)
    records = values.reshape(2, -1, *values.shape[1:])[:, first : 6000 - last]
    assert_same_bits(plan.batch(data, records=2), client.run(chain, records, records=True))


@pytest.mark.parametrize("format_name", ["ci4", "ri2"])
def test_a_long_sum_has_the_bits_of_its_twin(py, format_name):
    data, values = packed_noise(format_name, (3_000_000,))
    assert_same_bits(py.run("psd size=256", data, 1e6, format=format_name), py.run("psd size=256", values, 1e6))


@pytest.mark.parametrize("format_name", ["ru1", "ri2_be", "cu2", "ci4", "ru8"])
def test_levels_give_each_code_its_value(client, py, format_name):
    for seed in range(2):  # the second must not get the first's plan
        levels = np.random.default_rng(seed).standard_normal(1 << layout_of(format_name)[2])
        data, values = packed_noise(format_name, (5008,), levels)
        assert_same_bits(py.run(COPY, data, format=format_name, levels=levels), values)
    in_c = client.plan(COPY, format=format_name, levels=(DOUBLE * len(levels))(*levels), level_count=len(levels))
    assert_same_bits(in_c.batch(data), values)


@pytest.mark.parametrize("format_name", FORMATS)
def test_packing_rounds_and_saturates(py, format_name):
    parts, is_signed, bits, _ = layout_of(format_name)
    half, x = 1 << bits - 1, np.random.default_rng(0).uniform(-1.1, 1.1, (701, 8, parts)).astype(np.float32)
    rounded = np.rint(x * half).astype(int)
    held = np.clip(rounded, -half, half - 1)
    with pytest.warns(gpudsp.ResultWarning, match=str(np.any(held != rounded, -1).sum())):
        y = py.run(COPY, x.view(np.complex64 if parts == 2 else np.float32)[..., 0], out_format=format_name)
    codes = (held + half) ^ half * is_signed
    assert_same_bits(y, bytes_of(codes, format_name).reshape(701, -1))
    assert_same_bits(py.run(COPY, y), values_of(codes, format_name))


@pytest.mark.parametrize("order", ["<", ">"])
def test_every_float16_is_read_and_written_as_numpy_does(client, py, order):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16).astype(f"{order}f2")
    with pytest.warns(gpudsp.ResultWarning, match="2048"):
        y = py.run("delay samples=0", halves)
    np.testing.assert_array_equal(y, halves.astype(np.float32))

    finite = np.sort(y[np.isfinite(y)])
    ties = finite[1:] / 2 + finite[:-1] / 2
    x = np.concatenate(
        [
            finite,
            ties,
            np.nextafter(ties, np.float32(9e9)),
            np.nextafter(ties, np.float32(-9e9)),
            np.float32([65519, 65520, -1e9]),
        ]
    )
    with pytest.warns(gpudsp.ResultWarning, match="clipped 2|2 .*clipped"), np.errstate(over="ignore"):
        assert_same_bits(py.run("delay samples=0", x, out_format=halves.dtype), x.astype(halves.dtype))


def test_complex_float16_comes_in_pairs(py):
    pairs = np.random.default_rng(0).standard_normal((4000, 2)).astype(np.float16)
    values = pairs.astype(np.float32).view(np.complex64)[:, 0]
    assert_same_bits(py.run("decimate factor=4", pairs, format="cf16"), py.run("decimate factor=4", values))
    assert_same_bits(py.run(COPY, values, out_format="cf16"), pairs)


# ---- Python ----


def test_an_array_of_bytes_may_show_its_channels_and_records(py):
    data, values = packed_noise("ci12", (2, 500, 4))
    assert_same_bits(py.run(COPY, data.reshape(1000, 4, 3), format="ci12"), values.reshape(-1, 4))
    assert_same_bits(py.run(COPY, data.reshape(2, 500, 12), format="ci12", axes="record,time,channel"), values)
    y = py.run(COPY, data.tobytes(), format="ci12", axes="time,pol=2,rx=2")
    assert [axis.name for axis in y.axes] == ["pol", "rx"]
    assert_same_bits(y, values.reshape(-1, 2, 2))


def test_a_plan_counts_items_where_they_fill_no_byte(py):
    data, values = packed_noise("ri2", (4000, 3))
    plan, wanted = py.plan("decimate factor=5", "ri2", channels=3, rate=1e6), py.run("decimate factor=5", values)
    assert plan.output_shape(4000) == (800, 3)
    assert "[time 4000, channel 3] at 1 MHz" in plan.explain(4000)
    shared = py.empty(data.shape, np.uint8)
    shared[:] = data
    assert_same_bits(plan.submit(shared).result(), wanted)
    assert_same_bits(np.concatenate(list(plan.map(np.split(data, [3, 300, 303])))), wanted)


def test_packed_and_plain_inputs_join(py):
    (data, values), (other, _) = packed_noise("ri2", (4000,)), packed_noise("ri4", (8000,), seed=2)
    y = py.run("expr x - ref", data, 1e6, format={"in": "ri2", "ref": "ru8"}, inputs={"ref": other})
    assert_same_bits(y, values - (other.astype(np.float32) - 128) / 128)


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (bytes(4), {"format": "ci12"}, "4 bytes are not whole items"),
        (np.zeros(6), {"format": "ci12"}, "holds float64"),
        (np.zeros((9, 4), "u1"), {"format": "ci12"}, "does not divide"),
        (bytes(6), {"format": "ci12", "axes": "time,channel"}, "give their lengths"),
        (np.zeros((2, 9), "u1"), {"format": "ci4", "axes": "channel,time"}, "another order"),
        (bytes(6), {"format": "ri3"}, "unknown sample format"),
        (bytes(6), {"format": "ru2", "levels": [1, 2, 3]}, "has 4 codes"),
        (bytes(6), {"format": "ru2", "levels": [1, 2, 3, 1e99]}, "not a finite"),
        (bytes(6), {"format": "ri12", "levels": [1, 2]}, "up to 8 bits"),
        (bytes(6), {"format": "ru8", "out_format": "ri4"}, "fill no whole bytes"),
        (bytes(6), {"format": "cu8", "out_format": "uhd12"}, "fill no whole words"),
    ],
)
def test_what_does_not_fit_is_refused(py, x, options, cause):
    with pytest.raises(gpudsp.InputError, match=cause):
        py.run(COPY, x, **options)


# ---- The command line ----


def test_a_file_and_a_pipe_of_two_bits(daemon, tmp_path):
    data, values = packed_noise("ru2_be", (40_000,), [-3, -1, 1, 3.5])
    data.tofile(tmp_path / "in")
    options = ["run", "--format", "ru2_be", "--levels", "-3, -1,1,3.5", COPY]
    assert "40000 items in" in daemon.run(*options, tmp_path / "in", tmp_path / "out.npy").stderr
    assert_same_bits(np.load(tmp_path / "out.npy"), values)
    assert daemon.run(*options, "-", "-", stdin=data.tobytes()).stdout == values.tobytes()
    for part in range(3):
        daemon.run(*options, "--part", f"{part}/3", tmp_path / "in", tmp_path / "parts.npy")
    assert_same_bits(np.load(tmp_path / "parts.npy"), values)


def test_bytes_in_an_npy_file_may_be_packed(daemon, tmp_path):
    data, values = packed_noise("ci4", (500, 6))
    np.save(tmp_path / "in.npy", data.reshape(500, 6))
    daemon.run("run", "--format", "ci4", COPY, tmp_path / "in.npy", tmp_path / "out.npy")
    assert_same_bits(np.load(tmp_path / "out.npy"), values)


def test_outputs_hold_the_formats_that_their_kind_has(daemon, tmp_path):
    data, values = packed_noise("ri24", (500, 2))
    data.tofile(tmp_path / "in")

    def run(format_name, output, **options):
        described = ["--format", "ri24", "--channels", 2, "--rate", "48k", "--out-format", format_name]
        return daemon.run("run", *described, COPY, tmp_path / "in", tmp_path / output, **options)

    run("ri24", "out")
    assert (tmp_path / "out").read_bytes() == data.tobytes()
    run("ri24", "out.wav")
    assert np.array_equal(scipy.io.wavfile.read(tmp_path / "out.wav")[1] / 2**31, values)
    run("rf16", "out.npy")
    assert_same_bits(np.load(tmp_path / "out.npy"), values.astype(np.float16))
    daemon.run("run", COPY, tmp_path / "out.npy", tmp_path / "again.npy")
    assert_same_bits(np.load(tmp_path / "again.npy"), values.astype(np.float16).astype(np.float32))
    for format_name, output in ("ri12", "no.npy"), ("rf16", "no.sigmf-meta"), ("ri12", "no.wav"), ("ri4", "no.csv"):
        assert format_name in run(format_name, output, status=2).stderr
