"""DLPack's structures and codes.

Nothing here frees a tensor. An imported capsule is kept unconsumed, so its producer's destructor
calls the deleter; an exported one is NumPy's. Both are C that is safe on any thread and at exit.
"""

import ctypes
from typing import Any

import numpy as np

from hetero._base.mixed_errors import SharingError

VERSION = (1, 1)
READ_ONLY, IS_COPIED = 1, 2
NO_STREAM = -1

# The standard's device types, and what it says of them. Any other type works with no entry here.
CPU, CUDA, CUDA_HOST, ROCM, ROCM_HOST, OTHER_DEVICE, CUDA_MANAGED = 1, 2, 3, 10, 11, 12, 13
HOST_TYPES = (CPU, CUDA_HOST, ROCM_HOST)
MANAGED_TYPES = {CUDA: CUDA_MANAGED}
DEVICES_OF_MANAGED = {managed: device for device, managed in MANAGED_TYPES.items()}
DEFAULT_STREAMS = {CUDA: 1, ROCM: 0}

TypeAndId = tuple[int, int | None]
"""A device's type and id. An array interface gives no id."""
HOST = (CPU, 0)


def memory_name(device_type: int) -> str:
    return "CUDA memory" if device_type == CUDA else f"memory of DLPack device type {device_type}"


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


def _dtypes() -> dict[tuple[int, int], np.dtype]:
    sizes = {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8, 16), "b": (1,)}
    codes = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
    table = {(codes[kind], 8 * n): np.dtype(f"{kind}{n}") for kind in sizes for n in sizes[kind]}
    # NumPy lacks these, so each is a record of its bits, which no number's pointer takes.
    table[4, 16] = np.dtype([("bfloat16", "u2")])
    formats = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
    for code, name in enumerate(formats, 7):
        table[code, 8] = np.dtype([(f"float8_{name}", "u1")])
    return table


DTYPES = _dtypes()
"""By DLPack's code and bits."""
CODES = {dtype: key for key, dtype in DTYPES.items()}

# Our own prototypes: those on `ctypes.pythonapi` are shared with every other library.
_is_valid = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def open_capsule(capsule: Any) -> tuple[Tensor, Versioned | None]:
    """The tensor in a capsule, and its header unless it is of the legacy kind."""
    if _is_valid(capsule, b"dltensor_versioned"):
        header = Versioned.from_address(_get_pointer(capsule, b"dltensor_versioned"))
        if header.major != VERSION[0]:
            raise SharingError(f"it is DLPack {header.major}.{header.minor}, and hetero reads 1.x")
        return header.tensor, header
    if _is_valid(capsule, b"dltensor"):
        return Tensor.from_address(_get_pointer(capsule, b"dltensor")), None
    raise SharingError("its __dlpack__ did not return an unused DLPack capsule")
