"""Reduces all the values of an array or an expression: first chunks, then their totals."""

from functools import lru_cache
from typing import Any

import numpy as np

from hetero import Array, Device, InvalidValueError, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View
from hetero._algorithms.common.combiner import INDEX_OPS, PLAIN_OPS, Combiner, Op, check_op
from hetero._algorithms.common.core import is_capturing
from hetero._algorithms.common.elements import c_type
from hetero._algorithms.common.expressions import names_in
from hetero._algorithms.common.formula import Formula
from hetero._algorithms.common.operands import Form, read_operands
from hetero._algorithms.common.policy import Policy, fold_width, policy_for
from hetero._algorithms.common.programs import KEPT_PLANS, build
from hetero._algorithms.reduce.scratch import host_view, writes_to_host

_OPS = PLAIN_OPS + INDEX_OPS
_CHUNKS = 512
_SERIAL_CHUNK = 1 << 16
_LOADS_AT_ONCE = 4
_MOST_STEPS = 32


def reduce(queue: Queue, array: View, op: Op = "sum", *, out: View | None = None) -> Any:
    """The "sum", "min", "max", "argmin", "argmax" or Operator of all elements.

    It waits, and gives the NumPy scalar that NumPy would. With `out`, it writes and returns that.
    """
    arrays.check_queue(queue)
    arrays.check_view(array, "array")
    check_op(op, _OPS)
    plan = _array_plan(*policy_for(queue.device), op, array.dtype)
    return plan.run(queue, array.size, [arrays.readable(queue, array)], out)


def transform_reduce(
    queue: Queue, expression: str, op: Op = "sum", *, out: View | None = None, **operands: Any
) -> Any:
    """`reduce` of what `transform` would give, in one pass: a dot product is "x * y"."""
    arrays.check_queue(queue)
    check_op(op, _OPS)
    if type(expression) is not str:
        names_in(expression, "the expression")
    form, arguments, leader = read_operands(queue, operands, None)
    plan = _expression_plan(*policy_for(queue.device), op, expression, form)
    return plan.run(queue, 1 if leader is None else leader.size, arguments, out)


class _Plan:
    def __init__(
        self, device: Device, policy: Policy, combiner: Combiner, source: Formula | None
    ) -> None:
        self._combiner, self._policy = combiner, policy
        width = fold_width(policy, combiner.dtype.itemsize)
        macros = {**policy.macros(), **combiner.macros(), "WIDTH": width}
        dtypes, functions = [combiner.dtype], combiner.functions
        if source:
            macros |= source.macros()
            dtypes += source.dtypes
            functions = [source.function(c_type(combiner.dtype).value), *functions]
        names = ("fold_chunks", "fold_totals")
        self._chunks, self._totals = build(
            device, "reduce/whole.cl", names, macros, dtypes, functions
        )
        self._step = policy.length(
            _SERIAL_CHUNK if policy.is_serial else policy.group * width * _LOADS_AT_ONCE
        )
        # Longer chunks would cost accuracy, or for an Operator, spread a group's loads too far.
        self._longest = self._step * (
            _MOST_STEPS if combiner.commutes and not policy.is_serial else 1
        )

    def run(self, queue: Queue, size: int, arguments: list[Any], out: View | None) -> Any:
        op, dtype = self._combiner.op, self._combiner.result_dtype
        if size == 0 and isinstance(op, str) and op != "sum":
            raise InvalidValueError(f"an empty array has no {op}")
        if out is not None:
            arrays.check_out(out, 1, dtype)
            # The result is written only after every value has been read.
            self._enqueue(queue, size, arguments, result := arrays.writable(queue, out))
            return arrays.deliver(queue, out, result)
        if is_capturing(queue):
            raise InvalidValueError("a reduction that waits cannot be captured: give it out=")
        is_on_host = writes_to_host(queue.device)
        result = queue.empty(1, dtype, kind="host" if is_on_host else "device")
        self._enqueue(queue, size, arguments, result)
        if not is_on_host:
            return result.numpy()[0]
        mapped = host_view(result)  # while the device works
        queue.wait()
        return mapped[0]

    def _enqueue(self, queue: Queue, size: int, arguments: list[Any], result: Array) -> None:
        group = self._policy.group
        chunk = min(self._policy.chunk(size, self._step, _CHUNKS), self._longest)
        if size <= chunk:
            queue.launch(self._chunks, None, result, size, chunk, *arguments, size=group)
            return
        chunks = -(-size // chunk)
        totals = queue.empty(chunks * self._combiner.total_dtype.itemsize, np.uint8)
        queue.launch(self._chunks, totals, None, size, chunk, *arguments, size=chunks * group)
        queue.launch(self._totals, result, totals, chunks, size=group)


@lru_cache(KEPT_PLANS)
def _array_plan(device: Device, policy: Policy, op: Op, dtype: np.dtype) -> _Plan:
    return _Plan(device, policy, Combiner(op, dtype), None)


@lru_cache(KEPT_PLANS)
def _expression_plan(device: Device, policy: Policy, op: Op, text: str, form: Form) -> _Plan:
    source = Formula(text, form)
    return _Plan(device, policy, Combiner(op, source.dtype()), source)
