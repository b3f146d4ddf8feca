"""Alarms: a few bytes in which a kernel reports bad data, for a later wait to raise."""

import struct
import threading
import weakref
from collections.abc import Callable, Container
from contextlib import suppress

import numpy as np

from hetero._base.errors import HeteroError
from hetero._driver.alarms import caller, watched
from hetero._driver.timeline import Timeline
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array
from hetero._memory.window import Window, span_of
from hetero._queues.fill import fill_bytes
from hetero._queues.host_access import host_bytes, is_host_accessible
from hetero._queues.queue import Queue
from hetero._queues.spare import home_queue
from hetero._queues.staging import download

Explain = Callable[[int, int, int], HeteroError]

_RECORD = struct.Struct("2i3q")  # Alarm, in the algorithms' alarm.h
_IS_CLAIMED, _IS_SET = 0, 4  # where those fields start

_lent: weakref.WeakKeyDictionary[Queue, dict[Explain, tuple["_Alarm", Array]]]
_lent = weakref.WeakKeyDictionary()


class _Alarm:
    """It stays watched while a queue or a graph holds the `handle`, or a kernel may yet set it."""

    def __init__(self, record: Array, handle: Array, explain: Explain) -> None:
        self.caller = caller()
        self.results: weakref.WeakSet[Array] = weakref.WeakSet()
        self._record, self._handle, self._explain = record, weakref.ref(handle), explain
        self._allocation, self._home = allocation_of(record), home_queue(record.device.root)
        self._mapped = host_bytes(record).data if is_host_accessible(record) else None
        self._checked: list[tuple[Timeline, int]] = []
        self._raising = threading.Lock()
        self._clear()

    def check(self, awaited: Container[Timeline]) -> None:
        is_over = self._handle() is None and self._allocation.is_idle(False)
        if self._allocation.hardware.health.halted:
            return
        if self._mapped[_IS_SET] if self._mapped else self._is_set_on_device():
            if self._concerns(awaited):
                self._raise()
        elif is_over:
            with suppress(ValueError):
                watched.remove(self)

    def _is_set_on_device(self) -> bool:
        """A read takes a command, so it is made only when more work is known to have finished."""
        writes = self._allocation.last_writes()
        progress = [(each, at if each.has_reached(at) else each.completed) for each, at in writes]
        if progress == self._checked:
            return False
        is_set = bool(self._read()[1])
        self._checked = [] if is_set else progress
        return is_set

    def _concerns(self, awaited: Container[Timeline]) -> bool:
        """Whether the waiter made the call, or has waited for a queue that used its result."""
        allocations = [self._allocation, *map(allocation_of, list(self.results))]
        return self.caller == caller() or any(
            timeline in awaited for each in allocations for timeline in each.users()
        )

    def _raise(self) -> None:
        with self._raising:
            _, is_set, *details = self._read()
            if is_set:
                self._clear()
                raise self._explain(*details)

    def _read(self) -> tuple[int, ...]:
        if self._mapped:
            return _RECORD.unpack(self._mapped)
        host = np.empty(_RECORD.size, np.uint8)
        download(self._home, host, self._record)
        return _RECORD.unpack(host.data)

    def _clear(self) -> None:
        if self._mapped:
            for flag in (_IS_SET, _IS_CLAIMED):  # in this order, since a kernel may be running
                self._mapped[flag : flag + 4] = bytes(4)
        else:
            fill_bytes(self._home, self._record, b"\0")
            self._home.timeline.finish(None)


def alarm_for(queue: Queue, explain: Explain, result: Array | Window) -> Array:
    """The argument for a kernel's `Alarm *`. The next wait raises `explain` of its details."""
    lent = _lent.get(queue) or _lent.setdefault(queue, {})
    if explain not in lent:
        kind = "host" if "usm_host" in queue.device.aspects else "device"
        record = queue.empty(_RECORD.size, np.uint8, kind=kind)
        handle = record[:]
        alarm = _Alarm(record, handle, explain)
        watched.append(alarm)
        lent[explain] = alarm, handle
    alarm, handle = lent[explain]
    alarm.caller = caller()
    alarm.results.add(result if isinstance(result, Array) else span_of(result).owner)
    return handle
