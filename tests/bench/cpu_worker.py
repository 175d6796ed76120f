"""One CPU worker beside SciPy, and beside VOLK, liquid-dsp and GNU Radio, whose programs are in peers/."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import reference
import scipy.fft
import scipy.signal
from binding import Buffer, Client, raw
from processes import PREFIX, Daemon
from throughput import MIB, bench
from timing import seconds
from workloads import ARRAYS, RATE, WORKLOADS, Peer

INPUT_BYTES = 32 * MIB
ROUNDS = 15
SHIFT_HZ = 123.4e3
PEERS_BUILD = PREFIX / "peers"
PEERS_ERROR = 1e-2  # liquid-dsp's oscillator is a table of 1024 values
VOLK_KERNELS = (
    "32fc_32f_dot",
    "32fc_x2_dot",
    "32f_x2_dot_prod_32f",
    "rotator",
    "16i_s32f_convert",
    "atan2",
    "x2_multiply_conjugate_32fc",
)


@dataclass
class Filters:
    """What a chain's operators design, for the peers. Theirs are causal, and so `lag` outputs behind."""

    taps: np.ndarray
    lag: int
    factor: int = 1
    audio_taps: np.ndarray = ()
    audio_factor: int = 1


def lowpass(factor):
    return scipy.signal.firwin(20 * factor + 1, 1 / factor, window=("kaiser", 5))


FILTERS = {
    "fir": Filters(ARRAYS["h"], lag=127),
    "ddc": Filters(lowpass(16), lag=10, factor=16),
    "fm": Filters(lowpass(10), lag=12, factor=10, audio_taps=lowpass(5), audio_factor=5),
}


