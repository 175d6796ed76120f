"""Runs a short stretch from far within a signal that is too long to make."""

import numpy as np

LENGTH = 2**52


def run_part(plan, first, count, values_at):
    """Gives `count` items of output from `first` on. `values_at(n)` is the input at an array of indices."""
    part = {"length": LENGTH, "output_first": first, "output_count": count}
    sizes = plan.measure(**part)
    x = values_at(sizes.input_first + np.arange(sizes.input_count))
    x = x.astype(np.complex64 if np.iscomplexobj(x) else np.float32)
    return plan.batch(x, input_first=sizes.input_first, input_count=sizes.input_count, **part)


def exact_tone(cycles, n):
    """At consecutive indices, however large. `cycles` is a Fraction of a turn for each."""
    return np.exp(2j * np.pi * (float(cycles * int(n[0]) % 1) + float(cycles) * (n - n[0])))
