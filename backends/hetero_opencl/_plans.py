"""Plans a launch: the ranges to enqueue, and the variant of the kernel that runs each."""

from collections.abc import Callable
from typing import NamedTuple

from hetero.backend import Grid
from hetero_opencl import _preludes, _ranges
from hetero_opencl._kernels import Kernel, Variant
from hetero_opencl._platform import Device
from hetero_opencl._ranges import Range

MAX_GROUPS = 1 << 31
"""PoCL numbers a launch's groups in 32 bits, and silently drops the rest."""

VariantOf = Callable[[str, int], Variant]
"""From a prelude and the number of a copy."""


class Plan(NamedTuple):
    dimensions: int
    parts: list[tuple[Range, str]]
    """Ranges, each with the prelude that its kernel needs."""
    variant_of: VariantOf


def make_plan(kernel: Kernel, grid: Grid) -> Plan:
    plan, used = _plan_ranges(kernel, grid), kernel.signature.builtins
    if kernel.device.pocl_release == 7 and kernel.can_be_rebuilt:
        parts = [(each, _preludes.lone_barriers(each, used) + text) for each, text in plan.parts]
        return plan._replace(parts=parts)
    return plan


def _plan_ranges(kernel: Kernel, grid: Grid) -> Plan:
    device, builtins = kernel.device, kernel.signature.builtins
    sees_range = not builtins.isdisjoint(_preludes.SEE_THE_RANGE)
    if grid.group is None:
        axis, ranges = _ranges.split(grid, *kernel.variant().limits)
        # Where a prelude calls for another build in any case, that may as well be the last.
        is_generic = kernel.can_be_generic and (
            (sees_range and _needs_prelude(ranges, builtins)) or not kernel.reserve_binaries(ranges)
        )
    else:
        axis, ranges, is_generic = 0, [Range(grid.offset, grid.size, grid.group)], False
    variant_of = kernel.generic_variant if is_generic else kernel.variant
    dimensions, prelude, enqueued = grid.dimensions, "", ranges
    if not sees_range:
        return Plan(dimensions, [(each, "") for each in _pieces(device, grid, ranges)], variant_of)
    if is_generic and _ranges.can_tag(grid):
        prelude = _preludes.TAGGED
        enqueued = _ranges.tagged(grid, axis, ranges) if len(ranges) > 1 else ranges
    elif len(ranges) > 1:
        prelude, enqueued = _disguised(kernel, variant_of, grid, axis)
        if prelude:
            dimensions, builtins = 3, builtins | {"get_global_offset"}
    if len(_pieces(device, grid, enqueued)) > len(enqueued):
        prelude = _preludes.fixed_range(grid)
        parts = [(each, prelude) for each in _pieces(device, grid, ranges)]
        return Plan(grid.dimensions, parts, variant_of)
    if device.is_pocl_cpu and not is_generic:
        parts = [(each, _preludes.wide_values(each, builtins) + prelude) for each in enqueued]
        return Plan(dimensions, parts, variant_of)
    return Plan(dimensions, [(each, prelude) for each in enqueued], variant_of)


def _needs_prelude(ranges: list[Range], builtins: frozenset[str]) -> bool:
    return len(ranges) > 1 or bool(_preludes.wide_values(ranges[0], builtins))


def _disguised(
    kernel: Kernel, variant_of: VariantOf, grid: Grid, axis: int
) -> tuple[str, list[Range]]:
    """A split that the kernel cannot see, or else no split."""
    if _ranges.can_disguise(grid, axis) and kernel.can_be_rebuilt:
        prelude = _preludes.disguise(grid, axis)
        same_axis, ranges = _ranges.split(grid, *variant_of(prelude, 0).limits)
        if same_axis == axis:
            return prelude, _ranges.disguised(grid, axis, ranges)
    return "", [_ranges.unsplit(grid, *kernel.variant().limits)]


def _pieces(device: Device, grid: Grid, ranges: list[Range]) -> list[Range]:
    x, y, z = grid.size
    if not device.is_pocl_cpu or x * y * z <= MAX_GROUPS:
        return ranges
    return [piece for each in ranges for piece in _ranges.cut(each, MAX_GROUPS)]
