"""Checks of the plain values that users pass, with errors that name the cause."""

import math
import operator
import reprlib
from typing import Any

import numpy as np

from hetero._base.errors import InvalidValueError

MAX_SIZE = (1 << 63) - 1
MAX_DIMENSIONS = 32


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        return repr(x) if x.bit_length() <= 128 else f"an integer of {x.bit_length()} bits"

    def repr_ndarray(self, x: np.ndarray, level: int) -> str:
        if not isinstance(x, np.ndarray):  # CuPy's class has the same name
            return self.repr_instance(x, level)
        return f"a NumPy array (shape={x.shape}, dtype={x.dtype})"

    def repr_instance(self, x: Any, level: int) -> str:
        library, name = type(x).__module__.partition(".")[0], type(x).__name__
        is_unshared = hasattr(type(x), "get") and hasattr(x, "shape")
        is_shared = hasattr(type(x), "__dlpack__") and not isinstance(x, np.generic)
        if library != "hetero" and (is_unshared or is_shared):
            # Printing another library's array would wait for its device.
            shape, dtype = getattr(x, "shape", "?"), getattr(x, "dtype", "?")
            return f"a {library}.{name} (shape={shape}, dtype={dtype})"
        return super().repr_instance(x, level)


_brief = _Brief()
_brief.maxother = _brief.maxstring = 160


def brief(value: object) -> str:
    """A repr of bounded length, for error messages."""
    return _brief.repr(value)


def as_integer(value: Any, what: str) -> int:
    if not isinstance(value, bool):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise InvalidValueError(f"{what} must be an integer, not {brief(value)}")


def as_count(value: Any, what: str) -> int:
    count = as_integer(value, what)
    if not 0 <= count <= MAX_SIZE:
        raise InvalidValueError(f"{what} must be between 0 and 2**63 - 1, not {brief(count)}")
    return count


def as_address(value: Any) -> int:
    return 0 if value is None else as_integer(value, "an address")


def as_timeout(value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, int | float | np.integer | np.floating) or not value >= 0:
        raise InvalidValueError(f"timeout must be None or seconds from 0 up, not {brief(value)}")
    return float(value) if value < MAX_SIZE else None


def as_sequence(value: Any) -> tuple[Any, ...]:
    """The entries of a shape or range, which may also be given as one number.

    Data given in its place is cut short, though still too long for the caller to accept.
    """
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return tuple(value[: MAX_DIMENSIONS + 1])
    return (value,)


def as_dtype(value: Any) -> np.dtype:
    """A dtype that device memory can hold, in the machine's byte order."""
    if value is None:
        raise InvalidValueError("a dtype is needed, such as 'float32'")
    try:
        dtype: np.dtype = np.dtype(value)
    except (TypeError, ValueError, SyntaxError, OverflowError) as error:
        raise InvalidValueError(f"{brief(value)} is not a dtype: {error}") from None
    if dtype.hasobject or dtype.itemsize == 0:
        raise InvalidValueError(f"device memory holds plain data of a fixed size, not {dtype}")
    # `isnative` does not look inside a field that is an array.
    return dtype if dtype.isnative and dtype.kind != "V" else dtype.newbyteorder("=")


def as_layout(shape: Any, dtype: Any) -> tuple[tuple[int, ...], np.dtype, int]:
    """An array's shape, dtype and bytes. As in NumPy, a dtype's own shape adds axes."""
    checked = as_dtype(dtype)
    extents = as_sequence(shape) + checked.shape
    if len(extents) > MAX_DIMENSIONS:
        raise InvalidValueError(f"a shape has at most {MAX_DIMENSIONS} axes, unlike {brief(shape)}")
    extents = tuple(as_count(extent, "each extent of a shape") for extent in extents)
    if math.prod(filter(None, extents)) * checked.base.itemsize > MAX_SIZE:
        raise InvalidValueError(f"shape {extents} of {checked.base} overflows 2**63 bytes")
    return extents, checked.base, math.prod(extents) * checked.base.itemsize


def has_masked_elements(data: Any) -> bool:
    if not hasattr(data, "mask"):  # `np.ma` is slow to import
        return False
    # A record's mask has a flag for each field, which `np.ma.is_masked` cannot test.
    return bool(np.ascontiguousarray(np.ma.getmask(data)).view(np.bool_).any())


def check_flag(value: object, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InvalidValueError(f"{name} is True or False, not {brief(value)}")


def check_type(value: object, expected: type, what: str) -> None:
    if not isinstance(value, expected):
        raise InvalidValueError(f"{what} must be a hetero.{expected.__name__}, not {brief(value)}")
