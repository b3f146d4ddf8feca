cimport cython
from libc.stdint cimport int64_t


@cython.locals(
    entries=tuple, shape=list, axis=Py_ssize_t, offset=int64_t, stride=int64_t, extent=int64_t,
    start=int64_t, stop=int64_t, length=int64_t, part=int64_t, covers_several=bint, broken=bint,
)
cpdef tuple locate(tuple extents, int64_t itemsize, int64_t nbytes, object key)

@cython.locals(entries=tuple, place=Py_ssize_t)
cdef tuple _leading_entries(tuple extents, object key)
@cython.locals(is_plain=bint, start=object, stop=object)
cdef (int64_t, int64_t) _span(slice entry, object extent) except *
cdef object _position(object entry, object extent)
