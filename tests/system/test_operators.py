"""Every operator against SciPy: real and complex, one or many channels, one or many records."""

import numpy as np
import pytest
from operators import CASES, OPERATORS
from reference import assert_matches, assert_same_bits, statements_of
from signals import noise


@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
@pytest.mark.parametrize("chain", CASES)
def test_matches_scipy(client, chain, is_complex):
    for shape in [(0,), (1,), (2,), (97,), (1009, 1), (70001,), (0, 2), (10007, 3), (1511, 20)]:
        x = noise(shape[0], shape, is_complex)
        assert_matches(client.run(chain, x, arrays=CASES[chain]), chain, x, arrays=CASES[chain])


@pytest.mark.parametrize("chain", CASES)
def test_records_are_as_when_run_alone(client, shredded, chain):
    for shape, is_complex in [((3, 0), True), ((37, 61), True), ((3, 4999, 2), False)]:
        x = noise(shape[1], shape, is_complex)
        alone = np.stack([client.run(chain, record, arrays=CASES[chain]) for record in x])
        assert_same_bits(client.run(chain, x, arrays=CASES[chain], records=True), alone)
        assert_same_bits(shredded.run(chain, x, arrays=CASES[chain], records=True), alone)


@pytest.mark.parametrize("chain", CASES)
def test_bits_do_not_depend_on_shards_or_priority(client, shredded, chain):
    x = noise(11, 100003)
    whole = client.run(chain, x, arrays=CASES[chain])
    assert_same_bits(shredded.run(chain, x, arrays=CASES[chain]), whole)
    assert_same_bits(client.run(chain, x, arrays=CASES[chain], priority=1), whole)


def test_every_operator_is_tested_and_its_example_runs(daemon, client):
    listed = {line.split()[0] for line in daemon.run("ops").stdout.decode().splitlines()}
    assert listed == set(OPERATORS)
    assert listed <= {c.split()[0] for chain in CASES for _, clauses in statements_of(chain) for c in clauses}
    x = noise(0, 60000)
    for name in listed:
        example = daemon.run("ops", name).stdout.decode().split("Example: ")[1].strip()
        assert_matches(client.run(example, x), example, x)


@pytest.mark.parametrize(
    ("chain", "is_complex", "expected"),
    [
        ("fft size=8", True, np.fft.fftfreq(8, 1e-6)),
        ("fft size=7", True, np.fft.fftfreq(7, 1e-6)),
        ("fft size=7", False, np.fft.rfftfreq(7, 1e-6)),
        ("psd size=8", True, np.fft.fftshift(np.fft.fftfreq(8, 1e-6))),
        ("decimate factor=4 | channelize size=5", True, np.fft.fftshift(np.fft.fftfreq(5, 4e-6))),
        ("frame size=100 | fft size=4", True, np.fft.fftfreq(4, 1e-4)),
        ("shift freq=1k,2k | shift freq=5,-1,3 | fft | ifft | decimate factor=2", False, [5, -1, 3]),
        ("fft size=6 | ifft", False, np.arange(6) * 1e-6),
    ],
)
def test_axis_coordinates(client, chain, is_complex, expected):
    plan = client.plan(chain, format="cf32" if is_complex else "rf32", rate=1e6)
    np.testing.assert_allclose(plan.coordinates(len(plan.axes) - 1), expected, rtol=1e-12)


def test_rate_centre_and_unit_follow_the_chain(client):
    info = client.plan("shift freq=-250k | decimate factor=3 | psd size=10 average=4", rate=1e6, center=100e6).info
    assert (info.output_rate, info.output_center, info.output_unit) == (1e6 / 60, 100.25e6, b"power/Hz")


def test_a_rate_that_is_no_decimal_stays_exact(client):
    assert client.plan("resample rate=1M", rate=1e6 / 3).measure(length=1000).output_length == 3000


@pytest.mark.parametrize(
    ("front", "middle", "select"),
    [
        ("shift freq=1k,2k", "fm_demod | psd size=4", "select axis=shift index=1"),
        ("shift freq=1k,2k", "fm_demod | hilbert | psd size=4", "select axis=shift index=1"),
        ("shift freq=1k,2k", "psd size=4 | db", "select axis=shift index=1"),
        ("channelize size=4", "fm_demod", "select index=3"),
        ("channelize size=4", "power", "select index=3"),
    ],
)
def test_the_centre_is_the_same_wherever_an_index_is_selected(client, front, middle, select):
    early, late = (
        client.plan(" | ".join(order), rate=8e3, center=1e6).info.output_center
        for order in [(front, select, middle), (front, middle, select)]
    )
    assert early == late
