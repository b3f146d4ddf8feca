"""An Array's contents as NumPy prints them, reading only what is shown."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hetero._memory.array import Array


def as_text(array: "Array") -> str:
    options = np.get_printoptions()
    if array.ndim == 0 or array.size <= options["threshold"]:
        return str(array.numpy())
    edge = options["edgeitems"]
    # One entry stays between the edges of a long axis, so that NumPy puts its dots there.
    corners = np.zeros([min(extent, 2 * edge + 1) for extent in array.shape], array.dtype)
    _read_edges(corners, array, edge)
    return np.array2string(corners, threshold=0)


def _read_edges(corners: np.ndarray, array: "Array", edge: int) -> None:
    last = max(edge, 1)  # NumPy shows one entry even with no edges
    if max(array.shape) <= 2 * edge:
        corners[...] = array.numpy()
    elif array.ndim == 1:
        corners[:edge], corners[-last:] = array[:edge].numpy(), array[-last:].numpy()
    else:
        for index in range(len(array)) if len(array) <= 2 * edge else range(-last, edge):
            _read_edges(corners[index], array[index], edge)
