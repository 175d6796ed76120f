"""Batches that run while the caller does something else."""

import asyncio
import ctypes as c
from collections.abc import Generator
from typing import Any, Generic

from numpy.typing import NDArray

from . import native
from .connection import Connection
from .errors import check, check_result
from .native import library
from .result import Results


class Job(Generic[Results]):
    """From `Plan.submit`. Leave its inputs and outputs alone until it is done. It can be awaited."""

    def __init__(self, connection: Connection, job: native.Job, sources: list[NDArray[Any]], target: Results) -> None:
        self._connection, self._sources = connection, sources
        self._target: Results = target
        self._result: native.Result | None = None
        connection.wait_until(lambda: True)  # so that jobs which nobody waits for let go of their arrays
        with connection.locked:
            self._tag = job.tag = connection.last_tag = connection.last_tag + 1
            connection.batches[job.tag] = self._end  # first, so that no Ctrl-C frees the arrays of a running job
            if (status := library().gpudsp_submit(c.byref(job), 1)) < 0:
                del connection.batches[job.tag]
                check(status)

    def _end(self, result: native.Result) -> None:
        self._result = self._result or result

    def wait(self, timeout: float | None = None) -> bool:
        """Whether it ended within `timeout` seconds."""
        return self._result is not None or self._connection.wait_until(lambda: self._result is not None, timeout)

    def done(self) -> bool:
        return self.wait(0)

    def result(self, timeout: float | None = None) -> Results:
        """Waits for the output. Raises the job's error, or TimeoutError."""
        if not self.wait(timeout) or self._result is None:
            raise TimeoutError(f"the job did not end in {timeout} s")
        check_result(self._result)
        return self._target

    def cancel(self) -> None:
        """Ends it early, and waits until no device is using its arrays."""
        if self._result is None:
            with self._connection.locked:
                library().gpudsp_cancel(self._connection.handle, self._tag)
            self.wait()

    def __await__(self) -> Generator[Any, None, Results]:
        try:
            yield from asyncio.to_thread(self.wait).__await__()
        except asyncio.CancelledError:
            self.cancel()
            raise
        return self.result()
