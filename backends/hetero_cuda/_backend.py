"""The contract's operations, on streams, events, libraries and graphs."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from hetero.backend import (
    Backend,
    BackendError,
    BackendUnavailableError,
    Capability,
    DeviceInfo,
    DeviceLostError,
    ForeignMemory,
    Grid,
    Handle,
    ImageInfo,
    ImageLayout,
    Interface,
    InvalidValueError,
    KernelInfo,
    Launcher,
    PlatformInfo,
    Signature,
    Source,
)
from hetero_cuda import _native, _nvrtc, _opencl_c, _toolkit
from hetero_cuda._describe import describe
from hetero_cuda._device import Gpu, Slice, ordinal_of
from hetero_cuda._driver import Triple, call, current, start
from hetero_cuda._graphs import Graph, capture
from hetero_cuda._images import Image, largest_sizes
from hetero_cuda._kernel import Module, build, kernel_info
from hetero_cuda._native import Event, Stream
from hetero_cuda._planning import MAX_THREADS, Planner
from hetero_cuda._versions import OLDEST, check_driver, dotted, missing_features, too_old

_TARGET_WITHOUT_A_GPU = "sm_90"
_SPIN_SECONDS = 2e-3
_DLPACK_CUDA = 2
_LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2
_LOWEST_ADDRESS = 1 << 16
_ATTACH_GLOBAL = 1
_PORTABLE_AND_MAPPED = 3


class CudaBackend(Backend):
    api_version = 1
    name = "cuda"
    rank = 10
    languages = ("opencl", "cuda")
    capabilities = Capability.TIMING | Capability.FOREIGN_MEMORY | Capability.IMAGES
    queue_depth = 1000  # the driver blocks at 1,021

    # These are called for every command, so no Python frame stands before the compiled code.
    copy = staticmethod(_native.copy)
    record = staticmethod(_native.record)
    is_done = staticmethod(_native.poll_event)
    drain = staticmethod(_native.poll_stream)
    wait_for = staticmethod(_native.wait_for)
    replay = staticmethod(_native.replay)

    def __init__(self) -> None:
        self._gpus: dict[int, Gpu] = {}
        self._driver = OLDEST

    def platforms(self) -> Sequence[PlatformInfo | BackendUnavailableError]:
        driver, nvrtc = start(), _toolkit.nvrtc_version()
        check_driver(driver, nvrtc)
        self._driver = driver
        _native.bind()
        found: list[PlatformInfo | BackendUnavailableError] = []
        for ordinal in range(call("cuDeviceGetCount")):
            gpu = Gpu(ordinal, driver)
            if _nvrtc.target_for(gpu.architecture):
                self._gpus[gpu.ordinal] = gpu
            else:
                found.append(too_old(gpu.name, gpu.architecture, nvrtc))
        if devices := [_device_info(gpu) for gpu in self._gpus.values()]:
            found.insert(0, PlatformInfo("NVIDIA CUDA", devices, f"CUDA {dotted(driver)}"))
            found += missing_features(driver)
        return found

    def slice(self, root: Gpu, start: int, count: int) -> Slice:
        return root.slice(start, count)

    def allocate(self, device: Gpu, nbytes: int, kind: str) -> int:
        if kind == "shared":
            return int(device.call("cuMemAllocManaged", nbytes, _ATTACH_GLOBAL))
        if kind == "host":
            return int(device.call("cuMemHostAlloc", nbytes, _PORTABLE_AND_MAPPED))
        return int(device.call("cuMemAlloc", nbytes))

    def free(self, device: Gpu, address: int, kind: str) -> None:
        device.call("cuMemFreeHost" if kind == "host" else "cuMemFree", address)

    def available_memory(self, device: Gpu) -> int:
        return int(device.call("cuMemGetInfo")[0])

    def find_foreign(self, address: int) -> ForeignMemory | None:
        if not self._gpus or not 0 < address < 1 << 64:
            return None
        found = _native.find_memory(address)
        if found is None or found[0] not in self._gpus:
            return None
        return ForeignMemory(self._gpus[found[0]], *found[1:])

    def create_queue(self, device: Gpu | Slice) -> Stream:
        return device.create_stream()

    def foreign_queue(self, device: Gpu | Slice, native_handle: int) -> Stream:
        return Stream(device.root.context, native_handle or _LEGACY_STREAM, device.root)

    def device_of_queue(self, native_handle: int) -> Gpu | Slice | None:
        if native_handle in (0, _LEGACY_STREAM):
            return None
        if native_handle == _PER_THREAD_STREAM:
            raise InvalidValueError(
                "the per-thread default stream is another stream on each thread, and a queue "
                "serves them all: give a stream of its own"
            )
        if native_handle < _LOWEST_ADDRESS:  # the driver would follow it, and crash
            raise InvalidValueError(f"{native_handle} is not the handle of a CUDA stream")
        gpu = self._gpus.get(ordinal_of(native_handle, self._driver))
        if gpu is None:
            raise InvalidValueError("that stream is of a GPU that hetero cannot use")
        return gpu.holder_of(native_handle)

    def wait_for_device(self, queue: Stream) -> None:
        gpu = queue.root
        # An event of the whole context would spoil a capture, and this call must not wait for one.
        if not gpu.capture_lock.acquire(blocking=False):
            raise BackendError("a graph is being captured")
        try:
            gpu.follow_all_work(queue)
        finally:
            gpu.capture_lock.release()

    def native_handle(self, queue: Stream) -> int:
        return queue.handle

    def fill(self, queue: Stream, dst: int, pattern: bytes, nbytes: int) -> None:
        queue.root.builtins.fill(queue, dst, pattern, nbytes)

    def create_image(self, device: Gpu, layout: ImageLayout) -> ImageInfo:
        image = Image(device, layout)
        return ImageInfo(image, image.argument)

    def write_image(
        self, queue: Stream, image: Image, origin: Triple, size: Triple, src: int
    ) -> None:
        image.copy(queue, origin, size, src, writes=True)

    def read_image(
        self, queue: Stream, image: Image, origin: Triple, size: Triple, dst: int
    ) -> None:
        image.copy(queue, origin, size, dst, writes=False)

    def wait(self, event: Event, seconds: float) -> bool:
        spin = min(seconds, _SPIN_SECONDS)
        return _native.poll_event(event, spin) or super().wait(event, seconds - spin)

    def elapsed(self, earlier: Event, later: Event) -> float:
        with current(earlier.context.handle):
            return float(call("cuEventElapsedTime", earlier.handle, later.handle)) / 1000

    def describer(self) -> str:
        return f"{_compiler(_TARGET_WITHOUT_A_GPU)} {_toolkit.headers_stamp()}"

    def describe(self, device: Gpu | None, source: Source) -> Interface:
        return describe(source, _target(device))

    def compile(self, device: Gpu | None, source: Source) -> bytes:
        return build(source, _target(device))

    def load(self, device: Gpu, source: Source, binary: bytes) -> Module:
        return Module(device, source, binary)

    def kernel(self, device: Gpu | Slice, module: Module, signature: Signature) -> KernelInfo:
        return kernel_info(module, signature)

    def launcher(self, kernel: Planner, grid: Grid) -> Launcher:
        return kernel.launcher(grid)

    def graph(self, device: Gpu | Slice, enqueue: Callable[[Handle], None]) -> Graph:
        return capture([device], lambda streams: enqueue(streams[0]))

    def joint_graph(
        self, devices: Sequence[Gpu | Slice], enqueue: Callable[[Sequence[Handle]], None]
    ) -> Graph:
        return capture(devices, enqueue)

    def release(self, handle: Handle) -> None:
        if isinstance(handle, Event):
            handle.context.spare_events[handle.timed].append(handle)
            return
        # A fault has already taken everything on its GPU with it.
        with suppress(DeviceLostError):
            if isinstance(handle, Stream):
                handle.root.call("cuStreamDestroy", handle.handle)
            elif isinstance(handle, Module):
                handle.gpu.call("cuLibraryUnload", handle.library)
            elif isinstance(handle, Graph):
                handle.gpu.call("cuGraphExecDestroy", handle.handle)
            elif isinstance(handle, Image):
                handle.destroy()


def _target(gpu: Gpu | None) -> str:
    return (gpu and _nvrtc.target_for(gpu.root.architecture)) or _TARGET_WITHOUT_A_GPU


def _compiler(target: str) -> str:
    return f"NVRTC {dotted(_toolkit.nvrtc_version())} {target}"


def _device_info(gpu: Gpu) -> DeviceInfo:
    aspects = {*_opencl_c.ASPECTS, "bounds_checks"}
    if len(gpu.groups) > 1:
        aspects.add("partition")
        # Under the Multi-Process Service, the driver may give a slice more SMs than it asked for.
        if not gpu.attribute("MPS_ENABLED"):
            aspects.add("isolated_partition")
    # Without concurrent access, touching managed memory while any kernel runs is a crash.
    if gpu.attribute("CONCURRENT_MANAGED_ACCESS"):
        aspects.add("usm_shared")
    if gpu.attribute("CAN_MAP_HOST_MEMORY"):
        aspects.add("usm_host")
    return DeviceInfo(
        handle=gpu,
        name=gpu.name,
        type="gpu",
        compute_units=gpu.units,
        memory_bytes=call("cuDeviceTotalMem", gpu.device),
        max_group_size=gpu.attribute("MAX_THREADS_PER_BLOCK"),
        max_group_shape=MAX_THREADS,
        local_memory_bytes=gpu.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        max_argument_bytes=32000,
        compiler=_compiler(_target(gpu)),
        aspects=frozenset(aspects),
        partition_granularity=gpu.granularity,
        macros=_opencl_c.MACROS,
        max_image_sizes=largest_sizes(gpu),
        dlpack_device=(_DLPACK_CUDA, gpu.ordinal),
        cuda_ordinal=gpu.ordinal,  # for plugins that build on this one and read it
    )
