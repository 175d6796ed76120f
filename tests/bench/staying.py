"""Arrays that stay on the GPU."""

import functools

import gpudsp
import numpy as np
from processes import Daemon
from timing import median_seconds
from workloads import ARRAYS, RATE, WORKLOADS

MIB, GIB = 1 << 20, 1 << 30


def runner(client, workload):
    arrays = {name: values for name, values in ARRAYS.items() if f"@{name}" in workload.chain}
    return functools.partial(client.run, workload.chain, rate=RATE, format=workload.format, arrays=arrays)


def times(client, cupy, workload, size):
    """The seconds for CuPy's array, for a shared one, and for CuPy itself. Each result ends as CuPy's."""
    cp, run, x = cupy.cp, runner(client, workload), workload.noise(size)
    theirs, shared = cp.asarray(x), cp.from_dlpack(client.empty(x.shape, x.dtype, device=0))
    shared[:] = theirs
    expected = run(x).tobytes()
    assert all(run(given).to_numpy().tobytes() == expected for given in (theirs, shared))
    ours = [
        median_seconds(cupy.waited(lambda given=given: cp.from_dlpack(run(given))), 15) for given in (theirs, shared)
    ]
    return *ours, cupy.on_device_seconds(workload, x)


def gpu_arrays(cupy):
    """`gpudsp.run` from and to the GPU's memory, hand-over included, beside tuned CuPy."""
    with Daemon() as daemon, gpudsp.Client(daemon.socket) as client:
        for size in (GIB, 64 * MIB):
            print(f"\n| {size // MIB} MiB | CuPy's array, ms | Shared, ms | CuPy ms | Times CuPy | Shared |")
            print("|---" * 6 + "|")
            ratios = []
            for workload in WORKLOADS:
                taken = np.array(times(client, cupy, workload, size))
                ratios.append(taken[2] / taken[:2])
                print(f"| {workload.name} |", *(f"{value:.2f} |" for value in [*1e3 * taken, *ratios[-1]]))
            print("| Geometric mean | | | |", *(f"{value:.2f} |" for value in np.exp(np.log(ratios).mean(0))))
