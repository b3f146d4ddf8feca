# cython: auto_pickle=False
"""The compiled form of _native.py. It needs neither CUDA's headers nor cuda-bindings to build."""

cimport cython
from cpython.time cimport perf_counter
from libc.stdint cimport uint8_t, uint16_t, uint64_t, uintptr_t

from hetero_cuda._driver import error_for, function_address

cdef enum:
    NOT_READY = 600
    DISABLE_TIMING = 2
    HOST_MEMORY = 1
    QUERIES_PER_CLOCK_READING = 8

cdef enum:  # of a pointer
    MEMORY_TYPE = 2
    IS_MANAGED = 8
    DEVICE_ORDINAL = 9
    RANGE_START_ADDR = 11
    RANGE_SIZE = 12

ctypedef int (*GetHandle)(Handle*) noexcept nogil
ctypedef int (*UseHandle)(Handle) noexcept nogil
ctypedef int (*UseOnStream)(Handle, Handle) noexcept nogil
ctypedef int (*CreateEvent)(Handle*, uint) noexcept nogil
ctypedef int (*WaitEvent)(Handle, Handle, uint) noexcept nogil
ctypedef int (*Copy)(uint64_t, uint64_t, size_t, Handle) noexcept nogil
ctypedef int (*GetAttributes)(uint, int*, void**, uint64_t) noexcept nogil
ctypedef int (*Set8)(uint64_t, uint8_t, size_t, Handle) noexcept nogil
ctypedef int (*Set16)(uint64_t, uint16_t, size_t, Handle) noexcept nogil
ctypedef int (*Set32)(uint64_t, uint, size_t, Handle) noexcept nogil

cdef GetHandle cuCtxGetCurrent, cuCtxPopCurrent
cdef UseHandle cuCtxPushCurrent, cuEventQuery, cuEventSynchronize, cuStreamQuery
cdef UseOnStream cuEventRecord, cuGraphLaunch
cdef CreateEvent cuEventCreate
cdef WaitEvent cuStreamWaitEvent
cdef Copy cuMemcpyAsync
cdef GetAttributes cuPointerGetAttributes
cdef Set8 cuMemsetD8Async
cdef Set16 cuMemsetD16Async
cdef Set32 cuMemsetD32Async


cdef void* find(str function) except NULL:
    return <void*><uintptr_t>function_address(function)


def bind():
    global cuCtxGetCurrent, cuCtxPopCurrent, cuCtxPushCurrent, cuEventCreate, cuEventQuery
    global cuEventRecord, cuGraphLaunch, cuMemcpyAsync, cuStreamQuery
    global cuMemsetD8Async, cuMemsetD16Async, cuMemsetD32Async, cuPointerGetAttributes
    global cuEventSynchronize, cuStreamWaitEvent
    cuCtxGetCurrent = <GetHandle>find("cuCtxGetCurrent")
    cuCtxPopCurrent = <GetHandle>find("cuCtxPopCurrent")
    cuCtxPushCurrent = <UseHandle>find("cuCtxPushCurrent")
    cuEventCreate = <CreateEvent>find("cuEventCreate")
    cuEventQuery = <UseHandle>find("cuEventQuery")
    cuEventRecord = <UseOnStream>find("cuEventRecord")
    cuEventSynchronize = <UseHandle>find("cuEventSynchronize")
    cuGraphLaunch = <UseOnStream>find("cuGraphLaunch")
    cuMemcpyAsync = <Copy>find("cuMemcpyAsync")
    cuMemsetD8Async = <Set8>find("cuMemsetD8Async")
    cuMemsetD16Async = <Set16>find("cuMemsetD16Async")
    cuMemsetD32Async = <Set32>find("cuMemsetD32Async")
    cuPointerGetAttributes = <GetAttributes>find("cuPointerGetAttributes")
    cuStreamQuery = <UseHandle>find("cuStreamQuery")
    cuStreamWaitEvent = <WaitEvent>find("cuStreamWaitEvent")


@cython.final
cdef class Context:
    def __init__(self, Handle handle):
        self.handle = handle
        self.spare_events = ([], [])


@cython.final
cdef class Stream:
    def __init__(self, Context context not None, Handle handle, root):
        self.context = context
        self.handle = handle
        self.root = root


@cython.final
cdef class Event:
    cdef readonly Context context
    cdef readonly Handle handle
    cdef readonly bint timed

    def __init__(self, Context context not None, Handle handle, bint timed):
        self.context = context
        self.handle = handle
        self.timed = timed


cdef bint enter(Handle context) noexcept nogil:
    """Makes a context current, and says whether `leave` has to undo that."""
    cdef Handle current = 0
    cuCtxGetCurrent(&current)
    return current != context and cuCtxPushCurrent(context) == 0


