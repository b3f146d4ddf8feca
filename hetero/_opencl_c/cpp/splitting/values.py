"""Expressions as they read inside the loops."""

from dataclasses import dataclass, field

from hetero._opencl_c.cpp import initializers, ordering
from hetero._opencl_c.cpp.functions import FunctionScope
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.scope import without_parentheses
from hetero._opencl_c.cpp.splitting.shapes import IDS, Shapes
from hetero._opencl_c.cpp.splitting.steps import Evaluate, Expression, Term, Variable
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import scalar

# For `rising OPERATOR bound`, the last values before the answer changes, as offsets from `bound`.
_LAST_VALUES = {"<": [1], ">=": [1], "<=": [0], ">": [0], "==": [1, 0], "!=": [1, 0]}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


@dataclass
class LoopScope(FunctionScope):
    shapes: Shapes = field(default_factory=Shapes)
    places: dict[Variable, str] = field(default_factory=dict)
    """The text of each variable that is not just its name."""
    limits: dict[str, None] = field(default_factory=dict)
    """Statements that shorten the current run, until what was assumed of it holds."""
    offsets: dict[str, str] = field(default_factory=dict)
    """The names of values that the current loop over work-items needs before it starts."""
    _expression: Expression | None = None
    _is_for_first: bool = False
    """Whether values are those of the run's first work-item, instead of the current one."""

    def name_of(self, declaration: Node) -> str:
        variable = self._expression.names.get(declaration.identity) if self._expression else None
        return self._stored(variable) if variable else super().name_of(declaration)

    def _stored(self, variable: Variable) -> str:
        return self.places.get(variable, variable.name)

    def _enter(self, expression: Expression) -> None:
        self._expression = expression
        if expression.node:
            self.changing |= ordering.changing_nodes(self, list(expression.node.walk()))

    def whole(self, expression: Expression) -> str:
        outer = self._expression
        self._enter(expression)
        text = self.value(expression.node).text if expression.node else self._read(*expression.uses)
        self._expression = outer
        return text

    def _read(self, variable: Variable) -> str:
        return self.whole(variable.formula) if variable.formula else self._stored(variable)

    def evaluate(self, step: Evaluate) -> list[str]:
        node, target = step.value.node, step.target
        self._enter(step.value)
        if not node:
            return [f"{self._stored(*step.written)} = {self.whole(step.value)};"]
        if not target:
            return self.statement(node)
        contents = initializers.braces(self, node, target.type)
        return [self.assignment(self._stored(target), target.type, contents)]

    def value(self, node: Node) -> Value:
        if node in self._ready:
            return self._ready.pop(node)
        if node is not without_parentheses(node):
            return self.value(node.children[0])
        term = self._expression.terms.get(node) if self._expression else None
        if term is None:
            return self._in_order(node)
        stride = self.shapes.of(term).stride
        if stride and not self._is_for_first:
            return self._linear(node, term, stride)
        if variable := term.variable:
            if variable.formula or node.kind == Kind.CALL:  # such a call was inlined
                return Value(self._read(variable), term.type)
        elif term.operator in IDS:
            dimension = term.parts[0].number or 0
            origin = f"corner.global_id({dimension}) + " if "global" in term.operator else ""
            return Value(f"((ulong)({origin}run.{'xyz'[dimension]}))", term.type)
        elif stride and term.operator == "convert" and term.type.bits > term.parts[0].type.bits:
            wide = self._widened(node.operands[-1], term.parts[0])
            return Value(f"(({self.output.spell(term.type)}){wide})", term.type)
        elif stride == 0 and (side := self.shapes.rising_side(term)) is not None:
            return self._comparison(node, term, side)
        return self._in_order(node)

    def _first(self, node: Node) -> str:
        outer, self._is_for_first = self._is_for_first, True
        text = self.value(node).text
        self._is_for_first = outer
        return text

    def _linear(self, node: Node, term: Term, stride: int) -> Value:
        """In this form the compiler sees that addresses are evenly spaced."""
        if term.type.bits == 32 and term.indexes and self.shapes.is_linear_index(term):
            is_safe = self.shapes.cannot_wrap(term)
            first = f"(int){self._first(node)}" if is_safe else self._widened(node, term)
            return Value(f"((slong){first} + (slong)lane * {stride})", scalar("long"))
        first, cpp_type = self._first(node), self.output.spell(term.type)
        return Value(f"({first} + ({cpp_type})lane * ({cpp_type}){stride})", term.type)

    def _widened(self, node: Node, term: Term) -> str:
        """The first of some rising 32-bit values. Their loop ends before they would wrap around."""
        shape, cpp_type = self.shapes.of(term), self.output.spell(term.type)
        if shape.is_foreseen:
            self._end_after(node, term, f"highest<{cpp_type}>")
            return self._first(node)
        text = f"widened<{cpp_type}, {shape.stride}>({self._first(node)}, from, to)"
        return self.offsets.setdefault(text, f"offset{len(self.offsets)}")

    def _end_after(self, node: Node, term: Term, last: str) -> None:
        cpp_type, stride = self.output.spell(term.type), self.shapes.of(term).stride
        self.limits[f"run.end_after<{cpp_type}, {stride}>({self._first(node)}, {last});"] = None

    def _comparison(self, node: Node, term: Term, side: int) -> Value:
        """The run ends where the answer would change, so its first work-item answers for all."""
        texts = [self._first(operand) for operand in node.children]
        operator = _MIRRORED.get(term.operator, term.operator) if side else term.operator
        for offset in _LAST_VALUES[operator]:
            last = f"(ulong){texts[1 - side]} - {offset}"
            self._end_after(node.children[side], term.parts[side], last)
        return Value(f"((int)({texts[0]} {term.operator} {texts[1]}))", term.type)
