"""Seeded random chains: SciPy's values, and the same bits however the job is cut or fed."""

import random

import numpy as np
import pytest
import reference
from binding import Region
from drawing import Draw
from reference import assert_close, assert_same_bits
from signals import noise

SEEDS = range(150)


def random_case(seed):
    """With some output."""
    rng = random.Random(seed)
    while len((case := draw_case(rng))[-1].x) == 0:
        pass
    return case


def draw_case(rng):
    length = rng.choice([1, 13, 997, 4096, 20011, 20011, 50021, 50021])
    x = noise(rng.getrandbits(32), (length, *rng.choice([(), (), (2,), (5,)])), rng.random() < 0.6)
    s, arrays, clauses = reference.signal(x), {}, []
    for last in [False] * rng.randint(2, 5) + [True]:
        clauses.append(Draw(rng, s, arrays, last).clause())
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
