"""What the tests of files share."""

import io

import numpy as np

RAW = ["--format", "cf32", "--rate", "1M"]


def saved(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def samples(daemon, path, *options, dtype=np.float32):
    """What gpudsp reads from a file, and what it says about it."""
    done = daemon.run("run", "--quiet", *options, "gain factor=1", path, "-")
    return np.frombuffer(done.stdout, dtype), done.stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
