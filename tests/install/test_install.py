"""Each way of getting gpudsp, tried from a clone of the last commit, as a new user would.

These builds leave CUDA out unless GPUDSP_TEST_CUDA names an architecture: it takes minutes each time.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from manual import code_blocks
from processes import ROOT, Daemon, tool

CUDA = os.environ.get("GPUDSP_TEST_CUDA")
CMAKE_ARGS = [f"-DCMAKE_CUDA_ARCHITECTURES={CUDA}" if CUDA else "-DGPUDSP_CUDA=OFF"]
URL = f"file://{ROOT}"
SYSTEM_PYTHON = "/usr/bin/python3"  # the one that the distribution's GNU Radio is for
FOUND = "a tone at 250000 Hz"

# The tone is the only one that both inputs have.
GRAPH = "b = ref | psd size=8 window=boxcar; psd size=8 window=boxcar | expr x * b"
TONES = np.exp(0.5j * np.pi * np.outer([1, 2, 3], np.arange(100))).astype(np.complex64)
INPUTS = {"in": TONES[0] + 2 * TONES[1], "ref": TONES[0] + 2 * TONES[2]}

FROM_PYTHON = f"""import gpudsp, numpy as np
x, ref = (np.fromfile(name + ".cf32", np.complex64) for name in ("in", "ref"))
y = gpudsp.run("{GRAPH}", x, rate=1e6, inputs=dict(ref=ref))
print(f"a tone at {{y.coords['freq'][y.argmax()]:.0f}} Hz")"""

FROM_CPP = """#include <gpudsp.h>
#include <iostream>
int main()
{
    gpudsp_options options{sizeof options, nullptr, nullptr, GPUDSP_START_PRIVATE};
    gpudsp_input input{};
    input.size = sizeof input;
    input.format = "rf32";
    gpudsp_client *client;
    gpudsp_plan *plan;
    float x = 3, y = 0;
    if (gpudsp_connect(&options, &client) || gpudsp_plan_create(client, "power", &input, &plan) ||
        gpudsp_run(plan, &x, 1, &y, 1, nullptr))
        std::cout << gpudsp_error();
    std::cout << y;
    gpudsp_close(client);
}
"""


def run(*command, cwd=None, **variables):
    env = {key: value for key, value in os.environ.items() if not key.startswith(("GPUDSP", "PYTHON"))}
    env |= {key: str(value) for key, value in variables.items()}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def cmake(source, *options, **variables):
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options, **variables)
    run("cmake", "--build", source / "build")


def write_inputs(folder):
    for name, x in INPUTS.items():
        x.tofile(folder / f"{name}.cf32")


def run_the_graph_from_python(python, folder, **variables):
    write_inputs(folder)
    assert run(python, "-c", FROM_PYTHON, cwd=folder, **variables).strip() == FOUND


def run_the_graph_and_draw_a_spectrum(prefix, folder):
    write_inputs(folder)
    options = ["--rate", "1M", "--out-ext", "csv", "--in", "ref=ref.cf32"]
    text = run(prefix / "bin/gpudsp", "run", *options, f"{GRAPH} | peaks count=1", "in.cf32", "-", cwd=folder)
    assert text.splitlines()[1].startswith("0,250000,6,")
    run(prefix / "bin/gpudsp", "run", "--rate", "1M", "psd size=8", "in.cf32", "out.png", cwd=folder)


def run_the_flowgraph(python, prefix, folder, **variables):
    """Compiles the installed example for GNU Radio, and has it receive a carrier that is 7.5 kHz off."""
    variables |= {"HOME": folder, "GRC_BLOCKS_PATH": prefix / "share/gnuradio/grc/blocks"}
    np.exp(2j * np.pi * 257.5e3 / 2.4e6 * np.arange(240_000)).astype(np.complex64).tofile(folder / "radio.cf32")
    run(python, tool("grcc"), "-o", folder, prefix / "share/doc/gpudsp/examples/fm_receiver.grc", **variables)
    with Daemon() as daemon:
        run(python, "fm_receiver.py", cwd=folder, GPUDSP_SOCKET=daemon.socket, **variables)
    audio = np.fromfile(folder / "audio.rf32", np.float32)
    assert len(audio) == 4800 and np.allclose(audio[100:-100], 7.5 / 75, atol=1e-3)


def use_the_python_of_an_install(prefix, folder):
    (library,) = prefix.rglob("libgpudsp.so.1")
    paths = {"PYTHONPATH": prefix / "lib/python3/dist-packages", "LD_LIBRARY_PATH": library.parent}
    run_the_graph_from_python(SYSTEM_PYTHON, folder, PATH=f"{prefix / 'bin'}:{os.environ['PATH']}", **paths)
    run_the_flowgraph(SYSTEM_PYTHON, prefix, folder, **paths)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    source = tmp_path_factory.mktemp("clone")
    run("git", "clone", URL, source)
    cmake(source, *CMAKE_ARGS)
    return source


@pytest.fixture(scope="module")
def prefix(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", clone / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def application(tmp_path, prefix):
    """A folder with a C and a C++ program, and a function that runs them once they are built."""
    shutil.copy(prefix / "share/doc/gpudsp/examples/find_tone.c", tmp_path / "c.c")
    (tmp_path / "cpp.cpp").write_text(FROM_CPP)

    def check(folder, **variables):
        variables["PATH"] = f"{prefix / 'bin'}:{os.environ['PATH']}"
        assert run(folder / "c", **variables).startswith(FOUND)
        assert run(folder / "cpp", **variables) == "9"

    return check


def test_an_install_that_was_moved_runs(prefix, tmp_path):
    run_the_graph_and_draw_a_spectrum(prefix, tmp_path)
    use_the_python_of_an_install(prefix, tmp_path)
    for page in ("gpudsp", "libgpudsp", "gpudspd", "gpudspd.yaml"):
        shown = subprocess.run(["man", "--warnings", "-M", prefix / "share/man", page], capture_output=True, text=True)
        assert page in shown.stdout and not re.search("warning|troff", shown.stderr), shown.stderr


def test_pkg_config(prefix, application, tmp_path):
    (lib,) = {path.parent for path in prefix.rglob("libgpudsp.so")}
    flags = run("pkg-config", "--cflags", "--libs", "gpudsp", PKG_CONFIG_PATH=lib / "pkgconfig").split()
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("cc", *strict, "c.c", "-o", "c", *flags, "-lm", cwd=tmp_path)
    run("c++", "-std=c++11", *strict, "cpp.cpp", "-o", "cpp", *flags, cwd=tmp_path)
    application(tmp_path, LD_LIBRARY_PATH=lib)


def write_project(folder, way):
    (folder / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.22)
project(application C CXX)
{way}
add_library(base INTERFACE)
add_executable(c c.c)
target_link_libraries(c gpudsp::gpudsp m)
add_executable(cpp cpp.cpp)
target_link_libraries(cpp gpudsp::static)
""")


