"""The benchmarks of docs/performance.md. Name parts to run only those; with no GPU, the CPU's run."""

import importlib
import inspect
import os
import shutil
import sys
from pathlib import Path


def main():
    has_gpu = shutil.which("nvidia-smi") is not None
    os.environ.setdefault("GPUDSP_TEST_DEVICE", "cuda:0" if has_gpu else "cpu")
    root = Path(__file__).resolve().parents[2]
    sys.path[1:1] = [str(root / "tests/system"), str(root / "client/python")]
    names = ("throughput", "service", "jobs", "graphs", "chains", "isolation", "everyday")
    throughput, service, jobs, graphs, chains, isolation, everyday = map(importlib.import_module, names)
    names = ("cpu_worker", "receivers", "single_operators", "detection")
    cpu_worker, receivers, single_operators, detection = map(importlib.import_module, names)
    names = ("listening", "network", "flowgraph", "staying")
    listening, network, flowgraph, staying = map(importlib.import_module, names)

    on_gpu = [
        throughput.table,
        chains.chains,
        jobs.jobs,
        receivers.receivers,
        single_operators.operators,
        graphs.graphs,
        graphs.formulas,
        throughput.overlap,
        throughput.packed,
        throughput.sweep,
        service.small,
        service.records,
        service.start,
        everyday.arrays,
        everyday.python,
        everyday.file,
        staying.gpu_arrays,
        listening.listeners,
        listening.retune,
    ]
    on_cpu = [
        cpu_worker.cpu,
        cpu_worker.peers,
        receivers.receivers_cpu,
        detection.detect,
        service.loop,
        service.live,
        service.pipe,
        network.packets,
        flowgraph.gnuradio,
        isolation.isolation,
        isolation.refusals,
    ]
    parts = {part.__name__: part for part in on_gpu * has_gpu + on_cpu}
    for name in sys.argv[1:] or parts:
        if name not in parts:
            sys.exit(f"there is no part '{name}' on this host; choose from {', '.join(parts)}")
        print(f"\n## {name}: {parts[name].__doc__}\n", flush=True)
        needs_cupy = "cupy" in inspect.signature(parts[name]).parameters
        parts[name](*[importlib.import_module("with_cupy")] if needs_cupy else [])


if __name__ == "__main__":
    main()
