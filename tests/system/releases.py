"""Builds an earlier release from git history, for the CPU, once."""

import fcntl
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from processes import PATIENCE, ROOT, SANITIZED, tool

RELEASES = ["4c787fc"]
TARGETS = ["gpudsp", "gpudspd", "gpudsp-worker-cpu", "find_tone"]


@dataclass
class Release:
    source: Path
    prefix: Path

    def run(self, daemon, command, *arguments, **options):
        """Its CLI, which must succeed. Gives stdout."""
        words = [self.prefix / "bin/gpudsp", command, "--socket", daemon.socket, *map(str, arguments)]
        return subprocess.check_output(words, timeout=PATIENCE, **options)


def build_release(commit):
    if SANITIZED:
        pytest.skip("a release's programs cannot load a sanitized library")
    archive = subprocess.run([tool("git"), "-C", ROOT, "archive", commit], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this copy's git history does not reach the release {commit}")
    source = ROOT / "build-releases" / commit
    release = Release(source, source / "build")
    source.mkdir(parents=True, exist_ok=True)
    with open(source / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["tar", "--skip-old-files", "-xC", source], input=archive.stdout, check=True)
        options = ["-G", "Ninja", "-DGPUDSP_CUDA=OFF", "-DGPUDSP_TESTS=ON"]
        subprocess.run(["cmake", "-S", source, "-B", release.prefix, *options], check=True)
        subprocess.run(["cmake", "--build", release.prefix, "--target", *TARGETS], check=True)
    return release
