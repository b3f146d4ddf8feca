"""Run one kernel source on any device, or any slice of one."""

from hetero import _old_pickles
from hetero._base import pickling as _pickling
from hetero._base.errors import (
    ArgumentError,
    BackendError,
    BuildError,
    BuildWarning,
    DeviceLostError,
    DeviceNotFoundError,
    FeatureNotSupportedError,
    HeteroError,
    InvalidPointerError,
    InvalidValueError,
    KernelError,
    OutOfMemoryError,
    WaitTimeoutError,
)
from hetero._base.kinds import MemoryKind
from hetero._base.version import VERSION as __version__
from hetero._contract.plugins import UnavailableBackend
from hetero._contract.signature import Parameter
from hetero._devices.context import Context, MemoryStats
from hetero._devices.device import Device
from hetero._devices.platform import Platform, get_platforms, get_unavailable_backends
from hetero._devices.selector import get_devices, select_device
from hetero._driver import shutdown as _shutdown
from hetero._driver.event import Event
from hetero._driver.profile import Profile, ProfileRecord, profile
from hetero._launch.images import Sampler
from hetero._launch.packers import Local, ReadOnly
from hetero._memory import hook as _hook
from hetero._memory.addresses import get_pointer_device, get_pointer_type
from hetero._memory.array import Array
from hetero._memory.foreign import from_dlpack
from hetero._memory.image import Image
from hetero._memory.window import Window
from hetero._programs.program import Kernel, Program
from hetero._queues import duplicates as _duplicates
from hetero._queues import host_access as _host_access
from hetero._queues import packing as _packing
from hetero._queues.graph import Graph
from hetero._queues.malloc import free, malloc_device, malloc_host, malloc_shared
from hetero._queues.queue import Queue, capture

# isort: split
# Last, because the algorithms import the names above from here.
from hetero._algorithms.bincount import bincount
from hetero._algorithms.common.combiner import Operator
from hetero._algorithms.compress import compress
from hetero._algorithms.reduce import reduce, segmented_reduce, transform_reduce
from hetero._algorithms.scan import scan
from hetero._algorithms.sort import argsort, sort
from hetero._algorithms.transform import transform

__all__ = [
    "ArgumentError",
    "Array",
    "BackendError",
    "BuildError",
    "BuildWarning",
    "Context",
    "Device",
    "DeviceLostError",
    "DeviceNotFoundError",
    "Event",
    "FeatureNotSupportedError",
    "Graph",
    "HeteroError",
    "Image",
    "InvalidPointerError",
    "InvalidValueError",
    "Kernel",
    "KernelError",
    "Local",
    "MemoryKind",
    "MemoryStats",
    "Operator",
    "OutOfMemoryError",
    "Parameter",
    "Platform",
    "Profile",
    "ProfileRecord",
    "Program",
    "Queue",
    "ReadOnly",
    "Sampler",
    "UnavailableBackend",
    "WaitTimeoutError",
    "Window",
    "__version__",
    "argsort",
    "bincount",
    "capture",
    "compress",
    "free",
    "from_dlpack",
    "get_devices",
    "get_platforms",
    "get_pointer_device",
    "get_pointer_type",
    "get_unavailable_backends",
    "malloc_device",
    "malloc_host",
    "malloc_shared",
    "profile",
    "reduce",
    "scan",
    "segmented_reduce",
    "select_device",
    "sort",
    "transform",
    "transform_reduce",
]


def _load_interop() -> _hook.Interop:
    from hetero import _interop

    return _interop


_hook.hook.context_type = Context
_hook.hook.to_numpy = _host_access.to_numpy
_hook.hook.read = _packing.read
_hook.hook.duplicate = _duplicates.duplicate
_hook.hook.load_interop = _load_interop
_shutdown.watch_process()

_restore = _pickling.restore
_pickling.publish(globals())
_old_pickles.install()
