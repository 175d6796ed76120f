"""Makes up an RTL-SDR recording of three FM stations. gpudsp finds them, listens to each, and draws a waterfall."""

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
        deviation = 30_000 + 20_000 * np.sin(2 * np.pi * t * (tone / 1000) ** 0.5)  # it grows louder and softer
        x += 0.2 * np.exp(2j * np.pi * offset * t + 1j * deviation / tone * np.sin(2 * np.pi * tone * t))
    x += 0.012 * np.exp(2j * np.pi * (-450_000 * t + 500_000 * (t % 1) ** 2 / 2))  # and a faint sweep
    (x.view(float) * 128 + 128.5).astype(np.uint8).tofile(path)


def run(*arguments: str) -> None:
    command = ["gpudsp", "run", "--rate", "2.4M", *arguments]
    print("\n$", shlex.join(command), flush=True)
    subprocess.run(command, check=True)


def first_row(chain: str) -> NDArray[np.float32]:
    run(chain, "radio.cu8", "out.npy")
    row: NDArray[np.float32] = np.load("out.npy")[0]
    return row


def survey() -> list[int]:
    """Draws the spectrum, and returns the middle of each stretch that stands above the noise."""
    levels = first_row(f"psd size={BINS} | db")
    floor = float(np.median(levels))
    for row in range(30, 0, -5):
        print(f"{floor + row:5.0f} dB/Hz |" + "".join("#" if level > floor + row else " " for level in levels))
    print(" " * 12 + "+" + "-" * BINS + "\n" + " " * 12 + f"{'-1.2 MHz':<{BINS // 2}}{'0':<{BINS // 2 - 7}}+1.2 MHz")
    edges = np.flatnonzero(np.diff(levels > floor + 10)).reshape(-1, 2)
    return [round(((low + high + 1) / 2 - BINS / 2) * RATE / BINS) for low, high in edges]


def demonstrate(picture: Path) -> None:
    status = json.loads(subprocess.check_output(["gpudsp", "status", "--json"]))
    print("\nWorkers:", ", ".join(device["id"] for device in status["devices"]))
    heard = {}
    for offset in survey():
        audio = f"shift freq={-offset / 1000:g}k | decimate factor=10 | fm_demod deviation=75k | resample rate=48k"
        heard[offset] = int(np.argmax(first_row(f"{audio} | psd size={AUDIO_BINS}"))) * 48_000 // AUDIO_BINS
        print(f"The station at {offset / 1000:+.0f} kHz is playing {heard[offset]} Hz.")
    if heard != STATIONS:
        raise SystemExit(f"That is wrong: the recording holds {STATIONS}.")
    run("--center", "98.5M", "psd size=1024 average=16", "radio.cu8", str(picture))
    print(f"Its waterfall is in {picture}.")


def main() -> None:
    picture = Path("waterfall.png").resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        socket = Path(folder, "socket")
        os.environ["GPUDSP_SOCKET"] = str(socket)
        with subprocess.Popen(["gpudspd", "--config", os.devnull, "--socket", socket, "--log", "stderr"]) as daemon:
            try:
                record(Path("radio.cu8"))
                while not socket.exists() and daemon.poll() is None:
                    time.sleep(0.01)
                demonstrate(picture)
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
