cimport cython


@cython.final
cdef class Lock:
    cdef unsigned long _owner
    cdef Py_ssize_t _depth, _waiters
    cdef bint _gate_is_closed
    cdef object _gate
    cdef object __weakref__

    cpdef bint acquire(self, bint blocking=*) except -1
    cpdef release(self)
    cdef int _wait(self) except -1
