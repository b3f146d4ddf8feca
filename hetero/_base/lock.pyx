"""A re-entrant lock that makes no system or library call unless two threads want it.

Compiled code keeps the GIL until it blocks, so plain fields are enough to take a free lock. The
first thread that finds it taken closes a real lock, the gate, for the owner to open.
"""

cimport cython

import threading


cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()


@cython.final
cdef class Lock:
    def __init__(self):
        self._gate = threading.Lock()

    cpdef bint acquire(self, bint blocking=True) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if self._depth and self._owner == thread:
            self._depth += 1
            return True
        # Passing the waiters would starve them: they get the GIL only while the lock is held.
        if self._depth or self._waiters:
            if not blocking:
                return False
            self._wait()
        self._owner = thread
        self._depth = 1
        return True

    cdef int _wait(self) except -1:
        if self._depth and not self._gate_is_closed:
            self._gate_is_closed = True
            self._gate.acquire()  # open and unwanted, so this does not block
        self._waiters += 1
        try:
            self._gate.acquire()
        finally:
            self._waiters -= 1
        self._gate_is_closed = True
        return 0

    cpdef release(self):
        if not self._depth or self._owner != PyThread_get_thread_ident():
            raise RuntimeError("cannot release un-acquired lock")
        self._depth -= 1
        if not self._depth and self._gate_is_closed:
            self._gate_is_closed = False
            self._gate.release()

    def _at_fork_reinit(self):
        """As the standard library's locks have it."""
        self._depth = self._waiters = self._gate_is_closed = 0
        self._gate = threading.Lock()

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()
