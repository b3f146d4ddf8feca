"""A kernel sees the range that was asked for, however it was launched."""

import ctypes
import time

import numpy as np
import pytest

import hetero
from hetero_opencl import _plans

# An optimiser that takes a value to be small gets each division wrong.
PROGRAM = hetero.Program(
    """
    #define LAST(d) (get_global_id(d) + 1 == end.s##d)
    __kernel void sizes(__global ulong *out, ulong3 end) {
        if (LAST(0) && LAST(1) && LAST(2))
            for (uint d = 0; d < 3; d++) {
                out[d] = get_global_size(d) / 7;
                out[3 + d] = get_global_offset(d) / 7;
            }
    }

    __kernel void groups(__global ulong *out, ulong3 end) {
        __local ulong seen[6];
        for (uint d = 0; d < 3; d++) {
            if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0) {
                seen[d] = get_num_groups(d) / 7;
                seen[3 + d] = get_global_offset(d) / 7;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (LAST(0) && LAST(1) && LAST(2))
            for (uint i = 0; i < 6; i++) out[i] = seen[i];
    }

    __kernel void places(__global int *out) {
        size_t at = 0;
        for (int d = 2; d >= 0; d--)
            at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
        for (uint d = 0; d < 3; d++) {
            out[at * 7 + d] += get_group_id(d);
            out[at * 7 + 3 + d] += get_num_groups(d);
        }
        out[at * 7 + 6] += get_work_dim();
    }

    __kernel void count(__global int *out) { out[get_global_id(0)] += get_global_size(0); }

    __kernel void ends(__global int *out) {
        size_t i = get_group_id(0);
        if (i < 2 || i + 2 >= get_num_groups(0)) atomic_inc(out + (i < 2 ? 0 : 1));
    }

    __kernel void raise_flag(__global int *flag) { *flag = 1; }
    """,
    options=["-Werror"],
)


def padded(extents, filler):
    return np.array([*extents, filler, filler][:3], "u8")


@pytest.mark.per_driver
@pytest.mark.parametrize(
    ("size", "offset"),
    [
        ((4_194_301,), (0,)),
        ((64,), (10_000_019,)),
        ((100_003,), (2**40 + 1,)),
        ((3, 300_007), (0, 0)),
        ((3, 300_007), (100_003, 5)),
        ((1, 1, 200_000), (0, 0, 0)),
    ],
)
def test_sizes_and_offsets_past_16_bits_are_whole(queue, size, offset):
    if queue.device.type == "gpu":
        offset = tuple(min(each, 2**30) for each in offset)  # its limit
    out, full_size, full_offset = queue.zeros(6, "u8"), padded(size, 1), padded(offset, 0)
    end = tuple((full_size + full_offset).tolist())
    queue.launch(PROGRAM.kernel("sizes"), out, end, size=size, offset=offset)
    assert out.numpy().tolist() == [*full_size // 7, *full_offset // 7]
    if len(size) == 3:  # PoCL compiles for exactly this shape only if it is given a group
        queue.fill(out, 0)
        queue.launch(PROGRAM.kernel("sizes"), out, end, size=size, offset=offset, group=(1, 1, 1))
        assert out.numpy().tolist() == [*full_size // 7, *full_offset // 7]


@pytest.mark.per_driver
def test_so_are_they_in_a_kernel_with_barriers(queue):
    out, size, offset = queue.zeros(6, "u8"), (2, 1, 200_000), (0, 1_000_003, 0)
    end = tuple(np.add(size, offset).tolist())
    queue.launch(PROGRAM.kernel("groups"), out, end, size=size, offset=offset, group=(2, 1, 1))
    assert out.numpy().tolist() == [0, 0, 200_000 // 7, 0, 1_000_003 // 7, 0]


@pytest.mark.per_driver
@pytest.mark.parametrize(
    ("size", "group", "offset"), [((46,), (2,), (0,)), ((6, 9, 4), (2, 3, 1), (70_000, 0, 2))]
)
def test_a_launch_in_pieces_looks_whole(pocl, queue, monkeypatch, size, group, offset):
    monkeypatch.setattr(_plans, "MAX_GROUPS", 7)
    full_size, full_group = padded(size, 1).astype(int), padded(group, 1).astype(int)
    out = queue.zeros((*full_size[::-1], 7), "i4")
    queue.launch(PROGRAM.kernel("places"), out, size=size, group=group, offset=offset)
    found = out.numpy()
    ids = np.moveaxis(np.indices(full_size[::-1])[::-1], 0, -1)
    assert (found[..., :3] == ids // full_group).all()
    assert (found[..., 3:6] == full_size // full_group).all()
    assert (found[..., 6] == len(size)).all()


@pytest.mark.per_driver
def test_so_does_one_with_no_group(pocl, queue, monkeypatch):
    monkeypatch.setattr(_plans, "MAX_GROUPS", 7)
    out = queue.zeros(100_003, "i4")
    queue.launch(PROGRAM.kernel("count"), out, size=out.size)
    assert (out.numpy() == out.size).all()


@pytest.mark.per_driver
def test_a_launch_of_a_prime_size_sees_its_programs_variables(opencl, queue):
    if "Intel" not in opencl.platform.name:
        pytest.skip("this driver has no global variables")
    source = """
        global int state;
        kernel void set(void) { state = 5; }
        kernel void get(global int *out) { out[get_global_id(0)] = state + get_global_size(0); }"""
    program, out = hetero.Program(source, options=["-cl-std=CL2.0"]), queue.zeros(1_000_003, "i4")
    queue.launch(program.kernel("set"), size=1)
    queue.launch(program.kernel("get"), out, size=out.size)
    assert (out.numpy() == 5 + out.size).all()


@pytest.mark.slow
def test_more_groups_than_32_bits_can_count(pocl, queue):
    out = queue.zeros(2, "i4")
    queue.launch(PROGRAM.kernel("ends"), out, size=2**32 + 15, group=1)
    assert out.numpy().tolist() == [2, 2]


@pytest.mark.parametrize("command", ["launch", "fill", "copy"])
def test_work_starts_without_a_wait(opencl, queue, command):
    if command != "copy" and "usm_host" not in opencl.aspects:
        pytest.skip("the host cannot watch this device's memory")
    one = queue.to_device(np.ones(1, "i4"))
    flag = np.zeros(1, "i4") if command == "copy" else queue.zeros(1, "i4", kind="host")
    address = flag.ctypes.data if command == "copy" else flag.ptr
    queue.wait()
    if command == "launch":
        queue.launch(PROGRAM.kernel("raise_flag"), flag, size=1)
    elif command == "fill":
        queue.fill(flag, 1)
    else:
        queue.copy(flag, one)
    deadline = time.monotonic() + 30
    while not ctypes.c_int.from_address(address).value and time.monotonic() < deadline:
        time.sleep(0.001)
    assert ctypes.c_int.from_address(address).value == 1
