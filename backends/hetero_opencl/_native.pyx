# cython: auto_pickle=False
"""The compiled twin of `_native.py`. It needs no OpenCL headers or library to build."""

import ctypes

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_GET_SIZE
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from hetero_opencl import _api, _plain, _symbols

cdef extern from "<sched.h>" nogil:
    int sched_yield()

ctypedef int (*set_value_t)(void *, unsigned, size_t, const void *) noexcept nogil
ctypedef int (*set_pointer_t)(void *, unsigned, const void *) noexcept nogil
ctypedef int (*enqueue_kernel_t)(
    void *, void *, unsigned, size_t *, size_t *, size_t *, unsigned, void *, void *
) noexcept nogil
ctypedef int (*enqueue_marker_t)(void *, unsigned, void *, void **) noexcept nogil
ctypedef int (*event_info_t)(void *, unsigned, size_t, void *, size_t *) noexcept nogil
ctypedef int (*set_user_event_t)(void *, int) noexcept nogil
ctypedef int (*unary_t)(void *) noexcept nogil


cdef void *address_of(function) except? NULL:
    if function is None:  # the loader lacks it, so nothing leads to a call
        return NULL
    return <void *><size_t>ctypes.cast(function, ctypes.c_void_p).value


cdef set_value_t set_value = <set_value_t>address_of(_symbols.set_value)
cdef set_pointer_t set_pointer = <set_pointer_t>address_of(_symbols.set_pointer)
cdef enqueue_kernel_t enqueue_kernel = <enqueue_kernel_t>address_of(_symbols.enqueue_kernel)
cdef set_user_event_t set_user_event = <set_user_event_t>address_of(_symbols.set_user_event)
cdef enqueue_marker_t enqueue_marker = <enqueue_marker_t>address_of(_symbols.enqueue_marker)
cdef event_info_t event_info = <event_info_t>address_of(_symbols.event_info)
cdef unary_t flush = <unary_t>address_of(_symbols.flush)
cdef unary_t release_event = <unary_t>address_of(_symbols.release_event)

cdef unsigned EXECUTION_STATUS = 0x11D3
cdef Py_ssize_t MAX_CHOICES = 256
cdef double DRAIN_SECONDS = 200e-6

cdef enum:
    IS_POINTER, IS_VALUE, IS_LOCAL, IS_BUFFER, IS_OFFSET  # as in _plain.py

cdef unsigned OFFSET_BITS = _plain.OFFSET_BITS

cdef struct Argument:
    int kind
    size_t offset, size
    size_t part  # for IS_BUFFER and IS_OFFSET, what the driver is given

cdef struct Part:
    size_t offset[3]
    size_t size[3]
    size_t group[3]
    void *kernel
    void *event


cdef inline void *pointer_at(char *place) noexcept nogil:
    return (<void **>place)[0]


