"""Sixteen clients run chains and graphs while workers are killed and stopped, clients killed and the daemon reloaded.

GPUDSP_CHAOS_FAULTS sets how many worker faults must each have caught a shard in flight; GPUDSP_CHAOS_SEED
varies the run.
"""

import contextlib
import functools
import os
import random
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from binding import Client
from binding_ports import Graph
from drawing import random_graph
from processes import KIND, Daemon, descriptor_count, resident_bytes, wait_until
from reference import assert_all_same_bits
from signals import noise

FAULTS = int(os.environ.get("GPUDSP_CHAOS_FAULTS", "10"))
SEED = int(os.environ.get("GPUDSP_CHAOS_SEED", "0"))
CLIENTS = 16
CHAINS = [
    "shift freq=-250k | decimate factor=10 | fm_demod deviation=75k",
    "fir cutoff=100k width=5k",
    "psd size=4096 hop=64 | db",
    "frame size=512 hop=16 | integrate count=9000 op=sum | fft",
    "level = power | integrate count=40k | repeat count=40k; expr x * exp(2j*pi*1k*t) / sqrt(level) | psd size=64",
]
X = noise(SEED, 300_000)
RANDOM_GRAPHS = 6


def run_chain(chain, client, rng):
    plan, priority = client.plan(chain, rate=1e6), int(rng.random() < 0.2)
    if rng.random() < 0.5:
        return [plan.batch(X, priority=priority)]
    return [plan.stream(X, lambda: rng.randint(1, 100_000), priority=priority)]


def run_graph(case, client, rng):
    graph, xs, priority = Graph.of_case(client, case), list(case.inputs.values()), int(rng.random() < 0.2)
    if rng.random() < 0.5:
        return graph.batch(xs, priority=priority)
    return graph.stream(xs, lambda: rng.randint(1, 20_000), priority=priority)


def work(daemon, expected, seed, stop):
    rng, jobs = random.Random(seed), 0
    while not stop.is_set():
        with Client(daemon.socket) as client:
            run = rng.choice(list(expected))
            assert_all_same_bits(run(client, rng), expected[run])
            jobs += 1
    return jobs


def total(status, key):
    return sum(device[key] for device in status["devices"])


def status_when(watcher, key, more_than):
    """Waits until every worker is ready and their counter `key` has passed a value."""

    def reached():
        status = watcher.status()
        return total(status, key) > more_than and all(d["state"] == "ready" for d in status["devices"]) and status

    return wait_until(reached, f"more {key}")


def fail_a_worker(daemon, watcher, rng, kind):
    """Returns whether a shard had to run again."""
    # Let the last fault's shards finish. One that was struck four times running would be taken for its cause.
    before = status_when(watcher, "shards", total(watcher.status(), "shards") + 60)
    if kind in ("sticky", "total-kill"):
        daemon.cue(kind)
    else:
        os.kill(rng.choice(before["devices"])["pid"], getattr(signal, kind))
    return status_when(watcher, "restarts", total(before, "restarts"))["retries"] > before["retries"]


def kill_a_client(daemon, watcher, rng):
    arguments = ["--format", "cf32", "--rate", "1M", rng.choice(CHAINS), "/dev/zero", "/dev/null"]
    with daemon.spawn("run", *arguments, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: any(c["pid"] == process.pid and c["jobs"] for c in watcher.status()["connections"]))
        finally:
            process.kill()


def footprint(daemon):
    daemon.wait_until_unused()
    pids = [daemon.process.pid] + [device["pid"] for device in daemon.status()["devices"]]
    mapped = sum(Path(f"/proc/{pid}/maps").read_text().count("gpudsp-samples") for pid in pids)
    return sum(map(descriptor_count, pids)), mapped, resident_bytes(pids[0])


def test_chaos():
    rng, stop, caught = random.Random(SEED), threading.Event(), Counter()
    kinds = ["SIGKILL", "sticky", "total-kill", "SIGKILL", "SIGSTOP"]
    with Daemon(workers=2, standin=KIND, shard_size="64KiB", shard_timeout="1s") as daemon:
        runs = [functools.partial(run_chain, chain) for chain in CHAINS]
        runs += [functools.partial(run_graph, random_graph(SEED * RANDOM_GRAPHS + i)) for i in range(RANDOM_GRAPHS)]
        with Client(daemon.socket) as client:
            expected = {run: run(client, rng) for run in runs}
        descriptors, _, memory = footprint(daemon)

        with ThreadPoolExecutor(CLIENTS) as pool, Client(daemon.socket) as watcher, contextlib.ExitStack() as stack:
            stack.callback(stop.set)
            clients = [pool.submit(work, daemon, expected, SEED * CLIENTS + i, stop) for i in range(CLIENTS)]
            while caught.total() < FAULTS and not any(client.done() for client in clients):
                kind = kinds[caught.total() % len(kinds)]
                caught[kind] += fail_a_worker(daemon, watcher, rng, kind)
                if rng.random() < 0.4:
                    kill_a_client(daemon, watcher, rng)
                if rng.random() < 0.4:
                    daemon.reload(shard_size=rng.choice(["16KiB", "64KiB", "200KiB"]))
        jobs = [client.result() for client in clients]

        wait_until(lambda: footprint(daemon)[:2] == (descriptors, 0), "descriptors and mappings to be released")
        grown = footprint(daemon)[2] - memory
        print(f"{dict(caught)}; {daemon.status()['retries']} retries; {sum(jobs)} jobs; the daemon grew {grown} bytes")
        assert min(jobs) > 0 and grown < 16 << 20
        assert b'gpudsp_jobs_total{outcome="failed"} 0\n' in daemon.run("status", "--prometheus").stdout
