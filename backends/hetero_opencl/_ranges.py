"""Groups a launch whose kernel cannot tell how it is grouped, and cuts one that is too large.

OpenCL's groups must divide the range, so drivers run a prime size in groups of one. Here such a
range is split along one axis into a well-grouped body and a short tail.
"""

import bisect
import functools
import itertools
import math
from typing import NamedTuple

from hetero.backend import Grid, InvalidValueError

Triple = tuple[int, ...]

# Groups come from few sizes, since a CPU driver may compile again for each new one.
_GROUP_SIZES = sorted(
    size
    for size in {2**a * 3**b * 5**c for a in range(13) for b in range(3) for c in range(4)}
    if size <= 4096
)
_COMMON_MULTIPLE = math.lcm(*_GROUP_SIZES)
_FEW_GROUPS = 256  # these cost less than a second launch would
_WARP = 32
_ONES: Triple = (1, 1, 1)
_MAX_PIECES = 4096

MAX_OFFSET = 1 << 30
"""NVIDIA's driver silently keeps offsets in 32 signed bits."""

TAG_SHIFT = 32
"""The bits of a tagged offset that hold the offset itself."""


class Range(NamedTuple):
    offset: Triple
    size: Triple
    group: Triple


def _replaced(triple: Triple, axis: int, value: int) -> Triple:
    x, y, z = triple
    return (value, y, z) if axis == 0 else (x, value, z) if axis == 1 else (x, y, value)


def _group_room(total: int, units: int, is_cpu: bool, most: int) -> int:
    # A CPU wants long groups, but also some for each of its units.
    return min(most, total // units or 1, 4096) if is_cpu else min(most, 256)


@functools.cache
def _sizes_dividing(factor: int) -> list[int]:
    return [size for size in _GROUP_SIZES if factor % size == 0]


@functools.cache
def _good_sizes(count: int) -> list[int]:
    """Of the first `count` sizes, those that are at least half the largest, largest first."""
    fitting = _GROUP_SIZES[:count]
    return [size for size in reversed(fitting) if size * 2 >= fitting[-1]]


def split(
    grid: Grid, limits: Triple, units: int, is_cpu: bool, most: int
) -> tuple[int, list[Range]]:
    """The axis of the cut, and one range or two. `most` bounds a group, and `limits` its axes."""
    size: Triple = grid.size
    offset: Triple = grid.offset
    total = size[0] * size[1] * size[2]
    room = _group_room(total, units, is_cpu, most)
    axis, row, whole = 0, 1, _ONES  # a group spans the whole of each axis before the cut
    while axis < grid.dimensions - 1 and size[axis] <= min(room, limits[axis]):
        room, row, whole = room // size[axis], row * size[axis], _replaced(whole, axis, size[axis])
        axis += 1
    extent = size[axis]
    longest = min(room, limits[axis], extent)
    dividing = _sizes_dividing(math.gcd(extent, _COMMON_MULTIPLE))
    step = dividing[bisect.bisect_right(dividing, longest) - 1]
    if total // (row * step) > _FEW_GROUPS:
        good = _good_sizes(bisect.bisect_right(_GROUP_SIZES, longest))
        if not is_cpu and axis == 0:
            # A GPU runs any tail quickly, and starts few large groups sooner than many small ones.
            good = [each for each in good if each % _WARP == 0] or good
            good = [each for each in good if extent % each == 0] or good[:1]
        rests = [extent % each for each in good]
        step = good[rests.index(min(rests))]
    group, rest = _replaced(whole, axis, step), extent % step
    if not rest:
        return axis, [Range(offset, size, group)]
    # The tail goes first where its offset would be too large after the body.
    if extent < MAX_OFFSET // 2:
        body_offset, tail_offset = offset, _replaced(offset, axis, offset[axis] + extent - rest)
    else:
        body_offset, tail_offset = _replaced(offset, axis, offset[axis] + rest), offset
    has_rows = total > row * extent
    tail_group = _replaced(whole, axis, rest) if has_rows else whole
    return axis, [
        Range(body_offset, _replaced(size, axis, extent - rest), group),
        Range(tail_offset, _replaced(size, axis, rest), tail_group),
    ]


def unsplit(grid: Grid, limits: Triple, units: int, is_cpu: bool, most: int) -> Range:
    """The grid as one range, in the largest groups that divide it."""
    room, group = _group_room(math.prod(grid.size), units, is_cpu, most), []
    for extent, limit in zip(grid.size, limits, strict=True):
        group.append(next(n for n in range(min(room, limit, extent), 0, -1) if extent % n == 0))
        room //= group[-1]
    return Range(grid.offset, grid.size, tuple(group))


def group_count(each: Range) -> int:
    return math.prod(each.size) // math.prod(each.group)


def cut(whole: Range, max_groups: int) -> list[Range]:
    """Pieces of at most `max_groups` whole groups each."""
    room, steps = max_groups, []
    for extent, group in zip(whole.size, whole.group, strict=True):
        count = min(extent // group, room)
        steps.append(count * group)
        room //= count
    starts = [range(0, extent, step) for extent, step in zip(whole.size, steps, strict=True)]
    if math.prod(map(len, starts)) > _MAX_PIECES:
        raise InvalidValueError(
            f"{group_count(whole)} groups are too many for this driver, which would need more "
            f"than {_MAX_PIECES} launches of up to {max_groups}: use larger groups"
        )
    pieces = []
    for start in itertools.product(*starts):
        offset = tuple(whole.offset[axis] + start[axis] for axis in range(3))
        size = tuple(min(steps[axis], whole.size[axis] - start[axis]) for axis in range(3))
        pieces.append(Range(offset, size, whole.group))
    return pieces


def can_disguise(grid: Grid, axis: int) -> bool:
    return not any(_replaced(grid.offset, axis, 0))


def disguised(grid: Grid, axis: int, ranges: list[Range]) -> list[Range]:
    """Carries the true size and offset of the cut axis in the other two axes' offsets."""
    carried = _replaced((0, 0, 0), (axis + 1) % 3, grid.size[axis] % MAX_OFFSET)
    carried = _replaced(carried, (axis + 2) % 3, grid.offset[axis])
    return [each._replace(offset=_replaced(carried, axis, each.offset[axis])) for each in ranges]


def can_tag(grid: Grid) -> bool:
    return max(grid.size) < 1 << (62 - TAG_SHIFT) and max(grid.offset) < 1 << (TAG_SHIFT - 1)


def tagged(grid: Grid, axis: int, ranges: list[Range]) -> list[Range]:
    """A disguise for 64-bit offsets, whose high bits tell each part about the other.

    The tag is twice the other's length, plus 1 if the other comes first.
    """
    found = []
    for offset, size, group in ranges:
        tag = 2 * (grid.size[axis] - size[axis]) + (offset[axis] != grid.offset[axis])
        found.append(Range(_replaced(offset, axis, offset[axis] | tag << TAG_SHIFT), size, group))
    return found
