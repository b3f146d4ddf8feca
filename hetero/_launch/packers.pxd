cimport cython

from hetero._memory.addresses cimport find_allocation
from hetero._memory.allocation cimport Allocation, Region, address_t, allocation_of, whole
from hetero._memory.array cimport Array, is_read_only
from hetero._memory.window cimport Span
from hetero._launch.command cimport Command

cdef double _FLOAT_OVERFLOW, _INFINITY
cdef dict _borrowers


@cython.final
cdef class Local:
    cdef readonly object count


@cython.final
cdef class ReadOnly:
    cdef readonly object array


cdef class Packer:
    cdef readonly object ctype
    cdef readonly Py_ssize_t offset, size
    cdef Packer following

    cpdef pack(self, object value, Command command)


cdef class IntegerPacker(Packer):
    cdef object _lowest, _highest, _modulus

    @cython.locals(bits=cython.ulonglong)
    cpdef pack(self, object value, Command command)


cdef class RealPacker(Packer):
    @cython.locals(real=cython.double)
    cpdef pack(self, object value, Command command)


cdef class LocalPacker(Packer):
    cpdef pack(self, object value, Command command)


cdef class PointerPacker(Packer):
    cdef bint _writes, _any_dtype
    cdef address_t _alignment_mask, _multiple
    cdef object _accepted

    @cython.locals(
        array=Array, span=Span, region=Region, allocation=Allocation, address=address_t, writes=bint
    )
    cpdef pack(self, object value, Command command)
    @cython.final
    cdef int _put(self, Region region, address_t address, bint writes, Command command) except -1
    cdef int _check_array(self, Array array) except -1
