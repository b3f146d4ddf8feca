"""A driver may compile at a shape's first launch, fail, and tell only that launch's event."""

import threading

import pyopencl as cl

from hetero_opencl import _api


class FirstLaunches:
    """Those on a root and its slices that have not yet been seen to succeed."""

    def __init__(self) -> None:
        self.pending: list[tuple[int, int]] = []
        """(queue, event), oldest first. Launches append to it at any time."""
        self._lock = threading.RLock()

    def check(self) -> None:
        """Raises if one has failed."""
        with self._lock:
            busy = set()  # a queue runs in order, so its later events need no asking
            for launch in self.pending.copy():
                queue, event = launch
                if queue in busy or launch not in self.pending:  # a finalizer may have waited
                    continue
                if _api.is_complete(event):
                    self.pending.remove(launch)
                    _api.release_event(event)
                else:
                    busy.add(queue)

    def have_started(self) -> bool:
        with self._lock:
            statuses = [_api.status_of(event) for _, event in self.pending.copy()]
        running: int = cl.command_execution_status.RUNNING
        return max(statuses, default=0) <= running
