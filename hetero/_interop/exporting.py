"""Shows an Array to other libraries: by DLPack, and by NumPy's and CUDA's array interfaces."""

import operator
from functools import partial
from typing import Any

import numpy as np

from hetero._base.checks import brief
from hetero._base.errors import InvalidValueError
from hetero._base.kinds import MemoryKind
from hetero._base.mixed_errors import SharingError
from hetero._interop import dlpack, streams
from hetero._interop.dlpack import CPU, CUDA, DEFAULT_STREAMS, HOST, NO_STREAM
from hetero._memory import values
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array, cede, is_read_only
from hetero._queues.duplicates import duplicate
from hetero._queues.host_access import host_bytes, is_host_accessible
from hetero._queues.recording import check_not_captured
from hetero._queues.spare import spare_queue

_NUMPY_HAS_VERSIONED_CAPSULES = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


def dlpack_device(array: Array) -> tuple[int, int]:
    """Pinned memory goes as the CPU's, as PyTorch's does: few libraries take its own code."""
    own = allocation_of(array).hardware.dlpack_device
    if own is None or array.kind is MemoryKind.HOST:
        return HOST if is_host_accessible(array) else (dlpack.OTHER_DEVICE, 0)
    if array.kind is MemoryKind.SHARED:
        return dlpack.MANAGED_TYPES.get(own[0], own[0]), own[1]
    return own


def to_dlpack(array: Array, stream: Any, max_version: Any, dl_device: Any, copy: Any) -> Any:
    if array.dtype not in dlpack.CODES:
        raise SharingError(f"DLPack has no type for {array.dtype}: export array.view('uint8')")
    target = dlpack_device(array) if dl_device is None else _as_pair(dl_device, "dl_device")
    versioned = max_version is not None and _as_pair(max_version, "max_version")[0] >= 1
    versioned &= _NUMPY_HAS_VERSIONED_CAPSULES
    in_place = target in _places(array)
    if not in_place and (target != HOST or copy is False):
        raise SharingError(
            f"{array!r} cannot be shared as DLPack device {target} without a copy: "
            "use array.numpy()"
        )
    stream = _consumer_stream(stream, target[0])
    if target == HOST and (copy or not in_place):
        return _capsule(array.numpy(), array, target, versioned, dlpack.IS_COPIED)
    if copy:
        array = duplicate(array)
    if is_read_only(array) and not versioned:
        raise SharingError(
            f"{array!r} is read-only, which takes DLPack 1.0 and NumPy 2.1 to say: ask for a copy"
        )
    _hand_over(array, stream)
    flags = dlpack.READ_ONLY * is_read_only(array) | dlpack.IS_COPIED * bool(copy)
    # NumPy keeps the Array alive, and never reads through this address.
    return _capsule(host_bytes(array), array, target, versioned, flags)


def _as_pair(value: Any, what: str) -> tuple[int, int]:
    try:
        first, second = value
        return operator.index(getattr(first, "value", first)), operator.index(second)
    except (TypeError, ValueError):
        raise InvalidValueError(f"{what} is a pair of integers, not {brief(value)}") from None


def _places(array: Array) -> list[tuple[int, int]]:
    """The DLPack devices that the memory can pass for."""
    own = allocation_of(array).hardware.dlpack_device
    places = [HOST] if is_host_accessible(array) else []
    return places if own is None else [*places, own, dlpack_device(array)]


def _consumer_stream(stream: Any, device_type: int) -> int | None:
    """None if the host has to wait."""
    if stream is None:
        # NumPy names no stream, and then reads managed memory from the host.
        return DEFAULT_STREAMS.get(device_type)
    if isinstance(stream, bool) or not isinstance(stream, int):
        raise SharingError(f"stream is an integer or None, not {brief(stream)}")
    if stream != NO_STREAM and device_type == CPU:
        raise SharingError(f"memory that is shared as the CPU's takes stream=None, not {stream}")
    default = DEFAULT_STREAMS.get(device_type, 1)
    if stream != NO_STREAM and not default <= stream < 1 << 64:
        raise SharingError(
            f"stream is -1, {default} (the default stream) or another stream, not {brief(stream)}"
        )
    return stream


def _hand_over(array: Array, stream: int | None) -> None:
    """A consumer may write, so it waits for our readers too."""
    hardware = allocation_of(array).hardware
    hardware.health.check()
    check_not_captured(array)
    if stream != NO_STREAM:
        streams.hand_over(stream, hardware, array, not is_read_only(array))
    if array.nbytes and hardware.dlpack_type is not None:
        # Made now, since making a queue while memory is short could fail.
        guard = partial(streams.guard_export, spare_queue(array.device.root, "exports"))
        with hardware.driver.lock:
            cede(array, guard)


def _capsule(
    host: np.ndarray, array: Array, device: tuple[int, int], versioned: bool, flags: int
) -> Any:
    """NumPy's capsule of these bytes, relabelled with the Array's type and device."""
    stand_in = f"u{array.dtype.itemsize}" if array.dtype.names else array.dtype
    carrier = np.ndarray(array.shape, stand_in, host)
    capsule = carrier.__dlpack__(max_version=(1, 0)) if versioned else carrier.__dlpack__()
    tensor, header = dlpack.open_capsule(capsule)
    tensor.device_type, tensor.device_id = device
    tensor.code = dlpack.CODES[array.dtype][0]
    if not array.nbytes:
        tensor.data = None
    if header is not None:
        header.minor, header.flags = dlpack.VERSION[1], flags
    return capsule


def cuda_array_interface(array: Array) -> dict[str, Any]:
    """Waits here instead of naming a stream, because PyTorch ignores the stream."""
    if allocation_of(array).hardware.dlpack_type != CUDA:
        raise AttributeError(f"{array!r} is not CUDA memory, so has no __cuda_array_interface__")
    _hand_over(array, None)
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "data": (array.ptr if array.nbytes else 0, is_read_only(array)),
        "strides": None,
        "stream": None,
    }


def to_ndarray(array: Array, dtype: Any, copy: bool | None) -> np.ndarray:
    if not copy and allocation_of(array).device_only:
        raise InvalidValueError(
            "NumPy cannot view device memory: use array.numpy() for a copy, "
            "or allocate with kind='shared'"
        )
    return values.as_dtype(array.numpy(copy=bool(copy)), dtype, copy)
