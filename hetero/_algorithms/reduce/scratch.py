"""Memory from which the host reads a kernel's answer as soon as it has waited."""

import ctypes
from weakref import WeakKeyDictionary

import numpy as np

from hetero import Array, Device, Queue


def writes_to_host(device: Device) -> bool:
    """A kernel that writes straight to `host` memory saves a copy, and the wait for it."""
    return "usm_host" in device.aspects


def host_view(array: Array) -> np.ndarray:
    """Unlike `array.numpy(copy=False)`, it does not wait, and does not keep the Array alive."""
    memory = (ctypes.c_char * array.nbytes).from_address(array.ptr)
    return np.frombuffer(memoryview(memory), array.dtype)


class Flags:
    """They stay with a queue, since zeroing new ones would delay each launch.

    One call uses them at a time. A call that fails does not hand them back.
    """

    def __init__(self, queue: Queue) -> None:
        self.is_on_host = writes_to_host(queue.device)
        self.array = queue.zeros(2, np.int32, kind="host" if self.is_on_host else "device")
        if self.is_on_host:
            self.found = host_view(self.array)


_spares: WeakKeyDictionary[Queue, list[Flags]] = WeakKeyDictionary()


def take_flags(queue: Queue) -> tuple[Flags, list[Flags]]:
    """Also gives the list to which the caller appends them when it has finished."""
    try:
        spares = _spares[queue]
        return spares.pop(), spares
    except LookupError:
        return Flags(queue), _spares.setdefault(queue, [])
