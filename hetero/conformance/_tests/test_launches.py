"""Ranges, groups and offsets, and what work-items of one group share."""

import math

import numpy as np
import pytest

import hetero

from .support import assert_equal, finishes_long_loops

PROGRAM = hetero.Program("""
    size_t position(uint d) { return get_global_id(d) - get_global_offset(d); }

    size_t flat_position(void) {
        return position(0) + get_global_size(0) * (position(1) + get_global_size(1) * position(2));
    }

    __kernel void visit(__global uint *visits, __global uint *ids, __global uint *shape) {
        size_t i = flat_position();
        atomic_inc(&shape[4]);
        if (i >= shape[5])
            return;
        visits[i] += 1;
        for (uint d = 0; d < 3; d++) {
            ids[3 * i + d] = get_global_id(d);
            if (i == 0)
                shape[d] = get_global_size(d);
        }
        if (i == 0)
            shape[3] = get_work_dim();
    }

    __kernel void locate(__global uint *out) {
        __global uint *row = out + 12 * flat_position();
        for (uint d = 0; d < 3; d++) {
            row[d] = get_local_id(d);
            row[3 + d] = get_group_id(d);
            row[6 + d] = get_local_size(d);
            row[9 + d] = get_num_groups(d);
        }
    }

    __kernel void scan(__global int *data, __local int *scratch) {
        size_t i = get_local_id(0);
        scratch[i] = data[get_global_id(0)];
        for (size_t step = 1; step < get_local_size(0); step *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int before = i >= step ? scratch[i - step] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            scratch[i] += before;
        }
        data[get_global_id(0)] = scratch[i];
    }

    // The rounds give groups that run at once time to meet in `tile`, if they wrongly share it.
    __kernel void rotate_tile(__global uint *data, int rounds) {
        __local uint tile[16];
        uint own = data[get_global_id(0)];
        for (int round = 0; round < rounds; round++) {
            tile[get_local_id(0)] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            own = tile[(get_local_id(0) + 1) % 16];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        data[get_global_id(0)] = own;
    }

    __kernel __attribute__((reqd_work_group_size(16, 1, 1)))
    void histogram(__global uint *totals, __global const uchar *values) {
        __local uint bins[16];
        bins[get_local_id(0)] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&bins[values[get_global_id(0)] % 16]);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&totals[get_local_id(0)], bins[get_local_id(0)]);
    }
""")


def triple(values, padding):
    values = [int(value) for value in np.atleast_1d(values)]
    return values + [padding] * (3 - len(values))


def positions(size):
    """Each work-item's (x, y, z), with x running fastest."""
    return np.indices(triple(size, 1)[::-1]).reshape(3, -1)[::-1].T


def visit(queue, count, **shape):
    visits, ids = queue.zeros(count, "u4"), queue.zeros((count, 3), "u4")
    seen = queue.to_device(np.array([0, 0, 0, 0, 0, count], "u4"))
    queue.launch(PROGRAM.kernel("visit"), visits, ids, seen, **shape)
    return visits, ids, seen


@pytest.mark.parametrize(
    "shape",
    [
        {"size": 1},
        {"size": 4096},
        {"size": 100_003},
        {"size": (67, 5)},
        {"size": (1, 70_001)},
        {"size": (5, 3, 7)},
        {"size": 100_003, "offset": 11},
        {"size": (5, 3, 7), "offset": (100, 0, 7)},
        {"size": (8, 6), "group": (4, 2), "offset": (3, 5)},
    ],
    ids=lambda shape: "-".join(f"{key}={value}" for key, value in shape.items()).replace(" ", ""),
)
def test_exactly_size_work_items_run(queue, shape):
    size = triple(shape["size"], 1)
    count = math.prod(size)
    visits, ids, seen = visit(queue, count, **shape)
    assert_equal(seen, [*size, np.size(shape["size"]), count, count])
    assert_equal(visits, 1)
    assert_equal(ids, positions(size) + triple(shape.get("offset", 0), 0))


@pytest.mark.parametrize(("size", "group"), [(96, 8), ((8, 6, 4), (4, 3, 2)), (91, None)], ids=str)
def test_work_items_know_their_group(queue, size, group):
    count = np.prod(size)
    out = queue.zeros((count, 4, 3), "u4")
    offset = (5,) * np.size(size)
    queue.launch(PROGRAM.kernel("locate"), out, size=size, group=group, offset=offset)
    local_ids, group_ids, group_sizes, group_counts = out.numpy().transpose(1, 0, 2)
    assert (group_sizes == (triple(group, 1) if group else group_sizes[0])).all()
    assert (group_sizes * group_counts == triple(size, 1)).all()
    np.testing.assert_array_equal(local_ids, positions(size) % group_sizes)
    np.testing.assert_array_equal(group_ids, positions(size) // group_sizes)


@pytest.mark.parametrize("wanted", [7, 1024])
def test_barriers_order_a_groups_local_memory(queue, wanted):
    scan = PROGRAM.kernel("scan")
    group = min(wanted, scan.max_group_size(queue.device))
    values = np.random.default_rng(0).integers(-99, 99, (37, group), dtype="i4")
    data = queue.to_device(values)
    queue.launch(scan, data, hetero.Local(group), size=values.size, group=group)
    assert_equal(data, values.cumsum(axis=1))


def test_each_of_many_groups_has_its_own_local_variables(queue):
    host = np.arange(8192 * 16, dtype="u4").reshape(-1, 16)
    data = queue.to_device(host)[1:]  # a view, which a backend may have to pass another way
    queue.launch(PROGRAM.kernel("rotate_tile"), data, 99, size=data.size, group=16)
    assert_equal(data, np.roll(host[1:], -99, axis=1))


def test_a_long_loop_runs_to_its_end(root):
    assert finishes_long_loops(root), "a loop of 200,003 passes gave the wrong value"


def test_atomics_count_every_work_item_in_the_required_group(queue):
    values = np.random.default_rng(0).integers(0, 256, 1 << 16, dtype="u1")
    totals, data = queue.zeros(16, "u4"), queue.to_device(values)
    histogram = PROGRAM.kernel("histogram")
    queue.launch(histogram, totals, data, size=values.size)
    with pytest.raises(hetero.InvalidValueError, match="16"):
        queue.launch(histogram, totals, data, size=values.size, group=8)
    assert_equal(totals, np.bincount(values % 16))


def test_a_kernel_may_have_no_parameters(queue):
    program = hetero.Program("kernel void idle(void) {} kernel void set(global int *x) { *x = 1; }")
    out = queue.zeros(1, "i4")
    queue.launch(program.kernel("idle"), size=1)
    queue.launch(program.kernel("set"), out, size=1)
    assert out.item() == 1


def test_a_bad_range_is_refused(queue):
    too_large = 2 * queue.device.max_group_size
    shapes = [{"size": size} for size in (-1, (), (1, 1, 1, 1), 2**64, (2**40, 2**40))]
    shapes += [{"size": 8, "group": group} for group in (3, 0, -4, 16, (4, 2))]
    shapes += [{"size": 8, "offset": offset} for offset in (-1, (1, 1), 2**64 - 4)]
    shapes += [{"size": too_large, "group": too_large}, {"size": 8, "local_bytes": 64}]
    seen = queue.zeros(6, "u4")
    for shape in shapes:
        with pytest.raises(hetero.InvalidValueError):
            queue.launch(PROGRAM.kernel("visit"), None, None, seen, **shape)
    assert_equal(seen, 0)
