"""Work-item functions, local memory, barriers and atomics, across many work-items."""

import numpy as np
import pytest

import hetero

from .support import is_translated, program

SOURCE = """
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

size_t position(void) {
    size_t at = 0;
    for (int d = 2; d >= 0; d--)
        at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    return at;
}

kernel void identify(global ulong *out) {
    out += 4 * 8 * position();
    for (uint d = 0; d < 4; d++)
        vstore8((ulong8)(get_work_dim(), get_global_id(d), get_global_size(d), get_global_offset(d),
                         get_local_id(d), get_local_size(d), get_group_id(d), get_num_groups(d)),
                d, out);
}

kernel void visit(global int *visits, global ulong *sizes) {
    atomic_inc(visits + position());
    if (position() == 0)
        for (int d = 0; d < 3; d++) sizes[d] = get_global_size(d);
}

kernel void last_group(global ulong *out) {
    if (position() + 1 == get_global_size(0) * get_global_size(1) * get_global_size(2))
        vstore4((ulong4)(get_group_id(1), get_num_groups(1), get_group_id(2), get_num_groups(2)),
                0, out);
}

int exchange(local int *slots, int value, size_t with) {
    barrier(CLK_LOCAL_MEM_FENCE);
    slots[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return slots[with];
}

kernel void several_locals(global float *out, local char *a, int extra, local float8 *b,
                           local int *c) {
    local short own[32];
    size_t i = get_local_id(0), mirror = get_local_size(0) - 1 - i;
    a[i] = i;
    b[i] = (float8)(100 * i);
    own[i] = 1000 * i;
    int swapped = exchange(c, get_global_id(0), mirror);
    out[get_global_id(0)] = a[mirror] + b[mirror].s7 + own[mirror] + swapped + extra;
}

kernel __attribute__((reqd_work_group_size(4 * 2, 8, 1)))
void transpose(global int *out, global const int *in) {
    local int tile[8][9];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    out[(get_group_id(0) * 8 + y) * get_global_size(1) + get_group_id(1) * 8 + x] = tile[x][y];
}

kernel void histogram(global uint *bins, global long *totals, global const uint *in) {
    local uint counts[16];
    local long sum;
    size_t i = get_local_id(0);
    uint value = in[get_global_id(0)];
    if (i < 16) counts[i] = 0;
    if (i == 0) sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[value % 16]);
    atom_add(&sum, (long)value);
    atom_max(totals + 1, (long)value << 8);
    write_mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < 16) atomic_add(bins + i, counts[i]);
    if (i == 0) atom_sub(totals, sum);
}

kernel void add_floats(volatile global float *total) {
    union { uint bits; float value; } old, new;
    do {
        old.value = *total;
        new.value = old.value + 1;
    } while (atomic_cmpxchg((volatile global uint *)total, old.bits, new.bits) != old.bits);
}

kernel void copy_through_local(global int2 *out, global const int2 *in) {
    local int2 whole[50], sparse[25];
    size_t start = 50 * get_group_id(0);
    prefetch(in + start, 50);
    event_t copied = async_work_group_copy(whole, in + start, 50, 0);
    copied = async_work_group_strided_copy(sparse, in + start + 1, 25, 2, copied);
    wait_group_events(1, &copied);
    if (get_local_id(0) == 0 && get_local_id(1) == 0)
        for (int i = 0; i < 25; i++) sparse[i] += whole[2 * i];
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t events[1] = {async_work_group_strided_copy(out + start, sparse, 25, 2, 0)};
    wait_group_events(1, events);
}
"""


def kernel(name):
    return program(SOURCE).kernel(name)


def padded(values, filler):
    return np.array([*values, *[filler] * (4 - len(values))], "u8")


