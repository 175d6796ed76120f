"""Seeded random graphs: SciPy's values, and the same bits however the job is cut, fed or interrupted."""

import random

import numpy as np
import pytest
from binding import Client
from binding_ports import Graph
from drawing import random_graph
from processes import KIND, Daemon
from reference import assert_all_same_bits, assert_close

SEEDS = range(120)


def drawn(seed):
    case = random_graph(seed)
    print(case)
    return case, list(case.inputs.values())


def shard_count(client):
    return client.status()["devices"][0]["shards"]


def test_the_graphs_are_of_every_kind():
    cases = [random_graph(seed) for seed in SEEDS]
    assert {(len(case.inputs), len(case.expected)) for case in cases} >= {(1, 1), (2, 1), (1, 3), (2, 3)}
    assert any(len(set(case.rates.values())) == 2 for case in cases)
    operators = "expr stack resample repeat stft istft moving delay_sum fold xcorr tune ssb_demod agc squelch dc_block"
    options = [
        "count=all",
        "op=median",
        "op=std",
        "detrend=",
        "delay samples=-",
        "edge=hold",
        "track=",
        "resample rate=",
    ]
    for words in [*(f"| {name}" for name in [*operators.split(), "fm_stereo"]), *options]:
        assert any(words in case.chain for case in cases), words


@pytest.mark.parametrize("seed", SEEDS)
def test_matches_scipy_with_the_same_bits_in_any_shards_and_rings(client, shredded, seed):
    case, xs = drawn(seed)
    whole = Graph.of_case(client, case).batch(xs)
    for y, expected in zip(whole, case.expected.values(), strict=True):
        assert np.any(y)
        assert_close(y, expected)

    rng, graph = random.Random(seed), Graph.of_case(shredded, case)
    assert_all_same_bits(graph.batch(xs), whole)
    options = {"knows_lengths": rng.random() < 0.3, "priority": seed % 2}
    spare_items = 0 if sum(y.size for y in whole + xs) < 20_000 else rng.choice([300, 5000])
    assert_all_same_bits(graph.stream(xs, lambda: rng.choice([1, 7, 500, 4096]), spare_items, **options), whole)


@pytest.mark.parametrize("seed", SEEDS[:40])
def test_same_bits_in_parts_from_only_the_input_that_each_needs(client, seed):
    case, xs = drawn(seed)
    rng, graph = random.Random(seed), Graph.of_case(client, case)
    whole = graph.batch(xs)
    for _ in range(3):
        ranges = [sorted(rng.sample(range(len(y) + 1), 2)) for y in whole]
        before = shard_count(client)
        assert_all_same_bits(graph.part(xs, ranges), [y[first:end] for y, (first, end) in zip(whole, ranges)])
        assert shard_count(client) - before < 100, "a small part was cut into crumbs"


@pytest.mark.parametrize("seed", SEEDS[40:70])
def test_records_are_as_when_run_alone(client, shredded, seed):
    case, xs = drawn(seed)
    records = [[x[: len(x) // 3] * np.float32(i + 1) for x in xs] for i in range(3)]
    alone = [np.concatenate(ys) for ys in zip(*map(Graph.of_case(client, case).batch, records))]
    together = [np.concatenate(pieces) for pieces in zip(*records)]
    for connection in (client, shredded):
        assert_all_same_bits(Graph.of_case(connection, case).batch(together, records=3), alone)


@pytest.mark.parametrize("is_stream", [False, True], ids=["batches", "streams"])
def test_same_bits_when_a_shard_runs_again(client, is_stream):
    rng = random.Random(0)
    with Daemon(2, standin=KIND, shard_size="8KiB") as daemon, Client(daemon.socket) as victim:
        for seed in SEEDS[70 + is_stream : 78 : 2]:
            case, xs = drawn(seed)
            graph, retries = Graph.of_case(victim, case), victim.status()["retries"]
            daemon.cue("sticky")
            ys = graph.stream(xs, lambda: rng.randint(1, 4000)) if is_stream else graph.batch(xs)
            assert_all_same_bits(ys, Graph.of_case(client, case).batch(xs))
            assert victim.status()["retries"] > retries
            daemon.wait_for_workers()
