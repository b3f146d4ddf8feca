"""Loads kernels, and prepares their launches."""

from dataclasses import dataclass, field
from functools import partial

import pyopencl as cl

from hetero.backend import Grid, InvalidValueError, KernelInfo, Launcher, PointerType, Signature
from hetero_opencl import _agreement, _api, _native, _ranges
from hetero_opencl._discovery import Device
from hetero_opencl._modules import Entry, Module
from hetero_opencl._ranges import Range

_WHOLE_RANGE_BUILTINS = {"get_global_size", "get_global_offset"}


@dataclass
class Kernel:
    device: Device
    module: Module
    signature: Signature
    entry: Entry
    max_group_size: int
    arguments: list[tuple[int, int, int]] = field(default_factory=list)
    disguised: dict[str, Entry] = field(default_factory=dict)


def load_kernel(device: Device, module: Module, signature: Signature) -> KernelInfo:
    entry = module.new_entry(device, signature.name)
    native = entry.native
    kernel = Kernel(device, module, signature, entry, _max_group_size(native, device))
    for parameter, (offset, size) in zip(signature.parameters, signature.layout, strict=True):
        kind = _native.POINTER if isinstance(parameter.type, PointerType) else _native.VALUE
        kernel.arguments.append((_native.LOCAL if parameter.is_local else kind, offset, size))
    static = native.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.built_for)
    _agreement.compare(native, signature)
    return KernelInfo(kernel, kernel.max_group_size, static)


def _max_group_size(native: cl.Kernel, device: Device) -> int:
    query = cl.kernel_work_group_info.WORK_GROUP_SIZE
    return int(native.get_work_group_info(query, device.built_for))


def _split(kernel: Kernel, grid: Grid) -> tuple[Entry, int, list[Range]]:
    """The kernel, dimensions and ranges to enqueue for a grid that has no group."""
    device = kernel.device
    split = partial(_ranges.split, grid, device.group_limits, device.units, device.is_cpu)
    axis, ranges = split(kernel.max_group_size)
    if len(ranges) == 1 or not kernel.signature.builtins & _WHOLE_RANGE_BUILTINS:
        return kernel.entry, grid.dimensions, ranges
    if _ranges.can_disguise(grid, axis):
        prelude = _ranges.disguise_prelude(grid, axis)
        with _api.translated():
            if prelude not in kernel.disguised:
                made = kernel.module.new_entry(device, kernel.signature.name, prelude)
                kernel.disguised[prelude] = made
            entry = kernel.disguised[prelude]
            same_axis, ranges = split(_max_group_size(entry.native, device))
        if same_axis == axis:
            return entry, 3, _ranges.disguised(grid, axis, ranges)
    return kernel.entry, grid.dimensions, [Range(grid.offset, grid.size, None)]


def make_launcher(kernel: Kernel, grid: Grid) -> Launcher:
    if not kernel.device.is_cpu and max(grid.offset) > _ranges.MAX_OFFSET:
        raise InvalidValueError(f"offset {grid.offset} is past this device's limit of 2**30")
    if grid.group is None:
        entry, dimensions, ranges = _split(kernel, grid)
    else:
        entry, dimensions = kernel.entry, grid.dimensions
        ranges = [Range(grid.offset, grid.size, grid.group)]
    arguments = kernel.arguments
    if grid.local_arguments:
        sizes = iter(grid.local_arguments)
        arguments = [(k, at, next(sizes) if k == _native.LOCAL else n) for k, at, n in arguments]
    events = kernel.device.first_launches
    return _native.Launch(entry.handle_for, arguments, dimensions, ranges, events).enqueue
