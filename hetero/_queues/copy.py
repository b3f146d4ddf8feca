"""Checks the two sides of a copy."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hetero._base.checks import as_count, as_dtype, brief, has_masked_elements
from hetero._base.errors import InvalidValueError, OutOfMemoryError
from hetero._base.warning import warn
from hetero._memory.addresses import find_allocation, unknown_pointer
from hetero._memory.allocation import Region
from hetero._memory.array import Array, first_bytes
from hetero._memory.foreign import UNSHARED_ADVICE, is_tensor, is_unshared_array
from hetero._memory.hook import Afterwards, hook
from hetero._memory.image import Image
from hetero._memory.window import Window
from hetero._queues import packing, routes
from hetero._queues.host_access import (
    host_array,
    settle_alias,
)
from hetero._queues.overlap import overlap
from hetero._queues.packing import Shaped, Side, region_of
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import check_writable, part, shapes_clash

_NOT_FOREIGN = (Array, Window, Image, np.ndarray, np.generic, int)
_NULL = np.empty(0, np.uint8)  # the side at address 0, which allocating zero bytes gives

Made = TypeVar("Made", Array, Image)


def layout_of(queue: Submitter, model: Any) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and dtype of anything that `to_device` takes, or that states them."""
    if not _states_its_layout(model):
        model = _resolved(model, queue, {})
    if not _states_its_layout(model):
        model = _as_ndarray(model)
    return tuple(model.shape), model.dtype


def _states_its_layout(model: Any) -> bool:
    """Such an array is not read: it may be lazy, strided, or on a device that we cannot reach."""
    return isinstance(getattr(model, "dtype", None), np.dtype) and hasattr(model, "shape")


def to_device(queue: Submitter, data: Any, dtype: Any, empty: Callable[..., Made]) -> Made:
    """A copy of any data, in what `empty(shape, dtype)` makes."""
    afterwards: Afterwards = {}
    data = _resolved(data, queue, afterwards)
    wanted = None if dtype is None else as_dtype(dtype)
    if isinstance(data, Array | Shaped) and wanted is not None and wanted != data.dtype:
        data = data.numpy()
    if not isinstance(data, Array | Shaped):
        data = _as_plain_data(data, wanted)
    array = empty(data.shape, data.dtype)
    _route(queue, array, data)
    for step in afterwards.values():
        step()
    return array


def copy(queue: Submitter, dst: Any, src: Any, nbytes: Any) -> None:
    afterwards: Afterwards = {}
    dst, src = _resolved(dst, queue, afterwards), _resolved(src, queue, afterwards)
    target, source = _as_side(dst, writes=True), _as_side(src, writes=False)
    is_strided = isinstance(target, np.ndarray) and not target.flags.c_contiguous
    if nbytes is not None and (is_strided or any(isinstance(s, Shaped) for s in (dst, src))):
        raise InvalidValueError(
            "nbytes is for contiguous memory, not a Window, an Image or a strided NumPy dst"
        )
    count = _agreed_size(target, source) if nbytes is None else as_count(nbytes, "nbytes")
    if isinstance(source, np.ndarray):  # only now, so that a refusal waits for no conversion
        source = _as_plain_data(source)
    target, source = _cut(target, count, "dst"), _cut(source, count, "src")
    if is_strided and isinstance(target, np.ndarray):
        _route(queue, packed := host_array(target.shape, target.dtype), source)
        target[...] = packed
    elif count and overlap(_bytes_under(target), _bytes_under(source)):
        raise InvalidValueError("dst and src overlap: copy through a temporary Array")
    else:
        _route(queue, target, source)
    for step in afterwards.values():
        step()


def _resolved(value: Any, queue: Submitter, afterwards: Afterwards) -> Any:
    """Another library's array becomes an Array or NumPy's here, and is known nowhere else."""
    if isinstance(value, _NOT_FOREIGN):
        return value
    if is_tensor(value):
        return hook.interop.as_side(value, queue, afterwards)
    if is_unshared_array(value):
        raise InvalidValueError(f"cannot use {brief(value)}: {UNSHARED_ADVICE}")
    return value


