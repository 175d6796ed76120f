"""The operators for statistics, time and radio refuse what they cannot do, and name the cause."""

import re

import numpy as np
import pytest
from binding import Error

ARRAYS = {"cube": np.ones((2, 2, 3)), "table": np.ones((2, 3))}

REFUSALS = [
    ("moving size=0", "size: '0' is not a whole number from 1"),
    ("moving size=0.1us", "size: 100 ns is 0 steps of 1 us"),
    ("moving size=3 op=max", "complex values have no max"),
    ("moving size=3 op=std", "op: unknown value 'std'"),
    ("moving size=3 align=left", "align: unknown value 'left'"),
    ("real | moving size=8193 op=median", "size: '8193' is not a whole number from 1 to 8192"),
    ("moving size=3 axis=channel edge=hold", "axis and edge cannot both be given"),
    ("resample rate=48k edge=wrap", "edge: unknown value 'wrap'"),
    ("integrate count=5 op=median", "complex values have no median"),
    ("reduce op=median", "complex values have no median"),
    ("real | integrate count=all op=median", "give count=N"),
    ("psd size=8 op=median", "give average=N"),
    ("psd size=8 average=1us", "average: 1 us is 0 steps of 4 us"),
    ("stft size=8 nfft=4", "nfft must be at least size, 8"),
    ("fft size=8 nfft=0", "nfft: '0' is not a whole number"),
    ("psd size=8 detrend=cubic", "detrend: unknown value 'cubic'"),
    ("stft size=8 window=tukey:2", "tukey:ALPHA takes a number from 0 to 1"),
    ("select step=0", "step must not be 0"),
    ("select index=0,3", "index: '3' is not a whole number from -3 to 2"),
    ("select from=1kHz", "from: the axis 'channel' is not in Hz"),
    ("psd size=8 | select from=1GHz", "nothing lies between the bounds; the axis 'freq' runs from -500000 to 375000"),
    ("psd size=8 | select index=1GHz", "index lies outside"),
    ("psd size=8 | select from=1kHz to=5", "give both bounds a unit, or neither"),
    ("psd size=8 | select index=2,1kHz", "index: '2' has no unit"),
    ("psd size=8 | select index=1kHz,2", "index: '2' has no unit"),
    ("iir type=notch cutoff=1k", "q=NUMBER is missing"),
    ("iir type=notch cutoff=1k q=0", "q must be above 0"),
    ("iir type=notch cutoff=1k q=1m", "the notch's width, cutoff/q, must be below half the rate"),
    ("iir order=2 cutoff=1k q=3", "q needs type=notch"),
    ("fir shape=gauss symbol_rate=1k", "shape: unknown value 'gauss'"),
    ("fir shape=rrc symbol_rate=2M", "symbol_rate must not be above the sample rate"),
    ("fir shape=rrc symbol_rate=1k beta=2", "beta must be from 0 to 1"),
    ("fir shape=rrc symbol_rate=1k span=0", "span must be above 0"),
    ("fir taps=1 beta=0.3", "need shape=rrc"),
    ("fft size=8 | istft", "the axis 'freq' is not a whole spectrum from 'stft'"),
    ("stft size=8 | select from=1 | istft", "not a whole spectrum from 'stft'"),
    ("stft size=8 | istft window=1,2", "the window has 2 values, but the transform has 8"),
    ("resample rate=1e-30", "a ratio of 1e-36 is past the limit"),
    ("resample rate=44100.37 taps=1,2", "with taps, the ratio 4410037/100000000 is past the limit"),
    ("resample rate=44100.37 cutoff=600k width=1k", "cutoff must lie above 0 and below half the rate"),
    ("resample rate=44100.37 cutoff=1k width=1u", "widen the transition"),
    ("delay samples=1,2ms", "samples: '1' has no unit"),
    ("delay samples=0:5:1ms", "samples: '5' has no unit"),
    ("delay_sum samples=1ms,0,2", "samples: '2' has no unit"),
    ("delay_sum samples=1,2", "samples must be [beams, 3]"),
    ("delay_sum samples=@cube", "samples must be [beams, 3]"),
    ("delay_sum samples=1j,2,3", "samples must be real"),
    ("delay_sum samples=1G,2,3", "spread over 1000000000 items"),
    ("shift track=@table", "track needs rows of two real values"),
    ("shift track=1,0,1,5", "the times of track must ascend, and row 2 has 1 s after 1 s"),
    ("shift track=0,1 freq=1", "track and freq cannot both be given"),
    ("fold period=0 bins=4", "period must be above 0"),
    ("fold period=0.5us bins=4", "period must be at least one item"),
    ("fold period=1e30 bins=4", "period is past the limit"),
    ("fold period=1ms bins=0", "bins: '0' is not a whole number"),
    ("fold period=1ms bins=4 count=every", "count: 'every' is not a whole number from 1 to 16777216, a duration, or"),
    ("fold period=1ms bins=4 count=0.1ms", "count: 100 us is 0 steps of 1 ms"),
    ("xcorr with=in size=8 lags=9", "lags: '9' is not a whole number from 0 to 8"),
    ("xcorr with=in size=8 lags=2 weight=scot", "weight: unknown value 'scot'"),
    ("xcorr with=nobody size=8 lags=2", "no signal is called 'nobody'"),
    ("a = decimate factor=2; xcorr with=a size=8 lags=2", "'x' is at 1 MHz, but 'a' at 500 kHz"),
    ("tune freq=0", "rate=HZ is missing"),
    ("tune freq=0 rate=0", "rate must be above 0"),
    ("tune freq=0 rate=1e30", "rate is too far from the input's"),
    ("tune freq=0 rate=10k bandwidth=10k", "bandwidth must be below rate"),
    ("tune freq=0 rate=10k bandwidth=9999.99", "keep bandwidth farther below rate"),
    ("tune freq=1j rate=10k", "frequencies must be real"),
    ("tune freq=0:70000:1 rate=10k", "freq: 70001 values are past the limit of 65536"),
    ("fft size=8 | tune freq=0 rate=1k", "its input has a frequency axis"),
    ("ssb_demod side=up", "side: unknown value 'up'"),
    *((f"ssb_demod band={band}", "band must be LOW,HIGH") for band in ("300", "0,3k", "3k,300", "300,500k")),
    ("real | ssb_demod", "real input has no sidebands"),
    ("agc level=-12", "level must be from -300dB to 300dB; without 'dB' it is a plain factor"),
    ("agc max_gain=400dB", "max_gain must be from"),
    ("agc release=-1", "release must be from 0 to 3600 s"),
    ("db | agc", "its input is in decibels"),
    ("squelch", "threshold=DB is missing"),
    ("squelch threshold=-60", "threshold must be from"),
    ("squelch threshold=-60dB average=-1", "average must be from 0"),
    ("squelch threshold=-60dB hang=3600", "hang is 3600000000 items, past the limit"),
    ("db | squelch threshold=-60dB", "its input is in decibels"),
    ("dc_block time=1us", "time must be at least two items, 2 us"),
    ("fm_stereo", "put 'fm_demod' first"),
    ("decimate factor=10 | fm_demod | fm_stereo", "needs a rate of at least 110 kHz, not 100 kHz"),
    ("fm_demod | fm_stereo deemphasis=75", "deemphasis must be from 0 to 10ms"),
]


@pytest.mark.parametrize(("chain", "cause"), REFUSALS)
def test_refusals_quote_the_operator_and_name_the_cause(client, chain, cause):
    operator = re.split("[|;]", chain)[-1].split()[0]
    with pytest.raises(Error, match=f"'{operator}.*{re.escape(cause)}"):
        client.plan(chain, rate=1e6, channels=3, arrays=ARRAYS)


@pytest.mark.parametrize(
    "chain",
    [
        "moving size=1ms",
        "delay samples=1ms",
        "shift track=0,1",
        "fold period=1 bins=4",
        "iir type=notch cutoff=0.1 q=3",
        "fir shape=rrc symbol_rate=0.1",
        "tune freq=0 rate=0.1",
        "ssb_demod",
        "agc",
        "squelch threshold=1",
        "dc_block",
        "real | fm_stereo",
    ],
)
def test_they_need_a_rate(client, chain):
    with pytest.raises(Error, match="needs the sample rate"):
        client.plan(chain)
