# cython: auto_pickle=False, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True
"""The compiled form of _launch.py."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from hetero_cuda._native cimport Handle, Stream, check, enter, find, leave, uint
from hetero_cuda._threads cimport choose_threads

from array import array

cdef enum:
    END, BUFFER_POINTER, BUFFER_SIZE

cdef enum:
    LEGACY_STREAM = 1
    STACK_BYTES = 512  # a page or more would have to be probed at each call

cdef struct LaunchConfig:
    uint blocks[3]
    uint threads[3]
    uint shared_bytes
    Handle stream
    void* attributes
    uint attribute_count

cdef struct Record:  # hetero_launch, in _opencl_c.hpp
    uint64_t first_id[3]
    uint64_t first_group[3]
    uint64_t size[3]
    uint64_t groups[3]
    uint64_t offset[3]
    uint count[3]
    uint dimensions

ctypedef int (*LaunchKernel)(LaunchConfig*, Handle, void**, void**) noexcept nogil

cdef LaunchKernel cuLaunchKernelEx  # slightly quicker than cuLaunchKernel


@cython.final
@cython.no_gc
cdef class Launch:
    cdef Handle kernel
    cdef size_t nbytes
    cdef Py_ssize_t size_offset, record_offset
    cdef const uint[::1] moves
    cdef uint free_threads  # 0 if the group is given
    cdef uint64_t first[3]
    cdef uint64_t most[3]
    cdef bytes local_offsets
    cdef LaunchConfig config  # this and the record are for the last size
    cdef Record record

    def __init__(self, code, grid, uint shared_bytes, bytes local_offsets not None, first, most):
        global cuLaunchKernelEx
        if cuLaunchKernelEx == NULL:
            cuLaunchKernelEx = <LaunchKernel>find("cuLaunchKernelEx")
        self.kernel, self.nbytes = code.kernel, code.nbytes
        self.size_offset, self.record_offset = code.size_offset, code.record_offset
        self.moves = array("I", [number for move in code.moves for number in move])
        self.free_threads = 0 if grid.group else code.free_threads
        self.first = first
        self.most = most
        self.local_offsets = local_offsets
        if grid.group:
            self.config.threads = grid.group
        self.config.shared_bytes = shared_bytes
        self.record.offset = grid.offset
        self.record.dimensions = grid.dimensions

    cdef void resize(self, uint64_t* size) noexcept:
        cdef uint* threads = self.config.threads
        cdef uint64_t count, groups, blocks
        cdef int axis
        if self.free_threads:
            threads[0], threads[1], threads[2] = choose_threads(
                size[0], size[1], size[2], self.free_threads
            )
        for axis in range(3):
            groups = blocks = (size[axis] + threads[axis] - 1) // threads[axis]
            count = min(size[axis] - self.first[axis], self.most[axis])
            if count != size[axis]:
                blocks = (count + threads[axis] - 1) // threads[axis]
                self.record.first_group[axis] = self.first[axis] // threads[axis]
            self.config.blocks[axis] = blocks
            self.record.first_id[axis] = self.first[axis] + self.record.offset[axis]
            self.record.size[axis] = size[axis]
            self.record.groups[axis] = groups
            self.record.count[axis] = <uint>count

    def enqueue(self, Stream stream not None, bytearray block not None, /):
        cdef char on_stack[STACK_BYTES]
        cdef char* parameters = on_stack
        if self.nbytes > STACK_BYTES:
            on_heap = bytearray(self.nbytes)
            parameters = PyByteArray_AS_STRING(on_heap)
        cdef char* given = PyByteArray_AS_STRING(block)
        cdef uint64_t* size = <uint64_t*>(given + self.size_offset)
        cdef uint64_t* last = self.record.size
        cdef Py_ssize_t i
        if size[0] != last[0] or size[1] != last[1] or size[2] != last[2]:
            self.resize(size)
        for i in range(0, self.moves.shape[0], 3):
            memcpy(parameters + self.moves[i + 1], given + self.moves[i], self.moves[i + 2])
        cdef char* hidden = parameters + self.record_offset
        if self.record_offset >= 0:
            memcpy(hidden, &self.record, sizeof(Record))
            if self.local_offsets:
                memcpy(hidden + sizeof(Record), <char*>self.local_offsets, len(self.local_offsets))
        cdef void** extra = [
            <void*>BUFFER_POINTER, parameters, <void*>BUFFER_SIZE, &self.nbytes, <void*>END
        ]
        cdef LaunchConfig config = self.config
        config.stream = stream.handle
        # A kernel takes its context from the stream, and only the default stream has none.
        cdef bint pushed = stream.handle == LEGACY_STREAM and enter(stream.context.handle)
        cdef int status
        with nogil:
            status = cuLaunchKernelEx(&config, self.kernel, NULL, extra if self.nbytes else NULL)
        if pushed:
            leave(pushed)
        if status:
            check(status, "cuLaunchKernel")
