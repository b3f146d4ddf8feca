cimport cython
from libc.stdint cimport uint64_t

from hetero._interop.libraries cimport read_plain
from hetero._interop.offer cimport Offer
from hetero._interop.streams cimport Bridge
from hetero._memory.addresses cimport find_allocation
from hetero._memory.allocation cimport Allocation, address_t, new_allocation
from hetero._memory.array cimport Array, borrowed_array
from hetero._queues.submitter cimport Submitter

cdef dict _borrowers, _gathering
cdef object _DEVICE
cdef uint64_t _SMALL_BYTES


@cython.final
cdef class Loans:
    cdef Submitter _queue
    cdef object _debt, _device_id, __weakref__
    cdef dict _by_owner, _owed
    cdef list _records
    cdef Bridge _bridge

    @cython.locals(record=Allocation, bridge=Bridge)
    cdef Array borrow(self, Offer offer, dict afterwards)
    @cython.locals(record=Allocation)
    cdef Allocation _take(self, Offer offer)
    cdef _owe(self, Offer offer)
    @cython.locals(record=Allocation, queue=Submitter)
    cdef Allocation _foreign_record(self, Offer offer)


@cython.locals(array=Array, offer=Offer, loans=Loans)
cpdef Array as_argument(object obj, Submitter queue, dict afterwards)

@cython.locals(loans=Loans)
cdef Loans _start_gathering(Submitter queue)

cdef bint _holds(Allocation record, Offer offer) noexcept
