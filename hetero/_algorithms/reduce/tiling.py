"""How segments are shared out. Lengths are in elements."""

from typing import NamedTuple

from hetero._algorithms.common.policy import Policy

_LARGEST_GROUP = 128  # a tile has many barriers, which hold up fewer items in a small group
_LANES = 8  # with 16 bytes each, a team reads a whole cache line


class Tiling(NamedTuple):
    """The kernels get each field as a macro, named in capitals."""

    group: int
    lanes: int
    """Work-items in a team."""
    small: int
    """The longest segment that one work-item reduces, element by element."""
    medium: int
    """The longest segment that a team reduces."""
    tile: int
    """A group's share, and the longest segment that is not split."""
    segment_cost: int
    """What a segment adds to a share, besides its elements."""


def choose_tiling(policy: Policy, width: int) -> Tiling:
    if policy.is_serial:
        tile = policy.length(1 << 16)
        return Tiling(group=1, lanes=1, small=31, medium=tile, tile=tile, segment_cost=8)
    # Half the policy's group leaves local memory for the widest totals.
    group, step = max(min(policy.group // 2, _LARGEST_GROUP), 16), 4 * width
    medium, tile = policy.length(8 * _LANES * step), policy.length(8 * group * step)
    return Tiling(group, _LANES, min(16, medium // 2), medium, tile, segment_cost=4)
