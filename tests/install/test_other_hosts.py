"""Configuring with Ubuntu 22.04's CMake, for GPUs that a stand-in for nvidia-smi reports."""

import os
import re
import subprocess
import sys

import pytest
from processes import ROOT, tool


@pytest.fixture(scope="module")
def oldest_cmake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "cmake==3.22.1"], check=True)
    return folder / "bin/cmake"


@pytest.fixture
def configure(oldest_cmake, tmp_path):
    tool("nvcc")

    def with_gpus(*capabilities, option="-DCMAKE_CUDA_ARCHITECTURES=native"):
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {text}\n" for text in capabilities))
        (tmp_path / "nvidia-smi").chmod(0o755)
        command = [oldest_cmake, "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", option]
        env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return " ".join(subprocess.check_output(command, env=env, stderr=subprocess.STDOUT, text=True).split())

    return with_gpus


def architectures(said):
    return re.search(r"gpudsp: building with CUDA \S+, for (\S+)", said)[1].split(";")


@pytest.mark.parametrize("option", ["-DCMAKE_CUDA_ARCHITECTURES=native", "-DSKBUILD=2"], ids=["by hand", "by pip"])
def test_the_hosts_gpus_are_built_for(configure, oldest_cmake, tmp_path, option):
    assert architectures(configure("8.6", "6.1", "8.6", "7.5", option=option)) == ["86", "75"]
    kernel = "kernels/CMakeFiles/kernels_cuda.dir/cuda/launch.cu.o"
    subprocess.run([oldest_cmake, "--build", tmp_path / "build", "--target", kernel], check=True)


def test_pascal_gets_the_cpu_worker_and_a_reason(configure):
    assert "need compute capability 7.0" in (said := configure("6.1")) and "only the CPU worker is built" in said


def test_a_host_with_no_gpu_builds_for_all_and_keeps_the_oldest_ptx(configure):
    oldest, *others = architectures(configure())
    assert oldest in ("70", "75") and {"80-real", "87-real", "90-real"} <= set(others)
