"""Kernels that hetero does not translate, which run between guard bytes."""

import numpy as np
import pytest

import hetero

from .support import report

BODIES = """
    KERNEL shift(GLOBAL int *a, GLOBAL const int *b, int by) { a[ID + by] = b[ID] + 1; }
    KERNEL cheat(GLOBAL int *a, GLOBAL const int *b) { a[ID] = 1; ((GLOBAL int *)b)[3] = 9; }
    KERNEL range(GLOBAL int *begin, GLOBAL int *end) { while (begin < end) *begin++ = 1; }
    KERNEL offset(GLOBAL int *a) { *a = (size_t)a & 127; }
    typedef struct { int n; GLOBAL int *data; } View;
    #if __OPENCL_C_VERSION__ != 120
    KERNEL in_struct(View view) { view.data[view.n] = 1; }
    #endif
"""
SOURCE = (
    "#define KERNEL kernel void\n#define GLOBAL global\n#define ID (int)get_global_id(0)\n"
    f"{BODIES}\nkernel void keep(global ulong *table, global int *a) {{ *table = (ulong)a; }}"
)
OPENCL_C = hetero.Program(SOURCE)
CUDA = hetero.Program(
    "#define KERNEL __global__ void\n#define GLOBAL\n"
    f"#define ID int(blockIdx.x * blockDim.x + threadIdx.x)\n{BODIES}",
    language="cuda",
)


@pytest.fixture
def kernel(device):
    if device.backend != "cuda" and "bounds_checks" in device.aspects:
        pytest.skip("all of the device's kernels are translated")
    return (CUDA if device.backend == "cuda" else OPENCL_C).kernel


@pytest.mark.parametrize(("by", "index"), [(1, 64), (4000, 4000), (-1, -1), (-4000, -3937)])
def test_a_write_near_an_argument_is_reported_and_not_kept(queue, kernel, by, index):
    memory, source = queue.zeros(10_000, "i4"), queue.zeros(64, "i4")
    text = report(queue, kernel("shift"), memory[5000:5064], source, by, size=64)
    assert f"kernel 'shift' wrote out of bounds: a[{index}], and a has 64 elements" in text
    inside = max(64 - abs(by), 0)
    assert memory.numpy().sum() == memory.numpy()[5000:5064].sum() == inside


def test_an_overrun_into_another_argument(queue, device, kernel):
    memory = queue.zeros(128, "i4")
    text = report(queue, kernel("shift"), memory[:64], memory[64:], 2, size=64)
    assert ("b[0]" if device.backend == "cuda" else "a[64]") in text
    assert not memory.numpy()[64:].any()


def test_a_write_through_const_or_read_only(queue, kernel):
    a, b = queue.zeros(8, "i4"), queue.zeros(8, "i4")
    assert "read-only memory: b[3]" in report(queue, kernel("cheat"), a, b, size=8)
    assert a.numpy().all() and not b.numpy().any()
    text = report(queue, kernel("shift"), hetero.ReadOnly(b), a, 0, size=8)
    assert "read-only memory: a[0]" in text and not b.numpy().any()


def test_a_pointer_in_a_struct(queue, device, kernel):
    is_intels = device.platform.name.startswith("Intel") and "real_addresses" in device.aspects
    if device.backend != "cuda" and not is_intels:
        pytest.skip("the driver is not known to take a pointer in a struct")
    if device.backend != "cuda":
        kernel = hetero.Program(SOURCE, options=["-cl-std=CL2.0"]).kernel
    text = report(queue, kernel("in_struct"), (8, queue.zeros(8, "i4")), size=1)
    # OpenCL C's signatures do not say what a pointer in a struct points to.
    in_bytes = "at byte 32 of view.data, and view.data has 32 bytes"
    in_elements = "view.data[8], and view.data has 8 elements"
    assert (in_elements if device.backend == "cuda" else in_bytes) in text


def test_arguments_that_overlap_still_do(queue, kernel):
    memory = queue.to_device(np.arange(24, dtype="i4"))
    queue.launch(kernel("shift"), memory[4:], memory[:16], 12, size=8)
    queue.launch(kernel("shift"), memory[:8], memory[:8], 0, size=8)
    assert memory.numpy().tolist() == [*range(1, 9), *range(8, 16), *range(1, 9)]


@pytest.mark.parametrize("end", [5, 8])
def test_pointers_that_are_compared_stay_as_far_apart(queue, device, kernel, end):
    memory = queue.zeros(8, "i4")
    queue.launch(kernel("range"), memory[2:end], memory[end:], size=1)
    assert memory.numpy().tolist() == [0, 0] + [1] * (end - 2) + [0] * (8 - end)


def test_views_that_move_together_are_copied_in_piece_by_piece(queue, kernel):
    memory = queue.to_device(np.arange(2, 14, dtype="i4"))
    text = report(queue, kernel("range"), memory[1:3], memory[9:11], size=1)
    assert "begin[2], and begin has 2 elements" in text and "changed 6 such bytes" in text
    assert memory.numpy().tolist() == [2, 1, 1, *range(5, 14)]


def test_a_copy_is_aligned_as_its_original_is(queue, kernel):
    view = queue.zeros(64, "i4")[5:]
    queue.launch(kernel("offset"), view, size=1)
    assert view.numpy()[0] == 20
    assert "read-only" in report(queue, kernel("offset"), hetero.ReadOnly(view[1:]), size=1)


def test_a_kernel_that_keeps_an_address_gets_the_real_one(queue, device):
    if "real_addresses" not in device.aspects:
        pytest.skip("the device's addresses are made up")
    table, array = queue.zeros(1, "u8"), queue.zeros(8, "i4")
    queue.launch(OPENCL_C.kernel("keep"), table, array, size=1)
    assert table.numpy()[0] == array.ptr


def test_copies_take_none_of_the_users_context(queue, kernel):
    array = queue.zeros(1 << 20, "i4")
    before = queue.context.memory_stats()
    for _ in range(20):
        queue.launch(kernel("shift"), array, array, 0, size=array.size)
    assert array.numpy().min() == 20 and queue.context.memory_stats() == before