def test_find_package(prefix, application, tmp_path):
    write_project(tmp_path, "find_package(gpudsp 0.1 REQUIRED)")
    cmake(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    application(tmp_path / "build")


def test_fetch_content_needs_no_other_library(application, tmp_path):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    way = (
        code_blocks("docs/install.md", "cmake")[1]
        .replace("URL_OF_GPUDSP", URL)
        .replace("GIT_TAG main", f"GIT_TAG {commit}")
    )
    write_project(tmp_path, way)
    cmake(tmp_path, PKG_CONFIG_LIBDIR="/nonexistent")
    application(tmp_path / "build")


def test_the_deb(clone, tmp_path):
    run("cpack", "-B", tmp_path, cwd=clone / "build")
    (deb,) = tmp_path.glob("gpudsp_*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert "libsndfile1" in depends and not re.search("cuda|cufft|nvidia", depends)
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    run_the_graph_and_draw_a_spectrum(tmp_path / "root/usr", tmp_path)
    use_the_python_of_an_install(tmp_path / "root/usr", tmp_path)
    assert "ExecStart=/usr/bin/gpudspd\n" in (tmp_path / "root/usr/lib/systemd/system/gpudspd.service").read_text()
    assert "ok" in run(
        tmp_path / "root/usr/bin/gpudspd", "--check", "--config", tmp_path / "root/etc/gpudsp/gpudspd.yaml"
    )


def test_pip_from_a_git_url_and_from_a_wheel(tmp_path):
    """Given a commit, pip keeps what it has built, so the second is quick."""
    url = f"git+{URL}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"
    variables = {"CMAKE_ARGS": " ".join(CMAKE_ARGS), "PIP_CACHE_DIR": tmp_path / "cache"}
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", url, cwd=tmp_path, **variables)
    run_the_graph_from_python(python, tmp_path)
    assert run(tmp_path / "venv/bin/gpudspd", "--check", "--config", "/dev/null").strip() == "/dev/null: ok"
    assert list(tmp_path.glob("venv/lib/*/site-packages/gpudsp/py.typed"))

    run(python, "-m", "pip", "wheel", "--no-deps", url, cwd=tmp_path, **variables)
    run(SYSTEM_PYTHON, "-m", "venv", "--system-site-packages", tmp_path / "radio")
    run(tmp_path / "radio/bin/python", "-m", "pip", "install", *tmp_path.glob("gpudsp-*.whl"))
    run_the_graph_from_python(tmp_path / "radio/bin/python", tmp_path)
    run_the_flowgraph(tmp_path / "radio/bin/python", tmp_path / "radio", tmp_path)


def test_adding_an_operator_as_the_manual_says(clone):
    page = "docs/adding-an-operator.md"
    plain, composite = code_blocks(page, "c")
    (clone / "tests/system/operators/smoothing.py").write_text(*code_blocks(page, "python"))
    for name, old, new in [
        ("CMakeLists.txt", "ops/table.c", "ops/smooth.c"),
        ("ops/table.c", "ROW(op_db)", "ROW(op_smooth)"),
    ]:
        path = Path(clone, "kernels", name)
        path.write_text(path.read_text().replace(old, f"{new} {old}"))
    for source in (plain, composite + plain[plain.index("static const struct op_param") :]):
        (clone / "kernels/ops/smooth.c").write_text(source)
        run("cmake", "--build", clone / "build")
        tests = ["tests/system/test_operators.py", "-k", "smooth or every_operator"]
        assert "9 passed" in run(sys.executable, "-m", "pytest", *tests, cwd=clone)
