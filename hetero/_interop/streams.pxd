cimport cython

from hetero._driver.timeline cimport Timeline


@cython.final
cdef class Bridge:
    cdef object stream, key, _foreign
    cdef bint is_needed
    cdef Timeline _timeline

    cpdef follow(self)
