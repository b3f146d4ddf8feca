cimport cython

from hetero._driver.operation cimport Arguments, Operation
from hetero._memory.addresses cimport find_allocation
from hetero._memory.allocation cimport Allocation, Region, address_t, allocation_of
from hetero._memory.array cimport Array, is_read_only
from hetero._queues.submitter cimport Submitter

cdef object _ndarray, _BYTE


cdef class Copy(Operation):
    cdef object backend, keep
    cdef address_t dst, src, nbytes

    cpdef enqueue(self, object queue, Arguments arguments)


@cython.locals(copy=Copy)
cdef Copy _new_copy(
    Submitter queue, str name, address_t dst, address_t src, address_t nbytes, object keep
)

@cython.locals(allocation=Allocation)
cpdef bint can_use(Submitter queue, Region region) except -1
cpdef bint shapes_clash(tuple one, tuple other) except -1
cpdef copy_within(Submitter queue, Region dst, Region src)

@cython.locals(home=Submitter)
cpdef Array new_stage(Submitter queue, address_t nbytes)
cpdef send(Submitter queue, Region dst, Region stage)
cpdef fetch(Submitter queue, Region stage, Region src)

@cython.locals(stage=Array)
cpdef upload_whole(Submitter queue, Region dst, object host)

@cython.locals(stage=Array)
cpdef download_whole(Submitter queue, object host, Region src)

@cython.locals(target=Array, source=Array)
cpdef bint copy_if_plain(Submitter queue, object dst, object src) except -1
cdef bint _is_plain_pair(Submitter queue, Array array, object host) except -1
