"""PyOpenCL's own kernels, on our queue and memory."""

import ctypes
from functools import partial

import numpy as np
import pytest

import hetero
from hetero.conformance._tests.support import add, assert_equal, late_add, needs

cl = pytest.importorskip("pyopencl")

TRIPLE = "__kernel void triple(__global int *x) { x[get_global_id(0)] *= 3; }"


@pytest.mark.parametrize("sliced", [False, True])
def test_pyopencl_runs_in_order_between_our_commands(device, sliced):
    if device.backend != "opencl":
        pytest.skip("not an OpenCL device")
    needs(device, "real_addresses")
    if sliced:
        device = device.create_sub_devices(equally=device.partition_granularity)[-1]
    queue = hetero.Queue(device)
    native = cl.CommandQueue.from_int_ptr(queue.native_handle)
    assert native.device.max_compute_units == device.compute_units
    triple = cl.Kernel(cl.Program(native.context, TRIPLE).build(), "triple")
    array = queue.to_device(np.arange(4, dtype="i4"))
    memory = cl.SVM((ctypes.c_byte * array.nbytes).from_address(array.ptr))

    late_add(queue, array, array, 1)
    triple(native, array.shape, None, memory)
    add(queue, array, array, 1)
    assert_equal(array, [4, 7, 10, 13])

    done = triple(native, array.shape, None, memory)
    queue.wait()
    assert done.command_execution_status == cl.command_execution_status.COMPLETE
    assert_equal(array, [12, 21, 30, 39])


def test_its_arrays_are_refused_with_the_way_to_copy_them(queue):
    if queue.device.backend != "opencl":
        pytest.skip("not an OpenCL device")
    from pyopencl import array

    theirs = array.empty(cl.CommandQueue.from_int_ptr(queue.native_handle), 4, "i4")
    ours = queue.zeros(4, "i4")
    for use in (queue.to_device, partial(queue.copy, ours), partial(add, queue, ours, amount=1)):
        with pytest.raises(hetero.HeteroError, match=r"pyopencl\.Array.*to_device\(array\.get"):
            use(theirs)
