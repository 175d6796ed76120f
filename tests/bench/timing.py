import statistics
import subprocess
import time

from processes import PREFIX


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work, rounds):
    """After one run that is not timed."""
    work()
    return statistics.median(seconds(work) for _ in range(rounds))


def beside_the_link(work, up_bytes, down_bytes, rounds=15):
    """The median seconds of `work`, and its median share of the link's ceiling, which is measured in turns with it."""
    command = [PREFIX / "libexec/gpudsp/gpudsp-link-probe", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:
        work()
        pairs = []
        for _ in range(rounds):
            print(up_bytes, down_bytes, file=probe.stdin, flush=True)
            pairs.append((float(probe.stdout.readline()), seconds(work)))
    return statistics.median(ours for _, ours in pairs), statistics.median(link / ours for link, ours in pairs)
