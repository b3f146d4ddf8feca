cimport cython

from hetero._driver.operation cimport Arguments
from hetero._launch.grid cimport Shape
from hetero._memory.allocation cimport Region


@cython.final
@cython.trashcan(True)
cdef class Access:
    cdef readonly Region region
    cdef readonly bint writes
    cdef readonly Access following


@cython.final
cdef class Command(Arguments):
    cdef unsigned char[::1] bytes8
    cdef unsigned short[::1] words16
    cdef unsigned int[::1] words32
    cdef unsigned long long[::1] words64
    cdef float[::1] reals32
    cdef double[::1] reals64
    cdef Access first, vacant
    cdef Shape shape
    cdef public bint is_ordered
    cdef readonly dict afterwards
    cdef readonly object queue, context, hardware

    cpdef touch(self, Region region, bint writes)
    @cython.locals(access=Access)
    cpdef clear(self)
