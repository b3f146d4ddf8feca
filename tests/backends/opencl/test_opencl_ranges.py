"""How a launch with no group is cut into ranges."""

import math
import random

import numpy as np
import pytest

from hetero.backend import Grid
from hetero_opencl._ranges import split

CPU = ((4096, 4096, 4096), 8, True, 4096)
GPU = ((1024, 1024, 64), 132, False, 1024)


def grid_of(size, offset=(0, 0, 0)):
    return Grid(len(size), (*size, 1, 1)[:3], None, offset, (), 0)


@pytest.mark.parametrize("limits", [CPU, GPU], ids=["cpu", "gpu"])
def test_ranges_cover_each_work_item_once_in_legal_groups(limits):
    generator = random.Random(0)
    for _ in range(300):
        dimensions = generator.randint(1, 3)
        size = [int(2 ** generator.uniform(0, 17 / dimensions)) for _ in range(dimensions)]
        grid = grid_of(size, (generator.randint(0, 3), 0, 0))
        visits = np.zeros(np.add(grid.size, grid.offset), int)
        for offset, extents, group in split(grid, *limits)[1]:
            assert not np.any(np.mod(extents, group))
            assert math.prod(group) <= limits[3]
            assert np.all(np.less_equal(group, limits[0]))
            visits[tuple(map(slice, offset, np.add(offset, extents)))] += 1
        assert np.all(visits[grid.offset[0] :] == 1)
        assert visits.sum() == math.prod(size)


@pytest.mark.parametrize("limits", [CPU, GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("size", [(4_194_301,), (2039, 2039), (3, 1_000_003), (8191, 61, 7)])
def test_a_prime_size_still_runs_in_large_groups(limits, size):
    ranges = split(grid_of(size), *limits)[1]
    groups = sum(math.prod(each.size) // math.prod(each.group) for each in ranges)
    assert math.prod(size) / groups > 100


def test_a_huge_range_needs_only_small_offsets():
    body, tail = split(grid_of([2**32 + 15]), *GPU)[1]
    assert (tail.offset[0], tail.size[0]) == (0, body.offset[0])
    assert body.offset[0] + body.size[0] == 2**32 + 15
