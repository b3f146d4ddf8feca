"""Checks a sort, and leads the data through its passes."""

import numpy as np

from hetero import Array, InvalidValueError, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View
from hetero._algorithms.common.core import check_writable
from hetero._algorithms.common.elements import unsigned
from hetero._algorithms.sort.passes import Pair, Passes, gather
from hetero._base.checks import check_flag


def sort(queue: Queue, keys: View, values: View | None = None, *, descending: bool = False) -> None:
    """Sorts `keys` in place and stably, with NaNs last. `values`, of any dtype, move along."""
    _check(queue, keys, descending)
    check_writable(keys, "keys")  # now, lest only one of the two be moved
    if values is not None:
        arrays.check_view(values, "values")
        check_writable(values, "values")
        arrays.check_rows(values, keys, ("values", "keys"))
    if keys.size < 2:
        return
    own_keys = arrays.readable(queue, keys)
    own_values = arrays.readable(queue, values) if values is not None and values.nbytes else None
    if own_values is not None and arrays.overlap(own_keys, own_values):
        raise InvalidValueError("keys and values overlap: sort the keys alone, or copy the values")
    rows = None if own_values is None else arrays.as_rows(own_values, keys.size)
    if rows is None or rows.shape[1] == 1:
        _sort_in_place(queue, own_keys, rows, descending)
    else:  # wide values are moved only once
        positions = _positions(queue, own_keys, descending)
        for each in (rows, arrays.as_rows(own_keys, keys.size)):  # the rows may yet be refused
            gather(queue, each, queue.to_device(each), positions)
    arrays.deliver(queue, keys, own_keys)
    if own_values is not None:
        arrays.deliver(queue, values, own_values)


def argsort(queue: Queue, keys: View, *, descending: bool = False) -> Array:
    """The `int64` positions that would sort `keys`, which stay as they are."""
    _check(queue, keys, descending)
    if keys.size == 0:
        return queue.empty(0, np.int64)
    return _positions(queue, arrays.readable(queue, keys), descending)


def _check(queue: Queue, keys: View, descending: bool) -> None:
    arrays.check_queue(queue)
    arrays.check_view(keys, "keys")
    if keys.dtype.kind not in "biuf" or keys.dtype.itemsize > 8:
        raise InvalidValueError(
            f"cannot sort by {keys.dtype}: keys are bool, integers, float16, float32 or float64"
        )
    if keys.ndim != 1:  # NumPy would sort each row
        raise InvalidValueError(
            f"keys must have one axis, not the shape {keys.shape}: to sort all, use reshape(-1)"
        )
    check_flag(descending, "descending")


def _sort_in_place(queue: Queue, keys: Array, values: Array | None, descending: bool) -> None:
    cargo, width = None if values is None else values.dtype, keys.dtype.itemsize
    passes = Passes(queue, keys.size, keys.dtype, cargo, descending)
    bits = keys.view(unsigned(width))
    homes = (bits, values)
    spares = (queue.empty_like(bits), None if values is None else queue.empty_like(values))
    for byte in range(width):
        source, target = (spares, homes) if byte % 2 else (homes, spares)
        passes.run(byte, source, target)
    if width % 2:
        for home, spare in zip(homes, spares, strict=True):
            if home is not None:
                queue.copy(home, spare)


def _positions(queue: Queue, keys: Array, descending: bool) -> Array:
    size, width = keys.size, keys.dtype.itemsize
    cargo = unsigned(4 if size <= 1 << 32 else 8)
    passes, positions = (
        Passes(queue, size, keys.dtype, cargo, descending),
        queue.empty(size, np.int64),
    )
    bits = keys.view(unsigned(width))
    source: Pair = bits, None
    spare_keys = [queue.empty_like(bits) for _ in range(min(width - 1, 2))]
    # The result is not written until the last pass, so before that it holds every other one's.
    spare_values = [queue.empty(size, cargo), positions.view(cargo)[:size]] if width > 1 else []
    for byte in range(width - 1):
        target = spare_keys[byte % 2], spare_values[byte % 2]
        passes.run(byte, source, target)
        source = target
    passes.run(width - 1, source, (None, positions))
    return positions
