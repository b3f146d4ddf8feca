"""Groups a launch whose kernel cannot tell how it is grouped, and cuts one that is too large.

OpenCL's groups must divide the range, so drivers run a prime size in groups of one. Here such a
range is split along one axis into a well-grouped body and a short tail.
"""

import bisect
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
_FEW_GROUPS = 256  # these cost less than a second launch would
_WARP = 32
_MAX_PIECES = 4096

MAX_OFFSET = 1 << 30
"""NVIDIA's driver silently keeps offsets in 32 signed bits."""


class Range(NamedTuple):
    offset: Triple
    size: Triple
    group: Triple


def _replaced(triple: Triple, axis: int, value: int) -> Triple:
    return (*triple[:axis], value, *triple[axis + 1 :])


def _group_room(total: int, units: int, is_cpu: bool, most: int) -> int:
    # A CPU wants long groups, but also some for each of its units.
    return min(most, max(total // units, 1), 4096) if is_cpu else min(most, 256)


def split(
    grid: Grid, limits: Triple, units: int, is_cpu: bool, most: int
) -> tuple[int, list[Range]]:
    """The axis of the cut, and one range or two. `most` bounds a group, and `limits` its axes."""
    total = math.prod(grid.size)
    room = _group_room(total, units, is_cpu, most)
    axis = 0
    while axis < grid.dimensions - 1 and grid.size[axis] <= min(room, limits[axis]):
        room //= grid.size[axis]
        axis += 1
    extent, whole = grid.size[axis], (*grid.size[:axis], 1, 1, 1)[:3]
    fitting = _GROUP_SIZES[: bisect.bisect_right(_GROUP_SIZES, min(room, limits[axis], extent))]
    step = next(size for size in reversed(fitting) if extent % size == 0)
    if total // (math.prod(whole) * step) > _FEW_GROUPS:
        good = [size for size in reversed(fitting) if size * 2 >= fitting[-1]]
        if not is_cpu and axis == 0:
            # A GPU runs any tail quickly, and starts few large groups sooner than many small ones.
            good = [size for size in good if size % _WARP == 0] or good
            good = [size for size in good if extent % size == 0] or good[:1]
        step = min(good, key=lambda size: extent % size)
    rest = extent % step
    # The tail goes first where its offset would be too large after the body.
    body_start, tail_start = (0, extent - rest) if extent < MAX_OFFSET // 2 else (rest, 0)

    def part(start: int, length: int, group: int) -> Range:
        offset = _replaced(grid.offset, axis, grid.offset[axis] + start)
        return Range(offset, _replaced(grid.size, axis, length), _replaced(whole, axis, group))

    ranges = [part(body_start, extent - rest, step)]
    if rest:
        has_rows = math.prod(grid.size[axis + 1 :]) > 1
        ranges.append(part(tail_start, rest, rest if has_rows else 1))
    return axis, ranges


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
