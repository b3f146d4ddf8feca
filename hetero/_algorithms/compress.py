"""Keeps the elements that a mask picks."""

from functools import cache

import numpy as np

from hetero import Array, Device, InvalidValueError, Kernel, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View
from hetero._algorithms.common.combiner import COUNTER
from hetero._algorithms.common.core import is_capturing
from hetero._algorithms.common.elements import c_type
from hetero._algorithms.common.policy import Policy, policy_for
from hetero._algorithms.common.programs import build
from hetero._algorithms.scan import scan_plan
from hetero._algorithms.transform import transform

_BOOL = np.dtype(bool)
_SERIAL_TILE = 1 << 16
_FLAGS_EACH = 16  # as in compress.cl


def compress(queue: Queue, array: View, mask: View) -> Array:
    """What NumPy's `array[mask]` gives for a mask of bools. It waits, to learn the size."""
    arrays.check_queue(queue)
    arrays.check_view(array, "array")
    arrays.check_view(mask, "mask")
    arrays.check_rows(array, mask, ("array", "mask"))
    if mask.dtype.kind not in "biu":
        raise InvalidValueError(f"a mask holds bools or integers, not {mask.dtype}")
    if is_capturing(queue):
        raise InvalidValueError("compress waits for its result's size, so cannot be captured")
    size, row_shape = mask.size, array.shape[mask.ndim :]
    if size == 0:
        return queue.empty((0, *row_shape), array.dtype)
    if mask.dtype.itemsize > 1:
        mask = transform(queue, "mask", mask=mask, out=queue.empty(size, _BOOL))
    flags, (root, policy) = arrays.readable(queue, mask), policy_for(queue.device)
    policy = policy.for_teams()
    tile = policy.length(_SERIAL_TILE) if policy.is_serial else policy.group * _FLAGS_EACH
    ends = scan_plan(root, policy, "sum", _BOOL, False).running_totals(queue, flags, tile)
    rows = arrays.as_rows(arrays.readable(queue, array), size) if array.nbytes else None
    result = queue.empty((ends[-1].item(), *row_shape), array.dtype)
    if rows is not None and result.nbytes:
        kernel, items = _kernel(root, policy, tile, rows.dtype), ends.size * policy.group
        out = result.reshape(-1).view(rows.dtype)
        queue.launch(kernel, out, rows, flags, ends, size, rows.shape[1], size=items)
    return result


@cache
def _kernel(device: Device, policy: Policy, tile: int, word: np.dtype) -> Kernel:
    macros = {**policy.macros(), **COUNTER.macros(), "TILE": tile, "WORD": c_type(word).stored}
    return build(device, "compress.cl", ["compress"], macros)[0]
