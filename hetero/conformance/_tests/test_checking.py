"""Checked queues."""

import pytest

import hetero

from .support import assert_equal, needs

PROGRAM = hetero.Program(
    """__kernel void put(__global int *a, int by) {
        a[get_global_id(0) + by] = 1;
    }

    __kernel void reverse(__global int *a, __local int *tile, int by) {
        tile[get_local_id(0) + by] = a[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = tile[7 - get_local_id(0)];
    }"""
)


def test_a_checked_queue_finds_an_overrun_and_spares_the_neighbour(device):
    queue = hetero.Queue(device, check=True)
    memory = queue.zeros(16, "i4")
    queue.launch(PROGRAM.kernel("put"), memory[:8], 1, size=8)
    with pytest.raises(hetero.KernelError, match=r"(?s)'put' wrote out of bounds.*a\[8\]"):
        queue.wait()
    assert_equal(memory, [0] + [1] * 7 + [0] * 8)


def test_bounds_checks_name_the_line(device):
    needs(device, "bounds_checks")
    queue, kernel = hetero.Queue(device, check=True), PROGRAM.kernel("reverse")
    array = queue.to_device(range(8), "i4")
    queue.launch(kernel, array, hetero.Local(8), 0, size=8, group=8)
    assert_equal(array, range(7, -1, -1))
    queue.launch(kernel, array, hetero.Local(8), 1, size=8, group=8)
    with pytest.raises(hetero.KernelError, match=r"(?s)<source>:6:.*Work-item 7 wrote tile\[8\]"):
        queue.wait()
