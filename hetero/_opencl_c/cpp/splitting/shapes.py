"""How a value changes from one work-item to the next."""

from typing import NamedTuple

from hetero._opencl_c.cpp.splitting.steps import Level, Term
from hetero._opencl_c.types import Type

IDS = ("get_local_id", "get_global_id")
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_LONGEST_STRIDE = 64


class Shape(NamedTuple):
    level: Level
    stride: int | None
    """What it grows by from each work-item of a run to the next, wrapping around in its type."""
    is_arithmetic: bool = True
    """Whether it can be worked out before a loop over work-items starts."""
    is_foreseen: bool = True
    """Whether it can even before the run starts, and so can say where the run must end."""


def is_index(kind: Type) -> bool:
    return kind.form == "scalar" and kind.name in ("int", "uint", "long", "ulong")


class Shapes:
    """It remembers its answers, so it serves only until a variable's level changes."""

    def __init__(self) -> None:
        self._known: dict[Term, Shape] = {}

    def of(self, term: Term) -> Shape:
        if term not in self._known:
            self._known[term] = self._work_out(term)
        return self._known[term]

    def _work_out(self, term: Term) -> Shape:
        if variable := term.variable:
            if variable.formula:
                return self.of(variable.formula.root)
            stride = None if variable.level == Level.ITEM else 0
            return Shape(variable.level, stride, is_foreseen=variable.level == Level.GROUP)
        if term.operator in IDS:
            return Shape(Level.RUN, 0) if term.parts[0].number else Shape(Level.ITEM, 1)
        parts = [self.of(part) for part in term.parts]
        level = max([term.least, *(part.level for part in parts)])
        is_arithmetic = term.is_arithmetic and all(part.is_arithmetic for part in parts)
        is_foreseen = is_arithmetic and all(part.is_foreseen for part in parts)
        if level < Level.ITEM:
            return Shape(level, 0, is_arithmetic, is_foreseen)
        if is_foreseen and self.rising_side(term) is not None:
            return Shape(Level.RUN, 0)
        stride = self._stride(term, parts) if is_index(term.type) else None
        is_short = stride and abs(stride) <= _LONGEST_STRIDE
        return Shape(Level.ITEM, stride if is_short else None, is_arithmetic, is_foreseen)

    def rising_side(self, term: Term) -> int | None:
        """For a comparison of a rising value with a steady one, which of the two rises."""
        if term.operator not in COMPARISONS or not all(is_index(part.type) for part in term.parts):
            return None
        left, right = (self.of(part).stride for part in term.parts)
        if left is None or right is None or min(left, right) != 0 or left == right:
            return None
        return int(right > 0)

    def _stride(self, term: Term, parts: list[Shape]) -> int | None:
        strides = [part.stride for part in parts if part.stride is not None]
        if len(strides) < len(parts) or not all(is_index(part.type) for part in term.parts):
            return None
        match term.operator, strides, [_number(part) for part in term.parts]:
            case "convert", [stride], _:
                is_wider = term.type.bits > term.parts[0].type.bits
                return stride if not is_wider or can_end_at_wrap(parts[0]) else None
            case "?:", [0, chosen, other], _ if chosen == other:
                return chosen
            case "+", _, _:
                return sum(strides)
            case "-", [left, right], _:
                return left - right
            case ("*", [stride, 0], [_, int(factor)]) | ("*", [0, stride], [int(factor), _]):
                return stride * factor
            case "<<", [stride, 0], [_, int(shift)] if 0 <= shift < 32:
                return stride << shift
        return None

    def is_linear_index(self, index: Term) -> bool:
        """Whether, as a 64-bit offset, it still has its stride.

        No pointer has 2^31 elements before it, and no __local array has as many in all. So in
        those cases an index that is used has not wrapped since the start of its run.
        """
        shape = self.of(index)
        if not shape.stride or not is_index(index.type):
            return False
        return self.cannot_wrap(index) or can_end_at_wrap(shape)

    def cannot_wrap(self, index: Term) -> bool:
        is_rising = index.type.is_signed and (self.of(index).stride or 0) > 0
        return index.type.bits == 64 or index.indexes == "local" or is_rising

    def is_consecutive(self, place: Term) -> bool:
        """Whether the work-items of a run use neighbouring elements of an array."""
        if place.operator != "[]" or self.of(place.parts[0]).level == Level.ITEM:
            return False
        return self.of(place.parts[1]).stride == 1 and self.is_linear_index(place.parts[1])


def can_end_at_wrap(shape: Shape) -> bool:
    return shape.is_arithmetic and (shape.stride or 0) > 0


def _number(term: Term) -> int | None:
    while term.variable and term.variable.formula:
        term = term.variable.formula.root
    return term.number
