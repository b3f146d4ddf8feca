cimport cython
from libc.stdint cimport int64_t


cdef class Arguments:
    cdef readonly bytearray block
    cdef public list pointers


cdef class Operation:
    cdef readonly object name, category
    cdef readonly int64_t count

    cpdef enqueue(self, object queue, Arguments arguments)


cdef class Steps(Operation):
    cdef list _steps

    @cython.locals(operation=Operation, packed=Arguments)
    cpdef enqueue(self, object queue, Arguments arguments)
