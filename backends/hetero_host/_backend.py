"""The contract's operations. A device is a tuple of CPUs, a queue a thread, an event a Task."""

import ctypes
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hetero.backend import (
    OPENCL_C_MACROS,
    Backend,
    BackendError,
    BackendUnavailableError,
    Capability,
    DeviceInfo,
    DeviceLostError,
    Grid,
    KernelInfo,
    Launcher,
    OutOfMemoryError,
    PlatformInfo,
    Signature,
    Source,
)
from hetero_host._compiler import LOCAL_MEMORY_BYTES, Compiler
from hetero_host._kernel import MAX_GROUP_SIZE, Kernel, Module, Schedule, libc
from hetero_host._threads import Lane, Task, is_on_a_lane

Cpus = tuple[int, ...]


class HostBackend(Backend):
    api_version = 1
    name = "host"
    rank = 90
    capabilities = Capability.TIMING | Capability.CONCURRENT_PLATFORMS
    _fault: Exception | None = None

    def platforms(self) -> Sequence[PlatformInfo]:
        if sys.platform != "linux":
            raise BackendUnavailableError("it runs on Linux only", "install an OpenCL driver")
        self._compiler = Compiler()
        cpus = tuple(sorted(os.sched_getaffinity(os.getpid())))
        aspects = {"fp64", "partition", "isolated_partition", "usm_shared", "usm_host"}
        device = DeviceInfo(
            handle=cpus,
            name=f"{platform.machine()} CPU",
            type="cpu",
            compute_units=len(cpus),
            memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            max_group_size=MAX_GROUP_SIZE,
            local_memory_bytes=LOCAL_MEMORY_BYTES,
            compiler=self._compiler.identity,
            aspects=frozenset(aspects),
            macros=OPENCL_C_MACROS,
            uses_host_memory=True,
        )
        return [PlatformInfo("Host", [device], self._compiler.version)]

    def slice(self, root: Cpus, start: int, count: int) -> Cpus:
        return root[start : start + count]

    def allocate(self, device: Cpus, nbytes: int, kind: str) -> int:
        address = ctypes.c_void_p()
        libc.posix_memalign(ctypes.byref(address), ctypes.c_size_t(256), ctypes.c_size_t(nbytes))
        if not address.value:
            raise OutOfMemoryError(f"the system refused {nbytes} bytes")
        return address.value

    def free(self, device: Cpus, address: int, kind: str) -> None:
        libc.free(ctypes.c_void_p(address))

    def create_queue(self, device: Cpus) -> Lane:
        return Lane(device, "queue")

    def release(self, handle: object) -> None:
        if isinstance(handle, Lane):
            handle.close()

    def copy(self, queue: Lane, dst: int, src: int, nbytes: int) -> None:
        self._enqueue(queue, partial(ctypes.memmove, dst, src, nbytes))

    def fill(self, queue: Lane, dst: int, pattern: bytes, nbytes: int) -> None:
        dtype = np.dtype("c16" if len(pattern) == 16 else f"u{len(pattern)}")
        memory = np.ctypeslib.as_array(ctypes.cast(dst, ctypes.POINTER(ctypes.c_uint8)), (nbytes,))
        self._enqueue(queue, partial(np.copyto, memory.view(dtype), np.frombuffer(pattern, dtype)))

    def record(self, queue: Lane, timed: bool) -> Task:
        return queue.submit(time.perf_counter)

    def is_done(self, event: Task) -> bool:
        done = event.done  # read first: a fault is noted before any later event is done
        if self._fault:
            raise DeviceLostError(f"a command failed: {self._fault!r}")
        return done

    def wait(self, event: Task, seconds: float) -> bool:
        if is_on_a_lane() and not event.done:
            raise BackendError(
                "Python is running this finalizer on one of the host backend's own threads, where "
                "a wait would never end: wait outside the finalizer"
            )
        event.wait(seconds)
        return self.is_done(event)

    def wait_for(self, queue: Lane, event: Task) -> None:
        queue.submit(event.result)

    def elapsed(self, earlier: Task, later: Task) -> float:
        return float(later.result() - earlier.result())

    def can_exit(self, device: Cpus) -> bool:
        return True

    def compile(self, device: Cpus, source: Source) -> bytes:
        return self._compiler.compile(source)

    def load(self, device: Cpus, source: Source, binary: bytes) -> Module:
        return Module(binary)

    def kernel(self, device: Cpus, module: Module, signature: Signature) -> KernelInfo:
        kernel = Kernel(module, signature, device)
        return KernelInfo(kernel, kernel.max_group_size, kernel.local_bytes)

    def launcher(self, kernel: Kernel, grid: Grid) -> Launcher:
        schedule = Schedule(kernel, grid)
        return lambda queue, block: self._enqueue(queue, partial(schedule.run, bytes(block)))

    def _enqueue(self, queue: Lane, command: Callable[[], object]) -> None:
        def run() -> None:
            try:
                command()
            except Exception as error:
                self._fault = error

        queue.submit(run)
