"""Queues and events, run by the native threads of _threads.cpp, which never take the GIL."""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from functools import cache, partial
from typing import Any

import numpy as np

from hetero.backend import BackendError, DeviceLostError, OutOfMemoryError
from hetero_host._compiler import Compiler
from hetero_host._libraries import load_threads

_DRAIN_SECONDS = 200e-6
_LONGEST_WAIT_SECONDS = 3600.0
_NO_MEMORY = "the system has no memory for another command"


class Plan(ctypes.Structure):
    """What the launches of one kernel in one shape have in common. Mirrors _threads.cpp.

    Up to `workers` CPUs call `run(record, local, stacks)`, with scratch memory of their own and one
    copy of the record. In that copy, the pointer at the offset `arguments_field` leads to the
    argument block, which `after_block` follows.
    """

    _fields_ = (
        ("run", c_void_p),
        ("record", c_char_p),
        *((name, c_size_t) for name in ("record_bytes", "arguments_field", "block_bytes")),
        ("after_block", c_char_p),
        *((name, c_size_t) for name in ("after_block_bytes", "local_bytes", "stacks_bytes")),
        *((name, c_size_t) for name in ("workers", "prints")),
    )

    def launch(self, queue: "Queue", block: bytearray) -> None:
        if queue.native.launch(queue.address, ctypes.addressof(self), bytes(block)):
            raise OutOfMemoryError(_NO_MEMORY)


class _Native:
    """Only the waits release the GIL: the rest take less time than winning it back can."""

    def __init__(self, library: ctypes.CDLL) -> None:
        def brief(name: str, result: Any, *parameters: Any) -> Any:
            return ctypes.PYFUNCTYPE(result, *parameters)((name, library))

        self.new_team = brief("new_team", c_int, c_void_p, c_int, c_void_p)
        self.new_queue = brief("new_queue", c_void_p, c_void_p)
        self.drop_queue = brief("drop_queue", None, c_void_p)
        self.copy = brief("enqueue_copy", c_int, c_void_p, c_void_p, c_void_p, c_size_t)
        self.fill = brief("enqueue_fill", c_int, c_void_p, c_void_p, c_char_p, c_size_t)
        self.launch = brief("enqueue_launch", c_int, c_void_p, c_void_p, c_char_p)
        self.marker = brief("enqueue_marker", c_int, c_void_p, c_void_p)
        self.new_event = brief("new_event", c_void_p, c_void_p)
        self.drop_event = brief("drop_event", None, c_void_p)
        self.event_seconds = brief("event_seconds", c_double, c_void_p)
        self.event_status = brief("event_status", c_int, c_void_p)
        waiting = ctypes.CFUNCTYPE(c_int, c_void_p, c_double)
        self.await_event = waiting(("await_event", library))
        self.await_queue = waiting(("await_queue", library))


_loaded: list[_Native] = []  # the first serves every backend, even if two threads load at once


class _OnDrop(partial[None]):
    """A finalizer with no Python code in it, where a Ctrl-C would be swallowed."""

    __del__ = partial.__call__


def _owner_of(address: int, drop: Callable[[int], None]) -> object:
    """The collector cannot see into a NumPy array, so in a cycle it outlasts users' finalizers."""
    owner = np.empty(1, object)
    owner[0] = _OnDrop(drop, address)
    return owner


@cache
def _team(native: _Native, cpus: tuple[int, ...]) -> c_void_p:
    team = c_void_p()
    if error := native.new_team((c_int * len(cpus))(*cpus), len(cpus), ctypes.byref(team)):
        raise BackendError(
            f"cannot start a thread on each of the CPUs {cpus}: {os.strerror(error)}"
        )
    return team


def _is_done(status: int) -> bool:
    if status > 0:
        raise DeviceLostError(f"a kernel got no memory to run in: {os.strerror(status)}")
    return status == 0


class Event:
    def __init__(self, native: _Native, address: int) -> None:
        self._native, self.address = native, address
        self._owner = _owner_of(address, native.drop_event)

    def is_done(self) -> bool:
        return _is_done(self._native.event_status(self.address))

    def wait(self, seconds: float) -> bool:
        return _is_done(self._native.await_event(self.address, min(seconds, _LONGEST_WAIT_SECONDS)))

    def seconds(self) -> float:
        """When a timed event was reached."""
        return float(self._native.event_seconds(self.address))


class Queue:
    def __init__(self, cpus: tuple[int, ...], compiler: Compiler) -> None:
        if not _loaded:
            _loaded.append(_Native(load_threads(compiler)))
        self.native = _loaded[0]
        self.address = self.native.new_queue(_team(self.native, cpus))
        if not self.address:
            raise OutOfMemoryError(_NO_MEMORY)
        self._owner = _owner_of(self.address, self.native.drop_queue)

    def copy(self, dst: int, src: int, nbytes: int) -> None:
        self._enqueue(self.native.copy, dst, src, nbytes)

    def fill(self, dst: int, pattern: bytes, nbytes: int) -> None:
        self._enqueue(self.native.fill, dst, bytes(pattern) * (16 // len(pattern)), nbytes)

    def wait_for(self, event: Event) -> None:
        self._enqueue(self.native.marker, event.address)

    def record(self, timed: bool) -> Event:
        if timed:
            self._enqueue(self.native.marker, None)
        return Event(self.native, self.native.new_event(self.address))

    def drain(self) -> bool:
        return _is_done(self.native.await_queue(self.address, _DRAIN_SECONDS))

    def _enqueue(self, function: Callable[..., int], *arguments: object) -> None:
        if function(self.address, *arguments):
            raise OutOfMemoryError(_NO_MEMORY)
