cimport cython

from hetero._algorithms.common.arrays cimport is_usable, overlap

cdef tuple _NUMBERS

@cython.locals(form=list, arguments=list)
cpdef tuple read_operands(queue, dict operands, out)
