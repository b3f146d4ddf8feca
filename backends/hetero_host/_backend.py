"""The contract's operations. A device is a tuple of CPUs, and native threads do the work."""

import ctypes
import os
import platform
import sys
from collections.abc import Sequence
from functools import cached_property

from hetero.backend import (
    Backend,
    BackendUnavailableError,
    Capability,
    DeviceInfo,
    Grid,
    Handle,
    ImageInfo,
    ImageLayout,
    KernelInfo,
    Launcher,
    OutOfMemoryError,
    PlatformInfo,
    Signature,
    Source,
)
from hetero_host._compiler import ASPECTS, LOCAL_MEMORY_BYTES, MACROS, MAX_GROUP_SIZE, Compiler
from hetero_host._images import Image, Triple, largest_sizes
from hetero_host._kernel import Kernel, Schedule
from hetero_host._modules import Module, build_for_debugging, libc, load
from hetero_host._threads import Event, Queue

Cpus = tuple[int, ...]


class HostBackend(Backend):
    api_version = 1
    name = "host"
    rank = 90
    capabilities = Capability.TIMING | Capability.CONCURRENT_PLATFORMS | Capability.IMAGES

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler()

    def platforms(self) -> Sequence[PlatformInfo]:
        # musl lacks makecontext and pthread_attr_setaffinity_np.
        if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
            raise BackendUnavailableError(
                "it runs only on Linux with glibc", "use an OpenCL device"
            )
        cpus = tuple(sorted(os.sched_getaffinity(os.getpid())))
        aspects = {*ASPECTS, "partition", "isolated_partition", "usm_shared", "usm_host"}
        aspects |= {"bounds_checks", "race_checks"}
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
            macros=MACROS,
            uses_host_memory=True,
            max_image_sizes=largest_sizes(),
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

    def create_queue(self, device: Cpus) -> Queue:
        return Queue(tuple(device), self._compiler)

    def copy(self, queue: Queue, dst: int, src: int, nbytes: int) -> None:
        queue.copy(dst, src, nbytes)

    def fill(self, queue: Queue, dst: int, pattern: bytes, nbytes: int) -> None:
        queue.fill(dst, pattern, nbytes)

    def create_image(self, device: Cpus, layout: ImageLayout) -> ImageInfo:
        image = Image(device, self.allocate(device, layout.nbytes, "device"), layout)
        return ImageInfo(image, image.argument)

    def write_image(
        self, queue: Queue, image: Image, origin: Triple, size: Triple, src: int
    ) -> None:
        address, nbytes = image.bytes_of(origin, size)
        self.copy(queue, address, src, nbytes)

    def read_image(
        self, queue: Queue, image: Image, origin: Triple, size: Triple, dst: int
    ) -> None:
        self.copy(queue, dst, *image.bytes_of(origin, size))

    def release(self, handle: Handle) -> None:
        if isinstance(handle, Image):
            self.free(handle.device, handle.address, "device")

    def record(self, queue: Queue, timed: bool) -> Event:
        return queue.record(timed)

    def is_done(self, event: Event) -> bool:
        return event.is_done()

    def wait(self, event: Event, seconds: float) -> bool:
        return event.wait(seconds) and self.is_done(event)

    def drain(self, queue: Queue) -> bool:
        # A subclass may have queues or events of its own, which this short cut would go round.
        return type(self) is HostBackend and queue.drain()

    def wait_for(self, queue: Queue, event: Event) -> None:
        queue.wait_for(event)

    def elapsed(self, earlier: Event, later: Event) -> float:
        return later.seconds() - earlier.seconds()

    def can_exit(self, device: Cpus) -> bool:
        return True

    def compile(self, device: Cpus, source: Source) -> bytes:
        return b"" if "-g" in source.options else self._compiler.compile(source)

    def load(self, device: Cpus, source: Source, binary: bytes) -> Module:
        return load(binary) if binary else build_for_debugging(self._compiler, source)

    def kernel(self, device: Cpus, module: Module, signature: Signature) -> KernelInfo:
        kernel = Kernel(module, signature, device)
        return KernelInfo(kernel, kernel.max_group_size, kernel.local_bytes)

    def launcher(self, kernel: Kernel, grid: Grid) -> Launcher:
        return Schedule(kernel, grid).launch
