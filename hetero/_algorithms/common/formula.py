"""An expression together with its operands: their types in C, and how a kernel reads them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hetero import BuildError, InvalidValueError, Program
from hetero._algorithms.common.elements import c_type, check_numeric
from hetero._algorithms.common.expressions import Function, names_in
from hetero._algorithms.common.operands import NUMBER, ONE, OUT, Form
from hetero._algorithms.common.programs import source_for
from hetero._base.checks import brief


class Formula:
    """An expression over operands of one form."""

    def __init__(self, text: str, form: Form, out_dtype: np.dtype | None = None) -> None:
        used = names_in(text, "the expression")
        for name, _, kind in form:
            if name not in used:
                raise InvalidValueError(f"the operand {name} is not used in {brief(text)}")
            if isinstance(kind, np.dtype):
                check_numeric(kind, f"use the operand {name}, of")
        given = [kind for _, _, kind in form if isinstance(kind, np.dtype)]
        outs = [] if out_dtype is None else [out_dtype]
        known = given or outs
        if not any(dtype.kind in "iu" for dtype in known):  # a float would round a large integer
            known = known + [dtype for dtype in outs if dtype.kind in "iu"]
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
                values.append(f"like_half({parameter})" if dtype == np.float16 else parameter)
            else:
                declared += f", __global const {kind.pointee} *restrict {parameter}" * (role != OUT)
                array = f"((__global const {kind.stored} *){'out' if role == OUT else parameter})"
                values.append(kind.load.format(f"{array}[{0 if role == ONE else 'index'}]"))
            names += f", {parameter}" * (role != OUT)
        value = self.function("").call(*values)
        return {"SOURCE": declared, "SOURCE_NAMES": names, "VALUE_AT(index)": value}

    def dtype(self) -> np.dtype:
        """Its type in C, as the compiler sees it."""
        function, (text, options) = self.function(""), source_for(self.dtypes)
        # Only a type at file scope can be asked for, and there an operand may not hide a built-in.
        for name, type in function.parameters.items():
            text += f"#undef {name}\n#define {name} (*({type} *)1)\n"
        value = f"((void)0, {function.bracketed})"  # which has no qualifiers
        text += f"typedef struct {{ __typeof__{value} hetero_value; }} hetero_result;\n"
        try:
            found = Program(text, options=options).dtype("hetero_result")["hetero_value"]
        except BuildError as error:
            raise function.error(error) from None
        if found.names:  # the only structs that it can name are complex numbers
            return np.dtype(f"c{found.itemsize}")
        check_numeric(found, f"reduce {brief(self._text)}, which is of")
        return found


def _dtype_for(number: Callable[..., Any], others: list[Any]) -> np.dtype:
    """As in NumPy 2, a Python number takes the type of the other operands of its kind, if any."""
    integers = [dtype for dtype in others if dtype.kind in "iu"]
    floats = [np.finfo(dtype).dtype for dtype in others if dtype.kind in "fc"]
    if number is bool:
        return np.dtype(bool)
    if number is int and (integers or not floats):
        # Beside both kinds it may be meant for either, and a long serves for both.
        common = np.result_type(*integers) if integers else np.dtype(np.int64)
        is_kept = common == np.uint64 or (common.kind in "iu" and not floats)
        return common if is_kept else np.dtype(np.int64)
    real = np.result_type(*floats) if floats else np.dtype(np.float64)
    return np.result_type(real, np.complex64) if number is complex else real
