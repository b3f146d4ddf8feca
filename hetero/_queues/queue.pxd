from hetero._launch.binding cimport checked_twin
from hetero._queues.strided cimport copy_if_window
from hetero._queues.submitter cimport Submitter
from hetero._queues.transfer cimport copy_if_plain


cdef class _QueueBase:
    cdef Submitter _submitter


cpdef Submitter submitter_of(_QueueBase queue)
