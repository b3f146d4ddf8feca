"""A platform and its devices. Their contexts are made at first use: one can take 500 MiB."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import pyopencl as cl

from hetero_opencl import _api, _pocl
from hetero_opencl._first_launches import FirstLaunches
from hetero_opencl._pocl_copies import Copies

if TYPE_CHECKING:
    from hetero_opencl._memory import Memory

_FINE_BUFFER, _FINE_SYSTEM = 2, 4  # CL_DEVICE_SVM_..., which PyOpenCL does not name on macOS


def svm_capabilities(device: cl.Device) -> int:
    try:
        return int(device.svm_capabilities)
    except (cl.Error, AttributeError):  # the driver, or PyOpenCL's build, is from before 2.0
        return 0


class Platform:
    """Those of a driver's devices that keep their memory in one way."""

    def __init__(self, native: cl.Platform, devices: Sequence[cl.Device], memory: "Memory") -> None:
        self.native, self.memory = native, memory
        self.has_svm = memory.has_real_addresses
        self.lock = threading.RLock()
        # Memory that is fine-grained for a context must be so for each of its devices.
        self.is_fine_grained = self.has_svm and all(
            svm_capabilities(each) & _FINE_BUFFER for each in devices
        )
        self.copies = Copies() if _pocl.miscounts_running_kernels(native) else None
        self._devices = devices
        self._context: cl.Context | None = None

    @property
    def context(self) -> cl.Context:
        with self.lock, _api.translated():
            if self._context is None:
                self._context = cl.Context(self._devices)
            return self._context


class Device:
    """A root, or a slice of `root`. `native` runs its queues."""

    def __init__(self, platform: Platform, native: cl.Device, root: "Device | None" = None) -> None:
        self.platform = platform
        self.native = native
        self.root: Device = root or self
        self.first_launches: FirstLaunches = root.first_launches if root else FirstLaunches()
        self.is_cpu = bool(native.type & cl.device_type.CPU)
        self.is_pocl = platform.native.name == _pocl.PLATFORM_NAME
        self.is_pocl_cpu = self.is_pocl and self.is_cpu
        self.pocl_release = _pocl.release(platform.native)
        self.is_intel_cpu = self.is_cpu and "Intel" in platform.native.name
        self.is_nvidia = "NVIDIA" in platform.native.name
        self.is_oclgrind = platform.native.name == "Oclgrind"
        self.is_rusticl = platform.native.name == "rusticl"
        self.is_llvmpipe = self.is_rusticl and native.name.startswith("llvmpipe")
        self.needs_flush = not (self.is_pocl_cpu or self.is_intel_cpu)
        """A driver may hold commands back until `clFlush`. These two were seen not to."""
        self.reaches_all_memory = self.is_pocl_cpu or bool(svm_capabilities(native) & _FINE_SYSTEM)
        counts = cl.device_partition_property.BY_COUNTS
        self.can_be_sliced: bool = (
            root.can_be_sliced if root else counts in native.partition_properties
        )
        self.may_need_contexts = self.can_be_sliced and self.is_cpu and not self.is_pocl
        """Whether a slice may need its own. Buffers and images then stand on host memory."""
        self.units = int(native.max_compute_units)
        self.group_limits = tuple(native.max_work_item_sizes[:3])
        self._home: tuple[cl.Context, cl.Device] | None = None
        _api.keep(self)

    @property
    def context(self) -> cl.Context:
        return (self._home or self._find_home())[0]

    @property
    def built_for(self) -> cl.Device:
        """The device that programs in `context` are built for."""
        return (self._home or self._find_home())[1]

    def _find_home(self) -> tuple[cl.Context, cl.Device]:
        with self.platform.lock, _api.translated():
            if self._home is None:
                if self is self.root or self._fits(self.platform.context):
                    self._home = self.platform.context, self.root.native
                else:
                    self._home = cl.Context([self.native]), self.native
            return self._home

    def _fits(self, context: cl.Context) -> bool:
        try:
            cl.CommandQueue(context, self.native)
        except cl.LogicError:
            # Intel's CPU driver refuses a sub-device that its context did not list. Its memory is
            # the process's own, so a second context can stand in.
            if self.reaches_all_memory if self.platform.has_svm else self.is_cpu:
                return False
            raise
        return True


class Queue(NamedTuple):
    """`handle` is its `cl_command_queue`."""

    handle: int
    native: cl.CommandQueue
    device: Device
