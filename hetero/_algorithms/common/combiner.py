"""An `op` on a dtype: NumPy's rules for it, and the macros that give them to the kernels."""

import numbers
from typing import Any

import numpy as np

from hetero import InvalidValueError
from hetero._algorithms.common.elements import c_type, check_numeric, literal, unsigned
from hetero._algorithms.common.expressions import Function, names_in
from hetero._base.checks import brief
from hetero._base.pickling import Reduced, reduced, restores

PLAIN_OPS: tuple[str, ...] = ("sum", "min", "max")
INDEX_OPS: tuple[str, ...] = ("argmin", "argmax")


class Operator:
    """An associative `op`, in OpenCL C over `a` and `b`, which keeps the elements' type.

    `a` stands for earlier elements than `b`. `identity` changes nothing on either side.
    """

    def __init__(self, expression: str, *, identity: Any) -> None:
        names_in(expression, "the operator")
        if not isinstance(identity, numbers.Complex | np.bool_):
            raise InvalidValueError(f"an Operator's identity is a number, not {brief(identity)}")
        self._expression, self._identity = expression, identity
        self._key = expression, repr(identity)  # which tells -0.0 from 0.0, and equates NaNs

    @property
    def expression(self) -> str:
        return self._expression

    @property
    def identity(self) -> Any:
        return self._identity

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Operator) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> Reduced:
        return reduced("Operator", self._expression, self._identity)

    def __repr__(self) -> str:
        return "Operator({!r}, identity={})".format(*self._key)


@restores("Operator")
def _restore_operator(expression: str, identity: Any) -> Operator:
    return Operator(expression, identity=identity)


Op = str | Operator


def check_op(op: object, names: tuple[str, ...]) -> None:
    if not (op in names if isinstance(op, str) else isinstance(op, Operator)):
        raise InvalidValueError(
            f"op is {', '.join(map(repr, names))} or an Operator, not {brief(op)}"
        )


class Combiner:
    """Elements of `dtype` are combined as `total_dtype`, and the caller gets `result_dtype`.

    With `wraps`, a sum of integers keeps their type. With `keeps_zeros`, one of -0.0 is -0.0.
    """

    def __init__(
        self, op: Op, dtype: np.dtype, wraps: bool = False, keeps_zeros: bool = False
    ) -> None:
        check_numeric(dtype, f"take the {op} of" if isinstance(op, str) else "combine")
        if dtype.kind == "c" and isinstance(op, str) and op != "sum":
            raise InvalidValueError(f"cannot take the {op} of {dtype}, whose values have no order")
        self.op, self.dtype, self._keeps_zeros = op, dtype, keeps_zeros
        self.is_plain = op in PLAIN_OPS and dtype.kind != "c"
        """Whether vectors of elements can be combined, lane by lane."""
        self.commutes = not isinstance(op, Operator)
        self.result_dtype = dtype
        self.total_dtype = np.dtype(np.float32) if dtype == np.float16 else dtype
        if op in INDEX_OPS:
            self.result_dtype = np.dtype(np.int64)
            self.total_dtype = np.dtype("V16")
        elif op == "sum" and dtype.kind in "biu":
            if not wraps:
                self.result_dtype = np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
            # It wraps as NumPy's sums do, where a signed type's overflow is undefined.
            self.total_dtype = unsigned(max(self.result_dtype.itemsize, 4))
        self.functions = []
        if isinstance(op, Operator):
            value = c_type(dtype).value
            result = "bool" if dtype.kind == "b" else value
            self.functions.append(
                Function("operator", op.expression, {"a": value, "b": value}, result)
            )

    def macros(self) -> dict[str, Any]:
        """For combiner.h."""
        element, result, neutral = c_type(self.dtype), c_type(self.result_dtype), self._neutral()
        total = "Candidate" if self.op in INDEX_OPS else c_type(self.total_dtype).value
        is_widened = self.op == "sum" and self.total_dtype.itemsize > self.dtype.itemsize
        narrow_sum = (
            {1: "int", 2: "int", 4: "long"} if is_widened and self.dtype.kind != "f" else {}
        )
        macros = {
            "ELEMENT": element.stored,
            "POINTEE": element.pointee,
            "VALUE": element.value,
            "PARTIAL": narrow_sum.get(self.dtype.itemsize, total),
            "TOTAL": total,
            "RESULT": result.stored,
            "LOAD(element)": element.load.format("element"),
            "STORE(total)": result.store.format("total"),
            "NEUTRAL": literal(neutral),
            "COMMUTES": self.commutes,
            "IS_PLAIN": self.is_plain,
            "IS_COMPLEX": self.dtype.kind == "c",
            "IS_BOOL": self.dtype.kind == "b",
            "IS_HALF": self.dtype == np.float16,
        }
        if self.op in INDEX_OPS:
            return macros | {"BEATS": "<" if self.op == "argmin" else ">"}
        return macros | {"COMBINE(a, b)": self._combination(element.value)}

    def _combination(self, value: str) -> str:
        if self.functions:
            return self.functions[0].call("a", "b")
        if self.op == "sum":
            return "((a) + (b))" if self.is_plain else f"{value.removesuffix('_t')}_add(a, b)"
        # For numbers and vectors alike. A NaN on either side wins.
        return f"((((a) {'<' if self.op == 'min' else '>'} (b)) | ((a) != (a))) ? (a) : (b))"

    def _neutral(self) -> Any:
        dtype = self.dtype
        if isinstance(self.op, Operator):
            return _exactly(self.op.identity, dtype)
        if self.op == "sum":
            return -dtype.type(0) if self._keeps_zeros and dtype.kind in "fc" else dtype.type(0)
        is_min = self.op.endswith("min")
        if dtype.kind in "iu":
            return dtype.type(np.iinfo(dtype).max if is_min else np.iinfo(dtype).min)
        return dtype.type(is_min if dtype.kind == "b" else np.inf if is_min else -np.inf)


def _exactly(identity: Any, dtype: np.dtype) -> Any:
    """Only a float may be rounded."""
    number = identity.item() if isinstance(identity, np.generic) else identity
    try:
        with np.errstate(all="raise"):
            converted = np.array([number], object).astype(dtype)[0]
        if dtype.kind in "fc" or converted.item() == number:
            return converted
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise InvalidValueError(f"the Operator's identity {brief(identity)} is not a value of {dtype}")


COUNTER = Combiner("sum", np.dtype(np.uint32), wraps=True)
"""For kernels that scan counts within a group."""
