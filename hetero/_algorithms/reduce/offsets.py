"""Checks the offsets of segments, and says which one is wrong."""

from typing import Any

import numpy as np

from hetero import Array, InvalidValueError, Queue
from hetero._algorithms.common.arrays import View, readable
from hetero._base.checks import brief


def to_device(queue: Queue, offsets: Any, size: int) -> Array:
    """An Array that a kernel can read, which then checks the values."""
    given = offsets if isinstance(offsets, View) else _from_sequence(offsets, size)
    if len(given.shape) != 1:
        raise InvalidValueError(f"offsets must have one axis, not the shape {given.shape}")
    if given.shape[0] == 0:
        raise InvalidValueError("offsets is empty: n segments take n + 1 offsets")
    dtype = given.dtype
    if dtype.kind not in "iu":
        raise InvalidValueError(f"offsets must be integers, not {dtype}")
    if isinstance(given, View):
        return readable(queue, given)
    # Rarer types become int64, which saves a build. What that wraps turns negative, and fails.
    return queue.to_device(given if dtype == np.int32 else given.astype(np.int64, copy=False))


def _from_sequence(offsets: Any, size: int) -> np.ndarray:
    if hasattr(offsets, "mask") and np.ma.is_masked(offsets):
        raise InvalidValueError("offsets has masked entries")
    try:
        host = np.asarray(offsets)
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"cannot make offsets of {brief(offsets)}: {error}") from None
    if host.ndim == 0:
        raise InvalidValueError(f"offsets must be a sequence of integers, not {brief(offsets)}")
    # NumPy makes floats or objects of integers that no one of its types can hold.
    if host.ndim == 1 and host.dtype.kind in "fO" and all(map(_is_integer, offsets)):
        exact = np.array([int(offset) for offset in offsets], object)
        check_values(exact, size)
        return exact.astype(np.int64)
    return host


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_values(offsets: Any, size: int) -> None:
    """Raises for the first offset that is negative, past the end or below the one before."""
    host = offsets.numpy() if isinstance(offsets, View) else np.asarray(offsets)
    is_wrong = (host < 0) | (host > size)
    is_wrong[1:] |= host[1:] < host[:-1]
    if not is_wrong.any():
        return
    position = int(is_wrong.argmax())
    value = int(host[position])
    if value < 0:
        fault = "which is negative"
    elif value > size:
        fault = f"which is past the end of an array of {size} elements"
    else:
        fault = f"after {int(host[position - 1])}: offsets must not decrease"
    raise InvalidValueError(f"offsets[{position}] is {brief(value)}, {fault}")


def explain_segment(segment: int, start: int, end: int) -> InvalidValueError:
    """For a call that did not wait, whose offsets may have changed since."""
    return InvalidValueError(
        f"in an earlier segmented_reduce, offsets[{segment}] was {start} and the next was {end}: "
        "offsets must not be negative, decrease or pass the end of the array"
    )
