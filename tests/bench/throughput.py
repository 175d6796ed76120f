"""The table of workloads, its chart, and the sweep of shapes near them."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import reference
import scipy.signal
from binding import Client
from processes import TEST_PROGRAMS, Daemon
from workloads import ARRAYS, RATE, WORKLOADS

GIB, MIB = 1 << 30, 1 << 20

NEAR = {
    "fft": [
        "cf32 1 fft size=256",
        "cf32 1 fft size=1024",
        "cf32 1 fft size=8192",
        "ci16 1 fft size=4096",
        "cf32 2 fft size=4096",
        "cf32 1 fft size=4000",
    ],
    "fir": [
        "cf32 1 fir taps=@h:40",
        "cf32 1 fir taps=@h:47",
        "cf32 1 fir taps=@h:127",
        "cf32 1 fir taps=@h:511",
        "rf32 1 fir taps=@h",
        "ci16 1 fir taps=@h",
        "cf32 2 fir taps=@h",
    ],
    "ddc": [
        *(f"ci16 1 shift freq=1k | decimate factor={n}" for n in (5, 12, 25, 100)),
        "cf32 1 shift freq=1k | decimate factor=16",
        "ci16 2 shift freq=1k | decimate factor=16",
    ],
    "resample": [
        "rf32 1 resample up=147 down=160",
        "rf32 1 resample up=6 down=5",
        "rf32 1 resample up=2 down=3",
        "ri16 1 resample up=160 down=147",
        "rf32 2 resample up=160 down=147",
    ],
    "psd": [
        "ci8 1 psd size=512 average=1024",
        "ci8 1 psd size=8192 average=1000",
        "cf32 1 psd size=4096",
        "ci8 2 psd size=4096 average=1024",
    ],
    "pfb": [
        f"{source} channelize size={shape} | power | integrate count=1000"
        for source, shape in [
            ("ci8 1", "256 depth=8"),
            ("ci8 1", "4096 depth=8"),
            ("ci8 1", "1024 depth=12"),
            ("ci16 1", "1024 depth=8"),
            ("ci8 2", "1024 depth=8"),
        ]
    ],
    "matched": [
        "cf32 1 correlate template=@chirp:4096 | magnitude",
        "cf32 1 correlate template=@chirp:12000 | magnitude",
        "ci16 2 correlate template=@chirp | magnitude",
    ],
    "fm": [
        "cu8 1 shift freq=1k | decimate factor=8 | fm_demod | decimate factor=6",
        "ci16 2 shift freq=1k | decimate factor=10 | fm_demod | decimate factor=5",
    ],
    "bank": [
        f"{source} shift freq=-450000:449031:29001 | decimate factor={n}"
        for source, n in [("ci16 1", 40), ("ci16 1", 100), ("cu8 1", 64)]
    ],
}


def bench(daemon, *arguments):
    return json.loads(daemon.run("bench", "--json", *arguments).stdout)


def on_device(cases, arrays=None):
    """Samples a second for each (format, channels, chain). Arrays that are not given are noise."""
    command = [TEST_PROGRAMS / "on_device", *(word for case in cases for word in case)]
    with tempfile.TemporaryDirectory() as folder:
        for name, values in (arrays or {}).items():
            values.astype(float).tofile(Path(folder, name))
        text = subprocess.check_output(command, cwd=folder, text=True)
    return [float(line.split()[0]) * 1e9 for line in text.splitlines()]


def check(daemon, workload):
    stored = workload.noise({"pfb": 4, "bank": 1}.get(workload.name, 16) * MIB)
    with Client(daemon.socket) as client:
        y = client.plan(workload.chain, format=workload.format, rate=RATE, arrays=ARRAYS).batch(stored)
    x = workload.unpack(stored)
    if workload.name == "pfb":
        # The reference filters each of 1024 channels on its own, so a few stand for all.
        h = scipy.signal.firwin(8193, 1 / 1024, window=("kaiser", 5))
        mixed = [x * np.exp(-2j * np.pi * (k - 512) / 1024 * np.arange(len(x))) for k in (0, 333, 1023)]
        power = np.abs(scipy.signal.resample_poly(mixed, 1, 1024, 1, h)) ** 2
        reference.assert_close(y[:, [0, 333, 1023]], reference.signal(power.reshape(3, -1, 1024).mean(2).T))
    elif workload.name == "fm":
        # Noise has no carrier, so a step of half a turn may go either way; those are rare.
        wanted = reference.apply(workload.chain, reference.signal(x)).x
        assert np.quantile(np.abs(y - wanted), 0.999) < 1e-5
    else:
        reference.assert_matches(y, workload.chain, x, arrays=ARRAYS)


def write_chart(rows, path):
    bars = [("gpudsp", "ours", "#1f6fb2"), ("CuPy, tuned", "tuned", "#e69f00"), ("CuPy, plain", "plain", "#999999")]
    parts = [
        '<rect width="700" height="430" fill="white"/>',
        '<text x="90" y="425">host to host, as a share of the link\'s ceiling</text>',
    ]
    for percent in range(0, 101, 25):
        x = 90 + 5.5 * percent
        parts.append(
            f'<path d="M{x} 30V392" stroke="#ddd"/><text x="{x}" y="406" text-anchor="middle">{percent}%</text>'
        )
    for j, (label, key, colour) in enumerate(bars):
        parts.append(
            f'<path d="M{90 + 130 * j} 15h12" stroke="{colour}" stroke-width="10"/><text x="{107 + 130 * j}" y="19">{label}</text>'
        )
        for i, row in enumerate(rows):
            width = 550 * (row["share"] if key == "ours" else row[key] / row["ceiling"])
            parts.append(f'<path d="M90 {40 + 40 * i + 11 * j}h{width:.0f}" stroke="{colour}" stroke-width="10"/>')
    parts += [f'<text x="82" y="{55 + 40 * i}" text-anchor="end">{row["name"]}</text>' for i, row in enumerate(rows)]
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 430" width="700" font-family="sans-serif" font-size="13">'
    Path(path).write_text("\n".join([head, *parts, "</svg>\n"]))


def table(cupy):
    """Host to host and on the device, beside CuPy. Writes throughput.svg."""
    print(
        "| Workload | Ceiling GB/s | gpudsp GB/s | Of ceiling | CuPy tuned GB/s | CuPy plain GB/s | On device GS/s | CuPy on device GS/s |"
    )
    print("|---" * 8 + "|")
    rows = []
    with Daemon() as daemon:
        for w in WORKLOADS:
            check(daemon, w)
            ours = bench(daemon, w.name)[0]
            x = w.noise(GIB // 4 if w.name == "bank" else GIB)  # which takes CuPy seconds
            row = {
                "name": w.name,
                "ceiling": ours["ceiling_bytes_per_second"],
                "ours": ours["bytes_per_second"],
                "share": ours["share_of_ceiling"],
                "tuned": x.nbytes / cupy.tuned_seconds(w, x),
                "plain": x.nbytes / cupy.plain_seconds(w, x),
                "device": on_device([(w.format, "1", w.chain)])[0],
                "cupy_device": GIB / 4 / w.sample_bytes / cupy.on_device_seconds(w, x[: GIB // 4 // x.itemsize]),
            }
            rows.append(row)
            cells = [
                f"{100 * v:.1f}%" if key == "share" else f"{v / 1e9:.3g}" for key, v in row.items() if key != "name"
            ]
            print(f"| {w.name} | {' | '.join(cells)} |")
    for label, ours, theirs in [
        ("host to host, over plain CuPy", "ours", "plain"),
        ("on the device, over CuPy", "device", "cupy_device"),
    ]:
        print(f"\nGeometric mean {label}: {statistics.geometric_mean(row[ours] / row[theirs] for row in rows):.1f}")
    write_chart(rows, "throughput.svg")


def overlap():
    """What double buffering buys."""
    for buffers in (1, 2):
        with Daemon(buffers=buffers) as daemon:
            shares = [
                f"{r['name']} {100 * r['share_of_ceiling']:.1f}%" for r in bench(daemon, "fft", "fir", "ddc", "psd")
            ]
        print(f"buffers: {buffers}: {', '.join(shares)}")


def packed():
    """`psd` of each format, from host to host."""
    chain = next(w.chain for w in WORKLOADS if w.name == "psd")
    print("| Input | GS/s | Of ceiling |\n|---|---|---|")
    with Daemon() as daemon:
        for name in ("ci8", "ci4", "ci12", "uhd12", "ri10_be", "ri2", "cf16"):
            (row,) = bench(daemon, "--format", name, chain)
            print(f"| {name} | {row['samples_per_second'] / 1e9:.1f} | {row['share_of_ceiling']:.1%} |")


def sweep():
    """Shapes near each workload, on the device, as a share of the workload's own rate."""
    for w in WORKLOADS:
        own, *rates = on_device([(w.format, "1", w.chain), *(case.split(" ", 2) for case in NEAR[w.name])])
        for case, rate in zip(NEAR[w.name], rates):
            print(f"{w.name:9}{rate / 1e9:6.1f} GS/s {100 * rate / own:4.0f}%  {case}")
