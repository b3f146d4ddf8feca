"""The checked translation of one function."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import initializers, operators, ordering
from hetero._opencl_c.cpp.active_lanes import LaneScope
from hetero._opencl_c.cpp.checking import calls, cells, trials
from hetero._opencl_c.cpp.checking.output import CheckedOutput
from hetero._opencl_c.cpp.functions import FunctionScope
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.places import Memory
from hetero._opencl_c.cpp.refusals import located
from hetero._opencl_c.cpp.scope import Emit
from hetero._opencl_c.rewriting.flow import assigns, first_named
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, decayed, scalar

_COMPARES_AND_EXCHANGES = re.compile(r"atom(ic)?_(cmpxchg|compare_exchange\w+)")
_MOST_UNWATCHED_PASSES = 4096


@dataclass
class CheckedScope(FunctionScope):
    memory: ClassVar[Memory] = cells
    output: CheckedOutput
    retries_atomically: bool = False
    """Whether its plain reads may be only guesses, for a compare-and-exchange to confirm."""
    _addressed: set[int | None] = field(default_factory=set)

    def translate(self, function: Node, restricted: list[Node]) -> tuple[str, str]:
        for node in function.walk():
            if node.kind == Kind.UNARY and node.operator == "&":
                self._addressed.add(_variable(node.children[0]))
            elif node.kind == Kind.CALL and _COMPARES_AND_EXCHANGES.fullmatch(node.name):
                self.retries_atomically = True
        for node in filter(self._is_held_parameter, function.parameters):
            given = self.as_stored(Value(self.output.name(node), self.type_of(node)))
            self.hoisted.append(f"auto {self.name_of(node)} = {given};")
        return super().translate(function, [])

    def is_in_memory(self, declaration: Node) -> bool:
        """If not, it is used by its name, and if it is a pointer it is a checked one."""
        kind = self.types.of(declaration)
        if declaration.kind == Kind.PARAMETER:
            kind = decayed(kind)
        elif kind.space == "local" or initializers.is_static(declaration, kind):
            return True
        if kind.form == "pointer":
            return kind.volatile or declaration.identity in self._addressed
        return kind.form in ("array", "record")

    def _is_held_parameter(self, node: Node) -> bool:
        is_pointer = node.kind == Kind.PARAMETER and self.type_of(node).form == "pointer"
        return is_pointer and self.is_in_memory(node)

    def name_of(self, declaration: Node) -> str:
        return self.output.name(declaration) + "_held" * self._is_held_parameter(declaration)

    def lvalue_of(self, declaration: Node) -> str:
        kind = self.types.of(declaration)
        if declaration.kind == Kind.PARAMETER or not initializers.is_static(declaration, kind):
            return self.name_of(declaration)
        with self.output.plain():  # its initialiser is data, and not code
            unchecked = FunctionScope(self.output, self.types, self.contracts)
            return initializers.variable(unchecked, declaration)

    def as_stored(self, value: Value) -> str:
        is_pointer = value.type.form == "pointer"
        return f"item.stored->remember({value.text})" if is_pointer else value.text

    def unknown_pointer(self, address: str, kind: Type) -> str:
        """A pointer of which only the address is known, as a ulong."""
        space = f"check::in_{kind.element.space}"
        if kind.element.space == "generic":
            self.output.require("generic_address_space", "a generic pointer")
            copy = self.temporary("ulong")
            asked = f"(item, (void *){copy})"
            space = f"hetero_is_private{asked} ? check::in_private : check::in_global"
            space = f"hetero_is_local{asked} ? check::in_local : {space}"
            return f"({copy} = {address}, {self._to_unknown(copy, kind, space)})"
        return self._to_unknown(address, kind, space)

    def _to_unknown(self, address: str, kind: Type, space: str) -> str:
        return f"check::to_unknown<{self.output.stored(kind.element)}>({address}, {space})"

    def _translated(self, node: Node) -> Value:
        kind = self.type_of(node)
        if node.kind == Kind.STRING:
            return Value(cells.to_string(self, node), kind)
        is_cast = node.kind == Kind.CAST or internals.is_conversion(node)
        forms = (self.type_of(node.operands[-1]).form, kind.form) if is_cast else None
        if forms == ("scalar", "pointer"):
            return Value(self._from_number(node.operands[-1], kind), kind)
        if forms == ("pointer", "scalar") and kind.name != "bool":
            number = f"item.stored->to_number({self.value(node.operands[-1]).text})"
            return operators.convert(self.output, Value(number, scalar("ulong")), kind)
        return super()._translated(node)

    def _from_number(self, number: Node, kind: Type) -> str:
        if number.constant() == 0:
            return f"{self.output.spell(kind)}{{}}"
        unknown = self.unknown_pointer(f"(ulong){self.value(number).text}", kind)
        return f"item.stored->from_number({unknown})"

    def call(self, node: Node, arguments: list[Value], result: Type, emit: Emit) -> Value:
        return calls.call(self.output, node, arguments, result, emit)

    def _declare(self, node: Node) -> list[str]:
        kind, start = self.types.of(node), node.initializer
        if kind.form != "pointer" or self.is_in_memory(node):
            return super()._declare(node)
        with located(node):
            name = self.output.name(node)
            self.hoisted.append(f"{self.output.spell(kind)} {name} = {{}};")
            while start and start.kind == Kind.INITIALIZER_LIST:
                start = next(iter(start.children), None)
            if start is None:
                return [f"{name} = {{}};"] if node.initializer else []
            self.changing |= ordering.changing_nodes(self, list(start.walk()))
            return [f"{name} = {self.value(start).text};"]

    def _with_hint(self, loop: Node, hint: str, lines: list[str]) -> list[str]:
        """A loop that only reads, and changes only variables used by name, gets a trial."""
        parts = () if self.output.sees_races else internals.for_parts(loop)[1:]
        nodes = [node for part in parts if part for node in part.walk()]
        changed = [first_named(node.children[0]) for node in nodes if assigns(node)]
        by_name = [each for each in changed if each and not self.is_in_memory(each)]
        if len(by_name) < len(changed) or not (nodes and trials.can_be_tried(nodes, lines)):
            return super()._with_hint(loop, hint, lines)
        own = {node.identity for node in nodes if node.kind == Kind.VARIABLE}
        outer = {self.name_of(each) for each in by_name if each.identity not in own}
        return trials.tried_first(lines, hint, outer)

    def _loop_test(self, loop: Node, test: Node | None) -> str:
        text = super()._loop_test(loop, test)
        if loop.kind == Kind.FOR and self._ends_soon(loop):
            return text
        return f"{text} && item.goes_on()" if text else "item.goes_on()"

    def _ends_soon(self, loop: Node) -> bool:
        """Whether it counts up to a small constant. Compilers unroll it if it is left as it is."""
        _, test, step, body = internals.for_parts(loop)
        if not (test and test.kind == Kind.BINARY and step and step.kind == Kind.UNARY):
            return False
        counter, limit = _variable(test.children[0]), test.children[1].constant()
        # ULONG_MAX comes as -1.
        if counter is None or limit is None or not 0 <= limit <= _MOST_UNWATCHED_PASSES:
            return False
        kind = self.type_of(step)
        is_integer = kind.form == "scalar" and not kind.is_float and kind.name != "bool"
        if not is_integer or limit >= 2 ** (kind.bits - 1):  # it might never get there
            return False
        is_upwards = test.operator == "<" and step.operator.endswith("++")
        is_changed = counter in self._addressed or counter in map(_changed_variable, body.walk())
        return is_upwards and _changed_variable(step) == counter and not is_changed

    def _statement(self, node: Node, parts: list[Node]) -> list[str]:
        lines = super()._statement(node, parts)
        return [f"if (item.goes_on()) {lines[0]}"] if node.kind == Kind.GOTO else lines


@dataclass
class CheckedLaneScope(LaneScope, CheckedScope):
    pass


def _changed_variable(node: Node) -> int | None:
    """The identity of the variable that an expression assigns to, or steps."""
    return _variable(node.children[0]) if assigns(node) else None


def _variable(node: Node) -> int | None:
    node = internals.without_conversions(node)
    return node.target.identity if node.kind == Kind.NAME else None
