"""The OpenCL calls for which PyOpenCL's API does not serve, and the table of errors."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import partial
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from hetero.backend import (
    BackendError,
    DeviceLostError,
    HeteroError,
    InvalidValueError,
    OutOfMemoryError,
)
from hetero_opencl._pocl_built_ins import choose_built_ins
from hetero_opencl._pocl_cache import cache_of

# The one private name used, for which pyproject.toml bounds the version: this module links to
# PyOpenCL's own loader, and handles from another loader would not work with it.
_library = ctypes.CDLL(_cl.__file__)
_EVENTS = (c_uint, c_void_p, c_void_p)


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((name, _library))


svm_alloc = _function("clSVMAlloc", c_void_p, c_void_p, c_uint64, c_size_t, c_uint)
svm_free = _function("clSVMFree", None, c_void_p, c_void_p)
svm_copy = _function(
    "clEnqueueSVMMemcpy", c_int, c_void_p, c_uint, c_void_p, c_void_p, c_size_t, *_EVENTS
)
svm_fill = _function(
    "clEnqueueSVMMemFill", c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_size_t, *_EVENTS
)
set_value = _function("clSetKernelArg", c_int, c_void_p, c_uint, c_size_t, c_void_p)
set_pointer = _function("clSetKernelArgSVMPointer", c_int, c_void_p, c_uint, c_void_p)
set_exec_info = _function("clSetKernelExecInfo", c_int, c_void_p, c_uint, c_size_t, c_void_p)
enqueue_kernel = _function(
    "clEnqueueNDRangeKernel", c_int, c_void_p, c_void_p, c_uint, *[c_void_p] * 3, *_EVENTS
)
enqueue_marker = _function("clEnqueueMarkerWithWaitList", c_int, c_void_p, *_EVENTS)
flush = _function("clFlush", c_int, c_void_p)
event_info = _function("clGetEventInfo", c_int, c_void_p, c_uint, c_size_t, c_void_p, c_void_p)
set_event_callback = _function("clSetEventCallback", c_int, c_void_p, c_int, c_void_p, c_void_p)
set_user_event = _function("clSetUserEventStatus", c_int, c_void_p, c_int)
retain_event = _function("clRetainEvent", c_int, c_void_p)
release_event = _function("clReleaseEvent", c_int, c_void_p)
create_buffer = _function(
    "clCreateBuffer", c_void_p, c_void_p, c_uint64, c_size_t, c_void_p, c_void_p
)
create_image = _function("clCreateImage", c_void_p, c_void_p, c_uint64, *[c_void_p] * 4)
_TRANSFER = (c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, *_EVENTS)
write_image = _function("clEnqueueWriteImage", c_int, *_TRANSFER)
read_image = _function("clEnqueueReadImage", c_int, *_TRANSFER)
buffer_to_image = _function(
    "clEnqueueCopyBufferToImage", c_int, *[c_void_p] * 3, c_size_t, c_void_p, c_void_p, *_EVENTS
)
image_to_buffer = _function(
    "clEnqueueCopyImageToBuffer", c_int, *[c_void_p] * 5, c_size_t, *_EVENTS
)
_create_program = _function(
    "clCreateProgramWithSource", c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_void_p
)
_build_program = _function(
    "clBuildProgram", c_int, c_void_p, c_uint, c_void_p, c_char_p, c_void_p, c_void_p
)


class ImageDescription(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint),
        *((name, c_size_t) for name in ("width", "height", "depth", "layers")),
        *((name, c_size_t) for name in ("row_pitch", "slice_pitch")),
        *((name, c_uint) for name in ("mip_levels", "samples")),
        ("buffer", c_void_p),
    )


_ERRORS: dict[int, type[HeteroError]] = {
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE: OutOfMemoryError,
    cl.status_code.OUT_OF_HOST_MEMORY: OutOfMemoryError,
    cl.status_code.INVALID_IMAGE_SIZE: InvalidValueError,
    cl.status_code.INVALID_WORK_GROUP_SIZE: InvalidValueError,
    cl.status_code.INVALID_WORK_ITEM_SIZE: InvalidValueError,
    cl.status_code.INVALID_GLOBAL_WORK_SIZE: InvalidValueError,
    cl.status_code.INVALID_GLOBAL_OFFSET: InvalidValueError,
    cl.status_code.DEVICE_NOT_AVAILABLE: DeviceLostError,
    # Our queues are valid, so this is how a driver says that a kernel has faulted.
    cl.status_code.INVALID_COMMAND_QUEUE: DeviceLostError,
    -9999: DeviceLostError,  # NVIDIA's "illegal read or write"
}

alive: dict[int, object] = {}
"""Every PyOpenCL object in use, by id, so that none is released by a finalizer."""

# Nor at shutdown, when a forked child would wait for driver threads that it does not have.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(alive))


def keep(handle: Any) -> Any:
    alive[id(handle)] = handle
    return handle


def status_name(status: int) -> str:
    return str(cl.status_code.to_string(status, "error %d"))


def check(status: int, call: str) -> None:
    if status:
        raise _ERRORS.get(status, BackendError)(f"{call} failed with {status_name(status)}")


def program_of(context: cl.Context, text: str) -> cl.Program:
    status, texts = c_int(), c_char_p(text.encode())
    handle = _create_program(context.int_ptr, 1, ctypes.byref(texts), None, ctypes.byref(status))
    check(status.value, "clCreateProgramWithSource")
    return cl.Program.from_int_ptr(handle, retain=False)


def build(program: cl.Program, device: cl.Device, options: bytes) -> int:
    """The status. `Program.build` would add options, a cache and warnings of PyOpenCL's own."""
    cache = cache_of(device.platform)
    if cache is None:
        return build_directly(program, device, options)
    options += choose_built_ins(cache.library, device)
    return cache.build(program, device, options, partial(build_directly, program, device, options))


def build_directly(program: cl.Program, device: cl.Device, options: bytes) -> int:
    devices = ctypes.byref(c_void_p(device.int_ptr))
    return int(_build_program(program.int_ptr, 1, devices, options, None, None))


def binary_of(program: cl.Program, device: cl.Device) -> bytes:
    """The program must have been built for that device alone."""
    devices = program.get_info(cl.program_info.DEVICES)
    binaries = program.get_info(cl.program_info.BINARIES)
    # PoCL 3 lists all the context's devices, but only the one binary.
    return bytes(binaries[devices.index(device) if len(binaries) > 1 else 0])


def status_of(event: int) -> int:
    """Raises if the command failed, since the commands after it have then run on wrong data."""
    status = c_int()
    query = cl.event_info.COMMAND_EXECUTION_STATUS
    check(event_info(event, query, 4, ctypes.byref(status), None), "clGetEventInfo")
    if status.value < 0:
        raise DeviceLostError(f"a command failed with status {status.value}")
    return status.value


def is_complete(event: int) -> bool:
    return bool(status_of(event) == cl.command_execution_status.COMPLETE)


def translate(error: cl.Error) -> HeteroError:
    return _ERRORS.get(error.code, BackendError)(str(error))


@contextmanager
def translated() -> Iterator[None]:
    """Turns PyOpenCL's errors into hetero's."""
    try:
        yield
    except cl.Error as error:
        raise translate(error) from None
