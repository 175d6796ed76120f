"""gpudsp run --part: several processes write one file."""

import os
import random
import subprocess

import numpy as np
import pytest
from files import contents
from processes import GPUDSP, tool
from signals import noise

CHAIN = "resample up=3 down=7 | fir cutoff=100k width=500 | stft size=256"
RATE = ["--rate", "1M"]


@pytest.fixture
def folders(tmp_path):
    noise(0, 300_001).tofile(tmp_path / "in.cf32")
    for name in ("whole", "parts"):
        (tmp_path / name).mkdir()
    return tmp_path / "whole", tmp_path / "parts"


@pytest.mark.parametrize("output", ["out.cf32", "out.npy", "out.sigmf-meta"])
@pytest.mark.parametrize(("chain", "count"), [(CHAIN, 1), (CHAIN, 5), ("fft size=100000", 7), ("fft size=400000", 2)])
def test_parts_at_once_give_the_bytes_of_one_run(daemon, folders, output, chain, count):
    whole, parts = folders
    daemon.run("run", *RATE, chain, "../in.cf32", output, cwd=whole)
    arguments = [*RATE, "--quiet", chain, "../in.cf32", output]
    running = [daemon.spawn("run", "--part", f"{i}/{count}", *arguments, cwd=parts) for i in range(count)]
    assert [process.wait() for process in running] == [0] * count
    assert contents(parts) == contents(whole)


@pytest.mark.host
@pytest.mark.parametrize("extension", ["npy", "wav", "flac", "sigmf"])
def test_any_file_of_known_length_can_be_split(daemon, folders, extension):
    whole, parts = folders
    source = f"../x.{extension}"
    daemon.run("run", "--rate", "48k", "gain factor=0.1", "../in.cf32", source, cwd=whole)
    daemon.run("run", "decimate factor=3", source, "out", cwd=whole)
    for i in (2, 0, 1):
        daemon.run("run", "--part", f"{i}/3", "decimate factor=3", source, "out", cwd=parts)
    assert contents(parts) == contents(whole)


@pytest.mark.parametrize("count", [2, 7])
def test_records_are_shared_out_whole(daemon, folders, count):
    whole, parts = folders
    np.save(whole / "../in.npy", noise(0, (3000, 5)))
    arguments = [*RATE, "--axes", "time,record", "psd size=64", "../in.npy", "out.npy"]
    daemon.run("run", *arguments, cwd=whole)
    for i in random.Random(0).sample(range(count), count):
        daemon.run("run", "--part", f"{i}/{count}", *arguments, cwd=parts)
    assert contents(parts) == contents(whole)


def test_a_part_reads_only_its_share(daemon, tmp_path):
    with open(tmp_path / "in.cu8", "wb") as sparse:
        sparse.truncate(65536 * 2000)
    said = daemon.run("run", "--part", "65535/65536", "fir taps=1,1,1", "in.cu8", "out", cwd=tmp_path).stderr
    assert "1002 items in, 1000 out" in said and "1 of 65536 are done" in said


def test_a_failed_part_runs_again_alone_and_other_jobs_stay_apart(daemon, folders):
    whole, parts = folders
    arguments = [*RATE, CHAIN, "../in.cf32", "out.npy"]
    daemon.run("run", *arguments, cwd=whole)
    (parts / "out.npy").write_bytes(b"older")
    for i in (0, 2):
        daemon.run("run", "--part", f"{i}/3", *arguments, cwd=parts)
    limited = ["prlimit", "--fsize=1000000", GPUDSP, "run", "--socket", daemon.socket, "--part", "1/3", *arguments]
    assert subprocess.run(limited, cwd=parts, check=False).returncode == 1
    daemon.run("run", "--part", "1/3", "--rate", "1.01M", *arguments[2:], cwd=parts)
    assert (parts / "out.npy").read_bytes() == b"older"
    assert "3 of 3 are done" in daemon.run("run", "--part", "1/3", *arguments, cwd=parts).stderr
    assert (parts / "out.npy").read_bytes() == (whole / "out.npy").read_bytes()


def test_inputs_of_one_name_length_and_time_are_told_apart(daemon, folders):
    for i, folder in enumerate(folders):
        noise(i, 100).tofile(folder / "x.cf32")
        os.utime(folder / "x.cf32", (0, 0))
        assert "1 of 2" in daemon.run("run", "--part", f"{i}/2", "conj", "x.cf32", "../out", cwd=folder).stderr


def test_markers_without_their_file_are_not_believed(daemon, folders):
    _, parts = folders
    daemon.run("run", "--part", "0/2", "conj", "../in.cf32", "out", cwd=parts)
    next(parts.glob("*.parts/partial")).unlink()
    assert "remove it" in daemon.run("run", "--part", "1/2", "conj", "../in.cf32", "out", cwd=parts, status=2).stderr


@pytest.mark.host
def test_four_ranks_under_mpirun(daemon, folders):
    whole, parts = folders
    arguments = [*RATE, CHAIN, "../in.cf32", "out.npy"]
    daemon.run("run", *arguments, cwd=whole)
    launcher = [tool("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "4"]
    in_a_slurm_job = {**os.environ, "SLURM_PROCID": "0", "SLURM_NTASKS": "1", "OMPI_MCA_plm": "isolated"}
    command = [*launcher, GPUDSP, "run", "--socket", daemon.socket, "--part", "auto", *arguments]
    subprocess.run(command, cwd=parts, env=in_a_slurm_job, check=True)
    assert contents(parts) == contents(whole)


def test_the_rank_comes_from_slurm(daemon, folders):
    env = {**os.environ, "SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "3", "SLURM_NTASKS": "8"}
    done = daemon.run("run", "--part", "auto", "conj", "../in.cf32", "out", cwd=folders[1], env=env)
    assert "part 2, and 1 of 3 are done" in done.stderr


def test_a_batch_script_with_no_srun_is_refused_unless_it_is_alone(daemon, folders):
    arguments, script = ["--part", "auto", "conj", "../in.cf32", "out"], {**os.environ, "SLURM_PROCID": "0"}
    done = daemon.run("run", *arguments, cwd=folders[1], env={**script, "SLURM_NTASKS": "4"}, status=2)
    assert "srun or mpirun" in done.stderr and not os.listdir(folders[1])
    daemon.run("run", *arguments, cwd=folders[1], env={**script, "SLURM_NTASKS": "1"})
    assert os.listdir(folders[1]) == ["out"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["0/2", "psd size=8", "../in.cf32", "out"], "give average="),
        (["0/2", "--format", "cu8", "conj", "-", "out"], "whose length is known"),
        (["0/2", "conj", "../in.cf32", "-"], "can all write"),
        (["0/2", "conj", "../in.cf32", "out.wav"], "only raw samples, .npy, .fil or a SigMF pair"),
        (["2/2", "conj", "../in.cf32", "out"], "from 0 to N-1"),
        (["2", "conj", "../in.cf32", "out"], "I/N"),
        (["auto", "conj", "../in.cf32", "out"], "srun or mpirun"),
    ],
)
def test_refusals(daemon, folders, arguments, cause):
    env = {key: value for key, value in os.environ.items() if not key.startswith(("SLURM", "OMPI", "PMI"))}
    assert cause in daemon.run("run", *RATE, "--part", *arguments, cwd=folders[1], env=env, status=2).stderr
    assert not list(folders[1].iterdir())
