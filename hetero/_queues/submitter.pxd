cimport cython
from libc.stdint cimport int64_t

from hetero._driver.operation cimport Operation
from hetero._driver.timeline cimport Timeline
from hetero._launch.binding cimport Binding, Launchable, PreparedLaunch, binding_for
from hetero._launch.command cimport Access, Command
from hetero._memory.allocation cimport Allocation, Region, address_t, allocation_of, note_use
from hetero._memory.array cimport Array, new_array
from hetero._memory.pool cimport Pool

cdef object _MAX_PLAIN_FACTOR
cdef Py_ssize_t _MAX_PLAIN_AXES
cdef dict _plain_dtypes
cdef list _alarms, _profiles, _recordings


@cython.final
cdef class Submitter:
    cdef readonly object device, context, hardware
    cdef readonly bint auto_order
    cdef readonly Timeline timeline
    cdef public object recording, checker
    cdef bint _is_spare
    cdef dict _pools
    cdef Command _spare_command

    @cython.locals(binding=Binding, command=Command, launch=PreparedLaunch)
    cpdef int launch(
        self, kernel, tuple arguments, size, group, offset, local_bytes, divert
    ) except -1
    @cython.locals(command=Command)
    cdef Command _take_command(self, Py_ssize_t block_bytes)
    @cython.locals(timeline=Timeline, serial=int64_t, access=Access)
    cpdef int64_t submit(self, Operation operation, Command command) except -1
    @cython.locals(access=Access, is_ordered=bint)
    cdef int _note(self, Command command, int64_t serial) except -1
    @cython.locals(command=Command)
    cpdef int64_t submit_transfer(self, Operation transfer, Region dst, Region src) except -1
    @cython.locals(nbytes=address_t, known=tuple, extents=tuple)
    cpdef Array empty(self, shape, dtype, kind)
    @cython.locals(pool=Pool, allocation=Allocation)
    cpdef Allocation allocate(self, address_t nbytes, object kind)
    cpdef wait(self, object timeout)
    cpdef check_usable(self, str what)


@cython.locals(nbytes=address_t, count=address_t)
cdef address_t _plain_size(tuple extents, address_t itemsize) except? 0
