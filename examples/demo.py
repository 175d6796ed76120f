"""Makes up an RTL-SDR recording with three FM stations, and has gpudsp find them and listen to each."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE = 2_400_000
SECONDS = 3
STATIONS = {-700_000: 440, 250_000: 1000, 900_000: 2500}  # offset: the tone that it plays, in Hz
BINS = 96
AUDIO_BINS = 4800


def record(path: Path) -> None:
    t = np.arange(RATE * SECONDS) / RATE
    rng = np.random.default_rng(0)
    x = 0.03 * (rng.standard_normal(len(t)) + 1j * rng.standard_normal(len(t)))
    for offset, tone in STATIONS.items():
        x += 0.2 * np.exp(2j * np.pi * offset * t + 1j * 40_000 / tone * np.sin(2 * np.pi * tone * t))
    (x.view(float) * 128 + 128.5).astype(np.uint8).tofile(path)


def run(chain: str) -> NDArray[np.float32]:
    command = ["gpudsp", "run", "--format", "cu8", "--rate", "2.4M", chain, "radio.cu8", "out.npy"]
    print("\n$", shlex.join(command), flush=True)
    subprocess.run(command, check=True)
    row: NDArray[np.float32] = np.load("out.npy")[0]
    return row


def survey() -> list[int]:
    """Draws the spectrum, and returns the middle of each stretch that stands above the noise."""
    levels = run(f"psd size={BINS} | db")
    floor = float(np.median(levels))
    for row in range(30, 0, -5):
        print(f"{floor + row:5.0f} dB/Hz |" + "".join("#" if level > floor + row else " " for level in levels))
    print(" " * 12 + "+" + "-" * BINS + "\n" + " " * 12 + f"{'-1.2 MHz':<{BINS // 2}}{'0':<{BINS // 2 - 7}}+1.2 MHz")
    edges = np.flatnonzero(np.diff(levels > floor + 10)).reshape(-1, 2)
    return [round(((low + high + 1) / 2 - BINS / 2) * RATE / BINS) for low, high in edges]


def demonstrate() -> None:
    status = json.loads(subprocess.check_output(["gpudsp", "status", "--json"]))
    print("\nWorkers:", ", ".join(device["id"] for device in status["devices"]))
    heard = {}
    for offset in survey():
        audio = f"shift freq={-offset / 1000:g}k | decimate factor=10 | fm_demod deviation=75k | resample rate=48k"
        heard[offset] = int(np.argmax(run(f"{audio} | psd size={AUDIO_BINS}"))) * 48_000 // AUDIO_BINS
        print(f"The station at {offset / 1000:+.0f} kHz is playing {heard[offset]} Hz.")
    if heard != STATIONS:
        raise SystemExit(f"That is wrong: the recording holds {STATIONS}.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        socket = Path(folder, "socket")
        os.environ["GPUDSP_SOCKET"] = str(socket)
        with subprocess.Popen(["gpudspd", "--config", os.devnull, "--socket", socket, "--log", "stderr"]) as daemon:
            try:
                record(Path("radio.cu8"))
                while not socket.exists() and daemon.poll() is None:
                    time.sleep(0.01)
                demonstrate()
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
