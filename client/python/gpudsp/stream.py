"""Input that arrives as it goes."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError
from .ports import MAIN_INPUT, Input, PerPort, check_port_names
from .result import Description, Results, Signal
from .rings import Backlog, Rings
from .samples import Axes


class Collected:
    """What one output has given, until it is read."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.pieces: list[NDArray[Any]] = []
        self._first = 0

    def room_for(self, count: int) -> NDArray[Any]:
        return np.empty((count, *self.description.item_shape), self.description.dtype)

    def take(self) -> Signal:
        pieces, self.pieces = self.pieces, []
        empty = self.room_for(0)
        joined = pieces[0] if len(pieces) == 1 else np.concatenate([empty, *pieces], dtype=empty.dtype)
        first, self._first = self._first, self._first + len(joined)
        return Signal._label(joined, self.description, first)


class Stream(Generic[Results]):
    """From `Plan.stream`. The pieces of an output, joined, have the bits of one run over all of the input.

    One thread may write while another reads.
    """

    def __init__(
        self,
        rings: Rings,
        inputs: Sequence[Input],
        axes: PerPort[Axes | None],
        outputs: Sequence[Description],
        as_results: Callable[[list[Signal]], Results],
    ) -> None:
        self._rings, self._inputs, self._axes = rings, inputs, axes
        self._as_results: Callable[[list[Signal]], Results] = as_results
        self._outputs = [Collected(description) for description in outputs]
        self._backlog, self._backlog_lock = Backlog(rings), threading.Lock()
        self._is_finished = False

    def _feed(self) -> bool:
        with self._backlog_lock:
            return self._backlog.move()

    def _drain(self) -> None:
        with self._rings.connection.locked:
            for index, output in enumerate(self._outputs):
                while count := self._rings.ready(index):
                    piece, filled = output.room_for(count), 0
                    while filled < count:
                        filled += self._rings.get(index, piece[filled:])
                    output.pieces.append(piece)

    def _items(self, input: Input, x: ArrayLike) -> NDArray[Any]:
        samples = input.samples_of(x, self._axes)
        if samples.has_records:
            raise InputError(f"a stream has one record, but the input has the shape {np.shape(x)}")
        items: NDArray[Any] = samples.array[0]
        return items

    def write(self, x: ArrayLike | None = None, *, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Adds items, of the shape time, *item, to the main input and to any others.

        Output that is in their way is kept for `read`. Items that are far ahead of another input's are kept too.
        """
        if self._is_finished:
            raise ValueError("the stream's input has ended")
        given = {**(inputs or {})} | ({} if x is None else {MAIN_INPUT: x})
        check_port_names({"inputs": given}, [input.name for input in self._inputs])
        added = {
            i: self._items(input, given[input.name]) for i, input in enumerate(self._inputs) if input.name in given
        }
        queues = self._backlog.queues
        try:
            for index, items in added.items():
                self._backlog.add(index, [items])
            # Once any input has run dry, the job may be waiting for the caller.
            while any(queues) and (self._feed() or all(queues)):
                if all(queues) and not self._backlog.can_move():
                    self._drain()
                    self._backlog.wait()
        finally:
            with self._backlog_lock:
                for queue in (queues[index] for index, items in added.items() if len(items)):
                    if queue:
                        queue[-1] = queue[-1].copy()

    def _take(self) -> Results:
        with self._rings.connection.locked:
            self._drain()
            return self._as_results([output.take() for output in self._outputs])

    def read(self, timeout: float | None = 0) -> Results:
        """The output that is ready. If there is none, it waits up to `timeout` seconds for some."""
        rings, deadline = self._rings, time.monotonic() + (float("inf") if timeout is None else timeout)

        def has_news() -> bool:
            return any(output.pieces for output in self._outputs) or rings.has_output() or rings.has_ended()

        while rings.connection.wait_until(lambda: has_news() or self._backlog.can_move(), deadline - time.monotonic()):
            self._feed()
            if has_news():
                break
        return self._take()

    def finish(self) -> Results:
        """Ends the inputs, and gives all of the output that has not been read."""
        self._is_finished = True
        unfinished = list(self._rings.inputs)
        while True:
            for index in [index for index in unfinished if not self._backlog.queues[index]]:
                self._rings.finish(index)
                unfinished.remove(index)
            self._backlog.wait()
            if self._rings.has_ended():
                break
            self._feed()
            self._drain()
        self._rings.check_result()
        return self._take()

    def close(self) -> None:
        self._rings.close()

    def __enter__(self) -> "Stream[Results]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
