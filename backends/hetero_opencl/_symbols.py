"""The C functions of PyOpenCL's loader. Each is None where it cannot be reached.

They cost less than PyOpenCL's API, and compiled code can call them. `_stand_ins` serves without.
"""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import pyopencl as cl

from hetero_opencl._settings import is_chosen

Triple = c_size_t * 3

_EVENTS = (c_uint, c_void_p, c_void_p)
_TRANSFER = (c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, *_EVENTS)


def _loader() -> ctypes.CDLL | None:
    if is_chosen("HETERO_OPENCL_CALLS", "pyopencl"):
        return None
    # The one private name used: this module links to PyOpenCL's own loader, and handles from
    # another loader would not work with it.
    try:
        return ctypes.CDLL(cl._cl.__file__)
    except (AttributeError, OSError):
        return None


_library = _loader()
_missing: list[str] = []


def _function(name: str, result: Any, *parameters: Any) -> Any:
    if _library is None or not hasattr(_library, name):
        _missing.append(name)
        return None
    return ctypes.CFUNCTYPE(result, *parameters)((name, _library))


set_value = _function("clSetKernelArg", c_int, c_void_p, c_uint, c_size_t, c_void_p)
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
write_image = _function("clEnqueueWriteImage", c_int, *_TRANSFER)
read_image = _function("clEnqueueReadImage", c_int, *_TRANSFER)
_create_program = _function(
    "clCreateProgramWithSource", c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_void_p
)
_build_program = _function(
    "clBuildProgram", c_int, c_void_p, c_uint, c_void_p, c_char_p, c_void_p, c_void_p
)

ARE_USED = not _missing
"""PyOpenCL's wheel for Windows exports none."""

svm_alloc = _function("clSVMAlloc", c_void_p, c_void_p, c_uint64, c_size_t, c_uint)
svm_free = _function("clSVMFree", None, c_void_p, c_void_p)
svm_copy = _function(
    "clEnqueueSVMMemcpy", c_int, c_void_p, c_uint, c_void_p, c_void_p, c_size_t, *_EVENTS
)
svm_fill = _function(
    "clEnqueueSVMMemFill", c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_size_t, *_EVENTS
)
set_pointer = _function("clSetKernelArgSVMPointer", c_int, c_void_p, c_uint, c_void_p)
set_exec_info = _function("clSetKernelExecInfo", c_int, c_void_p, c_uint, c_size_t, c_void_p)

HAVE_SVM = not _missing
"""Apple's loader stops at OpenCL 1.2."""


def kernel_of(program: cl.Program, symbol: str) -> cl.Kernel:
    return cl.Kernel(program, symbol)


def enqueue_range(
    queue: int, kernel: int, dimensions: int, extents: Sequence[Any], wants_event: bool
) -> tuple[int, int]:
    """`extents` has a `Triple` each for the offset, the size and the group."""
    event = c_void_p()
    wanted = byref(event) if wants_event else None
    return enqueue_kernel(queue, kernel, dimensions, *extents, 0, None, wanted), event.value or 0


def mark(queue: int) -> tuple[int, int]:
    event = c_void_p()
    return enqueue_marker(queue, 0, None, byref(event)), event.value or 0


def progress_of(event: int) -> tuple[int, int]:
    progress, query = c_int(), cl.event_info.COMMAND_EXECUTION_STATUS
    return event_info(event, query, 4, byref(progress), None), progress.value


def program_of(context: cl.Context, text: str) -> tuple[int, cl.Program]:
    status, texts = c_int(), c_char_p(text.encode())
    handle = _create_program(context.int_ptr, 1, byref(texts), None, byref(status))
    return status.value, handle and cl.Program.from_int_ptr(handle, retain=False)


def build(program: cl.Program, device: cl.Device, options: bytes) -> int:
    """`Program.build` would add options and warnings of PyOpenCL's own."""
    devices = byref(c_void_p(device.int_ptr))
    return int(_build_program(program.int_ptr, 1, devices, options, None, None))