@pytest.mark.parametrize(
    ("size", "group", "offset"),
    [((6,), (3,), (2**29,)), ((4, 6), (2, 3), (0, 0)), ((4, 6, 4), (2, 3, 2), (5, 0, 7))],
)
def test_work_item_functions(queue, size, group, offset, excuse):
    out = queue.zeros((*size[::-1], 4, 8), "u8")
    queue.launch(kernel("identify"), out, size=size, group=group, offset=offset)
    got, wrong = out.numpy(), {}
    sizes, groups, offsets = padded(size, 1), padded(group, 1), padded(offset, 0)
    for index in np.ndindex(size[::-1]):
        at = padded(index[::-1], 0)
        columns = [at * 0 + len(size), at + offsets, sizes, offsets]
        expected = np.stack([*columns, at % groups, groups, at // groups, sizes // groups], axis=1)
        for dimension in np.flatnonzero((got[index] != expected).any(axis=1)):
            wrong[f"dimension {dimension}"] = f"{got[index][dimension]}, not {expected[dimension]}"
    excuse(wrong)


@pytest.mark.parametrize(
    "size", [(1,), (10007,), (67, 13), (3, 5, 67), (1, 300_007), (1, 1, 70_001)], ids=str
)
def test_awkward_sizes_run_each_item_once(queue, size):
    count = int(np.prod(size))
    visits, sizes = queue.zeros(count + 4096, "i4"), queue.zeros(3, "u8")
    queue.launch(kernel("visit"), visits, sizes, size=size, offset=(3,) * len(size))
    assert np.array_equal(visits.numpy(), np.arange(count + 4096) < count)
    assert sizes.numpy().tolist() == padded(size, 1)[:3].tolist()


@pytest.mark.parametrize("size", [(1, 140_000, 1), (1, 2, 70_000)], ids=str)
def test_more_groups_than_a_cuda_grid_holds(queue, size):
    out = queue.zeros(4, "u8")
    queue.launch(kernel("last_group"), out, size=size, group=(1, 2, 1))
    assert out.numpy().tolist() == [size[1] // 2 - 1, size[1] // 2, size[2] - 1, size[2]]


def test_an_offset_past_32_bits(queue):
    out = queue.zeros((2, 4, 8), "u8")
    try:
        queue.launch(kernel("identify"), out, size=2, offset=2**33)
    except hetero.InvalidValueError as error:
        assert "offset" in str(error) and not is_translated(queue.device)
    else:
        assert out.numpy()[1, 0, 1:4].tolist() == [2**33 + 1, 2, 2**33]


def test_several_local_parameters(queue):
    out, slots = queue.zeros(21, "f4"), hetero.Local(7)
    queue.launch(kernel("several_locals"), out, slots, 5, slots, slots, size=21, group=7)
    i = np.arange(21)
    mirror = 6 - i % 7
    assert np.array_equal(out.numpy(), 1101 * mirror + (i // 7 * 7 + mirror) + 5)


def test_required_group_size_is_used(queue):
    matrix, out = np.arange(16 * 24, dtype="i4").reshape(16, 24), queue.zeros((24, 16), "i4")
    queue.launch(kernel("transpose"), out, queue.to_device(matrix), size=(24, 16))
    assert np.array_equal(out.numpy(), matrix.T)


def test_contended_atomics(queue):
    values = np.random.default_rng(1).integers(0, 2**32, 64 * 200, "u4")
    bins, totals = queue.zeros(16, "u4"), queue.zeros(2, "i8")
    queue.launch(kernel("histogram"), bins, totals, queue.to_device(values), size=12800, group=64)
    assert np.array_equal(bins.numpy(), np.bincount(values % 16))
    assert totals.numpy().tolist() == [-int(values.sum(dtype="i8")), int(values.max()) << 8]


def test_a_compare_and_exchange_loop(queue):
    total = queue.zeros(1, "f4")
    queue.launch(kernel("add_floats"), total, size=2000)
    assert total.numpy()[0] == 2000


def test_asynchronous_copies(queue):
    pairs, out = np.arange(300, dtype="i4").reshape(150, 2), queue.zeros((150, 2), "i4")
    arguments = out, queue.to_device(pairs)
    queue.launch(kernel("copy_through_local"), *arguments, size=(12, 3), group=(4, 3))
    assert np.array_equal(out.numpy()[::2], pairs[::2] + pairs[1::2])
    assert not out.numpy()[1::2].any()
