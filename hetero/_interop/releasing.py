"""Gives other libraries' memory back once the work on it has run."""

import sys
import threading
import time
import weakref
from collections import deque
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

from hetero._base.errors import HeteroError
from hetero._base.process import native_call
from hetero._driver.driver import Driver, new_chores
from hetero._driver.timeline import Timeline

_POLL_SECONDS = 0.01
_PENDING_SHARE_OF_DEVICE = 8
SMALL_BYTES = 1 << 20  # a queue's depth bounds these well enough

unpaid: set["Debt"] = set()


class Debt:
    """Holds the `owners` of borrowed memory until a token has gone and the work on it has run."""

    def __init__(self, driver: Driver, token: object, owners: list[object]) -> None:
        self.owners = owners
        self.releaser = releaser_of(driver)
        self.spans: list[tuple[int, int]] = []
        self.awaited: dict[Timeline, int] | None = None  # None while the token lives
        self._nbytes = 0
        self._watcher = weakref.ref(token, self._end)
        # Held from here, lest the collector of cycles finalize the producer along with the Array.
        unpaid.add(self)

    def unfinished_work(self) -> dict[Timeline, int]:
        """Asked once, by a finalizer."""
        raise NotImplementedError

    def seal(self) -> None:
        """For a debt that the releaser watches: lets go of its own token, if it has not yet."""

    def owe(self, start: int, end: int) -> None:
        """Counts bytes that their library cannot reuse because of this debt."""
        self.spans.append((start, end))
        self._nbytes += end - start
        self.releaser.owed_bytes += end - start

    def _end(self, _: object, is_finalizing: Any = sys.is_finalizing) -> None:
        """Runs as a finalizer, so it neither blocks nor calls a driver."""
        if not is_finalizing():
            self.awaited = self.unfinished_work()
            if self.awaited:
                self.releaser.defer(self)
            else:
                self.release()

    def release(self) -> None:
        """It may be called again, also by another thread."""
        unpaid.discard(self)
        nbytes, self._nbytes = self._nbytes, 0
        self.releaser.owed_bytes -= nbytes
        self.owners = []


class Releaser:
    """One platform's. It works as a chore, and on a thread for programs that make no more calls."""

    def __init__(self, driver: Driver) -> None:
        self.owed_bytes = 0
        self._driver = driver
        self._watched: set[Debt] = set()
        self._ended: deque[Debt] = deque()
        self._pending: dict[Debt, None] = {}  # oldest first
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._is_scheduled = False
        # No Python code, in which Ctrl-C could leave the flag set with no chore to clear it.
        self._defer_chore = partial(new_chores.append, (driver, self._chore))
        self._thread: threading.Thread | None = None

    def watch(self, debt: Debt) -> None:
        """Seals the debt at the next turn."""
        self._start()
        self._watched.add(debt)
        self._wake()

    def defer(self, debt: Debt) -> None:
        self._ended.append(debt)
        self._wake()

    def make_room(self, nbytes: int, device_bytes: int) -> None:
        """Stops a loop over fresh tensors from running so far ahead that it fills the device."""
        self._start()
        if nbytes < SMALL_BYTES:
            return
        limit = max(device_bytes // _PENDING_SHARE_OF_DEVICE, 2 * nbytes)
        while self.owed_bytes > limit:
            self._collect()
            pending = list(self._pending)
            spans = {span for debt in pending for span in debt.spans}  # one may be owed many times
            if sum(end - start for start, end in spans) <= limit:
                return
            for timeline, serial in _awaited(pending[0]):
                timeline.wait(serial)

    def _start(self) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._serve, name="hetero-leases", daemon=True)
            thread.start()
            self._thread = thread

    def _wake(self) -> None:
        """Safe in a finalizer, as a SimpleQueue is and a Condition is not."""
        self._schedule()
        if self._wakeups.empty():
            self._wakeups.put(None)

    def _schedule(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._defer_chore()

    def _chore(self) -> bool:
        self._is_scheduled = False
        self._collect()
        if self._pending:
            self._schedule()
        return True

    def _serve(self) -> None:
        while True:
            self._wakeups.get()
            while self._pending or self._ended or self._watched:
                time.sleep(_POLL_SECONDS)
                # A lost device's own users are told of it, and its debts end at the next turn.
                with native_call(), suppress(HeteroError):
                    self._collect()

    def _collect(self) -> None:
        """It releases without the lock: a producer's deleter may wait for its device."""
        for debt in self._watched.copy():
            debt.seal()
            self._watched.discard(debt)  # only now, lest Ctrl-C leave it open and forgotten
        busy: set[Timeline] = set()
        with self._driver.lock:
            while self._ended:
                self._pending[self._ended.popleft()] = None
            finished = [debt for debt in list(self._pending) if _is_finished(debt, busy)]
        for debt in finished:
            debt.release()
            self._pending.pop(debt, None)  # only now, so that no thread's wait returns before it


releaser_of = cache(Releaser)


def _awaited(debt: Debt) -> list[tuple[Timeline, int]]:
    work = (debt.awaited or {}).items()
    return [(each, serial) for each, serial in work if each.hardware.health.fault is None]


def _is_finished(debt: Debt, busy: set[Timeline]) -> bool:
    for timeline, serial in _awaited(debt):
        if serial > timeline.completed and (timeline in busy or not timeline.has_reached(serial)):
            busy.add(timeline)
            return False
    return True