@cython.final
cdef class Launch:
    cdef Argument *arguments
    cdef Part *parts
    cdef unsigned argument_count, part_count, dimensions
    cdef size_t block_size
    cdef list choosers, first_events
    cdef tuple chosen_for  # the nulls that the parts' kernels are for, or None
    cdef bint flushes, always_asks
    cdef object buffers

    def __cinit__(
        self, parts, arguments, unsigned dimensions, list first_events, flushes, always_asks,
        buffers,
    ):
        cdef unsigned index
        self.first_events = first_events
        self.flushes, self.always_asks = flushes, always_asks
        self.dimensions, self.buffers = dimensions, buffers
        self.argument_count, self.part_count = len(arguments), len(parts)
        self.arguments = <Argument *>PyMem_Malloc(self.argument_count * sizeof(Argument))
        self.parts = <Part *>PyMem_Malloc(self.part_count * sizeof(Part))
        if self.arguments == NULL or self.parts == NULL:
            raise MemoryError
        for index, (kind, offset, size) in enumerate(arguments):
            self.arguments[index] = Argument(kind, offset, size, 0)
            if kind != IS_LOCAL:
                self.block_size = max(self.block_size, offset + size)
        self.choosers = []
        for index, ((offset, size, group), kernel_for) in enumerate(parts):
            self.parts[index].offset = offset
            self.parts[index].size = size
            self.parts[index].group = group
            self.choosers.append(kernel_for)

    def __dealloc__(self):
        PyMem_Free(self.arguments)
        PyMem_Free(self.parts)

    def enqueue(self, size_t queue, bytearray block not None, /):
        self.run(<void *>queue, block)

    cdef int run(self, void *queue, bytearray block) except -1:
        cdef char *values = PyByteArray_AS_STRING(block)
        cdef int status
        cdef unsigned index
        cdef bint is_first = self.first_events is not None
        if <size_t>PyByteArray_GET_SIZE(block) < self.block_size:
            raise ValueError("the argument block is too short")
        self.read_addresses(values)
        with nogil:
            status = self.enqueue_parts(queue, values, is_first)
        if status:
            _api.check(status, "a kernel launch")
        if is_first:
            for index in range(self.part_count):
                self.first_events.append((<size_t>queue, <size_t>self.parts[index].event))
            self.first_events = None
        return 0

    cdef int read_addresses(self, char *values) except -1:
        """Finds the buffers, and the kernels for the pointers that are null."""
        cdef unsigned index
        cdef size_t address
        cdef Argument *argument
        cdef tuple nulls = ()
        for index in range(self.argument_count):
            argument = &self.arguments[index]
            if argument.kind == IS_VALUE or argument.kind == IS_LOCAL:
                continue
            address = <size_t>pointer_at(values + argument.offset)
            if argument.kind == IS_OFFSET:
                argument.part = address & ((<size_t>1 << OFFSET_BITS) - 1)
            elif argument.kind == IS_BUFFER:
                argument.part = self.buffers[address >> OFFSET_BITS] if address else 0
            elif not address:
                nulls += (index,)
        if self.always_asks or (nulls is not self.chosen_for and nulls != self.chosen_for):
            self.chosen_for = None
            for index in range(self.part_count):
                self.parts[index].kernel = <void *><size_t>self.choosers[index](nulls)
            self.chosen_for = nulls
        return 0

    cdef int set_arguments(self, void *kernel, char *values) noexcept nogil:
        cdef unsigned index
        cdef int status
        cdef Argument *argument
        for index in range(self.argument_count):
            argument = &self.arguments[index]
            if argument.kind == IS_VALUE:
                status = set_value(kernel, index, argument.size, values + argument.offset)
            elif argument.kind == IS_BUFFER or argument.kind == IS_OFFSET:
                status = set_value(kernel, index, argument.size, &argument.part)
            elif argument.kind == IS_POINTER and pointer_at(values + argument.offset) != NULL:
                status = set_pointer(kernel, index, pointer_at(values + argument.offset))
            else:
                status = set_value(kernel, index, argument.size, NULL)
            if status:
                return status
        return 0

    cdef int enqueue_parts(self, void *queue, char *values, bint wants_events) noexcept nogil:
        cdef unsigned index
        cdef int status = 0
        cdef Part *part
        for index in range(self.part_count):
            part = &self.parts[index]
            if index == 0 or part.kernel != self.parts[index - 1].kernel:
                status = self.set_arguments(part.kernel, values)
            if status == 0:
                status = enqueue_kernel(
                    queue, part.kernel, self.dimensions, part.offset, part.size, part.group,
                    0, NULL, &part.event if wants_events else <void **>NULL,
                )
            if status:
                return status
        return flush(queue) if self.flushes else 0


@cython.final
cdef class LaunchByQueue:
    cdef object choose
    cdef dict choices

    def __cinit__(self, choose):
        self.choose = choose
        self.choices = {}

    def enqueue(self, queue, bytearray block not None, /):
        cdef tuple choice = self.choices.get(queue)
        if choice is None or not <set>choice[1]:
            if len(self.choices) >= MAX_CHOICES:
                self.choices.clear()
            choice = self.choices[queue] = self.choose(queue)
        (<Launch?>choice[0]).run(<void *><size_t>queue, block)


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


def drain(size_t queue, /):
    """Any error gives False, and the wait that follows then reports it."""
    cdef void *event
    cdef int status = 1
    cdef double deadline
    with nogil:
        if enqueue_marker(<void *>queue, 0, NULL, &event) == 0:
            flush(<void *>queue)
            deadline = now() + DRAIN_SECONDS
            while event_info(event, EXECUTION_STATUS, sizeof(status), &status, NULL) == 0:
                if status <= 0 or now() > deadline:
                    break
                sched_yield()
            release_event(event)
    return status == 0


cdef void complete(void *event, int status, void *user_event) noexcept nogil:
    set_user_event(user_event, status)
    release_event(user_event)


def completion_callback():
    return <size_t><void *>complete
