import statistics
import time


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work, rounds):
    """After one run that is not timed."""
    work()
    return statistics.median(seconds(work) for _ in range(rounds))
