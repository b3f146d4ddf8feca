"""Whether the two sides of a copy share a byte."""

from functools import lru_cache
from typing import Any

import numpy as np

from hetero._base.raw_memory import address_of
from hetero._memory.allocation import Region
from hetero._memory.window import Span

_MAX_WORK: Any = 1 << 20  # NumPy's stubs allow only 0 and -1

_Grid = tuple[tuple[int, ...], tuple[int, ...], int]
"""A shape, its strides, and the bytes of an element."""


def overlap(dst: Region | np.ndarray, src: Region | np.ndarray) -> bool:
    """A NumPy array is contiguous here."""
    distance = _address(dst) - _address(src)
    if not -dst.nbytes < distance < src.nbytes:
        return False
    has_gaps = isinstance(dst, Span) or isinstance(src, Span)
    return not has_gaps or _grids_meet(distance, _grid(dst), _grid(src))


def _address(side: Region | np.ndarray) -> int:
    return side.ptr if isinstance(side, Region) else address_of(side)


def _grid(side: Region | np.ndarray) -> _Grid:
    if isinstance(side, Span):
        return side.shape, side.strides, side.itemsize
    return (side.nbytes,), (1,), 1


@lru_cache(256)
def _grids_meet(distance: int, one: _Grid, other: _Grid) -> bool:
    """Windows may interleave, as two columns do. NumPy can tell without reading them."""
    first, second = _Unread(max(distance, 0), one), _Unread(max(-distance, 0), other)
    try:
        return bool(np.shares_memory(np.asarray(first), np.asarray(second), _MAX_WORK))
    except np.exceptions.TooHardError:
        return True


class _Unread:
    def __init__(self, offset: int, grid: _Grid) -> None:
        shape, strides, itemsize = grid
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "strides": strides,
            "typestr": f"|V{itemsize}",
            "data": (1 + offset, True),  # NumPy would allocate for a null address
        }
