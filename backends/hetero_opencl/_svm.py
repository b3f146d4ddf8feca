"""Shared virtual memory (SVM), whose addresses are the same to the host and to kernels."""

import ctypes
import threading
from collections.abc import Callable
from typing import NamedTuple

import pyopencl as cl

from hetero.backend import (
    ArrayType,
    CType,
    Launcher,
    OpaqueType,
    OutOfMemoryError,
    PointerType,
    ScalarType,
    Signature,
    StructType,
    VectorType,
)
from hetero_opencl import _api, _symbols
from hetero_opencl._memory import Memory
from hetero_opencl._platform import Device, Queue

_ALIGNMENT = 256
_SVM_POINTERS = 0x11B6  # CL_KERNEL_EXEC_INFO_SVM_PTRS

KernelFor = Callable[[tuple[int, ...]], int]


class _Allocation(NamedTuple):
    start: int
    nbytes: int
    device: Device
    kind: str


class SharedVirtualMemory(Memory):
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._allocations: dict[int, _Allocation] = {}
        self._buffers: dict[int, cl.Buffer] = _api.keep({})
        self._lists: dict[Device, ctypes.Array[ctypes.c_void_p]] = {}
        """What each root can reach. Emptied by any change."""

    def allocate(self, device: Device, nbytes: int, kind: str) -> int:
        flags = cl.svm_mem_flags.READ_WRITE
        if device.platform.is_fine_grained and (device.is_cpu or kind != "device"):
            flags |= cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER
        # Drivers need not align past their widest type, which has 128 bytes. That has to do where
        # the driver's limit leaves no room for padding.
        padding = _ALIGNMENT if nbytes + _ALIGNMENT <= device.native.max_mem_alloc_size else 0
        start: int | None = _symbols.svm_alloc(device.context.int_ptr, flags, nbytes + padding, 0)
        if start is None:
            raise OutOfMemoryError(f"clSVMAlloc refused {nbytes} bytes")
        address = start + -start % _ALIGNMENT if padding else start
        with self._lock:
            self._lists.clear()
            self._allocations[address] = _Allocation(start, nbytes + padding, device, kind)
        return address

    def allocate_on_host(self, device: Device, nbytes: int) -> tuple[int, int]:
        address = self.allocate(device, nbytes, "device")
        return address, address

    def free(self, address: int) -> None:
        with self._lock:
            self._lists.clear()
            start, _, device, _ = self._allocations.pop(address)
            self._buffers.pop(start, None)
        # Never as an enqueued command, which corrupts PoCL 3's heap.
        _symbols.svm_free(device.context.int_ptr, start)

    def copy(self, queue: Queue, dst: int, src: int, nbytes: int) -> None:
        status = _symbols.svm_copy(queue.handle, False, dst, src, nbytes, 0, None, None)
        _api.check(status, "clEnqueueSVMMemcpy")

    def fill(self, queue: Queue, dst: int, pattern: bytes, nbytes: int) -> None:
        status = _symbols.svm_fill(queue.handle, dst, pattern, len(pattern), nbytes, 0, None, None)
        _api.check(status, "clEnqueueSVMMemFill")

    def buffer_at(self, device: Device, address: int) -> tuple[cl.Buffer, int]:
        with self._lock:
            start, nbytes, owner, _ = next(
                each
                for each in self._allocations.values()
                if 0 <= address - each.start < each.nbytes
            )
            if start not in self._buffers:
                status, flags = ctypes.c_int(), cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
                context = owner.context.int_ptr
                handle = _symbols.create_buffer(context, flags, nbytes, start, ctypes.byref(status))
                _api.check(status.value, "clCreateBuffer")
                self._buffers[start] = cl.Buffer.from_int_ptr(handle, retain=False)
            return self._buffers[start], address - start

    def telling(self, device: Device, kernel_for: KernelFor) -> KernelFor:
        """Gives kernels that know of today's allocations. Use it inside `without_frees`."""
        told: dict[int, object] = {}

        def told_kernel_for(nulls: tuple[int, ...]) -> int:
            kernel, starts = kernel_for(nulls), self._reachable_from(device.root)
            if told.get(kernel) is not starts:
                status = _symbols.set_exec_info(
                    kernel, _SVM_POINTERS, ctypes.sizeof(starts), starts
                )
                _api.check(status, "clSetKernelExecInfo")
                told[kernel] = starts
            return kernel

        return told_kernel_for

    def without_frees(self, enqueue: Launcher, queue: int, block: bytearray) -> None:
        with self._lock:
            enqueue(queue, block)

    def _reachable_from(self, root: Device) -> "ctypes.Array[ctypes.c_void_p]":
        if root not in self._lists:
            starts = [
                start
                for start, _, device, kind in list(self._allocations.values())
                if device is root or kind != "device"
            ]
            # A list may not be empty, and the one before may name memory that has been freed.
            starts = starts or [self._allocations[self.allocate(root, 1, "device")].start]
            self._lists[root] = (ctypes.c_void_p * len(starts))(*starts)
        return self._lists[root]


def follows_pointers(signature: Signature) -> bool:
    """Whether an address could reach the kernel other than as a pointer parameter."""
    pending: list[CType | None] = []
    for parameter in signature.parameters:
        if isinstance(parameter.type, StructType):
            pending.append(parameter.type)
        elif isinstance(parameter.type, PointerType) and not parameter.is_local:
            pending.append(parameter.type.pointee)
    seen = set()
    while pending:
        each = pending.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        if each is None or isinstance(each, PointerType | OpaqueType):
            return True
        if isinstance(each, ScalarType) and each.dtype in ("int64", "uint64"):
            return True
        if isinstance(each, StructType):
            pending += [field.type for field in each.fields]
        elif isinstance(each, ArrayType | VectorType):
            pending.append(each.element)
    return False
