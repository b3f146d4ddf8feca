"""The OpenCL calls that name objects by their handles, and the table of errors."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyopencl as cl

from hetero.backend import (
    BackendError,
    DeviceLostError,
    HeteroError,
    InvalidValueError,
    OutOfMemoryError,
)
from hetero_opencl import _stand_ins, _symbols
from hetero_opencl._pocl_built_ins import choose_built_ins
from hetero_opencl._pocl_cache import cache_of

# The two modules have the same calls. Each gives a status, and then any result.
_calls = _symbols if _symbols.ARE_USED else _stand_ins
kernel_of = _calls.kernel_of
set_value = _calls.set_value
enqueue_range = _calls.enqueue_range
mark = _calls.mark
flush = _calls.flush
release_event = _calls.release_event
build_directly = _calls.build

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


keep(_stand_ins.lent_events)


def status_name(status: int) -> str:
    return str(cl.status_code.to_string(status, "error %d"))


def check(status: int, call: str) -> None:
    if status:
        raise _ERRORS.get(status, BackendError)(f"{call} failed with {status_name(status)}")


def program_of(context: cl.Context, text: str) -> cl.Program:
    status, program = _calls.program_of(context, text)
    check(status, "clCreateProgramWithSource")
    return program


def build(program: cl.Program, device: cl.Device, options: bytes) -> int:
    """The status."""
    cache = cache_of(device.platform)
    if cache is None:
        return int(build_directly(program, device, options))
    options += choose_built_ins(cache.library, device)
    return cache.build(program, device, options, partial(build_directly, program, device, options))


def binary_of(program: cl.Program, device: cl.Device) -> bytes:
    """The program must have been built for that device alone."""
    devices = program.get_info(cl.program_info.DEVICES)
    binaries = program.get_info(cl.program_info.BINARIES)
    # PoCL 3 lists all the context's devices, but only the one binary.
    return bytes(binaries[devices.index(device) if len(binaries) > 1 else 0])


def status_of(event: int) -> int:
    """Raises if the command failed, since the commands after it have then run on wrong data."""
    status, progress = _calls.progress_of(event)
    check(status, "clGetEventInfo")
    if progress < 0:
        raise DeviceLostError(f"a command failed with status {progress}")
    return int(progress)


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
