cimport cython

from hetero._memory.allocation cimport Allocation, Region, address_t
from hetero._memory.views cimport locate
from hetero._memory.window cimport select

cdef bint _IS_COMPILED
cdef object _NOTHING


@cython.final
cdef class Array(Region):
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef bint _read_only
    cdef object _owner, _on_drop
    cdef object __weakref__

    @cython.locals(view=Array)
    cpdef Array _view(self, address_t offset, address_t nbytes, tuple shape, object dtype)


@cython.locals(array=Array)
cdef Array _blank_array(Allocation allocation, tuple shape, object dtype)

@cython.locals(array=Array)
cpdef Array new_array(Allocation allocation, tuple shape, object dtype)

@cython.locals(array=Array)
cpdef Array borrowed_array(
    Allocation allocation, address_t ptr, address_t nbytes, tuple shape, object dtype,
    bint read_only, object owner,
)

cpdef bint is_read_only(Array array) noexcept
cpdef Array first_bytes(Array array, address_t nbytes)

@cython.locals(owner=Array)
cpdef cede(Array array, object make_owner)
