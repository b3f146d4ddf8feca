"""Checked launches whose verdicts have not been read, for the next wait to raise."""

import threading
from bisect import insort
from collections import deque
from collections.abc import Container
from operator import itemgetter

from hetero._base.errors import KernelError
from hetero._driver.alarms import caller, watched
from hetero._driver.timeline import Timeline
from hetero._queues.checking.errand import Verdict

_lock = threading.RLock()  # a finalizer may wait
_by_timeline: dict[Timeline, "_Pending"] = {}


class _Pending:
    """One queue's. It is watched only while it has something."""

    def __init__(self, timeline: Timeline) -> None:
        self.launches: deque[tuple[int, int, Verdict]] = deque()
        self._timeline = timeline
        self._first: KernelError | None = None
        self._callers: set[int] = set()
        self._later = 0

    def read_finished(self) -> None:
        while self.launches and self.launches[0][0] <= self._timeline.completed:
            _, by, verdict = self.launches.popleft()
            if error := verdict():
                self._later += self._first is not None
                self._first = self._first or error
                self._callers.add(by)

    def check(self, awaited: Container[Timeline]) -> None:
        timeline, waiter = self._timeline, caller()
        if not timeline.halted and timeline not in awaited:
            timeline.has_reached(timeline.marked)  # what was awaited may have followed it
        with _lock:
            self.read_finished()
            error, later = None, self._later
            if timeline in awaited or waiter in self._callers:
                error, self._first, self._later, self._callers = self._first, None, 0, set()
            is_over = timeline.halted or not (self.launches or self._first)
            if is_over and self in watched:
                if _by_timeline.get(timeline) is self:
                    del _by_timeline[timeline]
                watched.remove(self)
        if error and later:
            launches = "launch" if later == 1 else "launches"
            raise KernelError(f"{error}\n{later} later {launches} on this queue had a bug too.")
        if error:
            raise error


def await_verdict(timeline: Timeline, serial: int, verdict: Verdict) -> None:
    with _lock:
        pending = _by_timeline.get(timeline)
        if pending is None:
            pending = _Pending(timeline)
            watched.append(pending)  # first, so that Ctrl-C cannot leave the queue unwatched
            _by_timeline[timeline] = pending
        # Threads that share a queue may come here in another order than they submitted in.
        insort(pending.launches, (serial, caller(), verdict), key=itemgetter(0))
        pending.read_finished()
