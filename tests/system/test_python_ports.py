"""The Python package, with several inputs and outputs and with items of any shape."""

import asyncio
import random

import gpudsp
import numpy as np
import pytest
from reference import assert_all_same_bits, assert_matches, assert_same_bits
from signals import noise

X, Y = noise(0, 400_000), noise(1, 400_000)
CHAIN = "late = ref | delay samples=-90000; sum = expr x + late; spectrum = sum | psd size=64 average=100"
SUM = X + np.concatenate([Y[90_000:], np.zeros(90_000, np.complex64)])
PORTS = {"inputs": {"ref": np.complex64}, "outputs": ("sum", "spectrum")}


@pytest.fixture
def small_rings(shredder):
    with gpudsp.Client(shredder.socket) as connected:
        yield connected


def shared(client, x):
    copy = client.empty(x.shape, x.dtype)
    copy[:] = x
    return copy


def test_named_outputs_are_a_tuple_of_labelled_signals(py):
    total, spectrum = py.run(CHAIN, X, rate=1e6, center=5e6, inputs={"ref": Y}, outputs=("sum", "spectrum"))
    assert_same_bits(total, SUM)
    assert_matches(spectrum, "psd size=64 average=100", SUM)
    assert (total.rate, spectrum.unit, spectrum.coords["freq"][32]) == (1e6, "power/Hz", 5e6)
    assert_same_bits(py.run(CHAIN, X, rate=1e6, inputs={"ref": Y}), spectrum)
    assert_same_bits(py.run(CHAIN, X, rate=1e6, inputs={"ref": Y}, outputs="sum"), SUM)
    assert len(py.run(CHAIN, X, rate=1e6, inputs={"ref": Y}, outputs=["sum"])) == 1


def test_every_way_to_call_a_plan_gives_the_same_bits(py, small_rings):
    wanted = py.run(CHAIN, X, rate=1e6, inputs={"ref": Y}, outputs=PORTS["outputs"])
    plan = small_rings.plan(CHAIN, np.complex64, rate=1e6, **PORTS)
    x, ref = shared(small_rings, X), shared(small_rings, Y)
    out = tuple(small_rings.empty(*pair) for pair in zip(plan.output_shapes(len(X)), (np.complex64, np.float32)))

    async def awaited():
        return await plan.submit(X, inputs={"ref": ref})

    assert_all_same_bits(plan(X, inputs={"ref": Y}), wanted)
    assert_all_same_bits(plan(x, inputs={"ref": Y}, out=(np.empty_like(X), None)), wanted)
    assert_all_same_bits(asyncio.run(awaited()), wanted)
    plan(x, inputs={"ref": ref}, out=out)
    assert_all_same_bits(out, wanted)
    pieces = ({"in": X[i : i + 7001], "ref": Y[i : i + 7001]} for i in range(0, len(X), 7001))
    assert_all_same_bits([np.concatenate(ys) for ys in zip(*plan.map(pieces))], wanted)


@pytest.mark.parametrize("order", ["in first", "ref first", "at random"])
def test_a_stream_takes_its_inputs_in_any_order_from_one_thread(py, small_rings, order):
    rng, piece = random.Random(0), np.empty(10_000, np.complex64)
    turns = ["in"] * 40 + ["ref"] * 40
    turns = {"in first": turns, "ref first": turns[::-1], "at random": rng.sample(turns, 80)}[order]
    left = {"in": iter(X.reshape(40, -1)), "ref": iter(Y.reshape(40, -1))}
    with small_rings.plan(CHAIN, np.complex64, rate=1e6, **PORTS).stream() as stream:
        read = []
        for name in turns:
            piece[:] = next(left[name])  # as a radio's driver would, it reuses its array
            stream.write(inputs={name: piece})
            if rng.random() < 0.2:
                read.append(stream.read())
        read.append(stream.finish())
    wanted = py.run(CHAIN, X, rate=1e6, inputs={"ref": Y}, outputs=PORTS["outputs"])
    assert_all_same_bits([np.concatenate(ys) for ys in zip(*read)], wanted)


