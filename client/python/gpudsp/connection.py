"""One connection to a daemon, shared safely between threads."""

import ctypes as c
import errno
import os
import select
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from . import native
from .errors import Error, check

LONGEST_SLEEP = 1.0

Made = TypeVar("Made")


class Pool(Protocol):
    free: list[Any]  # buffers that are kept in case a later job can use them


class Connection:
    """Everything that is made from it keeps it alive, since closing it unmaps the buffers.

    Every call of the library is made `with connection.locked`. No thread holds the lock while it sleeps: one of
    those that wait watches the socket and takes in the news, and wakes the others. Only a small job that
    has the connection to itself keeps the lock, for its first millisecond.

    Ctrl-C can strike between any two lines of Python. So only locks that are written in C are used, and the
    role of watcher lapses by itself.
    """

    def __init__(self, socket: str | None, private: bool, private_name: str) -> None:
        self.handle = c.c_void_p()
        flags = native.INTERRUPTIBLE_PLANS | native.COPY_WITH_THREADS
        flags |= native.START_PRIVATE if private else native.START_IF_ABSENT
        path = None if socket is None else os.fsencode(socket)
        options = native.Options(socket=path, daemon=native.daemon_path(), flags=flags)
        check(native.library().gpudsp_connect_named(c.byref(options), private_name.encode(), c.byref(self.handle)))
        weakref.finalize(self, native.library().gpudsp_close, self.handle).atexit = False
        self.has_started_daemon = bool(native.library().gpudsp_is_private(self.handle))
        self.lock = threading.RLock()
        self.pid, self.is_closed = os.getpid(), False

        self.batches: dict[int, Callable[[native.Result], None]] = {}  # by tag: what to call when each ends
        self.streams: set[int | None] = set()  # their handles
        self.pools: weakref.WeakSet[Pool] = weakref.WeakSet()
        self.last_tag = 0
        self._fd = check(native.library().gpudsp_fd(self.handle))
        self._at_once = select.poll()  # for looks that don't wait, which are made with the lock
        self._at_once.register(self._fd, select.POLLIN)
        self._watcher = (0, 0.0)  # a thread, and until when
        self._sleepers: list[threading.Lock] = []  # each is held until its thread is to wake

    @property
    def locked(self) -> "threading.RLock":
        if self.pid != os.getpid():
            raise Error("a stream, a job or a source cannot be used after a fork", errno.EBADF)
        if self.is_closed:
            raise Error("the client is closed", errno.EBADF)
        return self.lock

    def destroy_with(self, owner: object, destroy: Callable[[], object]) -> weakref.finalize:
        """Calls `destroy` once: when the result is called, or else when `owner` is collected."""

        def locked() -> None:
            if self.pid == os.getpid():
                with self.lock:
                    destroy()

        finalizer = weakref.finalize(owner, locked)
        finalizer.atexit = False
        return finalizer

    def empty_pools(self) -> None:
        with self.lock:
            for pool in self.pools:
                pool.free.clear()

    def with_room(self, make_buffer: Callable[[], Made]) -> Made:
        """Kept buffers count against the daemon's limits too, so they give way to one that is refused."""
        try:
            return make_buffer()
        except Error as error:
            if error.errno not in (errno.ENOMEM, errno.EDQUOT) or not any(pool.free for pool in self.pools):
                raise
        self.empty_pools()
        return make_buffer()

    def query(self, topic: bytes) -> str:
        text = c.c_void_p()
        with self.locked:
            check(native.library().gpudsp_query(self.handle, topic, None, c.byref(text)))
        return native.take_text(text)

    def is_alive(self) -> bool:
        try:
            with self.locked:
                return not self._at_once.poll(0) or bool(self.query(b"ops"))
        except Error:
            return False

    def close(self) -> None:
        """Cancels the batches, and refuses all further work."""
        with self.locked:
            for tag in list(self.batches):
                native.library().gpudsp_cancel(self.handle, tag)
        self.wait_until(lambda: not self.batches)
        self.is_closed = True
        self.empty_pools()

    # ---- Waiting ----

    def _poll(self, seconds: float) -> bool:
        """Whether the daemon has news, or has gone."""
        watched = select.poll()
        watched.register(self._fd, select.POLLIN)
        return bool(watched.poll(1000 * seconds))

    def _end_batch(self, result: native.Result) -> None:
        if result.tag in self.batches:
            self.batches[result.tag](result)
            del self.batches[result.tag]

    def _take_news(self) -> None:
        for handle in list(self.streams):
            if handle in self.streams:  # the collector may have closed it meanwhile
                native.library().gpudsp_stream_wait(handle, 0, 0)
        while (status := native.library().gpudsp_wait(self.handle, 0, c.byref(result := native.Result()))) == 0:
            self._end_batch(result)
        for tag in list(self.batches) if status == -errno.ENOENT else []:
            self._end_batch(native.Result(tag=tag, status=-errno.EINTR, message=b"Ctrl-C lost the job's result"))

    def _wake_sleepers(self) -> None:
        while self._sleepers:
            self._sleepers.pop().release()

    def wait_until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Call it without the lock. `condition` is called with it."""
        me, deadline = threading.get_ident(), time.monotonic() + (float("inf") if timeout is None else timeout)
        try:
            while True:
                with self.locked:
                    now = time.monotonic()
                    if watches := self._watcher[0] == me or self._watcher[1] < now:
                        self._watcher = (me, now + 2 * LONGEST_SLEEP)
                        self._take_news()
                        self._wake_sleepers()
                    if (holds := condition()) or now >= deadline:
                        return bool(holds)
                    if not watches:
                        (bell := threading.Lock()).acquire()
                        self._sleepers.append(bell)
                seconds = min(deadline - now, LONGEST_SLEEP)
                if watches:
                    self._poll(seconds)
                else:
                    bell.acquire(timeout=seconds)
        finally:
            if self._watcher[0] == me:
                with self.lock:
                    self._watcher = (0, 0.0)
                    self._wake_sleepers()

    def run_batch(
        self, job: native.Job, regions: Sequence[native.Region], places: Sequence[tuple[object, int]]
    ) -> native.Result:
        """Sets each of the job's regions to a buffer and an offset, runs it, and waits. Ctrl-C abandons it."""
        lib, tag = native.library(), 0
        ended: list[native.Result] = []
        try:
            with self.locked:
                for region, place in zip(regions, places):
                    region.buffer, region.offset = place
                tag = job.tag = self.last_tag = self.last_tag + 1
                check(lib.gpudsp_submit(c.byref(job), 1))
                self.batches[tag] = ended.append
                is_alone = len(self.batches) == 1 and not self.streams
                if is_alone and lib.gpudsp_wait(self.handle, 1, c.byref(result := native.Result())) == 0:
                    self._end_batch(result)
            if not ended:
                self.wait_until(lambda: ended)
            return ended[0]
        finally:
            if tag and not ended:
                with self.lock:
                    lib.gpudsp_cancel(self.handle, tag)
