"""What Python and NumPy get when they ask for the values in device memory."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.errors import InvalidValueError
from hetero._base.mixed_errors import NotANumberError

if TYPE_CHECKING:
    from hetero._memory.array import Array
    from hetero._memory.image import Image
    from hetero._memory.window import Window

HOW_TO_WRITE = (
    "an Array is written through a queue: use queue.fill(array[index], value) "
    "or queue.copy(array[index], data)"
)


def refuse_comparison(array: "Array | Window | Image", other: Any) -> Any:
    """Arrays compare by identity, which would be a wrong answer where values are meant."""
    is_another = type(other) is type(array) and other is not array
    both_single = is_another and array.shape == other.shape == ()
    if both_single or isinstance(other, numbers.Number | np.bool_ | list | tuple | bytes):
        raise NotANumberError(
            f"the values of this {type(array).__name__} are on its device, and are not compared "
            "in place: compare array.item(), or array.numpy()"
        )
    return NotImplemented


def as_dtype(host: np.ndarray, dtype: Any, copy: bool | None) -> np.ndarray:
    """The end of an `__array__`."""
    if copy is False and dtype is not None and np.dtype(dtype) != host.dtype:
        raise InvalidValueError(f"converting {host.dtype} to {np.dtype(dtype)} needs a copy")
    return np.asarray(host, dtype)


def as_text(array: "Array | Window") -> str:
    """As NumPy prints it, reading only what is shown."""
    options = np.get_printoptions()
    if array.ndim == 0 or array.size <= options["threshold"]:
        return str(array.numpy())
    edge = options["edgeitems"]
    # One entry stays between the edges of a long axis, so that NumPy puts its dots there.
    corners = np.zeros([min(extent, 2 * edge + 1) for extent in array.shape], array.dtype)
    _read_edges(corners, array, edge)
    return np.array2string(corners, threshold=0)


def _read_edges(corners: np.ndarray, array: "Array | Window", edge: int) -> None:
    last = max(edge, 1)  # NumPy shows one entry even with no edges
    if max(array.shape) <= 2 * edge:
        corners[...] = array.numpy()
    elif array.ndim == 1:
        corners[:edge], corners[-last:] = array[:edge].numpy(), array[-last:].numpy()
    else:
        for index in range(len(array)) if len(array) <= 2 * edge else range(-last, edge):
            _read_edges(corners[index], array[index], edge)