cdef void leave(bint pushed) noexcept nogil:
    cdef Handle popped
    if pushed:
        cuCtxPopCurrent(&popped)


cdef int check(int status, str function) except -1:
    if status != 0:
        raise error_for(status, function)
    return 0


cpdef tuple find_memory(uint64_t address):
    cdef int* facts = [MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL, RANGE_START_ADDR, RANGE_SIZE]
    cdef uint memory_type = 0, is_managed = 0
    cdef int ordinal = 0, status
    cdef uint64_t start = 0, nbytes = 0
    cdef void** answers = [&memory_type, &is_managed, &ordinal, &start, &nbytes]
    with nogil:
        status = cuPointerGetAttributes(5, facts, answers, address)
    check(status, "cuPointerGetAttributes")
    if not memory_type:
        return None
    kind = "shared" if is_managed else "host" if memory_type == HOST_MEMORY else "device"
    return ordinal, kind, start, nbytes


cdef bint is_pinned(uint64_t address) except -1:
    found = find_memory(address)
    return found is not None and found[1] == "host"


def copy(Stream queue not None, uint64_t dst, uint64_t src, size_t nbytes):
    if is_pinned(dst) and is_pinned(src):
        queue.root.builtins.copy(queue, dst, src, nbytes)
        return
    cdef bint pushed = enter(queue.context.handle)
    cdef int status
    with nogil:
        status = cuMemcpyAsync(dst, src, nbytes, queue.handle)
    leave(pushed)
    check(status, "cuMemcpyAsync")


def memset(Stream queue not None, uint64_t dst, uint value, int width, size_t nbytes):
    cdef bint pushed = enter(queue.context.handle)
    cdef int status
    with nogil:
        if width == 1:
            status = cuMemsetD8Async(dst, value, nbytes, queue.handle)
        elif width == 2:
            status = cuMemsetD16Async(dst, value, nbytes // 2, queue.handle)
        else:
            status = cuMemsetD32Async(dst, value, nbytes // 4, queue.handle)
    leave(pushed)
    check(status, "cuMemsetAsync")


def replay(Stream queue not None, graph):
    cdef Handle handle = graph.handle
    cdef bint pushed = enter(queue.context.handle)
    cdef int status
    with nogil:
        status = cuGraphLaunch(handle, queue.handle)
    leave(pushed)
    check(status, "cuGraphLaunch")


cdef Event take_event(Context context, bint timed):
    cdef list spare = context.spare_events[timed]
    if spare:
        return spare.pop()
    cdef Handle handle = 0
    cdef bint pushed = enter(context.handle)
    cdef int status
    with nogil:
        status = cuEventCreate(&handle, 0 if timed else DISABLE_TIMING)
    leave(pushed)
    check(status, "cuEventCreate")
    return Event(context, handle, timed)


def record(Stream queue not None, bint timed):
    cdef Event event = take_event(queue.context, timed)
    cdef bint pushed = enter(queue.context.handle)
    cdef int status
    with nogil:
        status = cuEventRecord(event.handle, queue.handle)
    leave(pushed)
    check(status, "cuEventRecord")
    return event


def wait_for(Stream queue not None, Event event not None):
    cdef bint pushed = enter(queue.context.handle)
    cdef int status
    with nogil:
        status = cuStreamWaitEvent(queue.handle, event.handle, 0)
    leave(pushed)
    check(status, "cuStreamWaitEvent")


cdef int poll(UseHandle query, Handle handle, double seconds) noexcept nogil:
    cdef int status = query(handle)
    if status != NOT_READY or seconds <= 0:
        return status
    # Reading the clock can be a system call, which would delay noticing the end.
    cdef double now, deadline = 0
    while True:
        for _ in range(QUERIES_PER_CLOCK_READING):
            status = query(handle)
            if status != NOT_READY:
                return status
        now = perf_counter()
        if deadline == 0:
            deadline = now + seconds
        elif now >= deadline:
            return status


def poll_event(Event event not None, double seconds=0.0):
    cdef int status
    with nogil:
        status = poll(cuEventQuery, event.handle, seconds)
        if status == 0 and event.context.prints:
            status = cuEventSynchronize(event.handle)
    if status == NOT_READY:
        return False
    check(status, "cuEventQuery")
    return True


def poll_stream(Stream queue not None, double seconds=100e-6):
    if queue.context.prints:
        return False
    cdef bint pushed = enter(queue.context.handle)
    cdef int status
    with nogil:
        status = poll(cuStreamQuery, queue.handle, seconds)
    leave(pushed)
    if status == NOT_READY:
        return False
    check(status, "cuStreamQuery")
    return True
