"""Reduces segments. One kernel checks the offsets and reduces; a second joins split segments."""

from typing import TYPE_CHECKING

import numpy as np

from hetero import Array, InvalidValueError, Queue
from hetero._algorithms.reduce.offsets import check_values, to_device
from hetero._algorithms.reduce.plan import find_plan
from hetero._algorithms.reduce.scratch import take_scratch

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# As in tiles.h.
_SEAM_BYTES = 32  # at most
_FOUND_INVALID, _FOUND_SPLIT = 0, 1


def segmented_reduce(
    queue: Queue, array: Array, offsets: "Array | ArrayLike", op: str = "sum"
) -> Array:
    """The "sum", "min" or "max" of each `array[offsets[i]:offsets[i + 1]]`, as a new Array.

    An empty segment gives the identity. Waits for the queue, to learn if the offsets are valid.
    """
    plan = find_plan(queue, array, op)
    combiner, tiling = plan.combiner, plan.policy.tiling
    size = array.nbytes // combiner.itemsize
    if array.ptr % combiner.itemsize:  # a view of bytes, from which no kernel may load
        array = queue.to_device(array)
    bounds = to_device(queue, offsets, size)
    segments = bounds.shape[0] - 1
    results = queue.empty(segments, combiner.result_dtype)
    if segments == 0:
        check_values(offsets, size)
        return results

    reduce_tiles, join_pieces = plan.segment_kernels(bounds.dtype)
    tiles = (size + segments * tiling.segment_cost) // tiling.tile + 1
    items = tiles * tiling.group
    scratch, spares = take_scratch(queue)
    if scratch.seams.nbytes < tiles * _SEAM_BYTES:
        scratch.seams = queue.empty(tiles * _SEAM_BYTES, np.uint8)
    seams, flags = scratch.seams, scratch.flags
    queue.launch(reduce_tiles, results, seams, flags, array, size, bounds, segments, size=items)
    queue.wait()

    found = scratch.found if scratch.is_on_host else flags.numpy()
    if found[_FOUND_INVALID]:
        check_values(offsets, size)
        raise InvalidValueError("the offsets were changed while segmented_reduce was using them")
    if found[_FOUND_SPLIT]:
        queue.launch(join_pieces, results, seams, size=items)
        found[_FOUND_SPLIT] = 0
        if not scratch.is_on_host:
            queue.fill(flags, 0)
    spares.append(scratch)
    return results
