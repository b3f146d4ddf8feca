cimport cython

from hetero._memory.allocation cimport Region
from hetero._memory.array cimport Array, is_read_only
from hetero._memory.window cimport Span, Window, new_span, span_of
from hetero._queues.submitter cimport Submitter
from hetero._queues.transfer cimport can_use

cdef dict _plans


cdef object _plan_for(Submitter queue, Span dst, Span src, bint fills)
cpdef copy_strided(Submitter queue, Span dst, Span src)
cpdef bint fill_strided(Submitter queue, Span dst, bytes pattern) except -1
cpdef Span packed_like(Span model, Region region)

@cython.locals(target=Span, source=Span, is_apart=bint)
cpdef bint copy_if_window(Submitter queue, object dst, object src) except -1

@cython.locals(array=Array)
cdef Span _plain_span(object side)