@contextlib.contextmanager
def on_one_core():
    """This process, and all that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def prepare_job(client, workload, stored):
    """A function that runs the workload between shared buffers, and its output. It has run once."""
    plan = client.plan(workload.chain, format=workload.format, rate=RATE, arrays=ARRAYS)
    length = stored.nbytes // workload.sample_bytes
    source = Buffer(client, stored.nbytes)
    target = Buffer(client, plan.measure(length=length).output_count * plan.info.output_item_bytes)
    source.bytes[:] = raw(stored)
    job = plan.job(input=source.region(), output=target.region(), length=length)

    def run():
        client.submit(job)
        client.finish()

    run()
    return run, plan.shaped(target.bytes, -1)


def race_scipy(client, workload):
    """Our best bytes a second, and SciPy's."""
    stored = workload.noise(MIB if workload.name == "bank" else INPUT_BYTES // 2)
    run, _ = prepare_job(client, workload, stored)
    way = Peer(np, scipy.fft, scipy.signal).ways(workload)[0]
    turns = [(seconds(run), seconds(lambda: way(stored))) for _ in range(ROUNDS)]
    return stored.nbytes / np.min(turns, 0)


def cpu():
    """One CPU worker beside SciPy, and eight beside one if there are cores for them."""
    with on_one_core(), Daemon(devices=["cpu"]) as daemon:
        for w in WORKLOADS:
            with Client(daemon.socket) as client:
                ours, theirs = race_scipy(client, w) / 1e9
            print(f"{w.name:9} one worker {ours:.3g} GB/s, SciPy {theirs:.3g} GB/s")
    if os.cpu_count() < 8:
        return
    rates = []
    for workers in 1, 8:
        with Daemon(devices=["cpu"] * workers) as daemon:
            rates.append(bench(daemon, "--rounds", 5, "--size", "512MiB", "fir")[0]["bytes_per_second"])
    print(f"fir: eight workers are {rates[1] / rates[0]:.1f} times one")


def build_peers():
    """Also has VOLK find its fastest kernels for this CPU. Returns the environment in which it keeps that."""
    for arguments in (["-S", Path(__file__).parent / "peers", "-B", PEERS_BUILD], ["--build", PEERS_BUILD]):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    env = {**os.environ, "HOME": str(PEERS_BUILD)}
    config, choices = PEERS_BUILD / ".volk/volk_config", ""
    # Each run writes the file anew. With --update, VOLK 2.5 swaps its choices for aligned and unaligned data.
    for kernel in VOLK_KERNELS:
        command = ["volk_profile", "-R", kernel, "--vlen", "2048", "--iter", "5000"]
        subprocess.run(command, env=env, check=True, capture_output=True)
        choices += config.read_text()
    config.write_text(choices)
    return env


def input_of(workload):
    """Noise; but for `fm` a station, since noise would be hard on the peers' branches, and has no one right angle."""
    if workload.name != "fm":
        return workload.noise(INPUT_BYTES)
    t = np.arange(INPUT_BYTES // 2) / RATE
    station = np.exp(1j * (15 * np.sin(2 * np.pi * 1e3 * t) - 2 * np.pi * SHIFT_HZ * t))
    return np.round(128 + 100 * station.view(float)).astype(np.uint8)


def error_of(theirs, ours, lag):
    """RMS, relative. The peers' oscillators drift, so each block of a complex output is first turned to match."""
    assert len(theirs) > 0.99 * len(ours)
    count = (len(theirs) - lag) // 256 * 256
    theirs, ours = (y[:count].reshape(-1, 256)[1:] for y in (theirs[lag:], ours))
    if np.iscomplexobj(ours):
        theirs = theirs * np.exp(1j * np.angle(np.sum(ours * theirs.conj(), 1, keepdims=True)))
    return np.linalg.norm(theirs - ours) / np.linalg.norm(ours)


def start_peers(workload, stored, folder, env):
    filters = FILTERS[workload.name]
    stored.tofile(folder / "input")
    np.float32(filters.taps).tofile(folder / "taps")
    np.float32(filters.audio_taps).tofile(folder / "audio_taps")
    arguments = [workload.name, 2 * np.pi * SHIFT_HZ / RATE, filters.factor, filters.audio_factor]
    command = [PEERS_BUILD / "peers", *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def race_peers(client, workload, folder, env):
    """Our best seconds; and each way's library, name, best seconds and error."""
    stored = input_of(workload)
    run, y = prepare_job(client, workload, stored)
    reference.assert_matches(y, workload.chain, workload.unpack(stored), arrays=ARRAYS)
    ours, rounds = [], []
    with start_peers(workload, stored, folder, env) as process:
        for _ in range(ROUNDS):
            print(file=process.stdin, flush=True)
            rounds.append(json.loads(process.stdout.readline()))
            ours.append(seconds(run))
    errors = [
        error_of(np.fromfile(folder / str(i), y.dtype), y, FILTERS[workload.name].lag) for i in range(len(rounds[0]))
    ]
    return min(ours), [(*min(turns), error) for turns, error in zip(zip(*rounds), errors)]


def peers():
    """One CPU worker, with its daemon and client on the same core, beside VOLK, liquid-dsp and GNU Radio."""
    if not shutil.which("volk_profile"):
        print("Not measured: the libraries are not installed. `./run bench peers` installs them.")
        return
    env = build_peers()
    with on_one_core(), Daemon(devices=["cpu"]) as daemon, tempfile.TemporaryDirectory() as folder:
        for w in (w for w in WORKLOADS if w.name in FILTERS):
            with Client(daemon.socket) as client:
                ours, ways = race_peers(client, w, Path(folder), env)
            for library, name, best, error in ways:
                print(f"{w.name:4}{INPUT_BYTES / best / 1e9:6.3f} GB/s  {library}: {name} (differs by {error:.0e})")
                assert error < PEERS_ERROR
            lead = min(best for _, _, best, _ in ways) / ours
            print(f"{w.name:4}{INPUT_BYTES / ours / 1e9:6.3f} GB/s  one worker, {lead:.2f} times the fastest\n")
