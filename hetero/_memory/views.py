"""The shapes of an Array's views, which are contiguous, and of its windows, which have strides."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.checks import as_dtype, as_integer, as_layout, as_sequence, brief
from hetero._base.errors import InvalidValueError
from hetero._base.mixed_errors import IndexingError

if TYPE_CHECKING:
    from hetero._memory.array import Array


def locate(
    extents: tuple[int, ...], itemsize: int, nbytes: int, key: Any
) -> tuple[int, int, tuple[int, ...]] | None:
    """The offset, bytes and shape of `array[key]`, from the array's; None if it may have gaps."""
    entries = _leading_entries(extents, key)
    offset, stride, part, shape = 0, nbytes, itemsize, []
    covers_several = False
    for axis in range(len(extents)):
        extent = extents[axis]
        if axis >= len(entries):
            start, length = 0, extent
            shape.append(length)
        elif type(entries[axis]) is slice:
            start, length, step = _steps(entries[axis], extents[axis])
            if step != 1:
                return None
            shape.append(length)
        else:
            start, length = _position(entries[axis], extents[axis]), 1
        if covers_several and length != extent:
            return None
        covers_several = covers_several or length > 1
        stride //= max(extent, 1)
        offset += start * stride
        part = part * length if nbytes else 0  # an empty array's other extents may be huge
    return min(offset, nbytes), part, tuple(shape)


def cut(
    extents: tuple[int, ...], steps: tuple[int, ...] | None, itemsize: int, key: Any
) -> tuple[int, int, tuple[int, ...], tuple[int, ...]]:
    """The offset, element count, shape and strides that a key picks. No `steps` is C order."""
    entries = _leading_entries(extents, key)
    offset, count, packed, shape, strides = 0, 1, itemsize, [], []
    for axis in range(len(extents) - 1, -1, -1):
        extent = extents[axis]
        stride = packed if steps is None else steps[axis]
        packed *= extent
        if axis < len(entries) and type(entries[axis]) is not slice:
            offset += stride * _position(entries[axis], extents[axis])
            continue
        start, length, step = 0, extent, 1
        if axis < len(entries):
            start, length, step = _steps(entries[axis], extents[axis])
        offset += stride * start
        count *= length
        shape.append(length)
        strides.append(stride * step)
    shape.reverse()
    strides.reverse()
    return offset, count, tuple(shape), tuple(strides)


def reach(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> int:
    """The bytes from the first element to the end of the last."""
    nbytes = itemsize
    for axis in range(len(shape)):
        extent, stride = shape[axis], strides[axis]
        nbytes += (extent - 1) * stride
    return nbytes


def _leading_entries(extents: tuple[int, ...], key: Any) -> tuple[Any, ...]:
    """With the ellipsis spelled out. The axes past these are whole."""
    entries = tuple(key) if isinstance(key, tuple) else (key,)
    for place in range(len(entries)):
        if entries[place] is Ellipsis:
            whole = (slice(None),) * (len(extents) - len(entries) + 1)
            entries = entries[:place] + whole + entries[place + 1 :]
            break
    if len(entries) > len(extents):
        raise IndexingError(f"index {brief(key)} has too many entries for shape {extents}")
    return entries


def _steps(entry: slice, extent: int) -> tuple[int, int, int]:
    """A slice's start, length and step. The step of a single entry is 1."""
    start = 0 if entry.start is None else entry.start
    stop = extent if entry.stop is None else entry.stop
    is_plain = entry.step is None and type(start) is int and type(stop) is int
    if is_plain and 0 <= start <= stop <= extent:  # which spares the slow `indices`
        return start, stop - start, 1
    try:
        start, stop, step = entry.indices(extent)
    except (TypeError, ValueError) as error:
        raise IndexingError(f"cannot use {brief(entry)}: {error}") from None
    if step < 0:
        raise IndexingError(
            f"a slice's step must be positive, not {brief(step)}: to reverse, index array.numpy()"
        )
    length = len(range(start, stop, step))
    return start, length, step if length > 1 else 1


def _position(entry: Any, extent: int) -> int:
    if isinstance(entry, bool) or not isinstance(entry, (int, np.integer)):
        raise IndexingError(
            f"an Array takes integers and slices as indices, not {brief(entry)}: "
            "for more, index array.numpy()"
        )
    position = int(entry)
    if not -extent <= position < extent:
        raise IndexingError(f"index {brief(position)} is outside an axis of length {extent}")
    return position % extent


def reshape(array: "Array", arguments: tuple[Any, ...]) -> tuple[int, ...]:
    given = arguments[0] if len(arguments) == 1 else arguments
    extents = [as_integer(extent, "each extent of a shape") for extent in as_sequence(given)]
    known = math.prod(extent for extent in extents if extent != -1)
    if extents.count(-1) == 1 and known > 0:
        extents[extents.index(-1)] = array.size // known
    if min(extents, default=0) < 0 or math.prod(extents) != array.size:
        raise InvalidValueError(f"cannot reshape {array.shape} into {brief(given)}")
    return as_layout(extents, array.dtype)[0]


def retype(array: "Array", dtype: Any) -> tuple[tuple[int, ...], np.dtype]:
    checked = as_dtype(dtype)
    if checked != np.dtype(dtype):
        raise InvalidValueError(f"device memory has the machine's byte order, unlike {dtype}")
    shape = array.shape
    if checked.itemsize != array.dtype.itemsize:
        row_bytes = (shape[-1] if shape else 1) * array.dtype.itemsize
        if row_bytes % checked.itemsize:
            raise InvalidValueError(
                f"cannot view {array.dtype}{list(shape)} as {checked}: the last axis has "
                f"{row_bytes} bytes, not a multiple of {checked.itemsize}"
            )
        shape = (*shape[:-1], row_bytes // checked.itemsize)
    return shape + checked.shape, checked.base
