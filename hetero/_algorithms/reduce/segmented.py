"""Reduces segments. One kernel checks the offsets and reduces; a second joins split segments."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero import Device, InvalidValueError, Kernel, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View
from hetero._algorithms.common.combiner import PLAIN_OPS, Combiner, Op, check_op
from hetero._algorithms.common.core import alarm_for, is_capturing
from hetero._algorithms.common.elements import c_type
from hetero._algorithms.common.policy import Policy, fold_width, policy_for
from hetero._algorithms.common.programs import KEPT_PLANS, build
from hetero._algorithms.reduce.offsets import check_values, explain_segment, to_device
from hetero._algorithms.reduce.scratch import take_flags
from hetero._algorithms.reduce.tiling import Tiling, choose_tiling

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# As in tiles.h.
_SEAM_BYTES = 48  # at most
_FOUND_INVALID, _FOUND_SPLIT = 0, 1


def segmented_reduce(
    queue: Queue,
    array: View,
    offsets: "View | ArrayLike",
    op: Op = "sum",
    *,
    out: View | None = None,
) -> Any:
    """The "sum", "min", "max" or Operator of each `array[offsets[i]:offsets[i + 1]]`, as an Array.

    An empty segment gives the identity. It waits, to learn if the offsets are valid. With `out` or
    in a capture it does not, and the next wait raises for bad ones.
    """
    arrays.check_queue(queue)
    arrays.check_view(array, "array")
    check_op(op, PLAIN_OPS)
    size, waits = array.size, out is None and not is_capturing(queue)
    bounds = to_device(queue, offsets, size)
    plan = _plan(*policy_for(queue.device), op, array.dtype, bounds.dtype)
    result_dtype, tiling, reduce_tiles, join_pieces = plan
    segments, data = bounds.shape[0] - 1, arrays.readable(queue, array)
    if out is None:
        out = results = queue.empty(segments, result_dtype)
    else:
        arrays.check_out(out, segments, result_dtype)
        results = arrays.writable(queue, out, data, bounds)
    # A call that waits leaves this to its kernel, if it has one. Any other does what costs no wait.
    checks_now = segments == 0 if waits else not isinstance(offsets, View)
    if checks_now:
        check_values(offsets, size)
    if segments == 0:
        return out

    tiles = (size + segments * tiling.segment_cost) // tiling.tile + 1
    seams, items = queue.empty(tiles * _SEAM_BYTES, np.uint8), tiles * tiling.group
    inputs = (size, bounds, segments, data)
    if waits:
        flags, spares = take_flags(queue)
        queue.launch(reduce_tiles, results, seams, flags.array, None, *inputs, size=items)
        queue.wait()
        found = flags.found if flags.is_on_host else flags.array.numpy()
        if found[_FOUND_INVALID]:
            check_values(offsets, size)
            raise InvalidValueError(
                "the offsets were changed while segmented_reduce was using them"
            )
        if found[_FOUND_SPLIT]:
            queue.launch(join_pieces, results, seams, size=items)
            found[_FOUND_SPLIT] = 0
            if not flags.is_on_host:
                queue.fill(flags.array, 0)
        spares.append(flags)
    else:
        alarm = alarm_for(queue, explain_segment, out)
        queue.launch(reduce_tiles, results, seams, None, alarm, *inputs, size=items)
        if size > tiling.tile:
            queue.launch(join_pieces, results, seams, size=items)
    return arrays.deliver(queue, out, results)


@lru_cache(KEPT_PLANS)
def _plan(
    device: Device, policy: Policy, op: Op, dtype: np.dtype, offset_dtype: np.dtype
) -> tuple[np.dtype, Tiling, Kernel, Kernel]:
    combiner, width = Combiner(op, dtype), fold_width(policy, dtype.itemsize)
    tiling = choose_tiling(policy, width)
    macros = {name.upper(): value for name, value in tiling._asdict().items()}
    macros |= {**combiner.macros(), "WIDTH": width, "OFFSET": c_type(offset_dtype).stored}
    file = "reduce/segments_serial.cl" if policy.is_serial else "reduce/segments_parallel.cl"
    names = ("segmented_reduce", "join_pieces")
    reduce_tiles, join_pieces = build(device, file, names, macros, [dtype], combiner.functions)
    return combiner.result_dtype, tiling, reduce_tiles, join_pieces
