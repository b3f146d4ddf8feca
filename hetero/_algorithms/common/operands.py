"""The operands of an expression at one call. It is compiled, since a step makes many calls."""

from typing import Any

import numpy as np

from hetero import Array, InvalidValueError, Queue
from hetero._algorithms.common.arrays import View, check_view, copy_of, is_usable, overlap

EACH, ONE, OUT, NUMBER = "each", "one", "out", "number"
"""An Array's elements; its only element; the elements of `out`; a number in the arguments."""

Form = tuple[tuple[str, str, Any], ...]
"""Each operand's name, role and dtype, or for a Python number its type. It decides the kernel."""

_NUMBERS = (float, int, bool, complex)


def read_operands(
    queue: Queue, operands: dict[str, Any], out: Array | None
) -> tuple[Form, list[Any], Array | None]:
    """Their form, a kernel's arguments for them, and an Array of the size that they have."""
    form: list[tuple[str, str, Any]] = []
    arguments, leader = [], out
    for name, value in operands.items():
        if type(value) is not Array:
            if type(value) in _NUMBERS:
                form.append((name, NUMBER, type(value)))
                arguments.append(value)
                continue
            if isinstance(value, np.generic | np.ndarray) and not value.shape:
                form.append((name, NUMBER, value.dtype))
                arguments.append(value.item())
                continue
            check_view(value, f"the operand {name}, unless it is a number,")
        dtype = value.dtype
        if value is out:
            form.append((name, OUT, dtype))
            continue
        if not is_usable(value):
            value = copy_of(queue, value)
        elif out is not None and overlap(value, out):
            if value.ptr == out.ptr and value.shape == out.shape and dtype == out.dtype:
                form.append((name, OUT, dtype))
                continue
            value = copy_of(queue, value)
        if value.nbytes == dtype.itemsize:
            form.append((name, ONE, dtype))
        else:
            if leader is None:
                leader = value
            elif value.shape != leader.shape:
                _check_alike(name, value, leader)
            form.append((name, EACH, dtype))
        arguments.append(value)
    return tuple(form), arguments, leader


def _check_alike(name: str, value: View, leader: View) -> None:
    # NumPy would refuse these too, or broadcast them.
    if value.size != leader.size or value.ndim == leader.ndim:
        raise InvalidValueError(
            f"the operand {name} has the shape {value.shape}, where {leader.shape} is needed: "
            "only a number or a single element is broadcast"
        )
