cimport cython
from libc.stdint cimport int64_t, uint64_t

from hetero._driver.timeline cimport Timeline

ctypedef uint64_t address_t

cdef Py_ssize_t _FEW_USES


@cython.final
cdef class Use:
    cdef Timeline timeline
    cdef address_t start, end
    cdef int64_t last, written


@cython.final
cdef class Allocation:
    cdef readonly address_t address, nbytes
    cdef readonly object kind, device, context, hardware
    cdef readonly bint live, device_only
    cdef public bint raw
    cdef public list uses
    cdef public object token
    cdef readonly object slab
    cdef object _dropped, __weakref__
    cdef Py_ssize_t slot

    cpdef drop(self)
    @cython.locals(use=Use, own=Use, needed=int64_t, count=Py_ssize_t, overlapping=Py_ssize_t)
    cdef int note(
        self, Timeline timeline, int64_t serial, address_t start, address_t end, bint writes,
        bint ordered,
    ) except -1
    @cython.locals(use=Use, needed=int64_t)
    cpdef dict conflicts(self, address_t start, address_t end, bint writes)
    @cython.locals(use=Use)
    cpdef list last_writes(self)
    @cython.locals(use=Use)
    cpdef list users(self)
    @cython.locals(use=Use)
    cpdef bint is_idle(self, bint ask) except -1


@cython.locals(allocation=Allocation)
cpdef Allocation new_allocation(
    address_t address, address_t nbytes, object kind, object device, object context,
    object hardware, object dropped,
)

@cython.locals(use=Use, previous=Use, kept=list, gaps=list, index=Py_ssize_t)
cdef list _compacted(list uses, Timeline current)


cdef class Region:
    cdef Allocation _allocation
    cdef readonly address_t ptr, nbytes


cpdef place(Region region, Allocation allocation, address_t ptr, address_t nbytes)
cpdef Allocation allocation_of(Region region)
cpdef Region whole(Allocation allocation)

@cython.locals(use=Use, index=Py_ssize_t, is_within=bint)
cdef int _forget_covered(list uses, Use write) except -1

@cython.locals(uses=list, start=address_t, end=address_t, use=Use)
cpdef int note_use(
    Region region, bint writes, Timeline timeline, int64_t serial, bint ordered
) except -1
