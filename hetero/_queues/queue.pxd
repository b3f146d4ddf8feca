from hetero._queues.submitter cimport Submitter
from hetero._queues.transfer cimport copy_if_plain


cdef class _QueueBase:
    cdef readonly object device, context
    cdef readonly bint auto_order
    cdef Submitter _submitter


cpdef Submitter submitter_of(_QueueBase queue)
