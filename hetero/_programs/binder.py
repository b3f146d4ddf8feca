"""Binds a kernel to a device, after checking that the device can run it."""

import dataclasses

from hetero._base.errors import BuildError, FeatureNotSupportedError
from hetero._contract.signature import (
    ImageType,
    Signature,
    with_sheet,
)
from hetero._devices.device import Device, handle_of, hardware_of
from hetero._launch.binding import Binding
from hetero._launch.checks import Checks, named_pointers, pointers_in
from hetero._programs.alternatives import with_other_devices
from hetero._programs.builds import Build, Builds


def bind(builds: Builds, name: str, device: Device) -> Binding:
    return _bind(builds, builds.on(device), name, device, None)


def bind_for_checks(builds: Builds, name: str, device: Device) -> Binding:
    is_opencl_c = builds.source.language == "opencl"
    has_sheet = is_opencl_c and "bounds_checks" in device.aspects
    build = builds.on(device, has_sheet)
    signature, limit = _signature(builds, build, name, device), hardware_of(device).info
    if has_sheet and _argument_bytes(with_sheet(signature)) > limit.max_argument_bytes:
        has_sheet, build = False, builds.on(device)
    uses = builds.address_uses(device)[name] if is_opencl_c else (_leads_further(signature), True)
    checks = Checks(has_sheet, named_pointers(signature), *uses)
    return _bind(builds, build, name, device, checks)


def _leads_further(signature: Signature) -> bool:
    """Whether an argument points to pointers."""
    pointers = (found[2] for each in signature.parameters for found in pointers_in(each.type))
    return any(any(pointers_in(pointer.pointee)) for pointer in pointers)


def _signature(builds: Builds, build: Build, name: str, device: Device) -> Signature:
    signature = build.interface.kernels.get(name)
    if signature is None:
        raise BuildError(f"{builds.source.name} has no kernel {name!r} as {device.id} sees it")
    if signature.refusal is not None:
        log = with_other_devices(signature.refusal)
        raise BuildError(f"kernel {name!r} cannot run on {device.id}", log)
    return signature


def _bind(
    builds: Builds, build: Build, name: str, device: Device, checks: Checks | None
) -> Binding:
    hardware, signature = hardware_of(device), _signature(builds, build, name, device)
    if (nbytes := _argument_bytes(signature)) > hardware.info.max_argument_bytes:
        raise FeatureNotSupportedError(
            f"kernel {name!r} has {nbytes} bytes of arguments, and {device.id} "
            f"takes {hardware.info.max_argument_bytes}: pass the large ones by pointer"
        )
    launched = with_sheet(signature) if checks and checks.has_sheet else signature
    info = hardware.call(hardware.backend.kernel, handle_of(device), build.module.handle, launched)
    if info.layout is not None:
        _check_layout(launched, [(offset, size) for offset, size in info.layout], device)
    if info.local_bytes < signature.local_bytes:  # PoCL 5 leaves variables out
        info = dataclasses.replace(info, local_bytes=signature.local_bytes)
    if info.local_bytes > device.local_memory_bytes:
        raise BuildError(
            f"kernel {name!r} declares {info.local_bytes} bytes of local memory, "
            f"and {device.id} has {device.local_memory_bytes}"
        )
    variables = builds.variables_of(build, device) if signature.uses_global_variables else None
    language = builds.source.language
    return Binding(signature, launched, info, device, build.module, language, variables, checks)


def _argument_bytes(signature: Signature) -> int:
    """To a driver, an image takes what a pointer does."""
    images = (each.type for each in signature.parameters if isinstance(each.type, ImageType))
    return signature.block_size - sum(image.size - 8 for image in images)


def _check_layout(signature: Signature, reported: list[tuple[int, int]], device: Device) -> None:
    pairs = zip(signature.parameters, signature.layout, strict=True)
    expected = [place for parameter, place in pairs if not parameter.is_local]
    if reported != expected:
        raise BuildError(
            f"kernel {signature.name!r} has a signature mismatch on {device.id}: its parameters' "
            f"(offset, size) are {expected} by the source, and {reported} by the driver"
        )
