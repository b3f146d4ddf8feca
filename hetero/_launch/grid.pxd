cimport cython
from libc.stdint cimport int64_t

from hetero._launch.extents cimport Extents

cdef double _MAX_WORK_ITEMS
cdef int64_t _MAX_SIZE, _PREFERRED_GROUP_SIZE, _LANES


@cython.final
cdef class Shape:
    cdef Extents size, group, offset
    cdef list local_arguments
    cdef int64_t local_bytes
    cdef bint is_resizable

    @cython.locals(is_alike=bint)
    cdef bint shares_launcher(self, Shape other) except -1
    cdef tuple key(self)
    @cython.locals(shape=Shape)
    cdef Shape copy(self)
    cdef object grid(self)


@cython.final
cdef class GridRules:
    cdef Extents _required, _limits, _resizable_up_to
    cdef bint _uses_group
    cdef int64_t _max_group_size

    @cython.locals(is_zero=bint, items=cython.double)
    cdef int read(self, Shape shape, size, group, offset, local_bytes) except -1
    @cython.locals(required=Extents)
    cdef int _require_group(self, Extents group) except -1
    @cython.locals(items=cython.double)
    cdef int _check_group(self, Extents group, Extents size) except -1
    @cython.locals(room=int64_t)
    cdef void _choose_group(self, Extents group, Extents size) noexcept


cdef int _read_like(Extents extents, value, int64_t filler, str what, Extents size) except -1

@cython.locals(room=int64_t)
cdef int _check_offset(Extents offset, Extents size) except -1

@cython.locals(most=int64_t, step=int64_t, part=int64_t)
cdef int64_t _greatest_part(int64_t extent, int64_t room, int64_t limit) noexcept

cdef double _volume(Extents extents) noexcept
cdef bint _fits(Extents extents, Extents limit) noexcept
cdef bint _equal(Extents one, Extents other) noexcept
cdef void _assign(Extents target, Extents source) noexcept
