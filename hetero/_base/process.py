"""Whether this process and thread may call a driver, which a fork or the exit forbids."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from hetero._base.errors import BackendError
from hetero._base.lock import Lock

FORK_ADVICE = (
    "this process was forked after its parent used hetero, and drivers do not survive "
    "a fork: start it with 'spawn', as in multiprocessing.get_context('spawn')"
)

driver_calls: list[None] = []
"""One entry for each driver call in progress; a list, since appending and popping are atomic."""

_locks: WeakSet[Any] = WeakSet()
_drivers_touched = False
_forked = False
_exiting_thread: int | None = None


def new_lock() -> Lock:
    """A lock that a forked child finds free, since the thread that held it is not there.

    It is re-entrant because the collector can run a user's finalizer, which may call hetero,
    anywhere.
    """
    lock = Lock()
    _locks.add(lock)
    return lock


def is_forked() -> bool:
    """Whether this process has inherited drivers, which do not work in it."""
    return _forked


def check_process() -> None:
    """Raises unless this process and thread may call a driver."""
    global _drivers_touched
    if _forked:
        raise BackendError(FORK_ADVICE)
    _end_thread_if_exiting()
    _drivers_touched = True


def _end_thread_if_exiting() -> None:
    if _exiting_thread is not None and _exiting_thread != threading.get_ident():
        raise SystemExit  # ends a daemon thread silently, before the drivers are torn down


@contextmanager
def native_call() -> Iterator[None]:
    """Holds off the exit, which would tear a native library down under the calling thread."""
    try:
        driver_calls.append(None)  # inside, since Ctrl-C can strike as any call returns
        _end_thread_if_exiting()
        yield
    finally:
        driver_calls.pop()


def begin_exit() -> bool:
    """Leaves the drivers to this thread alone. False in a forked child, where they are dead."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    return not _forked


def _after_fork_in_child() -> None:
    global _forked
    _forked = _drivers_touched
    driver_calls.clear()
    for lock in _locks:
        lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
