"""Prepares launches: the ranges to enqueue, and the variant of the kernel that runs each."""

from functools import partial
from typing import Any

from hetero.backend import Grid, InvalidValueError, Launcher
from hetero_opencl import _native, _preludes, _ranges
from hetero_opencl._kernels import Kernel
from hetero_opencl._memory import Memory
from hetero_opencl._pocl_copies import Copies
from hetero_opencl._ranges import Range

MAX_GROUPS = 1 << 31
"""PoCL numbers a launch's groups in 32 bits, and silently drops the rest."""

Parts = list[tuple[Range, str]]
"""Ranges, each with the prelude that its kernel needs."""


def make_launcher(kernel: Kernel, grid: Grid, memory: Memory) -> Launcher:
    device = kernel.device
    if not device.is_cpu and max(grid.offset) > _ranges.MAX_OFFSET:
        raise InvalidValueError(f"offset {grid.offset} is past this device's limit of 2**30")
    dimensions, parts = _plan(kernel, grid)
    arguments = kernel.arguments
    if grid.local_arguments:
        sizes = iter(grid.local_arguments)
        arguments = [(k, at, next(sizes) if k == _native.LOCAL else n) for k, at, n in arguments]

    def make_launch(parts: Parts) -> _native.Launch:
        chosen = []
        for each, prelude in parts:
            variant = kernel.variant(prelude)
            if variant.binaries:
                variant.binaries.check(each)
            kernel_for = variant.entry.handle_for
            chosen.append((each, memory.telling(device, kernel_for) if is_told else kernel_for))
        events = device.first_launches
        return _native.Launch(chosen, arguments, dimensions, events, device.needs_flush, is_told)

    def make_launch_for(copies: Copies, queue: int) -> tuple[_native.Launch, set[Any]]:
        claimed = []
        for each, prelude in parts:
            number = copies.claim(queue, (kernel.signature.name, kernel.signature.layout), each)
            claimed.append((each, _preludes.copy_number(number) + prelude))
        return make_launch(claimed), copies.claims_of(queue)

    is_told = kernel.is_told_of_memory
    if device.is_cpu and device.platform.copies:
        enqueue = _native.LaunchByQueue(partial(make_launch_for, device.platform.copies)).enqueue
    else:
        enqueue = make_launch(parts).enqueue
    return partial(memory.without_frees, enqueue) if is_told else enqueue


def _plan(kernel: Kernel, grid: Grid) -> tuple[int, Parts]:
    """The dimensions to enqueue with, and the parts."""
    device, builtins = kernel.device, kernel.signature.builtins
    dimensions, prelude = grid.dimensions, ""
    if grid.group is not None:
        ranges = [Range(grid.offset, grid.size, grid.group)]
    else:
        axis, ranges = _ranges.split(grid, *_group_limits(kernel))
        if len(ranges) > 1 and builtins & _preludes.SEE_WHOLE_RANGE:
            prelude, ranges = _disguised(kernel, grid, axis)
            if prelude:
                dimensions, builtins = 3, builtins | {"get_global_offset"}
    if not device.is_pocl_cpu:
        return dimensions, [(each, prelude) for each in ranges]
    if _ranges.group_count(ranges[0]) > MAX_GROUPS or (
        len(ranges) > 1 and _ranges.group_count(ranges[1]) > MAX_GROUPS
    ):
        return grid.dimensions, _pieces(kernel, grid)
    return dimensions, [(each, _preludes.wide_values(each, builtins) + prelude) for each in ranges]


def _group_limits(kernel: Kernel, prelude: str = "") -> tuple[tuple[int, ...], int, bool, int]:
    device = kernel.device
    return device.group_limits, device.units, device.is_cpu, kernel.variant(prelude).max_group_size


def _disguised(kernel: Kernel, grid: Grid, axis: int) -> tuple[str, list[Range]]:
    """A split that the kernel cannot see, or else no split."""
    if _ranges.can_disguise(grid, axis) and "get_global_linear_id" not in kernel.signature.builtins:
        prelude = _preludes.disguise(grid, axis)
        same_axis, ranges = _ranges.split(grid, *_group_limits(kernel, prelude))
        if same_axis == axis:
            return prelude, _ranges.disguised(grid, axis, ranges)
    return "", [_ranges.unsplit(grid, *_group_limits(kernel))]


def _pieces(kernel: Kernel, grid: Grid) -> Parts:
    if grid.group is None:
        ranges = _ranges.split(grid, *_group_limits(kernel))[1]
    else:
        ranges = [Range(grid.offset, grid.size, grid.group)]
    can_tell = kernel.signature.builtins & _preludes.SEE_ALL_GROUPS
    prelude = _preludes.fixed_range(grid) if can_tell else ""
    return [(piece, prelude) for each in ranges for piece in _ranges.cut(each, MAX_GROUPS)]
