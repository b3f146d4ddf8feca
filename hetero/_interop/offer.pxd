cimport cython
from libc.stdint cimport uint64_t


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Offer:
    cdef readonly uint64_t address, nbytes
    cdef readonly tuple shape
    cdef readonly object dtype, keep, device_id
    cdef public bint read_only
    cdef public object strides, stream


@cython.locals(offer=Offer)
cpdef Offer new_offer(uint64_t address, uint64_t nbytes, tuple shape, object dtype, object keep)
