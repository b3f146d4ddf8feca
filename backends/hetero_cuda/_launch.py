"""Puts a kernel on a stream. Where it is compiled, _launch.pyx replaces this module."""

import ctypes
import struct

from hetero.backend import Grid
from hetero_cuda._driver import Code, Triple, call, current
from hetero_cuda._native import Stream
from hetero_cuda._threads import choose_threads

_SIZE = struct.Struct("3Q")
_RECORD = struct.Struct("15Q4I")  # hetero_launch, in _opencl_c.hpp
_END, _BUFFER_POINTER, _BUFFER_SIZE = range(3)


class Launch:
    """A kernel in a grid's shape, at whatever size each argument block gives.

    It runs the part of that range which starts at `first` and has at most `most` work-items.
    """

    def __init__(
        self,
        code: Code,
        grid: Grid,
        shared_bytes: int,
        local_offsets: bytes,
        first: Triple,
        most: Triple,
    ) -> None:
        self._code, self._grid, self._first, self._most = code, grid, first, most
        self._shared_bytes, self._local_offsets = shared_bytes, local_offsets

    def enqueue(self, stream: Stream, block: bytearray, /) -> None:
        code, grid, first = self._code, self._grid, self._first
        size = _SIZE.unpack_from(block, code.size_offset)
        threads = grid.group or choose_threads(size[0], size[1], size[2], code.free_threads)
        count = [min(size[axis] - first[axis], self._most[axis]) for axis in range(3)]
        parameters = bytearray(code.nbytes)
        for source, target, length in code.moves:
            parameters[target : target + length] = block[source : source + length]
        if code.record_offset >= 0:
            first_id = [first[axis] + grid.offset[axis] for axis in range(3)]
            first_group = [first[axis] // threads[axis] for axis in range(3)]
            groups = [-(-size[axis] // threads[axis]) for axis in range(3)]
            record = (*first_id, *first_group, *size, *groups, *grid.offset, *count)
            hidden = _RECORD.pack(*record, grid.dimensions) + self._local_offsets
            parameters[code.record_offset :] = hidden
        buffer = (ctypes.c_char * code.nbytes).from_buffer(parameters)
        nbytes = ctypes.c_size_t(code.nbytes)
        extra = (ctypes.c_size_t * 5)(
            _BUFFER_POINTER, ctypes.addressof(buffer), _BUFFER_SIZE, ctypes.addressof(nbytes), _END
        )
        blocks = [-(-count[axis] // threads[axis]) for axis in range(3)]
        shape = (*blocks, *threads, self._shared_bytes, stream.handle)
        packed = ctypes.addressof(extra) if code.nbytes else 0
        with current(stream.context.handle):
            call("cuLaunchKernel", code.kernel, *shape, 0, packed)
