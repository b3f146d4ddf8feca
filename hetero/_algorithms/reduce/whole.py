"""Reduces a whole array: the device reduces chunks, and the host combines their totals."""

from typing import Any

import numpy as np

from hetero import Array, InvalidValueError, Queue
from hetero._algorithms.reduce.plan import find_plan
from hetero._algorithms.reduce.scratch import host_view, take_scratch

_TOTAL_BYTES = 8  # the widest


def reduce(queue: Queue, array: Array, op: str = "sum") -> Any:
    """The "sum", "min" or "max" of all elements, as the NumPy scalar that NumPy would give.

    Waits for the queue.
    """
    plan = find_plan(queue, array, op)
    combiner, chunking = plan.combiner, plan.policy.chunking
    size = array.nbytes // combiner.itemsize
    if size == 0:
        if op != "sum":
            raise InvalidValueError(f"an empty array has no {op}: its shape is {array.shape}")
        return combiner.result_dtype.type(0)
    if array.ptr % combiner.itemsize:  # a view of bytes, from which no kernel may load
        array = queue.to_device(array)

    step = chunking.shortest
    chunk = min(-(-size // (chunking.chunks * step)) * step, chunking.longest)
    chunks = -(-size // chunk)
    scratch, spares = take_scratch(queue)
    if scratch.totals.nbytes < chunks * _TOTAL_BYTES:
        scratch.totals = queue.empty(chunks * _TOTAL_BYTES, np.uint8, kind=scratch.kind)
    items = chunks * chunking.group
    queue.launch(plan.whole_kernel, scratch.totals, array, size, chunk, size=items)

    # All that can be done while the device works comes before the wait.
    with np.errstate(all="ignore"):
        if scratch.is_on_host:
            totals = host_view(scratch.totals, chunks, combiner.total_dtype)
            queue.wait()
        else:
            totals = scratch.totals.view(combiner.total_dtype)[:chunks].numpy()
        total = combiner.ufunc.reduce(totals)
        spares.append(scratch)
        if combiner.result_dtype is combiner.total_dtype:
            return total
        return total.astype(combiner.result_dtype)
