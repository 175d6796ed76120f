"""Input that arrives as it goes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .result import Description, Signal
from .rings import Rings


class Stream:
    """From `Plan.stream`. The pieces of its output, joined, have the bits of one run over all of the input.

    One thread may write while another reads.
    """

    def __init__(self, rings: Rings, description: Description, as_items: Callable[[ArrayLike], NDArray[Any]]) -> None:
        self._rings, self._description, self._as_items = rings, description, as_items
        self._pieces: list[NDArray[Any]] = []
        self._given = 0
        self._is_finished = False

    def _drain(self) -> None:
        with self._rings.connection.locked:
            while count := self._rings.ready():
                piece = np.empty((count, *self._description.item_shape), self._description.dtype)
                filled = 0
                while filled < count:
                    filled += self._rings.get(piece[filled:])
                self._pieces.append(piece)

    def write(self, x: ArrayLike) -> None:
        """Adds items, of the shape time[, channel]. Output that is in their way is kept for `read`."""
        if self._is_finished:
            raise ValueError("the stream's input has ended")
        items = self._as_items(x)
        while len(items):
            self._rings.wait(for_room=True)
            taken = self._rings.put(items)
            items = items[taken:]
            if not taken:
                self._drain()

    def read(self, timeout: float | None = 0) -> Signal:
        """The output that is ready. If there is none, it waits up to `timeout` seconds for some."""
        rings = self._rings
        rings.connection.wait_until(lambda: self._pieces or rings.ready() or rings.has_ended(), timeout)
        with rings.connection.locked:
            self._drain()
            pieces, self._pieces = self._pieces, []
            empty = np.empty((0, *self._description.item_shape), self._description.dtype)
            joined = pieces[0] if len(pieces) == 1 else np.concatenate([empty, *pieces], dtype=empty.dtype)
            first, self._given = self._given, self._given + len(joined)
        return Signal._label(joined, self._description, first)

    def finish(self) -> Signal:
        """Ends the input, and gives all of the output that has not been read."""
        self._is_finished = True
        self._rings.finish()
        while self._rings.wait(for_room=False) and not self._rings.has_ended():
            self._drain()
        self._rings.check_result()
        return self.read()

    def close(self) -> None:
        self._rings.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
