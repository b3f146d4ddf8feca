"""The less common kinds of argument, and the reasons for refusing one."""

import math
import numbers
import operator
import struct
from decimal import Decimal
from typing import Any

import numpy as np

from hetero._base.errors import ArgumentError, FeatureNotSupportedError
from hetero._base.mixed_errors import PointerArgumentError
from hetero._contract.signature import ArrayType, CType, StructType, VectorType
from hetero._launch.dtypes import complex_part, dtype_of, innermost, is_array_of
from hetero._memory.foreign import UNSHARED_ADVICE, is_tensor, is_unshared_array
from hetero._memory.hook import Afterwards, hook
from hetero._memory.image import Image
from hetero._memory.window import Window


class Refusal(Exception):
    """Why a value does not fit. The launch adds the kernel and the parameter."""

    error: type[ArgumentError] = ArgumentError


class PointerRefusal(Refusal):
    error = PointerArgumentError


def integer_range(dtype: str) -> tuple[int, int]:
    if dtype == "bool":
        return 0, 1
    limits = np.iinfo(dtype)
    return limits.min, limits.max


def to_integer(value: Any) -> int:
    if isinstance(value, np.bool_):
        return int(value)
    try:
        return int(operator.index(value))
    except TypeError:
        raise Refusal(f"it takes an integer, not a {type(value).__name__}") from None


def to_real(value: Any) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    real_types = (np.floating, int, np.bool_, numbers.Real, Decimal)
    if not isinstance(value, real_types) or isinstance(value, np.timedelta64):
        raise Refusal(f"it takes a real number, not a {type(value).__name__}")
    try:
        real = float(value)
    except OverflowError:
        raise Refusal("it overflows a double") from None
    except ValueError as error:
        raise Refusal(str(error)) from None
    if math.isinf(real) and value != real:
        raise Refusal("it overflows a double")
    return real


def half_bits(real: float) -> int:
    try:
        return struct.unpack("H", struct.pack("e", real))[0]  # type: ignore[no-any-return]
    except OverflowError:
        raise Refusal("it overflows a half") from None


def to_pointer(value: Any, queue: Any, afterwards: Afterwards) -> Any:
    """An address or an Array, from anything else that is given for a pointer."""
    if value is None:
        return 0
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, np.ndarray | list | tuple):
        raise Refusal("it is host data: use queue.to_device(data)")
    if isinstance(value, Window):
        raise Refusal(
            "a Window has gaps: pass the whole Array, or a packed copy from queue.to_device(window)"
        )
    if isinstance(value, Image):
        raise Refusal("an Image has no address: pass a copy from queue.to_device(image)")
    if is_tensor(value):
        return hook.interop.as_argument(value, queue, afterwards)
    if is_unshared_array(value):
        raise Refusal(UNSHARED_ADVICE)
    raise Refusal(f"it takes an Array, an address or None, not a {type(value).__name__}")


def check_dtype(pointee: CType, dtype: np.dtype) -> None:
    if is_array_of(pointee, dtype):
        return
    try:
        wanted = f"{dtype_of(innermost(pointee))}"
    except FeatureNotSupportedError:
        wanted = str(pointee)
    if isinstance(pointee, StructType):
        is_complex = complex_part(pointee) is not None
        wanted = f"complex{8 * pointee.size}" if is_complex else f"{wanted} (see Program.dtype)"
    raise Refusal(
        f"its dtype is {dtype}, not {wanted}: convert the data, "
        "or use array.view(dtype) to reinterpret its bytes"
    )


def bytes_per_group_of_lanes(pointee: CType | None) -> int:
    """For a pointee that a flat array fills only in whole groups, its size; else 0."""
    return pointee.size if isinstance(pointee, VectorType | ArrayType) else 0


def check_lanes(pointee: VectorType | ArrayType, array: Any, group_bytes: int) -> None:
    if array.dtype.itemsize == group_bytes:
        return
    lanes = group_bytes // array.dtype.itemsize
    # Rows of three would be read four at a time, even where their total divides by four.
    unpadded = isinstance(pointee, VectorType) and pointee.length == 3 and lanes == 4
    if array.nbytes % group_bytes or (unpadded and array.ndim > 1 and array.shape[-1] == 3):
        raise Refusal(f"each {pointee} takes {lanes} elements, and its shape is {array.shape}")
