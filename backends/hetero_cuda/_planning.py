"""Turns a launch's range into CUDA's grids: one, unless the range is past CUDA's limits."""

import struct
from collections.abc import Callable
from functools import partial
from itertools import product
from math import gcd, prod

from hetero.backend import FeatureNotSupportedError, Grid, InvalidValueError, Launcher
from hetero_cuda._driver import Code, Triple
from hetero_cuda._launch import Launch
from hetero_cuda._native import Stream
from hetero_cuda._threads import choose_threads

MAX_BLOCKS = (2**31 - 1, 65535, 65535)
MAX_THREADS = (1024, 1024, 64)

_AXES = range(3)
_MAX_TRANSLATED_ITEMS = 2**32 - 1  # along an axis, so that the index fits 32 bits
_MAX_PARTS = 4096
_LOCAL_ALIGNMENT = 128  # that of double16


class Planner:
    """A kernel's. Past `shared_limit` bytes it calls `opt_in`, which gives the new limit."""

    def __init__(self, code: Code, shared_limit: int, opt_in: Callable[[int], int]) -> None:
        self._code = code
        self._shared_limit = shared_limit
        self._opt_in = opt_in

    def launcher(self, grid: Grid) -> Launcher:
        local_offsets, shared_bytes = _place_locals(grid.local_arguments)
        shared_bytes += grid.local_bytes
        if shared_bytes > self._shared_limit:
            self._shared_limit = self._opt_in(shared_bytes)
        threads = grid.group or choose_threads(*grid.size, self._code.free_threads)
        steps = self._most_items(grid.size, threads)
        x, y, z = (range(0, grid.size[axis], steps[axis]) for axis in _AXES)
        if prod(map(len, (x, y, z))) > _MAX_PARTS:
            raise FeatureNotSupportedError(
                f"size {grid.size} in groups of {threads} takes more than {_MAX_PARTS} CUDA grids"
            )
        parts = [
            Launch(self._code, grid, shared_bytes, local_offsets, first, steps)
            for first in product(x, y, z)
        ]
        return parts[0].enqueue if len(parts) == 1 else partial(_enqueue_all, parts)

    def _most_items(self, size: Triple, threads: Triple) -> Triple:
        """What one grid holds: never less than `MAX_BLOCKS`, so one launcher serves those sizes."""
        blocks = list(MAX_BLOCKS)
        for axis, limit in enumerate(MAX_BLOCKS):
            if self._code.record_offset >= 0:
                blocks[axis] = min(limit, _MAX_TRANSLATED_ITEMS // threads[axis])
            elif size[axis] > limit * threads[axis]:
                # CUDA C++ reads its block and grid directly, so its launch cannot be split.
                raise InvalidValueError(
                    f"size {size} in groups of {threads} needs {size[axis] // threads[axis]:,} "
                    f"groups in dimension {axis}, where CUDA allows {limit:,}: use larger groups, "
                    "put the longest dimension first, or split the launch"
                )
        return blocks[0] * threads[0], blocks[1] * threads[1], blocks[2] * threads[2]


def _enqueue_all(parts: list[Launch], queue: Stream, block: bytearray) -> None:
    for part in parts:
        part.enqueue(queue, block)


def _place_locals(sizes: tuple[int, ...]) -> tuple[bytes, int]:
    """Where each __local argument starts, and where the last ends."""
    offsets, end = b"", 0
    for size in sizes:
        # The element's alignment divides the size. Programs also read arrays as 16-byte vectors.
        end += -end % max(gcd(size, _LOCAL_ALIGNMENT), 16)
        offsets += struct.pack("I", end)
        end += size
    return offsets, end
