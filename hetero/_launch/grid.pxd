cpdef tuple as_extents(object value, str what)
cdef tuple _padded(tuple extents, object filler)
cdef int _check_group(
    object signature, object size, object group, object limits, object most, object dimensions
) except -1
