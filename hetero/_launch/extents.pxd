cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Extents:
    cdef Py_ssize_t dimensions
    cdef int64_t x, y, z

    @cython.locals(entries=tuple)
    cdef int read(self, value, int64_t filler, str what) except -1
    cdef tuple triple(self)


cdef int64_t _count(object value, str what) except -1
