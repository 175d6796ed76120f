"""The chains of docs/radio.md are the operators that they explain."""

import re

import numpy as np
import pytest
from processes import ROOT
from signals import noise, rms
from transmitters import multiplex

CHAINS = dict(re.findall(r"^### (\w+)\n.*?^```\n(.*?)^```", (ROOT / "docs/radio.md").read_text(), re.M | re.S))

# Bursts of many levels over an offset, on both sides of the squelch's threshold and of the most gain.
BURSTS = (noise(0, 120_000) + 0.5) * np.repeat(np.float32([1, 1e-2, 1e-6, 1e-6, 1e-6, 3e-3, 1e-4, 0.3]), 15_000)
# A broadcast whose pilot stops half way.
BROADCAST = np.float32(multiplex(*noise(1, (2, 48_000), False) / 4, 240e3, pilot=np.repeat([0.09, 0], 24_000)))

CASES = {
    "ssb_demod": ("", BURSTS, 48e3),
    "agc": ("", BURSTS, 48e3),
    "squelch": ("threshold=-60dB", BURSTS, 48e3),
    "dc_block": ("", BURSTS, 48e3),
    "fm_stereo": ("", BROADCAST, 240e3),
}


@pytest.mark.parametrize("name", sorted(CHAINS.keys() | CASES.keys()))
def test_the_chain_gives_what_its_operator_does(client, name):
    options, x, rate = CASES[name]
    wanted, y = client.run(f"{name} {options}", x, rate), client.run(CHAINS[name], x, rate)
    assert y.shape == wanted.shape and y.dtype == wanted.dtype
    # By pieces, so that the faint ones count too.
    for ours, theirs in zip(np.split(y, 8), np.split(wanted, 8)):
        assert rms(ours - theirs) <= 1e-5 * rms(theirs)
