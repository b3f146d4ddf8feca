"""Takes another library's stream for a Queue, and finds which device it runs on."""

from numbers import Integral
from typing import Any

from hetero._base.checks import brief
from hetero._base.errors import FeatureNotSupportedError, InvalidValueError
from hetero._contract.records import DLPACK_CUDA
from hetero._devices.context import Context
from hetero._devices.device import Device, device_with_handle, hardware_of, same_units_within
from hetero._devices.selector import get_devices, select_device
from hetero._driver.timeline import Adopted

_DEFAULT_STREAM = 1  # DLPack's number for it, and CUDA's for the legacy stream


def adopt(stream: Any, given: Device | None, context: Context | None) -> tuple[Device, Adopted]:
    native_handle = _native_handle_of(stream)
    asked = given or (_first_device_with_streams() if context is None else context.devices[0])
    device = _device_of(stream, native_handle, asked)
    if given is not None:
        # Graphs and `device.compute_units` must keep to the stream's own slice.
        part = same_units_within(device, given)
        if part is None:
            raise InvalidValueError(f"that stream runs on {device.id}, not on {given.id}")
        device = part
    hardware = hardware_of(device)
    handle = hardware.call(hardware.backend.foreign_queue, hardware.info.handle, native_handle)
    return device, Adopted(handle, native_handle, stream)


def _native_handle_of(stream: Any) -> int:
    """PyTorch and CuPy had attributes of their own before they had the protocol."""
    handle = stream
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol and not isinstance(stream, type):
        version, handle = protocol() if callable(protocol) else protocol
        if version != 0:
            raise InvalidValueError(f"hetero reads version 0 of __cuda_stream__, not {version}")
    elif hasattr(stream, "synchronize"):
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", None))
    if isinstance(handle, bool) or not isinstance(handle, Integral):
        raise InvalidValueError(
            "stream takes a PyTorch or CuPy stream, an object with __cuda_stream__ or a stream's "
            f"handle, not {brief(stream)}"
        )
    if not 0 <= int(handle) < 1 << 64:
        raise InvalidValueError(f"{brief(handle)} is not the handle of a stream")
    return int(handle) or _DEFAULT_STREAM


def _device_of(stream: Any, handle: int, asked: Device) -> Device:
    """A default stream that does not say otherwise is that of `asked`'s root."""
    hardware = hardware_of(asked)
    if hardware.dlpack_type != DLPACK_CUDA:
        raise FeatureNotSupportedError(f"a queue on {asked.id} cannot be a CUDA stream")
    found = hardware.call(hardware.backend.device_of_queue, handle)
    # Every root has a default stream, and PyTorch's says whose it is.
    number = getattr(stream, "device_index", None)
    for root in asked.platform.devices:
        if found is not None:
            own = device_with_handle(root, found)
        elif number is None:
            own = root if root is asked.root else None
        else:
            own = root if hardware_of(root).dlpack_device == (DLPACK_CUDA, number) else None
        if own is not None:
            return own
    raise InvalidValueError(f"that stream is of no device of {asked.platform.name}")


def _first_device_with_streams() -> Device:
    default = select_device()
    if hardware_of(default).dlpack_type == DLPACK_CUDA:
        return default
    able = (each for each in get_devices() if hardware_of(each).dlpack_type == DLPACK_CUDA)
    return next(able, default)
