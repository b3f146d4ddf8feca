"""The shapes of an Array's views. All are contiguous, so a view is an offset and a shape."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.checks import as_dtype, as_integer, as_layout, as_sequence, brief
from hetero._base.errors import InvalidValueError
from hetero._base.mixed_errors import IndexingError

if TYPE_CHECKING:
    from hetero._memory.array import Array


def index(array: "Array", key: Any) -> tuple[int, int, tuple[int, ...]]:
    """The offset, bytes and shape of `array[key]`."""
    entries = _one_entry_per_axis(array, key)
    offset, shape, covers_several = 0, [], False
    stride = array.nbytes
    broken = False
    for entry, extent in zip(entries, array.shape, strict=True):
        stride //= max(extent, 1)
        if isinstance(entry, slice):
            start, length = _span(entry, extent)
            shape.append(length)
        else:
            start, length = _position(entry, extent), 1
        broken |= covers_several and length != extent
        covers_several |= length > 1
        offset += start * stride
    nbytes = math.prod(shape) * array.dtype.itemsize
    if broken and nbytes:
        raise IndexingError(
            f"index {brief(key)} of shape {array.shape} is not contiguous: "
            "only the first axis that keeps several entries may be cut"
        )
    return min(offset, array.nbytes), nbytes, tuple(shape)


def _one_entry_per_axis(array: "Array", key: Any) -> list[Any]:
    entries = list(key) if isinstance(key, tuple) else [key]
    ellipses = [place for place, entry in enumerate(entries) if entry is Ellipsis]
    place = ellipses[0] if ellipses else len(entries)
    missing = array.ndim - len(entries) + bool(ellipses)
    if missing < 0:
        raise IndexingError(f"index {brief(key)} has too many entries for shape {array.shape}")
    entries[place : place + 1] = [slice(None)] * missing
    return entries


def _span(entry: slice, extent: int) -> tuple[int, int]:
    try:
        start, stop, step = entry.indices(extent)
    except (TypeError, ValueError) as error:
        raise IndexingError(f"cannot use {brief(entry)}: {error}") from None
    if step != 1:
        raise IndexingError(f"views are contiguous, so a slice's step must be 1, not {step}")
    return start, max(stop - start, 0)


def _position(entry: Any, extent: int) -> int:
    if isinstance(entry, bool) or not isinstance(entry, int | np.integer):
        raise IndexingError(
            f"an Array takes integers and contiguous slices as indices, not {brief(entry)}: "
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
