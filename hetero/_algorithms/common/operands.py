"""The operands of an expression: what they are at each call, and how a kernel reads them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hetero import Array, BuildError, InvalidValueError, Program, Queue, Window
from hetero._algorithms.common.arrays import View, check_view, copy_of
from hetero._algorithms.common.elements import c_type, check_numeric
from hetero._algorithms.common.expressions import Function, names_in
from hetero._algorithms.common.programs import source_for
from hetero._base.checks import brief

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
        dtype, nbytes = value.dtype, value.nbytes
        if type(value) is Window or value.ptr % dtype.itemsize:
            value = copy_of(queue, value)
        if out is not None and -nbytes < value.ptr - out.ptr < out.nbytes:
            if value.ptr == out.ptr and value.shape == out.shape and dtype == out.dtype:
                form.append((name, OUT, dtype))
                continue
            value = copy_of(queue, value)
        if nbytes == dtype.itemsize:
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


class Expression:
    """An expression over operands of one form."""

    def __init__(self, text: str, form: Form, out_dtype: np.dtype | None = None) -> None:
        used = names_in(text, "the expression")
        for name, _, kind in form:
            if name not in used:
                raise InvalidValueError(f"the operand {name} is not used in {brief(text)}")
            if isinstance(kind, np.dtype):
                check_numeric(kind, f"use the operand {name}, of")
        given = [kind for _, _, kind in form if isinstance(kind, np.dtype)]
        known = given or ([] if out_dtype is None else [out_dtype])
        self._text = text
        self._operands = [
            (name, role, kind if isinstance(kind, np.dtype) else _dtype_for(kind, known))
            for name, role, kind in form
        ]
        self.dtypes = [dtype for _, _, dtype in self._operands]

    def function(self, result: str) -> Function:
        parameters = {name: c_type(dtype).value for name, _, dtype in self._operands}
        return Function("expression", self._text, parameters, result)

    def macros(self) -> dict[str, str]:
        """A function that takes SOURCE, and is handed SOURCE_NAMES, can find VALUE_AT(index)."""
        declared, names, values = "", "", []
        for name, role, dtype in self._operands:
            kind, parameter = c_type(dtype), f"operand_{name}"
            if role == NUMBER:
                declared += f", {kind.value} {parameter}"
                is_rounded = dtype == np.float16  # it arrives as a float
                values.append(f"from_half(to_half({parameter}))" if is_rounded else parameter)
            else:
                declared += f", __global const {kind.pointee} *restrict {parameter}" * (role != OUT)
                array = f"((__global const {kind.stored} *){'out' if role == OUT else parameter})"
                values.append(kind.load.format(f"{array}[{0 if role == ONE else 'index'}]"))
            names += f", {parameter}" * (role != OUT)
        value = self.function("").call(*values)
        return {"SOURCE": declared, "SOURCE_NAMES": names, "VALUE_AT(index)": value}

    def dtype(self) -> np.dtype:
        """Its type in C, as the compiler sees it. Halves, which are computed as floats, stay so."""
        function, (text, options) = self.function(""), source_for(self.dtypes)
        text += function.declared("extern __constant {} {};")
        text += f"typedef struct {{ __typeof__{function.bracketed} value; }} hetero_result;\n"
        try:
            found = Program(text, options=options).dtype("hetero_result")["value"]
        except BuildError as error:
            raise function.error(error) from None
        if found.names:  # the only structs that it can name are complex numbers
            return np.dtype(f"c{found.itemsize}")
        floats = {dtype for dtype in self.dtypes if dtype.kind == "f"}
        check_numeric(found, f"reduce {brief(self._text)}, which is of")
        return np.dtype(np.float16) if found == np.float32 and floats == {np.dtype("f2")} else found


def _dtype_for(number: Callable[..., Any], others: list[Any]) -> np.dtype:
    """As in NumPy 2, a Python number takes the type of the other operands of its kind, if any."""
    integers = [dtype for dtype in others if dtype.kind in "iu"]
    floats = [np.finfo(dtype).dtype for dtype in others if dtype.kind in "fc"]
    if number is bool:
        return np.dtype(bool)
    if number is int and (integers or not floats):
        # Beside both kinds it may be meant for either, and a long serves for both.
        common = np.result_type(*integers) if integers and not floats else np.dtype(np.int64)
        return common if common.kind in "iu" else np.dtype(np.int64)
    real = np.result_type(*floats) if floats else np.dtype(np.float64)
    return np.result_type(real, np.complex64) if number is complex else real
