"""What a way of keeping memory does. `_svm` and `_buffers` are the two."""

import ctypes
import sys
from abc import ABC, abstractmethod

import pyopencl as cl

from hetero_opencl._platform import Device, Queue


class Memory(ABC):
    """That of one platform."""

    has_real_addresses = True

    @abstractmethod
    def allocate(self, device: Device, nbytes: int, kind: str) -> int: ...

    @abstractmethod
    def allocate_on_host(self, device: Device, nbytes: int) -> tuple[int, int]:
        """On a CPU: an address as from `allocate`, and where those bytes are in the process."""

    @abstractmethod
    def free(self, address: int) -> None: ...

    @abstractmethod
    def copy(self, queue: Queue, dst: int, src: int, nbytes: int) -> None: ...

    @abstractmethod
    def fill(self, queue: Queue, dst: int, pattern: bytes, nbytes: int) -> None: ...

    @abstractmethod
    def buffer_at(self, device: Device, address: int) -> tuple[cl.Buffer, int]:
        """A buffer on the allocation that holds an address, and the address's offset in it."""

    def forget(self, queue: int) -> None:  # noqa: B027 (optional)
        """Lets go of what was kept for a queue, whose work has run."""


def host_bytes(address: int, nbytes: int) -> memoryview:
    """The process's memory in the form that PyOpenCL takes. It keeps nothing alive."""
    # ctypes would keep a type for each size, so one type serves all.
    return memoryview(_Unbounded.from_address(address))[:nbytes]


_Unbounded = ctypes.c_char * (sys.maxsize // 2)
