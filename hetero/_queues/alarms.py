"""What the algorithms need that is not public: an alarm for kernels, and whether to wait."""

import struct
import threading
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np

from hetero._base.errors import HeteroError
from hetero._driver.alarms import watched
from hetero._driver.timeline import Timeline
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array
from hetero._queues.fill import fill_bytes
from hetero._queues.host_access import host_bytes, is_host_accessible
from hetero._queues.queue import Queue, submitter_of
from hetero._queues.spare import home_queue
from hetero._queues.staging import download
from hetero._queues.submitter import Submitter

Explain = Callable[[int, int, int], HeteroError]

_RECORD = struct.Struct("4q")  # Alarm, in the algorithms' alarm.h

_lent: weakref.WeakKeyDictionary[Queue, dict[Explain, tuple["_Alarm", Array]]]
_lent = weakref.WeakKeyDictionary()


class _Alarm:
    """It stays watched while a queue or a graph holds the `handle`, or a kernel may yet set it."""

    def __init__(self, record: Array, handle: Array, explain: Explain) -> None:
        self.thread = threading.get_ident()
        self._record, self._handle, self._explain = record, weakref.ref(handle), explain
        self._allocation = allocation_of(record)
        self._mapped = host_bytes(record).data if is_host_accessible(record) else None
        self._checked: list[tuple[Timeline, int]] = []
        self._raising = threading.Lock()

    def check(self, awaited: Collection[Timeline]) -> None:
        is_dropped = self._handle() is None
        if self._allocation.hardware.health.halted:
            return
        writes = self._allocation.last_writes()
        is_concerned = self.thread == threading.get_ident() or any(
            timeline in awaited for timeline, _ in writes
        )
        is_over = is_dropped and self._allocation.is_idle(False)
        if self._is_set(writes):
            if is_concerned:
                self._raise()
        elif is_over:
            with suppress(ValueError):
                watched.remove(self)

    def _is_set(self, writes: list[tuple[Timeline, int]]) -> bool:
        if self._mapped is not None:
            return bool(self._mapped[0])
        # A read takes a command, so it is made only when more work is known to have finished.
        progress = [(timeline, min(serial, timeline.completed)) for timeline, serial in writes]
        if progress == self._checked:
            return False
        is_set = bool(self._read()[0])
        self._checked = [] if is_set else progress
        return is_set

    def _read(self) -> tuple[int, ...]:
        self._allocation.wait_until_idle()
        if self._mapped is not None:
            return _RECORD.unpack(self._mapped)
        host = np.empty(_RECORD.size, np.uint8)
        download(home_queue(self._record.device.root), host, self._record)
        return _RECORD.unpack(host.data)

    def _raise(self) -> None:
        with self._raising:
            is_set, *details = self._read()
            if is_set:
                _clear(home_queue(self._record.device.root), self._record)
                raise self._explain(*details)


def _clear(home: Submitter, record: Array) -> None:
    fill_bytes(home, record, b"\0")
    home.timeline.finish(None)


def alarm_for(queue: Queue, explain: Explain) -> Array:
    """The argument for a kernel's `Alarm *`. The next wait raises `explain` of its details."""
    lent = _lent.get(queue) or _lent.setdefault(queue, {})
    if explain not in lent:
        kind = "host" if "usm_host" in queue.device.aspects else "device"
        record = queue.empty(_RECORD.size, np.uint8, kind=kind)
        _clear(home_queue(queue.device.root), record)  # now, even during a capture
        handle = record[:]
        alarm = _Alarm(record, handle, explain)
        watched.append(alarm)
        lent[explain] = alarm, handle
    alarm, handle = lent[explain]
    alarm.thread = threading.get_ident()
    return handle


def is_capturing(queue: Queue) -> bool:
    return submitter_of(queue).recording is not None
