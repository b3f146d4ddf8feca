"""Working memory that stays with a queue, since allocating it would delay each launch."""

import ctypes
from weakref import WeakKeyDictionary

import numpy as np

from hetero import Array, Device, Queue


def writes_to_host(device: Device) -> bool:
    """A kernel that writes straight to `host` memory saves a copy, and the wait for it."""
    return "usm_host" in device.aspects


class Scratch:
    """One call uses it at a time. A call that fails does not hand it back."""

    def __init__(self, queue: Queue) -> None:
        self.is_on_host = writes_to_host(queue.device)
        self.kind = "host" if self.is_on_host else "device"
        self.totals = self.seams = queue.empty(0, np.uint8)
        self.flags = queue.zeros(2, np.int32, kind=self.kind)
        if self.is_on_host:
            self.found = (ctypes.c_int32 * 2).from_address(self.flags.ptr)


_spares: WeakKeyDictionary[Queue, list[Scratch]] = WeakKeyDictionary()


def take_scratch(queue: Queue) -> tuple[Scratch, list[Scratch]]:
    """Also gives the list to which the caller appends the scratch when it has finished."""
    try:
        spares = _spares[queue]
        return spares.pop(), spares
    except LookupError:
        return Scratch(queue), _spares.setdefault(queue, [])


def host_view(array: Array, count: int, dtype: np.dtype) -> np.ndarray:
    """Unlike `array.numpy(copy=False)`, it does not wait, and does not keep the Array alive."""
    memory = (ctypes.c_char * array.nbytes).from_address(array.ptr)
    return np.frombuffer(memoryview(memory), dtype, count)
