cimport cython

from hetero._memory.allocation cimport Allocation, Region, address_t, allocation_of


@cython.final
cdef class Slab:
    cdef readonly address_t address, nbytes, slot_size
    cdef list allocations, free_slots


cdef tuple _table
cdef object _bisect_right, _ADDRESS_LIMIT

@cython.locals(table=tuple, index=Py_ssize_t, slab=Slab, allocation=Allocation, offset=address_t)
cpdef Allocation find_allocation(object address, bint foreign=*)

@cython.locals(slab=Slab)
cpdef list live_allocations()

@cython.locals(allocation=Allocation)
cdef Allocation _resolve(object ptr, object context)

@cython.locals(allocation=Allocation)
cpdef get_pointer_type(ptr, context=*)

@cython.locals(allocation=Allocation)
cpdef get_pointer_device(ptr, context=*)
