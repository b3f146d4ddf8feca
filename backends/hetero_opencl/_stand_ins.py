"""The calls of `_symbols`, made through PyOpenCL's public API."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

lent_events: dict[int, cl.Event] = {}
"""Those whose handles have been given out, until they are released."""

_filtering = threading.RLock()


class _Kernel(cl.Kernel):  # type: ignore[misc]
    """Unlike its base, it allows a weak reference."""


# By handle. `Kernel.from_int_ptr` would write and compile Python code at each call, and keep it.
_kernels: WeakValueDictionary[int, _Kernel] = WeakValueDictionary()


def kernel_of(program: cl.Program, symbol: str) -> cl.Kernel:
    kernel = _Kernel(program, symbol)
    _kernels[kernel.int_ptr] = kernel
    return kernel


def set_value(kernel: int, index: int, size: int, value: bytes | None) -> int:
    try:
        argument = cl.LocalMemory(size) if value is None else value
        _kernels[kernel].set_arg(index, argument)
    except cl.Error as error:
        return int(error.code)
    return 0


def enqueue_range(
    queue: int, kernel: int, dimensions: int, extents: Sequence[Any], wants_event: bool
) -> tuple[int, int]:
    offset, size, group = (each[:dimensions] for each in extents)
    try:
        native = cl.CommandQueue.from_int_ptr(queue)
        event = cl.enqueue_nd_range_kernel(native, _kernels[kernel], size, group, offset)
    except cl.Error as error:
        return error.code, 0
    return 0, _lend(event) if wants_event else 0


def mark(queue: int) -> tuple[int, int]:
    try:
        return 0, _lend(cl.enqueue_marker(cl.CommandQueue.from_int_ptr(queue)))
    except cl.Error as error:
        return error.code, 0


def flush(queue: int) -> int:
    try:
        cl.CommandQueue.from_int_ptr(queue).flush()
    except cl.Error as error:
        return int(error.code)
    return 0


def progress_of(event: int) -> tuple[int, int]:
    try:
        return 0, cl.Event.from_int_ptr(event).command_execution_status
    except cl.Error as error:
        return error.code, 0


def release_event(event: int) -> int:
    del lent_events[event]
    return 0


def _lend(event: cl.Event) -> int:
    lent_events[event.int_ptr] = event
    return int(event.int_ptr)


def program_of(context: cl.Context, text: str) -> tuple[int, cl.Program]:
    try:
        with _unwarned():
            # Asking for the handle makes the program now, which keeps it out of PyOpenCL's cache.
            lazy = cl.Program(context, text)
            return 0, cl.Program.from_int_ptr(lazy.int_ptr)
    except cl.Error as error:
        return error.code, None


def build(program: cl.Program, device: cl.Device, options: bytes) -> int:
    try:
        with _unwarned():
            program.build(options.decode().split(), [device])
    except cl.Error as error:
        return int(error.code)
    return 0


@contextmanager
def _unwarned() -> Iterator[None]:
    """The filters are the whole process's, so only one thread may save and restore them."""
    with _filtering, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Pre-build attribute access")
        warnings.filterwarnings("ignore", category=cl.CompilerWarning)
        yield
