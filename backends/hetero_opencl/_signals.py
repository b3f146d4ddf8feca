"""Keeps a driver's compiler from taking over the signals that end or interrupt a process."""

import ctypes
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_ACTION_BYTES = 256  # more than any `struct sigaction`


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """Puts the process's own handlers back after PoCL has started.

    At any of these signals LLVM would restore all the handlers that it found, and so remove the one
    by which PoCL survives a kernel's division by zero.
    """
    if sys.platform != "linux":
        yield
        return
    sigaction = ctypes.CDLL(None).sigaction  # Python's own works only on the main thread
    numbers = (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGTERM, signal.SIGUSR2)
    actions = {number: ctypes.create_string_buffer(_ACTION_BYTES) for number in numbers}
    for number, action in actions.items():
        sigaction(number, None, action)
    try:
        yield
    finally:
        for number, action in actions.items():
            sigaction(number, action, None)
