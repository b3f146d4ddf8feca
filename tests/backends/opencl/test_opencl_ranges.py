"""How a launch with no group is cut into ranges."""

import math
import random

import numpy as np
import pytest

import hetero
from hetero.backend import Grid, InvalidValueError
from hetero_opencl._ranges import Range, cut, group_count, split, unsplit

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


@pytest.mark.parametrize("limits", [CPU, GPU], ids=["cpu", "gpu"])
def test_an_unsplit_range_has_large_legal_groups(limits):
    whole = unsplit(grid_of((77, 1009, 1300)), *limits)
    assert not np.any(np.mod(whole.size, whole.group))
    assert np.all(np.less_equal(whole.group, limits[0]))
    assert 77 <= math.prod(whole.group) <= limits[3]


def test_pieces_cover_each_work_item_once_in_few_enough_groups():
    generator = np.random.default_rng(0)
    for _ in range(200):
        offset, group = generator.integers(0, 3, 3), generator.integers(1, 4, 3)
        size, most = group * generator.integers(1, 9, 3), generator.integers(1, 100)
        visits = np.zeros(offset + size, int)
        for piece in cut(Range(tuple(offset), tuple(size), tuple(group)), most):
            assert group_count(piece) <= most
            assert not np.any(np.mod(piece.size, group))
            visits[tuple(map(slice, piece.offset, np.add(piece.offset, piece.size)))] += 1
        assert np.all(visits[tuple(map(slice, offset, offset + size))] == 1)
        assert visits.sum() == size.prod()


def test_a_range_of_too_many_pieces_is_refused():
    with pytest.raises(InvalidValueError, match="use larger groups"):
        cut(Range((0, 0, 0), (2**48, 1, 1), (1, 1, 1)), 2**31)


def test_a_split_launch_builds_as_opencl_c_1_1(queue):
    source = "kernel void k(global int *out) { out[get_global_id(0)] = get_global_size(0); }"
    out = queue.zeros(100_003, "i4")
    queue.launch(hetero.Program(source, options=["-cl-std=CL1.1"]).kernel("k"), out, size=len(out))
    assert (out.numpy() == len(out)).all()
