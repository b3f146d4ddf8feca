cimport cython

from hetero._memory.addresses cimport Slab
from hetero._memory.allocation cimport Allocation, address_t, new_allocation
from hetero._base.lock cimport Lock

@cython.locals(step=address_t)
cpdef address_t slot_size_for(address_t nbytes)


@cython.final
cdef class Pool:
    cdef readonly object hardware, kind, pending
    cdef readonly address_t live_allocations, live_bytes, pending_bytes, cached_bytes
    cdef readonly address_t reserved_bytes
    cdef address_t _largest_slot
    cdef Lock _lock
    cdef list _dropped
    cdef dict _open_slabs, _reserved_by_size

    @cython.locals(size=address_t)
    cpdef address_t slot_size(self, address_t nbytes)
    cpdef Allocation take(self, address_t nbytes, object device, object context)
    @cython.locals(slabs=list, slab=Slab, allocation=Allocation, slot=Py_ssize_t)
    cdef Allocation _take(self, address_t nbytes, object device, object context)
    @cython.locals(allocation=Allocation, slab=Slab)
    cdef int _sort_dropped(self) except -1
    @cython.locals(slab=Slab)
    cdef int _recycle(self, Allocation allocation) except -1
    @cython.locals(allocation=Allocation, slab=Slab)
    cpdef reclaim(self, Py_ssize_t patience=*)
    cpdef adopt(self, Slab slab)
    cdef bint _give_up(self, Slab slab) except -1
