cimport cython
from libc.stdint cimport int64_t


@cython.locals(
    entries=tuple, shape=list, axis=Py_ssize_t, offset=int64_t, stride=int64_t, extent=int64_t,
    start=int64_t, step=int64_t, length=int64_t, part=int64_t, covers_several=bint,
)
cpdef tuple locate(tuple extents, int64_t itemsize, int64_t nbytes, object key)

@cython.locals(
    entries=tuple, shape=list, strides=list, axis=Py_ssize_t, offset=int64_t, count=int64_t,
    packed=int64_t, stride=int64_t, extent=int64_t, start=int64_t, step=int64_t, length=int64_t,
)
cpdef tuple cut(tuple extents, tuple steps, int64_t itemsize, object key)

@cython.locals(axis=Py_ssize_t, nbytes=int64_t, extent=int64_t, stride=int64_t)
cpdef int64_t reach(tuple shape, tuple strides, int64_t itemsize) except -1

@cython.locals(entries=tuple, place=Py_ssize_t)
cdef tuple _leading_entries(tuple extents, object key)
@cython.locals(is_plain=bint, start=object, stop=object, step=object, length=object)
cdef (int64_t, int64_t, int64_t) _steps(slice entry, object extent) except *
cdef object _position(object entry, object extent)
