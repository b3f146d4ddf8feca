cimport cython

from hetero._driver.operation cimport Arguments, Operation
from hetero._launch.command cimport Command
from hetero._launch.grid cimport GridRules, Shape
from hetero._launch.packers cimport Packer

cdef Py_ssize_t _MAX_SHAPES


cdef class PreparedLaunch(Operation):
    cdef Shape shape
    cdef object _launcher, _module

    cpdef enqueue(self, object queue, Arguments arguments)


@cython.final
cdef class Binding:
    cdef readonly object signature, launched, info, device, language, checks
    cdef readonly Py_ssize_t block_bytes
    cdef bint _wants_pointers
    cdef object _module, _variables
    cdef Py_ssize_t _size_word
    cdef GridRules _rules
    cdef list _packers
    cdef Packer _first_packer
    cdef dict _launches
    cdef PreparedLaunch _last_launch

    @cython.locals(packer=Packer)
    cdef int pack(self, tuple arguments, Command command) except -1
    @cython.locals(shape=Shape, launch=PreparedLaunch)
    cdef PreparedLaunch prepare(self, Command command, size, group, offset, local_bytes)
    @cython.locals(launch=PreparedLaunch)
    cdef PreparedLaunch _find_launch(self, Shape shape)
    cdef PreparedLaunch _prepare_anew(self, Shape shape)


cdef class Launchable:
    cdef object _bind, _checked
    cdef dict _bindings
    cdef Binding _last_binding


@cython.locals(launchable=Launchable)
cpdef checked_twin(kernel)

@cython.locals(binding=Binding)
cpdef Binding binding_for(Launchable kernel, object device)

@cython.locals(packer=Packer, first=Packer)
cdef Packer _chained(list packers)
