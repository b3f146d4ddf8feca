"""The backend's operations. A queue's handle is its `cl_command_queue`, as an int."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyopencl as cl

from hetero.backend import (
    Backend,
    BackendUnavailableError,
    Capability,
    Grid,
    Handle,
    ImageInfo,
    ImageLayout,
    KernelInfo,
    Launcher,
    PlatformInfo,
    Signature,
    Source,
)
from hetero_opencl import _api, _discovery, _kernels, _launchers, _modules, _native, _pocl, _symbols
from hetero_opencl._api import check, keep, translated
from hetero_opencl._images import Image
from hetero_opencl._known_failures import LOOPS_END_EARLY, known_failures
from hetero_opencl._platform import Device, Queue
from hetero_opencl._pocl_images import PlainImage, Triple
from hetero_opencl._signals import interrupts_kept

_MAX_FILL_BYTES = 1 << 30  # larger fills have failed on NVIDIA's driver


class _Event(NamedTuple):
    native: cl.Event
    device: Device


class OpenCLBackend(Backend):
    api_version = 1
    name = "opencl"
    rank = 20
    capabilities = Capability.TIMING | Capability.CONCURRENT_PLATFORMS | Capability.IMAGES

    def __init__(self) -> None:
        self._macros: dict[Device, Mapping[str, str]] = {}
        self._queues: dict[int, Queue] = keep({})

    def platforms(self) -> Sequence[PlatformInfo | BackendUnavailableError]:
        with _pocl.roomy_stacks(), interrupts_kept():
            found = _discovery.find_platforms()
        for platform in found:
            for info in platform.devices if isinstance(platform, PlatformInfo) else ():
                self._macros[info.handle] = info.macros
        return found

    def slice(self, root: Device, start: int, count: int) -> Device:
        with translated():
            return _discovery.make_slice(root, start, count)

    def allocate(self, device: Device, nbytes: int, kind: str) -> int:
        return device.platform.memory.allocate(device, nbytes, kind)

    def free(self, device: Device, address: int, kind: str) -> None:
        device.platform.memory.free(address)

    def create_queue(self, device: Device) -> int:
        with translated():
            timed = cl.command_queue_properties.PROFILING_ENABLE
            native = cl.CommandQueue(device.context, device.native, timed)
        self._queues[native.int_ptr] = Queue(native.int_ptr, native, device)
        return int(native.int_ptr)

    def native_handle(self, queue: int) -> int:
        return queue

    def release(self, handle: Handle) -> None:
        if isinstance(handle, int):
            platform = self._queues[handle].device.platform
            platform.memory.forget(handle)
            if platform.copies:
                platform.copies.forget(handle)
            del self._queues[handle]
        else:
            del _api.alive[id(handle)]
            if isinstance(handle, Image | PlainImage):
                handle.destroy()

    def copy(self, queue: int, dst: int, src: int, nbytes: int) -> None:
        own = self._queues[queue]
        own.device.platform.memory.copy(own, dst, src, nbytes)
        _start(own)

    def fill(self, queue: int, dst: int, pattern: bytes, nbytes: int) -> None:
        own = self._queues[queue]
        for start in range(0, nbytes, _MAX_FILL_BYTES):
            count = min(nbytes - start, _MAX_FILL_BYTES)
            own.device.platform.memory.fill(own, dst + start, pattern, count)
        _start(own)

    def create_image(self, device: Device, layout: ImageLayout) -> ImageInfo:
        with translated():
            image = keep((PlainImage if device.is_pocl_cpu else Image)(device, layout))
        return ImageInfo(image, image.argument)

    def write_image(
        self, queue: int, image: Image | PlainImage, origin: Triple, size: Triple, src: int
    ) -> None:
        image.copy(self._queues[queue], origin, size, src, writes=True)
        _start(self._queues[queue])

    def read_image(
        self, queue: int, image: Image | PlainImage, origin: Triple, size: Triple, dst: int
    ) -> None:
        image.copy(self._queues[queue], origin, size, dst, writes=False)
        _start(self._queues[queue])

    def record(self, queue: int, timed: bool) -> Handle:
        _, native, device = self._queues[queue]
        try:
            event = cl.enqueue_marker(native)
            native.flush()
        except cl.Error as error:
            raise _api.translate(error) from None
        return keep(_Event(event, device))

    def is_done(self, event: _Event) -> bool:
        return _api.is_complete(event.native.int_ptr) and self._check_first_launches(event.device)

    def drain(self, queue: int) -> bool:
        is_empty = _symbols.ARE_USED and _native.drain(queue)
        return is_empty and self._check_first_launches(self._queues[queue].device)

    def _check_first_launches(self, device: Device) -> bool:
        if device.first_launches.pending:
            device.first_launches.check()
        return True

    def wait_for(self, queue: int, event: _Event) -> None:
        _, native, device = self._queues[queue]
        with translated():
            awaited = event.native
            if event.device.context is not device.context:  # a queue waits only within its own
                awaited = _twin_in(device.context, awaited)
            cl.enqueue_barrier(native, wait_for=[awaited])

    def elapsed(self, earlier: _Event, later: _Event) -> float:
        with translated():
            return float(later.native.profile.end - earlier.native.profile.end) * 1e-9

    def compile(self, device: Device, source: Source) -> bytes:
        with translated():
            return _modules.compile_source(device, source, self._macros[device])

    def load(self, device: Device, source: Source, binary: bytes) -> Handle:
        with translated():
            return keep(_modules.Module(device, source, binary))

    def kernel(self, device: Device, module: _modules.Module, signature: Signature) -> KernelInfo:
        if device.is_llvmpipe:
            advice = "so long loops, and hetero's algorithms on large Arrays, give wrong results"
            warnings.warn(f"{LOOPS_END_EARLY}, {advice}", RuntimeWarning, stacklevel=1)
        with translated():
            return _kernels.load_kernel(device, module, signature)

    def launcher(self, kernel: _kernels.Kernel, grid: Grid) -> Launcher:
        return _launchers.make_launcher(kernel, grid)

    def can_exit(self, device: Device) -> bool:
        """PoCL compiles for a shape's first launch, and calls that running only afterwards."""
        return device.is_pocl and device.first_launches.have_started()

    def known_failures(self, device: Device) -> Mapping[str, str]:
        return known_failures(device)


def _start(queue: Queue) -> None:
    if queue.device.needs_flush:
        check(_api.flush(queue.handle), "clFlush")


def _twin_in(context: cl.Context, event: cl.Event) -> cl.UserEvent:
    twin, complete = cl.UserEvent(context), cl.command_execution_status.COMPLETE
    if _symbols.ARE_USED:
        _symbols.retain_event(twin.int_ptr)
        callback = _native.completion_callback()
        status = _symbols.set_event_callback(event.int_ptr, complete, callback, twin.int_ptr)
        check(status, "clSetEventCallback")
    else:
        event.set_callback(complete, twin.set_status)  # which starts a thread each time
    return twin
