"""Chains such as people type: a fixed sample, and a seeded generator of more from each field's habits."""

import random
import re
from dataclasses import dataclass

import numpy as np

RATE = 1e6


@dataclass(frozen=True)
class Case:
    format: str
    channels: int
    chain: str

    @property
    def sample_bytes(self):
        return int(self.format[2:]) // 8 * (2 if self.format[0] == "c" else 1)

    @property
    def item_bytes(self):
        return self.channels * self.sample_bytes

    @property
    def arrays(self):
        """Noise, named as on_device.c names it: @h:SHAPE is real and @chirp:SHAPE is complex."""
        rng, arrays = np.random.default_rng(0), {}
        for name, kind, shape in re.findall(r"@((h|chirp):([\dx]+))", self.chain):
            real, imaginary = rng.standard_normal((2, *map(int, shape.split("x")))) / 32
            arrays[name] = real if kind == "h" else real + 1j * imaginary
        return arrays


def shifts(count):
    step = 900_000 // count - 1
    return f"shift freq=-450000:{step * (count - 1) - 450_000}:{step}"


THOUSAND_SHIFTS = Case("ci16", 1, f"{shifts(1000)} | decimate factor=2048")

SAMPLE = [
    Case("ri16", 1, "stft size=400 hop=160 | power | mel bands=80 | db"),
    Case("ri8", 1, "psd size=65536 average=64"),
    Case("ci8", 1, "psd size=1048576 average=16"),
    Case("ci8", 1, "psd size=1000 average=100"),
    Case("ci8", 1, "psd size=65536 average=1000"),
    Case("ri8", 2, "channelize size=65536 depth=16 | power | integrate count=64"),
    Case("ci16", 1, "channelize size=800 hop=400 | fm_demod"),
    Case("ci16", 1, "decimate factor=1000"),
    Case("ri16", 1000, "decimate factor=10"),
    Case("rf32", 1000, "iir type=bandpass order=4 cutoff=5k,50k"),
    Case("ci8", 64, "mix weights=@chirp:64x64"),
    THOUSAND_SHIFTS,
]

# Each family makes a case. `pick` chooses one of its arguments.


def audio_features(pick):
    size, hop = pick((400, 160), (512, 128), (800, 200), (1024, 256), (2048, 512))
    ending = pick(f"power | mel bands={pick(40, 64, 128)} | db", "magnitude")
    return Case(pick("ri16", "rf32"), pick(1, 1, 2), f"stft size={size} hop={hop} | {ending}")


def spectrometer(pick):
    size = pick(500, 1200, 3000, 6000, 10_000, 100_000, *(1 << log2 for log2 in range(12, 20)))
    average = pick(16, 128, "all") if size > 10_000 else pick(32, 250, 1000)
    return Case(pick("ri8", "ri16", "ci8", "ci16"), pick(1, 1, 2), f"psd size={size} average={average}")


def transform(pick):
    size = pick(24, 600, 1536, 4000, 7000, 1009, 1 << 15, 1 << 17, 1 << 18)
    return Case(pick("ci16", "cf32", "ri16"), 1, f"fft size={size}" + pick("", " window=hann | power | db"))


def filter_bank(pick):
    bank = f"channelize size={pick(40, 96, 1000, 2048, 8192, 16384, 32768)} depth={pick(4, 8, 12, 16)}"
    ending = pick(f"power | integrate count={pick(32, 128)}", "magnitude")
    return Case(pick("ri8", "ci8", "ci16"), pick(1, 1, 2, 4), f"{bank} | {ending}")


def receiver(pick):
    front = f"shift freq={pick(-201_000, 37_500)} | decimate factor={pick(3, 20, 50, 125, 600, 5000)}"
    ending = pick("", " | fm_demod | decimate factor=4", " | magnitude")
    return Case(pick("cu8", "ci16", "ri16"), pick(1, 1, 2, 4), front + ending)


def receivers(pick):
    count, factor = pick((4, 25), (12, 100), (100, 800), (300, 250))
    return Case(pick("cu8", "ci16"), 1, f"{shifts(count)} | decimate factor={factor}" + pick("", " | fm_demod"))


def sensor_array(pick):
    chain = pick(
        f"decimate factor={pick(2, 4, 25, 100)}",
        f"resample {pick('up=160 down=441', 'up=2 down=3')}",
        f"fir taps=@h:{pick(31, 101, 501)}",
        f"iir order={pick(2, 4)} type=highpass cutoff={pick(2000, 20_000)}",
        f"psd size={pick(256, 1000, 1024)} average=32",
    )
    return Case(pick("ri16", "rf32"), pick(16, 64, 384, 2000), chain)


def long_filter(pick):
    taps = pick(1500, 20_000, 65_536, 300_000)
    return pick(
        Case(pick("ri16", "rf32"), pick(1, 2), f"fir taps=@h:{taps}"),
        Case(pick("ci16", "cf32"), 1, f"correlate template=@chirp:{taps} | magnitude"),
    )


def matrix(pick):
    channels, beams = pick((8, 1), (16, 4), (32, 90), (96, 16), (256, 64))
    return pick(
        Case(pick("ci8", "ci16"), channels, f"mix weights=@chirp:{beams}x{channels} | power"),
        Case(pick("ri16", "rf32"), channels, f"mix weights=@h:{beams}x{channels}"),
        Case(pick("ci8", "ci16"), min(channels, 96), f"covariance | integrate count={pick(1000, 4096)}"),
    )


def range_doppler(pick):
    samples, pulses = pick((256, 128), (500, 64), (1024, 100))
    chain = f"fft size={samples} window=hann | fft size={pulses} window=hann | power"
    return Case(pick("ci16", "ri16"), pick(1, 4), chain)


FAMILIES = [
    audio_features,
    spectrometer,
    transform,
    filter_bank,
    receiver,
    receivers,
    sensor_array,
    long_filter,
    matrix,
    range_doppler,
]


def generate(count, seed):
    """As many from each family, and no two alike."""
    rng, cases = random.Random(seed), []
    while len(cases) < count:
        case = FAMILIES[len(cases) % len(FAMILIES)](lambda *choices: rng.choice(choices))
        if case not in cases + SAMPLE:
            cases.append(case)
    return cases