def _as_plain_data(data: Any, dtype: np.dtype | None = None) -> np.ndarray:
    """Contiguous and in the machine's byte order; a copy only where it is not."""
    if has_masked_elements(data):
        raise InvalidValueError("a masked array would lose its mask: use data.filled(value)")
    if dtype is not None and isinstance(data, list | tuple | range | int | float | complex):
        return _as_ndarray(data, dtype, "C")  # in one step, so that none is rounded or wrapped
    host = _as_ndarray(data)
    settle_alias(host, writes=False)
    return _as_ndarray(host, as_dtype(host.dtype) if dtype is None else dtype, "C")


def _as_ndarray(data: Any, dtype: np.dtype | None = None, order: Any = None) -> np.ndarray:
    try:
        return np.asarray(data, dtype, order)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidValueError(f"cannot make an array of {brief(data)}: {error}") from None
    except MemoryError:
        raise OutOfMemoryError(f"the host has no room for a copy of {brief(data)}") from None


def _as_side(value: Any, *, writes: bool) -> Side:
    if isinstance(value, Array | Shaped):
        if writes:
            check_writable(value)
        return value
    if isinstance(value, np.ndarray):
        if not writes:
            return value
        if not value.flags.writeable:
            raise InvalidValueError("the NumPy dst is read-only")
        if as_dtype(value.dtype) != value.dtype:
            raise InvalidValueError(f"the NumPy dst's dtype {value.dtype} has a foreign byte order")
        settle_alias(value, writes=True)
        return np.asarray(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        if value == 0:
            return _NULL
        allocation = find_allocation(int(value))
        if allocation is None:
            raise unknown_pointer(value, None)
        return Region(allocation, int(value), allocation.address + allocation.nbytes - int(value))
    raise InvalidValueError(
        f"copy takes Arrays, Windows, Images, NumPy arrays and addresses, not {brief(value)}"
    )


def _agreed_size(dst: Side, src: Side) -> int:
    typed = [s for s in (dst, src) if isinstance(s, Array | Shaped | np.ndarray) and s is not _NULL]
    if not typed:
        raise InvalidValueError("a copy between two addresses needs nbytes")
    if len(typed) == 1:
        return typed[0].nbytes
    dst, src = typed
    if dst.dtype != src.dtype and dst.dtype != as_dtype(src.dtype):
        raise InvalidValueError(
            f"dst's dtype is {dst.dtype} and src's is {src.dtype}: copy does not convert; "
            "give nbytes, or use view, to copy the bytes as they are"
        )
    if dst.nbytes != src.nbytes:
        raise InvalidValueError(
            f"dst has {dst.nbytes} bytes and src has {src.nbytes}: slice one, or give nbytes"
        )
    if dst.nbytes and shapes_clash(dst.shape, src.shape):
        warn(
            f"dst has the shape {dst.shape} and src has {src.shape}, so the elements are copied in "
            "order, not by index: if that is meant, reshape one of them, or give nbytes"
        )
    return dst.nbytes


def _cut(side: Side, nbytes: int, name: str) -> Side:
    if side.nbytes < nbytes:
        raise InvalidValueError(f"cannot copy {nbytes} bytes: {name} has only {side.nbytes}")
    if side.nbytes == nbytes or isinstance(side, Shaped):
        return side
    if isinstance(side, Array):  # a view, so that a graph keeps the memory alive
        return first_bytes(side, nbytes)
    if isinstance(side, Region):
        return part(side, 0, nbytes)
    return side.reshape(-1).view(np.uint8)[:nbytes]


def _bytes_under(side: Side) -> Region | np.ndarray:
    return region_of(side) if isinstance(side, Shaped) else side


def _route(queue: Submitter, dst: Side, src: Side) -> None:
    if isinstance(dst, Shaped) or isinstance(src, Shaped):
        packing.copy(queue, dst, src)
    else:
        routes.copy(queue, dst, src)
