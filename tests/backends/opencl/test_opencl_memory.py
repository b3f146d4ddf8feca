"""Contexts, the largest allocation, and addresses that are kept in memory."""

import numpy as np
import pyopencl as cl
import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero.backend import Signature
from hetero.conformance._tests.support import needs
from hetero_opencl._svm import follows_pointers

FOLLOW = """
    __kernel void follow(__global int *out, __global const ulong *table) {
        size_t i = get_global_id(0);
        out[i] = *(__global const int *)table[i];
    }"""


def test_listing_and_selecting_make_only_the_contexts_that_try_a_pocl(run_python, opencl):
    script = """
        import os, pyopencl as cl
        made, make = [], cl.Context
        class Spy(make):
            def __new__(cls, devices):
                made.extend(devices)
                return make(devices)
        cl.Context = Spy
        import hetero
        for device in hetero.get_devices("opencl"):
            if "partition" in device.aspects:
                hetero.select_device(f"{device.id}[0:1]")
        assert all("Portable" in d.platform.name and d.type & cl.device_type.CPU for d in made)
        assert hetero.Queue(os.environ["DEVICE"]).zeros(1, "i4").numpy() == 0
        assert made
    """
    result = run_python(script, DEVICE=opencl.id)
    assert result.returncode == 0, result.stderr


def limit_of(queue):
    return cl.CommandQueue.from_int_ptr(queue.native_handle).device.max_mem_alloc_size


def test_an_allocation_past_the_drivers_limit_is_refused_with_the_limit(opencl, queue):
    limit = limit_of(queue)
    with pytest.raises(hetero.OutOfMemoryError, match=f"one allocation is {limit} bytes"):
        queue.empty(limit + 1, "u1")


def test_an_allocation_up_to_the_drivers_limit_succeeds(run_python, pocl):
    script = """
        import hetero, pyopencl as cl
        queue = hetero.Queue()
        limit = cl.CommandQueue.from_int_ptr(queue.native_handle).device.max_mem_alloc_size
        for nbytes in (limit - (1 << 20), limit - 1, limit):
            array = queue.empty(nbytes, "u1")
            queue.fill(array[-1:], 7)
            assert array[-1:].numpy() == 7
            del array
            try:
                queue.empty(limit + 1, "u1")  # with the slot above still cached
                raise AssertionError("it took more than the limit")
            except hetero.OutOfMemoryError:
                queue.context.trim()
    """
    result = run_python(script, HETERO_DEVICE=pocl.id, POCL_MEMORY_LIMIT="1")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("is_told", [False, True], ids=["as usual", "told of memory"])
def test_a_kernel_follows_addresses_in_memory(opencl, queue, monkeypatch, is_told):
    needs(opencl, "real_addresses")
    if is_told:  # as on a GPU
        monkeypatch.setattr(hardware_of(opencl).info.handle, "reaches_all_memory", False)
        monkeypatch.setattr(hardware_of(opencl).info.handle, "needs_flush", True)
    kernel, out = hetero.Program(FOLLOW).kernel("follow"), queue.zeros(3, "i4")
    for turn in range(3):  # each with allocations that the driver has not heard of
        targets = [queue.to_device(np.full(5 << 6 * i + turn, turn + i, "i4")) for i in range(3)]
        table = queue.to_device(np.array([each.ptr + 16 for each in targets], "u8"))
        queue.launch(kernel, out, table, size=3)
        assert out.numpy().tolist() == [turn, turn + 1, turn + 2]
        del targets
        queue.context.trim()


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("__global float *a, __global int4 *b, long n, __local ulong *c", False),
        ("__global struct plain *a, struct plain b", False),
        ("__global const ulong *a", True),
        ("__global long2 *a", True),
        ("__global void *a", True),
        ("__global struct node *a", True),
        ("struct table a", True),
    ],
)
def test_which_kernels_could_be_given_addresses(parameters, expected):
    program = hetero.Program(f"""
        struct plain {{ int a; double b[2]; }};
        struct node {{ __global struct node *next; }};
        struct table {{ ulong addresses[2]; }};
        __kernel void k({parameters}) {{}}""")
    assert follows_pointers(Signature("k", program.kernel("k").parameters)) == expected
