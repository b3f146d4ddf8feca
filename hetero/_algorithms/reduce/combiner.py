"""An `op` on a dtype: NumPy's rules for it, and the macros that give them to the kernels."""

from typing import Any

import numpy as np

from hetero import InvalidValueError

UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}

_INTEGER_NAMES = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOAT_NAMES = {2: "ushort", 4: "float", 8: "double"}  # a half is loaded as its bits


class Combiner:
    """Elements of `dtype` are combined as `total_dtype`, and the caller gets `result_dtype`."""

    def __init__(self, name: str, dtype: np.dtype) -> None:
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise InvalidValueError(
                f"cannot take the {name} of {dtype}: "
                "reductions take bool, integers, float16, float32 and float64"
            )
        self.name = name
        self.ufunc = UFUNCS[name]
        self.dtype = dtype
        self.itemsize = dtype.itemsize
        self._widens = name == "sum" and dtype.kind != "f"
        self.result_dtype = dtype
        if self._widens:
            self.result_dtype = np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
        self.total_dtype = np.dtype(np.float32) if dtype == np.float16 else self.result_dtype

    def defines(self) -> dict[str, Any]:
        element, total = c_name(self.dtype), c_name(self.total_dtype)
        partial = total
        if self._widens:
            total = "ulong"  # which wraps as NumPy's sums do, where a long's overflow is undefined
            partial = {1: "int", 2: "int", 4: "long", 8: "ulong"}[self.dtype.itemsize]
        flags = {
            f"OP_{self.name.upper()}": True,
            "IS_BOOL": self.dtype == np.bool_,
            "IS_HALF": self.dtype == np.float16,
            "NEEDS_FP64": self.dtype == np.float64,
        }
        return {
            "ELEMENT": element,
            "PARTIAL": partial,
            "TOTAL": total,
            "NEUTRAL": self._neutral_element(),
            **{flag: 1 for flag, is_set in flags.items() if is_set},
        }

    def _neutral_element(self) -> str:
        """The identity as a C expression, to be cast to the element's type."""
        if self.name == "sum":
            return "0"
        is_min = self.name == "min"
        if self.dtype.kind == "b":
            return "1" if is_min else "0"
        if self.dtype == np.float16:
            return "0x7c00" if is_min else "0xfc00"
        if self.dtype.kind == "f":
            return "INFINITY" if is_min else "-INFINITY"
        limits = np.iinfo(self.dtype)
        return f"{(limits.max if is_min else limits.min) % 2**64:#x}UL"


def c_name(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return _FLOAT_NAMES[dtype.itemsize]
    return ("" if dtype.kind == "i" else "u") + _INTEGER_NAMES[dtype.itemsize]
