"""One connection to a daemon, shared safely between threads."""

import ctypes as c
import errno
import os
import select
import threading
import time
import weakref
from collections.abc import Callable

from . import native
from .errors import Error, check


class Connection:
    """Everything that is made from it keeps it alive, since closing it unmaps the buffers.

    Hold `lock` for every call of the library. No thread holds it while it sleeps: one of those that wait
    watches the socket and takes in the news, and the others wait for that one.
    """

    def __init__(self, socket: str | os.PathLike[str] | None, private: bool) -> None:
        self.lib, self.handle = native.library(), c.c_void_p()
        flags = native.START_PRIVATE if private else native.START_IF_ABSENT
        path = None if socket is None else os.fsencode(socket)
        options = native.Options(socket=path, daemon=native.daemon_path(), flags=flags)
        check(self.lib.gpudsp_connect(c.byref(options), c.byref(self.handle)))
        self.lock = threading.Condition(threading.RLock())
        self.pid, self.is_closed = os.getpid(), False
        weakref.finalize(self, self.lib.gpudsp_close, self.handle).atexit = False

        self.batches: dict[int, Callable[[native.Result], None]] = {}  # by tag: what to call when each ends
        self.streams: set[int | None] = set()  # their handles
        self.last_tag = 0
        self._is_watched = False
        self._fd = check(self.lib.gpudsp_fd(self.handle))

    def __enter__(self) -> c.CDLL:
        if self.pid != os.getpid():
            raise Error("a client cannot be used after a fork; make one in this process", errno.EBADF)
        if self.is_closed:
            raise Error("the client is closed", errno.EBADF)
        self.lock.acquire()
        return self.lib

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def _poll(self, seconds: float) -> bool:
        """Whether the daemon has news, or has gone."""
        watched = select.poll()
        watched.register(self._fd, select.POLLIN)
        return bool(watched.poll(1000 * seconds))

    def query(self, topic: bytes) -> str:
        text = c.c_void_p()
        with self as lib:
            check(lib.gpudsp_query(self.handle, topic, None, c.byref(text)))
        return native.take_text(text)

    def is_alive(self) -> bool:
        try:
            return not self._poll(0) or bool(self.query(b"ops"))
        except Error:
            return False

    def close(self) -> None:
        """Cancels the batches, and refuses all further work."""
        with self as lib:
            for tag in list(self.batches):
                lib.gpudsp_cancel(self.handle, tag)
        self.wait_until(lambda: not self.batches)
        self.is_closed = True

    def destroy_with(self, owner: object, destroy: Callable[[], object]) -> Callable[[], object]:
        """Calls `destroy` once: when the result is called, or else when `owner` is collected."""

        def locked() -> None:
            if self.pid == os.getpid():
                with self.lock:
                    destroy()

        finalizer = weakref.finalize(owner, locked)
        finalizer.atexit = False
        return finalizer

    def _take_news(self) -> None:
        for handle in list(self.streams):
            if handle in self.streams:  # the collector may have closed it meanwhile
                self.lib.gpudsp_stream_wait(handle, 0, 0)
        result = native.Result()
        while self.batches and self.lib.gpudsp_wait(self.handle, 0, c.byref(result)) == 0:
            self.batches.pop(result.tag)(result)
            result = native.Result()
        self.lock.notify_all()

    def _watch(self, seconds: float) -> None:
        self._is_watched = True
        try:
            self.lock.release()
            self._poll(seconds)
        finally:
            self.lock.acquire()
            self._is_watched = False
            self.lock.notify_all()

    def wait_until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Call it without the lock. `condition` is called with it."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with self:
            while True:
                if not self._is_watched:
                    self._take_news()
                if condition():
                    return True
                seconds = min(deadline - time.monotonic(), 1.0)
                if seconds <= 0:
                    return False
                if self._is_watched:
                    self.lock.wait(seconds)
                else:
                    self._watch(seconds)
