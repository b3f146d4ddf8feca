cimport cython
from libc.stdint cimport uintptr_t

ctypedef uintptr_t Handle
ctypedef unsigned int uint


@cython.final
cdef class Context:
    cdef readonly Handle handle
    cdef readonly tuple spare_events
    cdef public bint prints


@cython.final
cdef class Stream:
    cdef readonly Context context
    cdef readonly Handle handle
    cdef readonly object root


cdef void* find(str function) except NULL
cdef bint enter(Handle context) noexcept nogil
cdef void leave(bint pushed) noexcept nogil
cdef int check(int status, str function) except -1
