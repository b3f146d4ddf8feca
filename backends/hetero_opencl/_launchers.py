"""Prepares launches: the ranges to enqueue, and the variant of the kernel that runs each."""

from functools import partial

from hetero.backend import Grid, InvalidValueError, Launcher
from hetero_opencl import _native, _preludes, _ranges
from hetero_opencl._kernels import Kernel
from hetero_opencl._memory import Memory
from hetero_opencl._platform import Device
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
    plan = (kernel, grid, memory, *_plan(kernel, grid))
    if device.is_cpu and device.platform.copies:
        enqueue = _native.LaunchByQueue(partial(_claim, device.platform.copies, *plan)).enqueue
    else:
        enqueue = _launch(*plan).enqueue
    return partial(memory.without_frees, enqueue) if kernel.is_told_of_memory else enqueue


def _launch(
    kernel: Kernel, grid: Grid, memory: Memory, dimensions: int, parts: Parts
) -> _native.Launch:
    device, arguments, is_told = kernel.device, kernel.arguments, kernel.is_told_of_memory
    if grid.local_arguments:
        sizes = iter(grid.local_arguments)
        arguments = [(k, at, next(sizes) if k == _native.LOCAL else n) for k, at, n in arguments]
    chosen = []
    for each, prelude in parts:
        variant = kernel.variant(prelude)
        if variant.binaries:
            variant.binaries.check(each)
        kernel_for = variant.entry.handle_for
        chosen.append((each, memory.telling(device, kernel_for) if is_told else kernel_for))
    events = device.first_launches.pending
    return _native.Launch(chosen, arguments, dimensions, events, device.needs_flush, is_told)


def _claim(
    copies: Copies,
    kernel: Kernel,
    grid: Grid,
    memory: Memory,
    dimensions: int,
    parts: Parts,
    queue: int,
) -> tuple[_native.Launch, set[bool]]:
    claimed = []
    for each, prelude in parts:
        number = copies.claim(queue, kernel.identity, each)
        claimed.append((each, _preludes.copy_number(number) + prelude if number else prelude))
    return _launch(kernel, grid, memory, dimensions, claimed), copies.standing_of(queue)


def _plan(kernel: Kernel, grid: Grid) -> tuple[int, Parts]:
    """The dimensions to enqueue with, and the parts."""
    device, builtins = kernel.device, kernel.signature.builtins
    if grid.group is None:
        axis, ranges = _ranges.split(grid, *_group_limits(kernel))
    else:
        axis, ranges = 0, [Range(grid.offset, grid.size, grid.group)]
    if builtins.isdisjoint(_preludes.SEE_THE_RANGE):
        return grid.dimensions, [(each, "") for each in _pieces(device, grid, ranges)]
    dimensions, prelude, enqueued = grid.dimensions, "", ranges
    if len(ranges) > 1:
        prelude, enqueued = _disguised(kernel, grid, axis)
        if prelude:
            dimensions, builtins = 3, builtins | {"get_global_offset"}
    if len(_pieces(device, grid, enqueued)) > len(enqueued):
        prelude = _preludes.fixed_range(grid)
        return grid.dimensions, [(each, prelude) for each in _pieces(device, grid, ranges)]
    if device.is_pocl_cpu:
        return dimensions, [(r, _preludes.wide_values(r, builtins) + prelude) for r in enqueued]
    return dimensions, [(each, prelude) for each in enqueued]


def _group_limits(kernel: Kernel, prelude: str = "") -> tuple[tuple[int, ...], int, bool, int]:
    device = kernel.device
    return device.group_limits, device.units, device.is_cpu, kernel.variant(prelude).max_group_size


def _disguised(kernel: Kernel, grid: Grid, axis: int) -> tuple[str, list[Range]]:
    """A split that the kernel cannot see, or else no split."""
    if _ranges.can_disguise(grid, axis) and kernel.can_be_disguised:
        prelude = _preludes.disguise(grid, axis)
        same_axis, ranges = _ranges.split(grid, *_group_limits(kernel, prelude))
        if same_axis == axis:
            return prelude, _ranges.disguised(grid, axis, ranges)
    return "", [_ranges.unsplit(grid, *_group_limits(kernel))]


def _pieces(device: Device, grid: Grid, ranges: list[Range]) -> list[Range]:
    x, y, z = grid.size
    if not device.is_pocl_cpu or x * y * z <= MAX_GROUPS:
        return ranges
    return [piece for each in ranges for piece in _ranges.cut(each, MAX_GROUPS)]