def test_each_port_has_its_own_options(py):
    stored = np.random.default_rng(0).integers(-99, 99, (2000, 2), np.int8)
    options = {"rate": {"in": 1e6, "ref": 2e6}, "format": {"ref": "ci8"}, "out_format": {"half": "ci16"}}
    chain = "half = ref | integrate count=2; product = expr x * half"
    half, product = py.run(chain, X[:1000], inputs={"ref": stored}, outputs=("half", "product"), **options)
    assert np.array_equal(half, stored.reshape(-1, 2, 2).sum(1) * 128) and half.dtype == np.int16
    np.testing.assert_allclose(product, X[:1000] * (half @ [1, 1j]) / 2**15, atol=1e-6)


def test_records_of_two_inputs(py):
    x, ref = noise(0, (5, 300, 2)), noise(1, (5, 300))
    axes = {"in": "record,time,rx", "ref": "record,time"}
    assert_same_bits(py.run("expr x - ref", x, axes=axes, inputs={"ref": ref}), x - ref[..., None])


def test_an_array_may_have_any_axes_in_any_order(py):
    x = noise(0, (3, 5, 40))
    y = py.run("fft axis=sample | reduce axis=rx", x, axes="rx,sample,time")
    np.testing.assert_allclose(y, np.fft.fft(x, axis=1).mean(0).T, atol=1e-5)
    plan = py.plan("fft axis=sample | reduce axis=rx", np.complex64, axes="rx=3,sample=5")
    assert_same_bits(plan(x.transpose(2, 0, 1)), y)
    assert_same_bits(plan(x.transpose(1, 2, 0), axes="sample,time,rx"), y)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("stft size=16", "power | peaks count=1"),
        ("fft size=16", "expr x * (freq > 100M) | ifft"),
        ("real | fft size=15", "ifft"),
        ("psd size=16 average=4", "db"),
        ("shift freq=1k,-7k,3k | frame size=8 name=range", "fft axis=range | expr x * shift * freq"),
    ],
)
def test_a_result_goes_on_as_if_the_chain_had(py, first, second):
    whole = py.run(f"{first} | {second}", X[:5000], rate=1e6, center=100e6)
    earlier = py.run(first, X[:5000], rate=1e6, center=100e6)
    for resumed in (py.run(second, earlier), py.plan(second, earlier.description)(earlier)):
        assert_same_bits(resumed, whole)
        assert (resumed.unit, list(resumed.coords)) == (whole.unit, list(whole.coords))
        for name, coordinates in whole.coords.items():
            np.testing.assert_allclose(resumed.coords[name], coordinates, rtol=1e-12)


def test_a_result_may_be_a_further_input(py):
    spectra = py.run("fft size=8", Y[:800], rate=1e6)
    y = py.run("fft size=8 | expr x - other", X[:800], rate=1e6, inputs={"other": spectra})
    assert_same_bits(y, np.asarray(py.run("fft size=8", X[:800])) - spectra)


@pytest.mark.parametrize(
    ("chain", "ref", "words"), [("conj", Y[:10], "'ref'"), ("expr x + ref", Y[:7], "shortest")], ids=["unread", "short"]
)
def test_what_is_doubtful_is_a_result_warning(py, chain, ref, words):
    with pytest.warns(gpudsp.ResultWarning, match=words):
        py.run(chain, X[:10], inputs={"ref": ref})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda py: py.run("conj", X, inputs=[Y]), "takes a dict"),
        (lambda py: py.run("conj", X, inputs={"in": Y}), "beside the main one"),
        (lambda py: py.run("a = conj", X, outputs=("b",)), "no signal is called 'b'"),
        (lambda py: py.run("a = conj", X, outputs=()), "one or more"),
        (lambda py: py.run("expr x + ref", X, inputs={"ref": Y}, rate={"rfe": 1}), "rate= names 'rfe'"),
        (lambda py: py.plan(CHAIN, "cf32", rate=1, **PORTS)(X), "the input 'ref' is missing"),
        (lambda py: py.plan(CHAIN, "cf32", rate=1, **PORTS)(X, inputs={"ref": Y}, out=X.copy()), "a tuple of 2"),
        (lambda py: py.plan("conj", "cf32", axes="rx,sample"), "as in 'rx=4'"),
        (lambda py: py.plan("conj", "cf32", axes="rx=2,sample=3")(noise(0, (9, 3, 2))), r"\[rx=2,sample=3\]"),
        (lambda py: py.run("conj", X, axes="saved"), "earlier result"),
    ],
)
def test_mistakes_are_explained(py, call, cause):
    with pytest.raises(gpudsp.InputError, match=cause):
        call(py)
