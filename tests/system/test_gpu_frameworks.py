"""With the real CuPy and PyTorch: their streams, their lifetimes, and the GPU's free memory."""

import importlib
import re
import subprocess
import sys

import gpudsp
import numpy as np
import pytest
from manual import code_blocks
from processes import ROOT, python_environment, start_python, wait_until
from reference import assert_same_bits
from signals import noise

pytestmark = pytest.mark.gpu

X = noise(0, 1 << 20)
SLOW_CYCLES = 200_000_000


@pytest.fixture
def torch():
    return importlib.import_module("torch")


def test_both_take_a_result_in_place(py, xp, torch):
    y = py.run("conj", torch.from_numpy(X).cuda())
    addresses = [torch.from_dlpack(y).data_ptr(), torch.as_tensor(y, device="cuda").data_ptr()]
    assert [*addresses, xp.from_dlpack(y).data.ptr, xp.asarray(y).data.ptr] == [y._address] * 4
    assert_same_bits(torch.from_dlpack(y).cpu().numpy(), X.conj())
    for device in (torch.device("cuda"), torch.device("cuda", 0), xp.cuda.Device(0)):
        assert py.run("conj", torch.from_numpy(X), device=device).device == 0


def test_tensors_of_other_layouts_and_types(py, torch):
    x = X.real.reshape(4, 2, -1).copy()
    options = {"axes": "record,channel,time"}
    y = py.run("decimate factor=2", torch.from_numpy(x).cuda()[..., 1:], **options)
    assert_same_bits(y.to_numpy(), py.run("decimate factor=2", x[..., 1:], **options))
    assert isinstance(py.run("conj", torch.from_numpy(X).pin_memory()), gpudsp.Signal)
    with pytest.raises(gpudsp.InputError, match="bfloat16 is not a type of sample"):
        py.run("conj", torch.zeros(5, dtype=torch.bfloat16, device="cuda"))
    with pytest.raises(gpudsp.Error, match="there is no GPU 99 among"):
        py.empty(5, device=99)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_job_comes_after_the_work_that_is_queued_on_any_stream(py, torch, is_shared):
    plan, values = py.plan("conj", X.dtype), torch.from_numpy(X).cuda()
    x = torch.from_dlpack(py.empty(len(X), device=0)) if is_shared else torch.empty_like(values)
    plan(x.zero_())
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        x.copy_(values)
    assert_same_bits(plan(x).to_numpy(), X.conj())


@pytest.mark.parametrize("is_given", [False, True])
def test_memory_is_not_written_again_while_a_stream_has_yet_to_read_it(py, torch, is_given):
    plan, kept = py.plan("conj", X.dtype), torch.empty(len(X), dtype=torch.complex64, device="cuda")
    y = plan(X, device=0)
    address, out = y._address, y if is_given else None
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        kept.copy_(torch.from_dlpack(y))
    del y
    assert plan(np.zeros_like(X), out=out, device=0)._address == address
    torch.cuda.synchronize()
    assert_same_bits(kept.cpu().numpy(), X.conj())


def test_a_killed_client_leaves_nothing_on_the_gpu(daemon, xp):
    """It takes so much that what other tests take and give back meanwhile cannot hide it."""
    size = xp.cuda.runtime.memGetInfo()[1] // 16
    code = f"""
import gpudsp, numpy as np
x, y = (gpudsp.empty({size}, np.uint8, device=0) for _ in range(2))
plan = gpudsp.plan("gain factor=0.5", np.uint8, out_format=np.uint8)
while True:
    plan(x, out=y)
    print(flush=True)
"""
    with start_python(code, daemon.socket, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() and child.stdout.readline()
        free = xp.cuda.runtime.memGetInfo()[0]
        child.kill()
    wait_until(lambda: xp.cuda.runtime.memGetInfo()[0] - free > 1.5 * size, "the memory")


def test_the_example_trains_its_model(daemon):
    command = [sys.executable, ROOT / "examples/feed_model.py"]
    said = subprocess.check_output(command, env=python_environment(daemon.socket), text=True)
    right, clips = map(int, re.findall(r"\d+", said))
    assert right > 0.9 * clips


def test_the_manuals_examples_run(daemon):
    code = "\n".join(code_blocks("docs/gpu-arrays.md", "python"))
    assert start_python(code, daemon.socket).wait() == 0
