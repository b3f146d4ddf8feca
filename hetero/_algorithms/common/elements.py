"""NumPy's dtypes in OpenCL C."""

from typing import NamedTuple

import numpy as np

from hetero import InvalidValueError

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {4: "float", 8: "double"}


class CType(NamedTuple):
    """Memory holds `stored`, and arithmetic is done on `value`. `load` and `store` convert a {}."""

    stored: str
    value: str
    load: str = "{}"
    store: str = "{}"

    @property
    def pointee(self) -> str:
        """What a kernel's parameter points to, if it is to take an Array of this type."""
        return "half" if (self.stored, self.value) == ("ushort", "float") else self.stored


def c_type(dtype: np.dtype) -> CType:
    if dtype.kind == "b":  # as in NumPy, any byte but 0 is true
        return CType("uchar", "uchar", "(({}) != 0)", "(({}) != 0)")
    if dtype == np.float16:
        return CType("ushort", "float", "from_half({})", "to_half({})")
    if dtype.kind == "c":  # not a vector, which `*` would multiply part by part
        name = f"c{_FLOATS[dtype.itemsize // 2]}_t"
    elif dtype.kind == "f":
        name = _FLOATS[dtype.itemsize]
    else:
        name = "u" * (dtype.kind == "u") + _INTEGERS[dtype.itemsize]
    return CType(name, name)


def check_numeric(dtype: np.dtype, doing: str) -> None:
    """`doing` fits into "cannot ... float128"."""
    if dtype.kind not in "biufc" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise InvalidValueError(
            f"cannot {doing} {dtype}: the algorithms take bool, integers, float16, float32, "
            "float64, complex64 and complex128"
        )


def needs_fp64(dtype: np.dtype) -> bool:
    return dtype in (np.float64, np.complex128)


def literal(number: np.generic) -> str:
    """Exactly this number, as its dtype's `value`."""
    name = c_type(number.dtype).value
    if isinstance(number, np.complexfloating):
        return f"{name.removesuffix('_t')}_new({literal(number.real)}, {literal(number.imag)})"
    if isinstance(number, np.floating):
        bits = number.astype("f8" if name == "double" else "f4")
        return f"as_{name}({bits.view(f'u{bits.itemsize}'):#x}U{'L' * (name == 'double')})"
    return f"({name}){int(number.item()) % 2**64:#x}UL"


def unsigned(nbytes: int) -> np.dtype:
    return np.dtype(f"u{nbytes}")
