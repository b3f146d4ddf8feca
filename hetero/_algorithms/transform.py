"""Evaluates an expression for each element."""

from functools import lru_cache
from typing import Any

import numpy as np

from hetero import Array, Device, Kernel, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View, is_usable
from hetero._algorithms.common.elements import c_type, check_numeric
from hetero._algorithms.common.expressions import names_in
from hetero._algorithms.common.formula import Formula
from hetero._algorithms.common.operands import Form, read_operands
from hetero._algorithms.common.policy import Policy, policy_for
from hetero._algorithms.common.programs import KEPT_PLANS, build

_SERIAL_SHARE, _PARALLEL_SHARE = 1 << 14, 4


def transform(queue: Queue, expression: str, *, out: View, **operands: Any) -> Any:
    """Sets each element of `out` to an expression in OpenCL C, and returns `out`.

    The operands are Arrays of its size, numbers, or Arrays of one element that act as numbers.
    """
    if type(queue) is not Queue or type(expression) is not str or type(out) is not Array:
        arrays.check_queue(queue)
        arrays.check_view(out, "out")
        names_in(expression, "the expression")
    dtype = out.dtype
    results: Any = out if is_usable(out) else queue.empty_like(out)
    form, arguments, _ = read_operands(queue, operands, results)
    root, policy = policy_for(queue.device)
    kernel, share = _plan(root, policy, expression, form, dtype)
    size = results.nbytes // dtype.itemsize
    queue.launch(kernel, results, size, *arguments, size=-(-size // share))
    return out if results is out else arrays.deliver(queue, out, results)


@lru_cache(KEPT_PLANS)
def _plan(
    device: Device, policy: Policy, text: str, form: Form, dtype: np.dtype
) -> tuple[Kernel, int]:
    """The kernel, and the elements of each work-item."""
    check_numeric(dtype, "write to")
    source, result = Formula(text, form, dtype), c_type(dtype)
    dtypes = [dtype, *source.dtypes]
    # Each of these keeps all of the expression's value that the result can show.
    kept = {"bool": "bool", "float16": "double" if np.dtype("f8") in dtypes else "float"}
    function = source.function(kept.get(dtype.name, result.value))
    share = policy.length(_SERIAL_SHARE) if policy.is_serial else _PARALLEL_SHARE
    macros = {**policy.macros(), **source.macros(), "SHARE": share, "RESULT": result.stored}
    macros |= {"POINTEE": result.pointee, "STORE(value)": result.store.format("value")}
    [kernel] = build(device, "transform.cl", ["transform"], macros, dtypes, [function])
    return kernel, share
