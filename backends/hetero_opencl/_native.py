"""The calls that gain from C. Once built, `_native.pyx` takes this module's place."""

import ctypes

from hetero_opencl import _symbols
from hetero_opencl._plain import Launch, LaunchByQueue

__all__ = ["Launch", "LaunchByQueue", "completion_callback", "drain"]


def drain(queue: int) -> bool:
    """Only compiled code can poll quickly enough for this to be a short cut."""
    return False


def _complete(event: int, status: int, user_event: int) -> None:
    _symbols.set_user_event(user_event, status)
    _symbols.release_event(user_event)


_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(_complete)


def completion_callback() -> int:
    """An event callback that completes, then releases, the user event given as its data."""
    return ctypes.cast(_CALLBACK, ctypes.c_void_p).value or 0
