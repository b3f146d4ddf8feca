"""Releases the leases that ended under unfinished work, once that work has run."""

import threading
import time
from collections import Counter, deque
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import TYPE_CHECKING

from hetero._base.errors import HeteroError
from hetero._base.process import native_call
from hetero._driver.driver import Driver
from hetero._driver.timeline import Timeline

if TYPE_CHECKING:
    from hetero._interop.leases import Lease

_POLL_SECONDS = 0.01
_PENDING_SHARE_OF_DEVICE = 8
_SMALL_BYTES = 1 << 20  # a queue's depth bounds these well enough


class Releaser:
    """One platform's. It works as a chore, and on a thread for programs that make no more calls."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._ended: deque[Lease] = deque()
        self._pending: dict[Lease, None] = {}  # oldest first
        self._spans: Counter[tuple[int, int]] = Counter()
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._is_scheduled = False
        self._thread: threading.Thread | None = None

    def defer(self, lease: "Lease") -> None:
        """Safe in a finalizer, as a SimpleQueue is and a Condition is not."""
        self._ended.append(lease)
        self._schedule()
        if self._wakeups.empty():
            self._wakeups.put(None)

    def make_room(self, nbytes: int, device_bytes: int) -> None:
        """Stops a loop over fresh tensors from running so far ahead that it fills the device."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="hetero-leases", daemon=True)
            self._thread.start()
        limit = max(device_bytes // _PENDING_SHARE_OF_DEVICE, 2 * nbytes)
        while nbytes >= _SMALL_BYTES:
            with self._driver.lock:
                self._admit_ended()
                if sum(end - start for start, end in list(self._spans)) <= limit:
                    return
                oldest = next(iter(self._pending))
            for timeline, serial in _awaited(oldest):
                timeline.wait(serial)
            self._collect()

    def _schedule(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._driver.defer(self._chore)

    def _chore(self) -> bool:
        self._is_scheduled = False
        self._collect()
        if self._pending:
            self._schedule()
        return True

    def _serve(self) -> None:
        while True:
            self._wakeups.get()
            while self._pending or self._ended:
                time.sleep(_POLL_SECONDS)
                # A lost device's own users are told of it, and its leases end at the next turn.
                with native_call(), suppress(HeteroError):
                    self._collect()

    def _admit_ended(self) -> None:
        while self._ended:
            lease = self._ended.popleft()
            self._pending[lease] = None
            self._spans[lease.start, lease.end] += 1

    def _collect(self) -> None:
        finished = []
        busy: set[Timeline] = set()
        with self._driver.lock:
            self._admit_ended()
            for lease in list(self._pending):
                if _is_finished(lease, busy) and lease in self._pending:
                    del self._pending[lease]
                    self._spans[lease.start, lease.end] -= 1
                    finished.append(lease)
            self._spans = +self._spans
        for lease in finished:  # without the lock: a producer's deleter may wait for its device
            lease.release()


releaser_of = cache(Releaser)


def _awaited(lease: "Lease") -> list[tuple[Timeline, int]]:
    work = (lease.awaited or {}).items()
    return [(each, serial) for each, serial in work if each.hardware.health.fault is None]


def _is_finished(lease: "Lease", busy: set[Timeline]) -> bool:
    for timeline, serial in _awaited(lease):
        if serial > timeline.completed and (timeline in busy or not timeline.has_reached(serial)):
            busy.add(timeline)
            return False
    return True
