"""The backend's operations. A queue's handle is its `cl_command_queue`, as an int."""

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
from hetero_opencl import _api, _discovery, _kernels, _launchers, _modules, _native, _pocl
from hetero_opencl._api import check, keep, translated
from hetero_opencl._images import Image
from hetero_opencl._memory import Memory
from hetero_opencl._platform import Device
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
        self._queues: dict[int, tuple[cl.CommandQueue, Device]] = keep({})
        self._memory = Memory()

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
        return self._memory.allocate(device, nbytes, kind)

    def free(self, device: Device, address: int, kind: str) -> None:
        self._memory.free(address)

    def create_queue(self, device: Device) -> int:
        with translated():
            timed = cl.command_queue_properties.PROFILING_ENABLE
            native = cl.CommandQueue(device.context, device.native, timed)
        self._queues[native.int_ptr] = (native, device)
        return int(native.int_ptr)

    def native_handle(self, queue: int) -> int:
        return queue

    def release(self, handle: Handle) -> None:
        if isinstance(handle, int):
            if copies := self._queues[handle][1].platform.copies:
                copies.forget(handle)
            del self._queues[handle]
        else:
            del _api.alive[id(handle)]
            if isinstance(handle, Image | PlainImage):
                handle.destroy()

    def copy(self, queue: int, dst: int, src: int, nbytes: int) -> None:
        check(_api.svm_copy(queue, False, dst, src, nbytes, 0, None, None), "clEnqueueSVMMemcpy")
        self._start(queue)

    def fill(self, queue: int, dst: int, pattern: bytes, nbytes: int) -> None:
        for start in range(0, nbytes, _MAX_FILL_BYTES):
            count = min(nbytes - start, _MAX_FILL_BYTES)
            status = _api.svm_fill(queue, dst + start, pattern, len(pattern), count, 0, None, None)
            check(status, "clEnqueueSVMMemFill")
        self._start(queue)

    def create_image(self, device: Device, layout: ImageLayout) -> ImageInfo:
        with translated():
            image = keep(
                (PlainImage if device.is_pocl_cpu else Image)(device, layout, self._memory)
            )
        return ImageInfo(image, image.argument)

    def write_image(
        self, queue: int, image: Image | PlainImage, origin: Triple, size: Triple, src: int
    ) -> None:
        image.copy(queue, self._queues[queue][1], origin, size, src, writes=True)
        self._start(queue)

    def read_image(
        self, queue: int, image: Image | PlainImage, origin: Triple, size: Triple, dst: int
    ) -> None:
        image.copy(queue, self._queues[queue][1], origin, size, dst, writes=False)
        self._start(queue)

    def _start(self, queue: int) -> None:
        if self._queues[queue][1].needs_flush:
            check(_api.flush(queue), "clFlush")

    def record(self, queue: int, timed: bool) -> Handle:
        native, device = self._queues[queue]
        try:
            event = cl.enqueue_marker(native)
            native.flush()
        except cl.Error as error:
            raise _api.translate(error) from None
        return keep(_Event(event, device))

    def is_done(self, event: _Event) -> bool:
        return _api.is_complete(event.native.int_ptr) and self._check_first_launches(event.device)

    def drain(self, queue: int) -> bool:
        return _native.drain(queue) and self._check_first_launches(self._queues[queue][1])

    def _check_first_launches(self, device: Device) -> bool:
        if device.first_launches.pending:
            device.first_launches.check()
        return True

    def wait_for(self, queue: int, event: _Event) -> None:
        native, device = self._queues[queue]
        with translated():
            awaited = event.native
            if (
                event.device.context is not device.context
            ):  # a queue can wait only within its context
                awaited = cl.UserEvent(device.context)
                _api.retain_event(awaited.int_ptr)
                complete, callback = (
                    cl.command_execution_status.COMPLETE,
                    _native.completion_callback(),
                )
                status = _api.set_event_callback(
                    event.native.int_ptr, complete, callback, awaited.int_ptr
                )
                check(status, "clSetEventCallback")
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
        with translated():
            return _kernels.load_kernel(device, module, signature)

    def launcher(self, kernel: _kernels.Kernel, grid: Grid) -> Launcher:
        return _launchers.make_launcher(kernel, grid, self._memory)

    def can_exit(self, device: Device) -> bool:
        """PoCL compiles for a shape's first launch, and calls that running only afterwards."""
        return device.is_pocl and device.first_launches.have_started()

    def known_failures(self, device: Device) -> Mapping[str, str]:
        if device.is_intel_cpu and device.units == 2:
            reason = "on two cores, Intel's driver runs one kernel at a time"
            return {"test_independent_work_on_sibling_slices_overlaps": reason}
        return {}
