cimport cython
from libc.stdint cimport int64_t

from hetero._memory.allocation cimport Region, address_t, allocation_of, place
from hetero._memory.views cimport cut, reach


@cython.final
cdef class Span(Region):
    cdef readonly object owner
    cdef readonly tuple shape, strides
    cdef readonly int64_t itemsize


@cython.locals(span=Span, nbytes=address_t)
cpdef Span new_span(Region owner, address_t ptr, tuple shape, tuple strides, int64_t itemsize)


@cython.final
cdef class Window:
    cdef readonly object dtype
    cdef Span _span
    cdef object __weakref__


cpdef Span span_of(Window window)

@cython.locals(
    window=Window, itemsize=int64_t, offset=int64_t, count=int64_t, shape=tuple, strides=tuple
)
cpdef object select(object array, address_t ptr, tuple extents, tuple steps, object index)
