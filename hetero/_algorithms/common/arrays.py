"""Checks of the Arrays that algorithms are given, and copies of those that kernels cannot use."""

import math
from typing import Any

import numpy as np

from hetero import Array, InvalidValueError, Queue, Window
from hetero._algorithms.common.elements import unsigned
from hetero._base.checks import brief, check_type

View = Array | Window


def check_queue(queue: Queue) -> None:
    if not isinstance(queue, Queue):
        check_type(queue, Queue, "queue")


def check_view(view: object, name: str) -> None:
    if not isinstance(view, View):
        raise InvalidValueError(
            f"{name} must be a hetero.Array, not {brief(view)}: use queue.to_device or from_dlpack"
        )


def check_out(out: View, size: int, *dtypes: np.dtype) -> None:
    check_view(out, "out")
    if out.size != size or out.dtype not in dtypes:
        wanted = " or ".join(map(str, dict.fromkeys(dtypes)))
        raise InvalidValueError(f"out must hold {size} of {wanted}, not {out.size} of {out.dtype}")


def is_usable(view: View) -> bool:
    """A view of bytes may start inside an element, where no kernel may load one."""
    if type(view) is not Array:
        return False
    itemsize = view.dtype.itemsize
    return not view.ptr & ((itemsize & -itemsize) - 1) & 15


def overlap(one: Array, other: Array) -> bool:
    return -one.nbytes < one.ptr - other.ptr < other.nbytes


def copy_of(queue: Queue, view: View) -> Array:
    if view.context is not queue.context:  # which a copy allows, and a launch would not
        raise InvalidValueError(f"{view!r} belongs to another context than the queue's")
    return queue.to_device(view)


def readable(queue: Queue, view: View) -> Array:
    return view if type(view) is Array and is_usable(view) else copy_of(queue, view)


def writable(queue: Queue, out: View, *inputs: Array) -> Array:
    """`out` itself, or a stand-in that `deliver` copies to it. It is apart from the `inputs`."""
    if type(out) is Array and is_usable(out) and not any(overlap(out, each) for each in inputs):
        return out
    return queue.empty_like(out)


def deliver(queue: Queue, out: Any, written: Array) -> Any:
    """Returns `out`."""
    if written is not out:
        queue.copy(out, written)
    return out


def as_rows(array: Array, count: int) -> Array:
    """The same bytes as `count` rows, of the widest unsigned integers that they allow."""
    word = unsigned(math.gcd(array.ptr, array.nbytes // count, 8))
    return array.reshape(-1).view(word).reshape(count, -1)


def check_rows(rows: View, leader: View, names: tuple[str, str]) -> None:
    """Each element of `leader` must stand for one of `rows`, or for all along its later axes."""
    if rows.shape[: leader.ndim] != leader.shape:
        raise InvalidValueError(
            f"the shape of {names[0]}, {rows.shape}, must start with that of {names[1]}, "
            f"{leader.shape}"
        )
