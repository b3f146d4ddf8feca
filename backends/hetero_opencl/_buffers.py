"""Memory in OpenCL's buffers, which have no addresses, so each is given a made-up one.

Such an address has bit 62 set and bit 63 clear, as none in a process or on a device has. Below
those come the buffer's number, and then the offset in it, so a launch needs no search.
"""

import ctypes
import itertools
import mmap
from collections import deque
from typing import NamedTuple

import pyopencl as cl

from hetero.backend import OutOfMemoryError
from hetero_opencl import _api
from hetero_opencl._memory import Memory, host_bytes
from hetero_opencl._plain import OFFSET_BITS
from hetero_opencl._platform import Device, Queue

MAX_BYTES = 1 << OFFSET_BITS

_FAR_OFFSET = 1 << 30
"""NVIDIA's driver cuts a fill's offset to 32 signed bits, so one past this gets a sub-buffer."""
_FIRST_KEY = 1 << (62 - OFFSET_BITS)  # a key is the part of an address above its offset
_turns = itertools.count()  # keys go round, so that a stale address stays unknown for long


class _Allocation(NamedTuple):
    natives: dict[int, cl.Buffer]
    """By context. There are several only if they stand on the same `pages` of the process."""
    nbytes: int
    pages: mmap.mmap | None


_allocations: dict[int, _Allocation] = _api.keep({})
"""Those of all platforms, by key."""


class _Handles(dict[int, int]):
    """The `cl_mem` for each key in one device's context, which a launch reads."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def __missing__(self, key: int) -> int:
        with _api.translated():
            return self.setdefault(key, _native(_allocations[key], self._device).int_ptr)


class Buffers(Memory):
    has_real_addresses = False

    def __init__(self) -> None:
        self._handles: dict[int, _Handles] = {}
        self._transfers: dict[int, deque[cl.Event]] = _api.keep({})
        """Each queue's latest. PyOpenCL waits for a transfer when its event is dropped."""

    def allocate(self, device: Device, nbytes: int, kind: str) -> int:
        if device.may_need_contexts:
            return self.allocate_on_host(device, nbytes)[0]
        return self.allocate_in_driver(device, nbytes)

    def allocate_in_driver(self, device: Device, nbytes: int) -> int:
        """For this device's context alone. It may be freed under unfinished commands."""
        return _add(_Allocation({}, nbytes, None), device)

    def allocate_on_host(self, device: Device, nbytes: int) -> tuple[int, int]:
        try:
            pages = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise OutOfMemoryError(f"the host refused {nbytes} bytes: {error}") from None
        on_host = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        return _add(_Allocation({}, nbytes, pages), device), on_host

    def free(self, address: int) -> None:
        for handles in list(self._handles.values()):
            handles.pop(address >> OFFSET_BITS, None)
        del _allocations[address >> OFFSET_BITS]

    def handles_on(self, device: Device) -> dict[int, int]:
        return self._handles.setdefault(device.context.int_ptr, _Handles(device))

    def buffer_at(self, device: Device, address: int) -> tuple[cl.Buffer, int]:
        key, offset = divmod(address, MAX_BYTES)
        return _native(_allocations[key], device), offset

    def copy(self, queue: Queue, dst: int, src: int, nbytes: int) -> None:
        try:
            if not _is_made_up(src):
                target, to = self.buffer_at(queue.device, dst)
                self._transfer(queue, target, host_bytes(src, nbytes), dst_offset=to)
            elif not _is_made_up(dst):
                source, at = self.buffer_at(queue.device, src)
                self._transfer(queue, host_bytes(dst, nbytes), source, src_offset=at)
            else:
                (target, to), (source, at) = (self.buffer_at(queue.device, a) for a in (dst, src))
                places = {"byte_count": nbytes, "src_offset": at, "dst_offset": to}
                cl.enqueue_copy(queue.native, target, source, **places)
        except cl.Error as error:
            raise _api.translate(error) from None

    def _transfer(self, queue: Queue, dst: object, src: object, **offset: int) -> None:
        latest = self._transfers.setdefault(queue.handle, deque())
        while latest and _api.is_complete(latest[0].int_ptr):
            latest.popleft()
        latest.append(cl.enqueue_copy(queue.native, dst, src, is_blocking=False, **offset))

    def fill(self, queue: Queue, dst: int, pattern: bytes, nbytes: int) -> None:
        try:
            buffer, offset = self.buffer_at(queue.device, dst)
            if queue.device.is_nvidia and (origin := offset - offset % _FAR_OFFSET):
                offset -= origin
                buffer = buffer.get_sub_region(origin, offset + nbytes)
            cl.enqueue_fill_buffer(queue.native, buffer, pattern, offset, nbytes)
        except cl.Error as error:
            raise _api.translate(error) from None

    def forget(self, queue: int) -> None:
        self._transfers.pop(queue, None)


def _is_made_up(address: int) -> bool:
    return address >> 62 == 1


def _add(allocation: _Allocation, device: Device) -> int:
    with _api.translated():
        _native(allocation, device)
    for turn in itertools.islice(_turns, _FIRST_KEY):
        key = _FIRST_KEY + turn % _FIRST_KEY
        if _allocations.setdefault(key, allocation) is allocation:
            return key << OFFSET_BITS
    raise OutOfMemoryError(f"all {_FIRST_KEY} numbers for buffers are in use")


def _native(allocation: _Allocation, device: Device) -> cl.Buffer:
    natives, nbytes, pages = allocation
    context = device.context
    if context.int_ptr not in natives:
        flags = cl.mem_flags.READ_WRITE | (0 if pages is None else cl.mem_flags.USE_HOST_PTR)
        natives.setdefault(context.int_ptr, cl.Buffer(context, flags, nbytes, pages))
    return natives[context.int_ptr]


def size_of_buffer(address: int) -> int:
    return _allocations[address >> OFFSET_BITS].nbytes
