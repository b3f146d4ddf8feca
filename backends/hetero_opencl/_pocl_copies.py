"""Keeps apart the launches that PoCL before version 6 cannot run at the same time.

It loads a kernel anew for each group shape, for a range with an offset and one without, and for
each range wider than before. When a launch ends, it credits the load that was used last with that
group, which need not be the launch's own, and aborts when a count falls below zero.

So launches of one group shape overlap only if their ranges are alike, or if they come from
different copies of the program. A queue claims a copy until it is found idle, or is released.
"""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from hetero_opencl import _api
from hetero_opencl._ranges import Range

_PATIENCE_SECONDS = 2e-3  # a new copy takes a hundred times as long
_MAX_QUESTIONS = 32  # queues that take turns are then given a copy each
_CLASSES = 1021  # bounds the records: groups of one class are kept apart too, needlessly

Shape = tuple[tuple[int, ...], bool, int] | None
"""A range's group, whether it starts at 0, and its width. None stands for several, on one queue."""


@dataclass
class _Use:
    """Of one class of groups, in one copy of a kernel."""

    shape: Shape
    queues: set[int] = field(default_factory=set)


@dataclass
class _Claimant:
    claims: set[Hashable] = field(default_factory=set)
    first_shapes: dict[Hashable, Shape] = field(default_factory=dict)
    standing: set[bool] = field(default_factory=set)
    """Emptied to make the queue claim again before its next launch."""
    marker: int = 0
    """An event that follows all its launches, if it has not claimed since."""
    questions: int = 0

    def drop_marker(self) -> None:
        marker, self.marker = self.marker, 0
        if marker:
            _api.release_event(marker)


class Copies:
    """One platform's claims. PoCL knows a kernel by its text, whatever the context or device."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._uses: dict[Hashable, _Use] = {}
        self._claimants: dict[int, _Claimant] = {}

    def claim(self, queue: int, kernel: str, each: Range) -> int:
        """The copy for a range. `kernel` is equal for all that PoCL could take to be the same."""
        offset, (x, y, _), group = each
        shape: Shape = (group, offset == (0, 0, 0), x if x > y else y)
        group_class = hash(group) % _CLASSES
        with self._lock:
            claimant = self._claimants.get(queue) or self._claimants.setdefault(queue, _Claimant())
            if not claimant.standing:
                claimant.drop_marker()
                claimant.standing = {True}
            # A queue shares only its first shape, which bounds the copies by twice the queues.
            if claimant.first_shapes.setdefault((kernel, group_class), shape) != shape:
                shape = None
            number = 0
            while not self._take(queue, claimant, (kernel, group_class, number), shape):
                number += 1
            return number

    def standing_of(self, queue: int) -> set[bool]:
        """The queue may launch as it has claimed so far, until this set is emptied."""
        return self._claimants[queue].standing

    def forget(self, queue: int) -> None:
        with self._lock:
            if queue in self._claimants:
                self._lapse(queue)
                del self._claimants[queue]

    def _take(self, queue: int, claimant: _Claimant, key: Hashable, shape: Shape) -> bool:
        use = self._uses.get(key)
        if use is not None and queue in use.queues and use.shape in (None, shape):
            return True
        if use is not None and (shape is None or use.shape != shape):
            while other := next((each for each in use.queues if each != queue), None):
                if not self._is_idle(other):
                    return False
                self._lapse(other)
            use.shape = None
        claimant.claims.add(key)
        self._uses.setdefault(key, _Use(shape)).queues.add(queue)
        return True

    def _lapse(self, queue: int) -> None:
        claimant = self._claimants[queue]
        claimant.standing.clear()
        claimant.drop_marker()
        claimant.first_shapes.clear()
        for key in claimant.claims:
            if use := self._uses.get(key):
                use.queues.discard(queue)
                if not use.queues:
                    del self._uses[key]
        claimant.claims.clear()

    def _is_idle(self, queue: int) -> bool:
        claimant = self._claimants[queue]
        deadline = time.perf_counter()
        if not claimant.marker:
            if claimant.questions >= _MAX_QUESTIONS:
                return False
            claimant.questions += 1
            claimant.standing.clear()
            status, claimant.marker = _api.mark(queue)
            _api.check(status, "clEnqueueMarkerWithWaitList")
            deadline += _PATIENCE_SECONDS
        while not _api.is_complete(claimant.marker):
            if time.perf_counter() > deadline:
                return False
            time.sleep(0)
        return True
