"""Running totals."""

from functools import lru_cache
from typing import Any, cast

import numpy as np

from hetero import Array, Device, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View
from hetero._algorithms.common.combiner import PLAIN_OPS, Combiner, Op, check_op
from hetero._algorithms.common.elements import literal
from hetero._algorithms.common.policy import Policy, fold_width, policy_for
from hetero._algorithms.common.programs import KEPT_PLANS, build
from hetero._base.checks import check_flag

_SERIAL_TILE = 1 << 16
_ROWS = 4


def scan(
    queue: Queue, array: View, op: Op = "sum", *, exclusive: bool = False, out: View | None = None
) -> Any:
    """The "sum", "min", "max" or Operator of each element and all before it, as a flat Array.

    With `exclusive`, each result leaves out its own element, so the first is the identity.
    """
    arrays.check_queue(queue)
    arrays.check_view(array, "array")
    check_op(op, PLAIN_OPS)
    check_flag(exclusive, "exclusive")
    dtype, size = array.dtype, array.size
    can_wrap = op == "sum" and dtype.kind in "iu" and dtype.itemsize < 8
    wraps = can_wrap and isinstance(out, View) and out.dtype == dtype
    plan = scan_plan(*policy_for(queue.device), op, dtype, wraps)
    data = arrays.readable(queue, array)
    if out is None:
        out = results = queue.empty(size, plan.result_dtype)
    else:
        arrays.check_out(out, size, plan.result_dtype, *[dtype] * can_wrap)
        is_in_place = type(out) is Array and (out.ptr, out.nbytes) == (data.ptr, data.nbytes)
        results = arrays.writable(queue, out, *[data] * (not is_in_place))
    if size:
        totals = plan.running_totals(queue, data) if size > plan.tile else None
        items = -(-size // plan.tile) * plan.group
        queue.launch(plan.scan_tiles, results, data, totals, size, exclusive, size=items)
    return arrays.deliver(queue, out, results)


class ScanPlan:
    def __init__(
        self, device: Device, policy: Policy, op: Op, dtype: np.dtype, wraps: bool
    ) -> None:
        combiner, policy = Combiner(op, dtype, wraps, keeps_zeros=True), policy.for_teams()
        self.result_dtype, self._total_dtype = combiner.result_dtype, combiner.total_dtype
        self.group = policy.group
        pack, rows = max(16 // max(self._total_dtype.itemsize, 4), 1), policy.length(_ROWS)
        self._pack = pack
        self.tile = policy.length(_SERIAL_TILE) if policy.is_serial else self.group * rows * pack
        macros = {**policy.macros(), **combiner.macros(), "TILE": self.tile, "PACK": pack}
        macros |= {"ROWS": rows, "WIDTH": fold_width(policy, dtype.itemsize)}
        if op == "sum" and dtype.kind in "fc":
            macros["EMPTY_SUM"] = literal(dtype.type(0))
        names = ("fold_chunks", "scan_totals", "scan_tiles")
        kernels = build(device, "scan.cl", names, macros, [dtype], combiner.functions)
        self._fold_chunks, self._scan_totals, self.scan_tiles = kernels

    def running_totals(self, queue: Queue, data: Array, tile: int | None = None) -> Array:
        """For each tile of the data, the total of it and those before."""
        size, tile = data.size, tile or self.tile
        tiles = -(-size // tile)
        totals = queue.empty(tiles + -tiles % self._pack, self._total_dtype)
        queue.launch(self._fold_chunks, totals, None, size, tile, data, size=tiles * self.group)
        if tiles > 1:
            queue.launch(self._scan_totals, totals, tiles, size=self.group)
        return cast(Array, totals[:tiles])


scan_plan = lru_cache(KEPT_PLANS)(ScanPlan)
