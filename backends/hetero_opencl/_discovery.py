"""Finds the OpenCL platforms and devices that can serve, and says why others cannot."""

import pyopencl as cl

from hetero.backend import BackendUnavailableError, DeviceInfo, PlatformInfo, opencl_c_aspects
from hetero_opencl import _api, _fixes, _images, _intel, _pocl, _symbols
from hetero_opencl._buffers import MAX_BYTES, Buffers
from hetero_opencl._platform import Device, Platform, svm_capabilities
from hetero_opencl._settings import is_chosen
from hetero_opencl._svm import SharedVirtualMemory

# Before OpenCL 3.0 none was optional, so a driver cannot be asked.
_FEATURES_OF_2_0 = [
    f"__opencl_c_{name}"
    for name in (
        *("generic_address_space", "program_scope_global_variables", "atomic_order_acq_rel"),
        *("atomic_order_seq_cst", "atomic_scope_device", "work_group_collective_functions"),
    )
]
_NVIDIA_COMPILES = (
    *("fp16", "generic_address_space", "work_group_collectives", "c11_atomics"),
    "global_variables",
)
"""What programs use on that driver, although it reports none of them."""


def find_platforms() -> list[PlatformInfo | BackendUnavailableError]:
    allows_svm = not is_chosen("HETERO_OPENCL_MEMORY", "buffers") and _symbols.HAVE_SVM
    try:
        with _intel.shown_to_the_loader():
            natives = cl.get_platforms()
    except cl.Error as error:
        raise BackendUnavailableError(f"no driver was found ({error})", _fixes.driver()) from None
    found: list[PlatformInfo | BackendUnavailableError] = []
    for native in natives:
        try:
            found += [_describe_platform(*each) for each in _by_memory(native, allows_svm)]
        except BackendUnavailableError as error:
            found.append(BackendUnavailableError(f"{_title(native)}: {error.reason}", error.fix))
        except cl.Error as error:
            found.append(BackendUnavailableError(f"{_title(native)}: {error}", _fixes.driver()))
    # Devices with SVM can do more, so among those of one type they come first.
    return sorted(found, key=_lacks_svm)


def _lacks_svm(found: PlatformInfo | BackendUnavailableError) -> bool:
    return isinstance(found, PlatformInfo) and not found.devices[0].has_real_addresses


def _title(platform: cl.Platform) -> str:
    return f"{platform.name} ({_version(platform)})"


def _version(platform: cl.Platform) -> str:
    """Without the build options that PoCL goes on to list."""
    return str(platform.version).partition("  ")[0].strip()


def _by_memory(platform: cl.Platform, allows_svm: bool) -> list[tuple[Platform, list[cl.Device]]]:
    """Devices with and without SVM cannot share memory, so each kind makes a platform."""
    listed = platform.get_devices()
    if not listed and platform.name == _pocl.PLATFORM_NAME:
        raise BackendUnavailableError(
            "it lists no devices, as when it cannot write to its cache folder",
            "set POCL_CACHE_DIR to a folder that can be written",
        )
    usable = [each for each in listed if each.available and _release(each) >= (1, 2)]
    if not usable:
        raise BackendUnavailableError(
            "it has no available device with OpenCL 1.2 or later",
            "update the driver, or ignore this if it is for hardware that you do not have",
        )
    with_svm = [each for each in usable if allows_svm and svm_capabilities(each)]
    without = [each for each in usable if each not in with_svm]
    kinds = ((with_svm, SharedVirtualMemory()), (without, Buffers()))
    return [(Platform(platform, natives, memory), natives) for natives, memory in kinds if natives]


def _release(device: cl.Device) -> tuple[int, int]:
    major, minor = device.version.split()[1].split(".")[:2]
    return int(major), int(minor)


def _describe_platform(shared: Platform, natives: list[cl.Device]) -> PlatformInfo:
    devices = [Device(shared, native) for native in natives]
    if cpus := [device.native for device in devices if device.is_pocl_cpu]:
        # PoCL can drive GPUs too, and the platform's context would be made on those as well.
        context = shared.context if len(cpus) == len(natives) else _api.keep(cl.Context(cpus))
        _pocl.check_usable(context, cpus[0])
    infos = [_describe_device(device) for device in devices]
    return PlatformInfo(shared.native.name, infos, _version(shared.native))


def _describe_device(device: Device) -> DeviceInfo:
    native, fine_grained = device.native, device.platform.is_fine_grained
    macros = _macros(device)
    aspects = set(opencl_c_aspects(macros))
    if fine_grained:
        aspects |= {"usm_shared", "usm_host"}
    if device.units > 1 and device.can_be_sliced:
        aspects |= {"partition", "isolated_partition"} if device.is_pocl else {"partition"}
    is_gpu = native.type & cl.device_type.GPU
    x, y, z = device.group_limits
    has_svm, largest = device.platform.has_svm, native.max_mem_alloc_size
    compiler = f"{native.platform.version} {native.version} {native.driver_version}"
    return DeviceInfo(
        handle=device,
        name=native.name.strip(),
        type="cpu" if device.is_cpu else "gpu" if is_gpu else "accelerator",
        compute_units=device.units,
        memory_bytes=native.global_mem_size,
        max_allocation_bytes=largest if has_svm else min(largest, MAX_BYTES),
        max_group_size=native.max_work_group_size,
        max_group_shape=(x, y, z),
        local_memory_bytes=native.local_mem_size,
        max_argument_bytes=native.max_parameter_size,
        compiler=compiler if has_svm else f"{compiler} on buffers",
        aspects=frozenset(aspects),
        macros=macros,
        max_image_sizes=_images.largest_sizes(native) if native.image_support else {},
        uses_host_memory=device.is_cpu and fine_grained,
        has_real_addresses=has_svm,
        is_synchronous=device.is_oclgrind,  # it works inside `clFlush`, which follows each command
    )


def _macros(device: Device) -> dict[str, str]:
    """What the driver's compiler predefines."""
    native = device.native
    major, minor = _release(native)
    names = native.extensions.split()
    if major >= 3:
        names += [feature.name for feature in native.opencl_c_features]
    elif native.opencl_c_version.startswith("OpenCL C 2"):
        names += _FEATURES_OF_2_0
    if native.image_support:
        names.append("__IMAGE_SUPPORT__")
    if device.is_nvidia:
        names += [f"__hetero_compiles_{aspect}" for aspect in _NVIDIA_COMPILES]
    macros = dict.fromkeys(filter(str.isidentifier, names), "1")
    if not device.is_nvidia:  # which gives the version of the language, as the front end does
        macros["__OPENCL_VERSION__"] = f"{major}{minor}0"
    return macros


def make_slice(root: Device, start: int, count: int) -> Device:
    # Each partition call starts at the first unit, so a leading part stands for those skipped.
    counts = [start, count] if start else [count]
    scheme = cl.device_partition_property
    parts = root.native.create_sub_devices([scheme.BY_COUNTS, *counts, scheme.BY_COUNTS_LIST_END])
    return Device(root.platform, _api.keep(parts)[-1], root)
