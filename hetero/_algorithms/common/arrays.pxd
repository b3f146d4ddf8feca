cimport cython

@cython.locals(itemsize=size_t)
cpdef bint is_usable(view) except -1
cpdef bint overlap(one, other) except -1
