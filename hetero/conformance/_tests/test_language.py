"""The optional parts of OpenCL C, each on the devices that have its aspect."""

import numpy as np
import pytest

import hetero

from .support import assert_equal, ints, needs, siblings, steps_per_second

LATER = ["-cl-std=CL3.0"]

HALVES = hetero.Program("""
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    __kernel void scale(__global half4 *x, half factor) {
        size_t i = get_global_id(0);
        x[i] = fma(x[i].wzyx, factor, convert_half4_rtz((float4)(2049)));
    }""")

SUB_GROUPS = hetero.Program("""
    __kernel void sums(__global int4 *out) {
        int i = get_global_id(0);
        out[i] = (int4)(sub_group_broadcast(i, 0), get_sub_group_size(), sub_group_reduce_add(i),
                        sub_group_scan_exclusive_add(1));
    }
    __kernel void reverse(__global int4 *out) {
        uint last = get_sub_group_size() - 1, lane = get_sub_group_local_id();
        out[get_global_id(0)] = (int4)(last, lane, sub_group_shuffle(lane, last - lane), 0);
    }
    __kernel void vote(__global int4 *out) {
        uint lane = get_sub_group_local_id();
        uint4 odd = sub_group_ballot(lane % 2);
        out[get_global_id(0)] = (int4)(get_sub_group_size(), odd.x & 2, 0, 0);
    }""")

SCAN = hetero.Program(
    """__kernel void scan(__global int *x) {
        x[get_global_linear_id()] = work_group_scan_inclusive_add(x[get_global_linear_id()]);
    }""",
    options=LATER,
)

GENERIC = hetero.Program(
    """void add(int *to, const int *from) { *to += *from; }
    __kernel void gather(__global int *x) {
        __local int tile[8];
        int own = 100;
        tile[get_local_id(0)] = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        add(&own, tile + 7 - get_local_id(0));
        add(x + get_global_id(0), &own);
    }""",
    options=LATER,
)

COUNTING = hetero.Program(
    """__kernel void count(__global atomic_int *total) {
        atomic_fetch_add(total, 1);
        atomic_fetch_max_explicit(total + 1, (int)get_global_id(0), memory_order_relaxed);
    }""",
    options=LATER,
)

REALS = hetero.Program("""
    #include <hetero/atomic.h>
    __kernel void gather(__global float *cells) {
        float x = (int)get_global_id(0) - 300;
        hetero_atomic_add(cells, x);
        hetero_atomic_min(cells + 1, x);
        hetero_atomic_max(cells + 2, x);
    }""")

# Nothing but the variable connects its kernels.
STATEFUL = """
    __global uint state = 1;
    __kernel void late_step(uint digit, uint steps) {
        uint x = 1;
        for (uint i = 0; i < steps; i++) x ^= x << 13, x ^= x >> 17, x ^= x << 5;
        state = state * 10 + digit + (x == 0);
    }
    __kernel void report(__global uint *out) { *out = state; }"""


def test_arithmetic_on_half(queue):
    needs(queue.device, "fp16")
    x = queue.to_device(np.arange(64, dtype="f2").reshape(16, 4))
    queue.launch(HALVES.kernel("scale"), x, 0.5, size=16)
    assert_equal(x, (np.arange(64).reshape(16, 4)[:, ::-1] / 2 + 2048).astype("f2"))


def columns(queue, name):
    """Of two groups, whose last sub-groups are partial at any usual size."""
    out = queue.zeros((2 * 37, 4), "i4")
    queue.launch(SUB_GROUPS.kernel(name), out, size=2 * 37, group=37)
    return out.numpy().T


def test_sub_groups_reduce_and_scan(queue):
    needs(queue.device, "sub_group")
    first, size, total, before = columns(queue, "sums")
    assert (first + before == np.arange(2 * 37)).all()
    assert (total == first * size + size * (size - 1) // 2).all()


def test_sub_groups_shuffle(queue):
    needs(queue.device, "sub_group", "sub_group_shuffle")
    last, lane, mirrored, _ = columns(queue, "reverse")
    assert lane.any() == last.any() and (lane + mirrored == last).all()


def test_sub_groups_vote(queue):
    needs(queue.device, "sub_group", "sub_group_ballot")
    size, second, _, _ = columns(queue, "vote")
    assert size.all() and (second == 2 * (size > 1)).all()


def test_a_work_group_scans(queue):
    needs(queue.device, "work_group_collectives")
    x = ints(queue, 3 * 70)
    queue.launch(SCAN.kernel("scan"), x, size=(35, 6), group=(35, 2))
    assert_equal(x, np.arange(3 * 70).reshape(3, 70).cumsum(axis=1).ravel())


def test_a_generic_pointer_reaches_each_space(queue):
    needs(queue.device, "generic_address_space")
    x = ints(queue, 16)
    queue.launch(GENERIC.kernel("gather"), x, size=16, group=8)
    assert_equal(x, np.repeat([107, 115], 8))


def test_c11_atomics_lose_nothing(queue):
    needs(queue.device, "c11_atomics")
    total = queue.zeros(2, "i4")
    queue.launch(COUNTING.kernel("count"), total, size=10_007)
    assert_equal(total, [10_007, 10_006])


def test_atomics_on_floats_need_no_aspect(queue):
    cells = queue.zeros(3, "f4")
    queue.launch(REALS.kernel("gather"), cells, size=1001)
    assert_equal(cells, [200 * 1001, -300, 700])


def run_in_turn(first, second):
    """Without ordering, the quick step on the second queue would come before the slow one."""
    program, out = hetero.Program(STATEFUL, options=LATER), second.zeros(1, "u4")
    step, steps = program.kernel("late_step"), int(steps_per_second(first.device.root) * 0.05)
    for queue in (first, second):
        queue.launch(step, 0, 0, size=1)
        queue.wait()
    with first.capture() as graph:
        first.launch(step, 4, steps, size=1)
    first.launch(step, 2, steps, size=1)
    second.launch(step, 3, 0, size=1)
    first.replay(graph)
    second.launch(program.kernel("report"), out, size=1)
    assert_equal(out, [100234])


def test_kernels_that_share_global_variables_are_ordered(queue):
    needs(queue.device, "global_variables")
    run_in_turn(queue, hetero.Queue(queue.device))


def test_slices_share_their_roots_global_variables(root):
    needs(root, "global_variables")
    try:
        run_in_turn(*map(hetero.Queue, siblings(root)))
    except hetero.BuildError as error:
        if "other global variables" not in error.log:
            raise
        pytest.skip("the driver cannot share them, and the backend says so")
