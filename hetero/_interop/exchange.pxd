cimport cython

from hetero._interop.offer cimport Offer


@cython.final
cdef class Table:
    cdef void* _functions

    cdef Offer read(self, obj)
