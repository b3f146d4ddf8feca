"""Python's values as the text of a macro."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

# By NumPy's kind and size: the type's name in OpenCL C, and in C++, where `T(0)` needs one word.
_TYPE_NAMES = {
    "b1": ("bool", "bool"),
    "i1": ("char", "decltype((signed char)0)"),
    "u1": ("uchar", "decltype((unsigned char)0)"),
    "i2": ("short", "short"),
    "u2": ("ushort", "decltype((unsigned short)0)"),
    "i4": ("int", "int"),
    "u4": ("uint", "unsigned"),
    "i8": ("long", "decltype(0LL)"),
    "u8": ("ulong", "decltype(0ULL)"),
    "f2": ("half", "__half"),
    "f4": ("float", "float"),
    "f8": ("double", "double"),
    "c8": ("float2", "float2"),
    "c16": ("double2", "double2"),
}
# In a cast that #if reads, a type must be a single identifier.
_ALIASES = {f"__hetero_{name}": _TYPE_NAMES[name][1] for name in ("i1", "u1", "u2")}


def declarations_for(values: Collection[str]) -> str:
    """What must precede a program whose defines have these values."""
    used = [alias for alias in _ALIASES if any(f"(({alias})" in value for value in values)]
    typedefs = "".join(f"typedef {_ALIASES[alias]} {alias};\n" for alias in used)
    return typedefs and f"{typedefs}#line 1\n"


def as_c(value: Any, language: str) -> str | None:
    """A finite number as a literal, and a dtype as its type's name. None for anything else."""
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return _type_name(value, language)
    if isinstance(value, np.integer) and value.dtype.kind in "iu":
        return _integer(value, language)
    if isinstance(value, int | np.bool_) and int(value).bit_length() <= 64:
        return str(int(value))
    if isinstance(value, float | np.floating) and math.isfinite(value):
        # Few devices compute in half, and a float holds every half exactly.
        return repr(float(value)) + ("f" if isinstance(value, np.float32 | np.float16) else "")
    return None


def _type_name(kind: Any, language: str) -> str | None:
    if kind not in np.sctypeDict.values() and not isinstance(kind, np.dtype):
        return None  # abstract, as np.floating is
    dtype = np.dtype(kind)
    names = _TYPE_NAMES.get(f"{dtype.kind}{dtype.itemsize}") if dtype.isnative else None
    return names[language != "opencl"] if names else None


def _integer(value: np.integer[Any], language: str) -> str:
    number, size = int(value), value.dtype.itemsize
    if size < 4:
        # These have no suffix. With a sign after it, #if reads the cast as 0 plus the number.
        alias = f"__hetero_{value.dtype.kind}{size}"
        is_aliased = language == "cuda" and alias in _ALIASES
        return f"(({alias if is_aliased else _type_name(value.dtype, language)}){number:+})"
    long = "L" if language == "opencl" else "LL"
    suffix = ("U" if value.dtype.kind == "u" else "") + (long if size == 8 else "")
    if number == -(1 << 8 * size - 1):  # without its sign, it would need a wider type
        return f"({number + 1}{suffix} - 1)"
    return f"{number}{suffix}"
