"""How a device shares out a reduction. Lengths are in elements.

Nothing here depends on the number of compute units, so every slice gives its root's very bits.
"""

from typing import NamedTuple

from hetero import Device
from hetero._algorithms.reduce.combiner import Combiner

_LARGEST_GROUP = 256
_LARGEST_TILE_GROUP = 128  # a tile has many barriers, which hold up fewer items in a small group
_SMALLEST_GROUP = 16  # COLUMNS in fold_parallel.h
_LANES = 8  # with 16 bytes each, a sub-group reads a whole cache line
_JOB_BYTES = 16
_SPARE_LOCAL_BYTES = 512


class Chunking(NamedTuple):
    """For a whole array. A chunk is a multiple of `shortest`, and each goes to one group."""

    group: int
    chunks: int
    """The number of chunks to aim for, as far as `shortest` and `longest` allow."""
    shortest: int
    longest: int


class Tiling(NamedTuple):
    """For segments. The kernels get each field as a macro, named in capitals."""

    group: int
    lanes: int
    """Work-items in a sub-group."""
    small: int
    """The longest segment that one work-item reduces, element by element."""
    medium: int
    """The longest segment that a sub-group reduces."""
    tile: int
    """A group's share, and the longest segment that is not split."""
    segment_cost: int
    """What a segment adds to a share, besides its elements."""


class Policy(NamedTuple):
    """A group is one work-item, or a power of two from 16 up."""

    width: int
    """Elements that a work-item loads at once."""
    chunking: Chunking
    tiling: Tiling


# A core is fastest alone on a long run of memory, with its vector registers.
SERIAL_POLICY = Policy(
    width=32,
    chunking=Chunking(group=1, chunks=1, shortest=1 << 16, longest=1 << 16),
    tiling=Tiling(group=1, lanes=1, small=31, medium=1 << 16, tile=1 << 16, segment_cost=8),
)


def choose_policy(device: Device, combiner: Combiner) -> Policy:
    bytes_per_item = _JOB_BYTES + (_LANES + 2) * combiner.total_dtype.itemsize
    room = (device.local_memory_bytes - _SPARE_LOCAL_BYTES) // bytes_per_item
    most = min(_LARGEST_GROUP, device.max_group_size, room)
    if device.type == "cpu" or most < _SMALLEST_GROUP:
        return SERIAL_POLICY
    return parallel_policy(1 << (most.bit_length() - 1), combiner.itemsize)


def parallel_policy(group: int, itemsize: int) -> Policy:
    width = 16 // itemsize
    step = 4 * width  # what a work-item has under way at once
    tile_group = min(group, _LARGEST_TILE_GROUP)
    return Policy(
        width=width,
        chunking=Chunking(group, chunks=512, shortest=group * step, longest=32 * group * step),
        tiling=Tiling(
            group=tile_group,
            lanes=_LANES,
            small=16,
            medium=8 * _LANES * step,
            tile=8 * tile_group * step,
            segment_cost=4,
        ),
    )
