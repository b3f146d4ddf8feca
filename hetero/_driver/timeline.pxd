cimport cython
from libc.stdint cimport int64_t

from hetero._base.lock cimport Lock
from hetero._driver.operation cimport Operation

cdef list _driver_calls


@cython.final
cdef class Marker:
    cdef readonly int64_t serial
    cdef readonly object event
    cdef readonly list held
    cdef object _on_drop


@cython.final
cdef class Timeline:
    cdef readonly object hardware, device_id, handle
    cdef readonly Lock lock
    cdef object _owned, _backend, _native_handle
    cdef public bint halted, exposed
    cdef readonly int64_t submitted, completed, marked, next_checkpoint
    cdef int64_t _checkpoint_step, _last_checkpoint
    cdef list _held, _dead_events
    cdef object _last_held, _markers
    cdef dict _followed
    cdef object __weakref__

    cpdef native_handle(self)
    cpdef int64_t advance(self, Operation operation, int64_t count) except -1
    cpdef Marker new_marker(self, bint timed)
    cpdef link(self, object waiter, object awaited)
    cdef object _new_event(self, object queue, bint timed)
    cpdef Marker mark(self, bint timed=*)
    @cython.locals(marker=Marker, covering=Marker)
    cdef Marker _marker_for(self, int64_t serial)
    @cython.locals(marker=Marker)
    cdef int _complete(self, int64_t serial) except -1
    @cython.locals(marker=Marker)
    cpdef bint has_reached(self, int64_t serial) except -1
    cpdef bint follows(self, Timeline other, int64_t serial) except -1
    @cython.locals(marker=Marker)
    cpdef follow(self, Timeline other, int64_t serial)
    @cython.locals(marker=Marker)
    cpdef wait(self, int64_t serial, object timeout=*)
    cdef bint _drain(self, object queue) except -1
    cpdef finish(self, object timeout)
    @cython.locals(behind=int64_t)
    cpdef checkpoint(self)
