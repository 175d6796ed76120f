"""Statements, names and joins: what they mean, what they cost, and what is said when one is wrong."""

import errno

import numpy as np
import pytest
from binding import Client, Error, lib
from binding_ports import Graph, input_for
from operators import OPERATORS
from processes import Daemon
from reference import assert_all_same_bits, assert_matches, assert_same_bits
from scipy import signal as S
from signals import noise

X, Y = noise(0, 30_000), noise(1, 30_000)


def graph_of(client, chain, outputs=("",), ref_rate=1e6):
    return Graph(client, chain, [input_for("in", X, 1e6), input_for("ref", Y, ref_rate)], outputs)


def axis_names(plan):
    return [axis.name.decode() for axis in plan.axes]


@pytest.mark.parametrize(
    "chain",
    [
        "a = conj; expr x + a",
        "a=conj;expr x+a",
        ";; a = in | conj ;; in | expr x + a ;",
        "# The input and its mirror; a | b\r\na = conj; # a comment | with; signs\r\nexpr x + # here too\r\n a\r\n",
        "a = conj; b = a; sum = expr x + b; unused = fft size=8; sum",
        "power = conj; abs = power; power | expr in + abs",
        "conj = conj; conj | conj | expr x + conj",
    ],
)
def test_ways_to_type_one_graph(client, chain):
    assert_same_bits(client.run(chain, X), X + X.conj())


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("level = power; levle | db", "no signal has that name, and it is an unknown operator 'levle'; did you mean"),
        ("level = power; expr x / levle", "operator 2, 'expr x / levle': at character 5 of the formula"),
        ("stack with=rfe", "no signal is called 'rfe'; did you mean 'ref'?"),
        ("a = expr x + b; b = conj", "'b' is used before it is defined"),
        ("a = expr x + a", "'a' is used before it is defined"),
        ("a = conj; a = power", "statement 2, 'power': 'a' is defined twice"),
        ("a = conj;\n\nref = power", "line 3"),
        *((f"{name} = conj", f"'{name}' cannot be defined") for name in ("x", "n", "t", "pi", "in")),
        ("a" * 32 + " = conj", "use up to 31 letters"),
        ("a = conj; power | a", "only an operator can follow a '|'"),
        ("a = conj\nb = power", "a ';' is missing before 'b'"),
        ("a =; conj", "nothing follows 'a ='"),
        ("a = decimate factor=2; expr x + a", "the rates do not match: 'x' is at 1 MHz, but 'a' at 500 kHz"),
        ("a = fft size=8; frame size=4 hop=8 name=freq | expr x + a", "the axis 'freq' has 8 values in 'a', but 4"),
        ("a = fft size=8; fft size=8 shift=true | expr x + a", "the axis 'freq' has other coordinates in 'a'"),
        ("a = frame size=2 | frame size=2; a | expr x + a", "has two axes called 'frame'"),
        ("a = integrate count=all; expr x - a", "'a' is a sum of the whole record"),
        ("a = frame size=9000 name=a; frame size=9000 | expr x * a", "past the limit"),
        ("psd size=8 | expr t", "a sum of the whole record has no time"),
        ("real | expr (x < 0) | (x > 1)", "write maximum(a, b) for 'or'"),
        ("expr abs(x) | db", "label"),
        ("expr abs(x) | gain db=3", "label"),
        ("label unit=dB", "complex values are amplitude or power"),
        ("power | label unit=powr", "did you mean 'power'?"),
        ("frame size=2 | reduce axis=1", "position"),
        ("frame size=2 | reduce axis=-2", "position"),
        ("fir taps=1,2 name=tap", "it makes no axis here"),
        ("; ".join(f"a{i} = in" for i in range(65)), "limit of 64 statements"),
        ("stack with=" + ",".join(["in"] * 16), "limit of 16 signals"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_graph_is_explained(client, chain, cause):
    with pytest.raises(Error) as caught:
        graph_of(client, chain)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [(["sum"], "no signal is called 'sum'"), (["a"] * 17, "16")],
)
def test_bad_outputs_are_explained(client, outputs, cause):
    with pytest.raises(Error, match=cause):
        graph_of(client, "a = expr x + ref", outputs)


def test_an_input_or_one_signal_twice_may_be_an_output(shredded):
    graph = graph_of(shredded, "a = conj; b = a", ["a", "ref", "b", "a", "in"])
    assert_all_same_bits(graph.batch([X, Y]), [X.conj(), Y, X.conj(), X.conj(), X])


def test_the_shortest_input_sets_the_length_and_that_is_reported(shredded):
    graph = graph_of(shredded, "sum = expr x + ref; own = conj", ["sum", "own"])
    for length, is_unequal in [(len(Y), False), (777, True), (0, True)]:
        wanted = [X[:length] + Y[:length], X.conj()]
        assert_all_same_bits(graph.batch([X, Y[:length]]), wanted)
        assert shredded.result.unequal_inputs == is_unequal
        assert_all_same_bits(graph.stream([X, Y[:length]], lambda: 100, 50), wanted)
        assert shredded.result.unequal_inputs == is_unequal


def test_an_input_that_nothing_reads_is_a_warning_and_holds_nothing_up(shredded):
    graph = graph_of(shredded, "conj")
    assert b"'ref'" in lib.gpudsp_plan_info(graph.handle).contents.warnings
    assert_all_same_bits(graph.stream([X[:10], Y], lambda: 100, 0), [X[:10].conj()])


