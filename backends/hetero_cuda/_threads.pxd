cimport cython
from libc.stdint cimport uint32_t, uint64_t


@cython.locals(x=uint32_t, y=uint32_t)
cpdef (uint32_t, uint32_t, uint32_t) choose_threads(
    uint64_t width, uint64_t height, uint64_t depth, uint32_t limit
) noexcept

cdef uint32_t _grown(uint32_t threads, uint64_t items, uint32_t limit) noexcept
