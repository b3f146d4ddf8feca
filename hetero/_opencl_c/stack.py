"""Lets clang parse on a stack where running out is no crash, and tells how deep it went.

clang recurses for each level of nesting in statements, types, macros and conditions, with no
limit, and macros can make any depth from a few lines. A driver's clang will need as much stack as
ours did, and has only an ordinary thread's.
"""

import ctypes
import mmap
import os
import platform
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_void_p
from functools import cache

from hetero._base.errors import OutOfMemoryError
from hetero._opencl_c import libclang

_ALLOWED_BYTES = 3 << 20  # of the usual 8 MiB, since some drivers need twice what we do
# Far more, so that nearly every parse ends by itself. Only the pages it touches take memory.
_STACK_BYTES = 128 << 20
_MARGIN_BYTES = 256 << 10  # larger than any one frame, or a signal's
_SA_ONSTACK = 0x08000000
_HAS_KNOWN_LIBC = sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64")

_ThreadMain = ctypes.CFUNCTYPE(c_void_p, c_void_p)


class _SignalAction(ctypes.Structure):
    _fields_ = (
        ("handler", c_void_p),
        ("mask", c_size_t * 16),
        ("flags", c_int),
        ("restorer", c_void_p),
    )


class _SignalStack(ctypes.Structure):
    _fields_ = (("start", c_void_p), ("flags", c_int), ("size", c_size_t))


@cache
def _libc() -> ctypes.CDLL:
    os.putenv("LIBCLANG_NOTHREADS", "1")  # or it would move to a small stack of its own
    return ctypes.CDLL(None)


@contextmanager
def _crash_recovery() -> Iterator[None]:
    """It replaces the process's signal handlers, so it is on only during a parse."""
    libclang.toggle_crash_recovery(True)
    try:
        yield
    finally:
        libclang.toggle_crash_recovery(False)


def measured(parse: Callable[[], int]) -> tuple[int, bool]:
    """What `parse` returns, and whether it took more stack than a driver can be trusted to have."""
    if not _HAS_KNOWN_LIBC:
        with _crash_recovery():
            return parse(), False
    try:
        memory = mmap.mmap(-1, _STACK_BYTES, mmap.MAP_PRIVATE)
    except OSError as error:
        raise OutOfMemoryError(f"no room for the compiler's stack: {error.strerror}") from None
    with memory, _crash_recovery():
        handle = _run_on(ctypes.addressof(ctypes.c_char.from_buffer(memory)), parse)
        beyond = memory[-_ALLOWED_BYTES - _MARGIN_BYTES : -_ALLOWED_BYTES]
    return handle, beyond != bytes(_MARGIN_BYTES)


def _run_on(start: int, parse: Callable[[], int]) -> int:
    """The memory holds a stack for clang's signal handler, a guard, and the thread's stack."""
    libc, handles = _libc(), []
    guard, stack = start + _MARGIN_BYTES, start + 2 * _MARGIN_BYTES
    libc.mprotect(c_void_p(guard), c_size_t(_MARGIN_BYTES), 0)
    action = _SignalAction()
    libc.sigaction(signal.SIGSEGV, None, byref(action))
    action.flags |= _SA_ONSTACK
    libc.sigaction(signal.SIGSEGV, byref(action), None)

    def main(_: object) -> None:
        libc.sigaltstack(byref(_SignalStack(start, 0, _MARGIN_BYTES)), None)
        handles.append(parse())

    attributes, thread, entry = (c_size_t * 16)(), c_void_p(), _ThreadMain(main)
    libc.pthread_attr_init(attributes)
    libc.pthread_attr_setstack(attributes, c_void_p(stack), c_size_t(start + _STACK_BYTES - stack))
    status = libc.pthread_create(byref(thread), attributes, entry, None)
    libc.pthread_attr_destroy(attributes)
    if status:
        raise OutOfMemoryError(f"cannot start the compiler's thread: {os.strerror(status)}")
    libc.pthread_join(thread, None)
    return handles[0] if handles else 0
