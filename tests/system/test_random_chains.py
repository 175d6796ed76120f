"""Seeded random chains: SciPy's values, and the same bits however the job is cut or fed."""

import random

import numpy as np
import pytest
import reference
from binding import Region
from reference import assert_close, assert_same_bits, noise

SEEDS = range(150)


def random_clause(rng, s, arrays):
    def taps():
        name = f"h{len(arrays)}"
        arrays[name] = noise(rng.getrandbits(32), rng.choice([1, 2, 9, 48, 49, 400]), rng.random() < 0.3) / 4
        return "@" + name

    def hertz(low, high):
        return f"{float(s.rate) * rng.uniform(low, high):.4g}"

    size, hop = rng.choice([3, 8, 25, 32, 64]), rng.choice([2, 5, 16, 32, 70])
    window = rng.choice(["boxcar", "hann", "hamming", "kaiser:6"])
    choices = [
        lambda: f"shift freq={hertz(-0.1, 0.1)}",
        lambda: f"fir taps={taps()} align={rng.choice(['causal', 'center'])}",
        lambda: f"fir cutoff={hertz(0.2, 0.4)} width={hertz(0.02, 0.1)}",
        lambda: f"resample up={rng.randint(1, 7)} down={rng.randint(2, 9)}",
        lambda: f"resample up={rng.randint(1, 3)} down={rng.randint(1, 3)} taps={taps()}",
        lambda: f"decimate factor={rng.randint(2, 20)}",
        lambda: f"correlate template={taps()}",
        lambda: f"integrate count={rng.choice([2, 17, 40])} op={rng.choice(['mean', 'sum'])}",
        lambda: f"magnitude | integrate count={rng.choice([3, 50])} op={rng.choice(['max', 'min'])}",
        lambda: rng.choice(["magnitude", "power", "real", "conj", "gain db=3", "gain factor=-0.5"]),
    ]
    if np.prod(s.x.shape[1:]) <= 32 and len(s.axes) < 4:
        choices += [
            lambda: f"frame size={size} hop={hop + size // 3} center={rng.choice(['true', 'false'])}",
            lambda: f"shift freq={hertz(-0.1, 0)},{hertz(0, 0.1)} | decimate factor={rng.randint(1, 9)}",
            lambda: f"fft size={size} window={window} shift={rng.choice(['true', 'false'])}",
            lambda: f"stft size={size} hop={hop + size // 3} window={window} center={rng.choice(['true', 'false'])}",
            lambda: f"psd size={size} average={rng.choice([1, 5, 33])} op={rng.choice(['mean', 'max'])}",
            lambda: f"channelize size={size} depth={rng.randint(1, 6)} hop={hop + size // 3}",
        ]
    if s.axes and min(s.x.shape[1:]) > 1:
        choices.append(lambda: f"{rng.choice(['fft', 'ifft'])} axis={rng.choice(s.axes)[0]}")
    return rng.choice(choices)()


def random_case(seed):
    rng = random.Random(seed)
    length = rng.choice([0, 1, 13, 997, 4096, 20011, 20011, 50021, 50021])
    x = noise(seed, (length, *rng.choice([(), (), (2,), (5,)])), rng.random() < 0.6)
    s, arrays, clauses = reference.signal(x), {}, []
    for last in [False] * rng.randint(2, 5) + [True]:
        if last and np.iscomplexobj(s.x):
            clauses.append(rng.choice(["angle", "fm_demod", "db", "imag", "conj", "integrate count=all"]))
        else:
            clauses.append(random_clause(rng, s, arrays))
        s = reference.apply(clauses[-1], s, arrays)
    description = {"format": "cf32" if np.iscomplexobj(x) else "rf32", "rate": 1e6, "arrays": arrays}
    return " | ".join(clauses), {**description, "channels": x.shape[1] if x.ndim > 1 else 1}, x, s


@pytest.mark.parametrize("seed", SEEDS)
def test_matches_scipy(client, seed):
    chain, description, x, expected = random_case(seed)
    print(chain, x.shape)
    assert_close(client.plan(chain, **description).batch(x), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_same_bits_as_a_stream_through_small_rings(client, shredded, seed):
    chain, description, x, _ = random_case(seed)
    print(chain, x.shape)
    rng = random.Random(seed)
    whole = client.plan(chain, **description).batch(x)
    plan = shredded.plan(chain, **description)
    assert_same_bits(plan.batch(x), whole)

    length = rng.choice([-1, -1, len(x)])
    sizes = plan.measure(length=length)
    rings = {
        "input": Region(None, 0, sizes.least_input_ring + rng.choice([700, 5000]) * plan.info.input_item_bytes),
        "output": Region(None, 0, sizes.least_output_ring * rng.choice([len(whole) // 50 + 1, 1000])),
    }
    streamed = plan.stream(x, lambda: rng.choice([1, 7, 500, 4096]), length=length, priority=seed % 2, **rings)
    assert_same_bits(streamed, whole)


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_same_bits_in_parts_from_only_the_input_that_each_needs(client, seed):
    chain, description, x, _ = random_case(seed)
    plan = client.plan(chain, **description)
    whole = plan.batch(x)
    borders = sorted({0, len(whole), *(random.Random(seed + i).randint(0, len(whole)) for i in range(3))})
    for first, end in zip(borders, borders[1:]):
        part = {"length": len(x), "output_first": first, "output_count": end - first}
        sizes = plan.measure(**part)
        needed = x[sizes.input_first :][: sizes.input_count] if sizes.input_count else x[sizes.input_first :]
        y = plan.batch(needed, input_first=sizes.input_first, input_count=sizes.input_count, **part)
        assert_same_bits(y, whole[first:end])
