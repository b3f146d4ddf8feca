"""Gives a `__constant` parameter a buffer of its own.

A driver holds the whole of a buffer against its limit on constant memory, often 64 KiB, however
little of it is the Array. A sub-buffer would not do: using one while its parent is written, which
holds other Arrays too, is undefined.
"""

import struct

import pyopencl as cl

from hetero.backend import Launcher, Pointer, PointerType, Signature
from hetero_opencl._buffers import Buffers, size_of_buffer
from hetero_opencl._platform import Device, Queue

_ADDRESS = struct.Struct("Q")
_WIDEST_TYPE = 128


def places_in(device: Device, signature: Signature) -> frozenset[int]:
    """Where a block has such pointers."""
    if device.is_pocl_cpu or device.is_intel_cpu:  # whose constant memory is ordinary memory
        return frozenset()
    return frozenset(
        offset
        for parameter, (offset, _) in zip(signature.parameters, signature.layout, strict=True)
        if isinstance(parameter.type, PointerType) and parameter.type.space == "constant"
    )


def with_copies(
    enqueue: Launcher, places: frozenset[int], device: Device, memory: Buffers
) -> Launcher:
    limit = device.native.max_constant_buffer_size

    def enqueue_on_copies(queue: int, block: bytearray, pointers: list[Pointer]) -> None:
        constants = [each for each in pointers if each.offset in places]
        if sum(size_of_buffer(each.address) for each in constants) <= limit:
            enqueue(queue, block)
            return
        own, copies = Queue(queue, cl.CommandQueue.from_int_ptr(queue), device), []
        block = block[:]  # a graph replays the original
        try:
            for offset, address, start, nbytes, *_ in constants:
                lead = start % _WIDEST_TYPE  # which keeps the data as aligned as it was
                copies.append(memory.allocate_in_driver(device, lead + nbytes or 1))
                if nbytes:
                    memory.copy(own, copies[-1] + lead, start, nbytes)
                _ADDRESS.pack_into(block, offset, copies[-1] + lead + address - start)
            enqueue(queue, block)
        finally:
            for copy in copies:
                memory.free(copy)

    return enqueue_on_copies
