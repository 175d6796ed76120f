"""Radio signals with known contents, and how to measure a tone in what is received."""

import numpy as np


def carrier(hz, rate, length):
    return np.exp(2j * np.pi * hz / rate * np.arange(length))


def frequency_modulated(message, deviation_hz, rate):
    """`message` is sampled finely enough for a sum to be its integral."""
    return np.exp(2j * np.pi * deviation_hz / rate * np.cumsum(message))


def multiplex(left, right, rate, pilot_hz=19e3, pilot=0.09):
    """Of a stereo broadcast, with no pre-emphasis. Each channel has 0.9 of the deviation."""
    phase = 2 * np.pi * pilot_hz / rate * np.arange(len(left)) + 1
    return 0.45 * (left + right) + 0.45 * (left - right) * np.sin(2 * phase) + pilot * np.sin(phase)


def amplitude_at(y, hz, rate):
    """Of a tone in each channel. The window keeps other tones out, and the signal's ends."""
    window = np.kaiser(len(y), 14)
    return abs((window * carrier(-hz, rate, len(y))) @ y) / window.sum() * (1 if np.iscomplexobj(y) else 2)


def decibels(ratio):
    return 20 * np.log10(ratio)
