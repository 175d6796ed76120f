"""One suite for both kinds of worker.

GPUDSP_TEST_PREFIX   the build tree or install to test (default: build)
GPUDSP_TEST_DEVICE   cpu (the default) or cuda:N. On a GPU, a skipped test counts as a failure.
GPUDSP_TEST_DATA     the folder of public recordings; without it, their tests are skipped
"""

import functools
import importlib
import os

import gpudsp
import pytest
from binding import Client
from gpu_library import StandInGpu, StandInLibrary, gpu_daemon
from processes import CHILD_ENVIRONMENT, DEVICE, Daemon


def pytest_collection_modifyitems(config, items):
    left_out = "gpu" if DEVICE == "cpu" else "host"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(left_out)])
    items[:] = [item for item in items if not item.get_closest_marker(left_out)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and DEVICE != "cpu":
        report.outcome = "failed"
        report.longrepr = f"skipped on a GPU: {report.longrepr}"


@pytest.fixture(scope="session", autouse=True)
def child_environment():
    os.environ.update(CHILD_ENVIRONMENT)


@pytest.fixture(scope="session")
def daemon():
    """A daemon with one worker and the default settings, which must get through the session unharmed."""
    with Daemon() as running:
        yield running
        assert [device["restarts"] for device in running.status()["devices"]] == [0]


@pytest.fixture(scope="session")
def shredder():
    """Several workers and tiny shards, so that every border and every kind of segment is met."""
    workers = int(os.environ.get("GPUDSP_TEST_WORKERS", "3"))
    with Daemon(workers, shard_size="3KiB") as running:
        yield running
        assert [device["restarts"] for device in running.status()["devices"]] == [0] * workers


@pytest.fixture
def client(daemon):
    with Client(daemon.socket) as connected:
        yield connected


@pytest.fixture
def shredded(shredder):
    with Client(shredder.socket) as connected:
        yield connected


@pytest.fixture
def py(daemon):
    """The Python package's own client."""
    with gpudsp.Client(daemon.socket) as connected:
        yield connected


@pytest.fixture
def xp(monkeypatch):
    """CuPy, or its stand-in."""
    if DEVICE != "cpu":
        return importlib.import_module("cupy")
    monkeypatch.setattr(gpudsp.cuda, "gpu", functools.cache(StandInGpu))
    return StandInLibrary


@pytest.fixture(scope="session")
def daemon_on_gpu(request):
    if DEVICE != "cpu":
        yield request.getfixturevalue("daemon")
        return
    with gpu_daemon() as running:
        yield running


@pytest.fixture
def on_gpu(daemon_on_gpu, xp):
    """A client of the Python package that takes the arrays of `xp`."""
    with gpudsp.Client(daemon_on_gpu.socket) as connected:
        yield connected