def test_branches_of_one_input_share_its_upload_and_the_unneeded_cost_nothing():
    chain = "unused = resample up=1000; a = psd size=256 average=64; b = decimate factor=50 | fm_demod; c = power"
    x = noise(0, 4_000_000)
    with Daemon(shard_size="2MiB") as daemon, Client(daemon.socket) as client:
        ys = Graph(client, chain, [input_for("in", x, 1e6)], ["a", "b", "c"]).batch([x])
        device = client.status()["devices"][0]
    assert device["shards"] > 10
    assert 1 <= device["bytes"] / (x.nbytes + sum(y.nbytes for y in ys)) < 1.01


def test_a_ring_that_cannot_hold_a_diamonds_lag_is_refused(client):
    graph = graph_of(client, "late = ref | delay samples=-5000; expr x + late")
    assert graph.measure(graph.job([-1, -1]))[0][0].least_ring >= 5000 * 8
    with pytest.raises(Error, match="'in': the input ring has") as caught:
        graph.stream([X, Y], lambda: 100, -1)
    assert caught.value.errno == errno.ERANGE


def test_a_nan_is_counted_once_however_many_branches_read_it(shredded):
    x = X.copy()
    x[[5, 20_000]] = np.nan
    graph_of(shredded, "a = fir taps=1,2,3; b = expr x * ref; c = power", ["a", "b", "c"]).batch([x, Y])
    assert shredded.result.non_finite == 2


MAKE_AN_AXIS = [
    "shift freq=1k,2k",
    "delay samples=1,2",
    "fir taps=@rows",
    "correlate template=@rows",
    "frame size=4",
    "fft size=4",
    "stft size=4",
    "psd size=4",
    "channelize size=4",
    "stack with=in",
    "frame size=4 | fft",
    "fft size=4 | ifft",
    "frame size=3 | mix weights=@rows",
    "frame size=3 | covariance",
    "real | fft size=16 | mel bands=2",
    "frame size=4 | power | peaks count=2",
    "frame size=3 | delay_sum samples=0,1,2",
    "fold period=10us bins=4",
    "xcorr with=in size=8 lags=2",
    "tune freq=1k,2k rate=100k",
    "real | fm_stereo",
]


@pytest.mark.parametrize("chain", MAKE_AN_AXIS)
def test_an_operator_that_makes_an_axis_takes_its_name(client, chain):
    options = {"rate": 1e6, "arrays": {"rows": noise(0, (2, 3))}}
    plain, named = client.plan(chain, **options), client.plan(chain + " name=mine", **options)
    assert sum(a != b for a, b in zip(axis_names(plain), axis_names(named), strict=True)) == 1
    assert "mine" in axis_names(named)
    assert_same_bits(named.batch(X), plain.batch(X))


def test_those_are_all_the_operators_with_a_name(daemon):
    have_one = {name for name in OPERATORS if "name=" in daemon.run("ops", name).stdout.decode().split("Example")[0]}
    assert have_one == {chain.split("|")[-1].split()[0] for chain in MAKE_AN_AXIS} | {"label"}


@pytest.mark.parametrize(
    "clause",
    [
        "reduce axis={}",
        "select axis={} index=1",
        "fft axis={}",
        "ifft axis={}",
        "covariance axis={}",
        "mix weights=1,2,3,4 axis={}",
        "delay samples=1,2,3,4 per={}",
        "power | cfar train=1 guard=0 axis={}",
        "power | peaks count=1 axis={}",
        "label axis={} name=other | reduce axis=other",
    ],
)
def test_a_position_reaches_an_axis_that_its_name_cannot(client, clause):
    by_name = client.run(f"frame size=4 name=inner | frame size=3 | {clause.format('inner')}", X)
    for position in (0, -2):
        assert_same_bits(client.run(f"frame size=4 | frame size=3 | {clause.format(position)}", X), by_name)


@pytest.mark.filterwarnings("ignore:Input data is complex")
def test_coherence_is_scipys(client):
    ref = (X + 2 * Y).astype(np.complex64)
    chain = """
        a = stft size=256;        aa = a | power | integrate count=all;
        b = ref | stft size=256;  bb = b | power | integrate count=all;
        a | expr x * conj(b) | integrate count=all | expr abs(x)**2 / (aa * bb)"""
    wanted = S.coherence(X.astype(complex), ref.astype(complex), nperseg=256, detrend=False)[1]
    np.testing.assert_allclose(graph_of(client, chain).batch([X, ref])[0][0], np.fft.fftshift(wanted), rtol=1e-5)


@pytest.mark.parametrize("front", ["correlate template=@h", "frame size=3 | covariance", "shift freq=1k,2k"])
def test_a_signal_that_is_fused_away_is_still_there_for_a_second_reader(client, front):
    back = {"correlate": "power | frame size=300 | integrate count=9", "frame": "integrate count=50"}
    back = back.get(front.split()[0], "decimate factor=8")
    arrays = {"h": noise(0, 300)}
    ys = Graph(client, f"a = {front}; b = a | {back}", [input_for("in", X, 1e6)], ["a", "b"], arrays).batch([X])
    assert_matches(ys[0], front, X, arrays=arrays)
    assert_matches(ys[1], f"{front} | {back}", X, arrays=arrays)
