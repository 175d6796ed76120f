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


class Link(subprocess.Popen):
    """The program that measures the link's ceiling."""

    def __init__(self):
        command = [PREFIX / "libexec/gpudsp/gpudsp-link-probe", "0"]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def beside(self, work, up_bytes, down_bytes, rounds=15):
        """The median seconds of `work`, and its median share of the ceiling, which is measured in turns with it."""
        work()
        pairs = []
        for _ in range(rounds):
            print(up_bytes, down_bytes, file=self.stdin, flush=True)
            pairs.append((float(self.stdout.readline()), seconds(work)))
        return statistics.median(ours for _, ours in pairs), statistics.median(link / ours for link, ours in pairs)


def beside_the_link(work, up_bytes, down_bytes):
    with Link() as link:
        return link.beside(work, up_bytes, down_bytes)
