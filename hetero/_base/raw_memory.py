"""Raw access to NumPy's memory. Where it is compiled, the quicker raw_memory.pyx replaces it."""

import ctypes

import numpy as np


def address_of(host: np.ndarray | bytes) -> int:
    if isinstance(host, bytes):
        host = np.frombuffer(host, np.uint8)
    return int(host.__array_interface__["data"][0])


def move_bytes(dst: int, src: int, nbytes: int) -> None:
    """Releases the GIL."""
    ctypes.memmove(dst, src, nbytes)
