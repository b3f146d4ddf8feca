"""Reads an expression into terms, and notes which variables and memory it touches."""

import re
from collections.abc import Mapping

from hetero._opencl_c import internals
from hetero._opencl_c.cpp.scope import without_parentheses
from hetero._opencl_c.cpp.splitting.shapes import IDS, is_index
from hetero._opencl_c.cpp.splitting.steps import CannotSplit, Expression, Level, Term, Variable
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.flow import assigns
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, decayed

_ARITHMETIC = re.compile(r"get_\w+|min|max|clamp|abs|mul24|mad24")
_SLOW_MATHS = re.compile("exp|log|pow|sin|cos|tan")
_SIGNALS = re.compile("atom|fence")
_FOR_EACH_ITEM = re.compile("atom|fence|printf|async|get_(local|global)_(linear_)?id|sub_group")
_CONSTANTS = (Kind.INTEGER, Kind.CHARACTER, Kind.BOOLEAN, Kind.SIZE_OF)
_MAYBE_PRIVATE = ("private", "generic")
_VARIABLES = (Kind.VARIABLE, Kind.PARAMETER)


class Reader:
    """`results` has the variables that stand for calls which were inlined."""

    def __init__(
        self, describer: Describer, names: Mapping[int, Variable], results: Mapping[Node, Variable]
    ) -> None:
        self._describer, self._names, self._results = describer, names, results
        self._found = Expression(None, Term(Type("void")))
        self._roots: dict[Term, Variable | None] = {}
        """For each place, the variable that it is a part of, or None if it is in memory."""

    def read(self, node: Node) -> Expression:
        self._found.node, self._found.root = node, self._term(node)
        return self._found

    def _type(self, node: Node) -> Type:
        return decayed(self._describer.types.of(node))

    def _is_array(self, node: Node) -> bool:
        is_parameter = node.kind == Kind.NAME and node.target.kind == Kind.PARAMETER
        return self._describer.types.of(node).form == "array" and not is_parameter

    def _term(self, node: Node) -> Term:
        node = without_parentheses(node)
        if node in self._results:
            term = self._variable(self._results[node])
        elif term_of_place := self._place(node):
            term = term_of_place
            if self._is_array(node):
                self._point_to(term)
            else:
                self._access(term, self._found.loads)
        else:
            term = self._computed(node, self._type(node))
        self._found.terms[node] = term
        return term

    def _variable(self, variable: Variable) -> Term:
        self._found.uses.add(variable)
        return Term(variable.type, variable=variable)

    def _place(self, node: Node) -> Term | None:
        node = without_parentheses(node)
        kind, root = self._type(node), None
        if node.kind == Kind.NAME and node.target.kind in _VARIABLES:
            if root := self._names.get(node.target.identity):
                self._found.names[node.target.identity] = root
            term = self._variable(root) if root else Term(kind, operator="name")
        elif node.kind == Kind.UNARY and node.operator == "*":
            term = Term(kind, [self._term(node.children[0])])
        elif node.kind in (Kind.MEMBER, Kind.SUBSCRIPT) or internals.is_swizzle(node):
            base, *rest = node.operands
            bare = internals.without_conversions(base)
            is_inside = self._is_array(bare) or self._type(base).form != "pointer"
            holder = (self._place(bare) if is_inside else None) or self._term(base)
            term = Term(kind, [holder, *map(self._term, rest)])
            if is_inside:
                root = self._roots.get(holder)
            if rest and self._type(base).form == "pointer":
                term.operator, term.parts[1].indexes = "[]", self._type(base).element.space
            if rest and root:
                self._found.is_opaque = self._found.has_indirect_memory = True
        else:
            return None
        self._roots[term] = root
        return term

    def _access(self, place: Term, accesses: list[Term]) -> None:
        if not self._roots[place]:
            place.is_arithmetic = False
            accesses.append(place)
            self._found.communicates |= place.type.volatile
            self._found.is_opaque |= place.type.volatile or place.type.space in _MAYBE_PRIVATE
        elif not place.variable:
            place.is_arithmetic = False  # an index may be out of range

    def _point_to(self, place: Term) -> None:
        if variable := self._roots[place]:
            variable.escapes, variable.level = True, Level.ITEM

    def _computed(self, node: Node, kind: Type) -> Term:
        if node.kind in _CONSTANTS or node.kind == Kind.NAME or internals.is_offset_of(node):
            value = node.constant()
            return Term(kind, number=value if isinstance(value, int) else None)
        if node.kind == Kind.CALL:
            return self._call(node, kind)
        if node.kind == Kind.COMPOUND_LITERAL and _holds_array(self._describer.types.of(node)):
            raise CannotSplit  # a pointer to it might outlive the loop that it is made in
        if not node.is_expression or node.kind == Kind.STATEMENT_EXPRESSION:
            return self._statement(node, kind)
        has_operator = node.kind in (Kind.UNARY, Kind.BINARY)
        operator, operands = node.operator if has_operator else "", node.operands
        is_address = operator == "&" and node.kind == Kind.UNARY
        if is_address or assigns(node):
            return self._with_place(node, kind, is_address)
        if node.kind == Kind.CAST or internals.is_conversion(node):
            operand = self._term(operands[-1])
            if operand.number is not None and 0 <= operand.number < 1 << 31 and is_index(kind):
                return Term(kind, number=operand.number)
            return Term(kind, [operand], "convert")
        term = Term(kind, [self._term(operand) for operand in operands], operator)
        if node.kind == Kind.CONDITIONAL:
            term.operator = "?:"
        elif node.kind in (Kind.INITIALIZER_LIST, Kind.COMPOUND_LITERAL):
            term.is_arithmetic = False
        elif operator in ("/", "%"):
            term.is_arithmetic = operands[1].constant() is not None
        elif operator == "+" and len(operands) == 2 and term.parts[0].type.form == "pointer":
            term.parts[1].indexes = kind.element.space
        return term

    def _with_place(self, node: Node, kind: Type, is_address: bool) -> Term:
        place = self._place(node.children[0])
        if place is None or any(
            part.kind == Kind.COMPOUND_LITERAL and not self._type(part).is_vector
            for part in node.children[0].walk()
        ):
            raise CannotSplit
        if is_address:
            self._point_to(place)
            return Term(kind, [place])
        if variable := self._roots[place]:
            self._found.writes.add(variable)
        self._access(place, self._found.stores)
        return Term(kind, [place, *map(self._term, node.children[1:])], is_arithmetic=False)

    def _statement(self, node: Node, kind: Type) -> Term:
        found = self._found
        found.is_opaque = True
        inner = node.children
        if node.kind == Kind.VARIABLE:
            inner = [node.initializer] if node.initializer else []
        parts = [self._term(child) for child in inner]
        found.may_wait |= found.communicates
        return Term(kind, parts, least=Level.ITEM, is_arithmetic=False)

    def _call(self, node: Node, kind: Type) -> Term:
        found, callee = self._found, node.target
        function = self._describer.unit.functions.get(callee.identity)
        if not function and callee.name in IDS:
            dimension = self._term(node.children[1])
            if dimension.number in (0, 1, 2):
                return Term(kind, [dimension], callee.name)
        term = Term(kind, [self._term(argument) for argument in node.children[1:]])
        term.is_arithmetic = not function and bool(_ARITHMETIC.fullmatch(callee.name))
        called = self._describer.builtins_of(function) if function else {callee.name}
        has_memory = any(part.type.form in ("pointer", "record") for part in term.parts)
        if not callee.name.startswith("get_image_"):
            has_memory |= any(part.type.form == "image" for part in term.parts)
        signals = any(map(_SIGNALS.search, called))
        if function:
            has_memory |= self._describer.uses_global_variables(function)
            signals |= has_memory and self._uses_volatile(function)
            has_memory |= function in self._describer.unit.kernels
            found.may_wait |= signals
        found.communicates |= signals
        found.may_wait |= "printf" in called  # so that a work-item's lines stay together
        found.is_opaque |= has_memory or signals or bool(function)
        found.is_opaque |= callee.name.startswith("shuffle")  # it indexes a private copy
        found.has_indirect_memory |= has_memory
        found.has_slow_maths |= kind.name == "float" and any(map(_SLOW_MATHS.search, called))
        if any(map(_FOR_EACH_ITEM.search, called)):
            term.least, term.is_arithmetic, found.needs_item = Level.ITEM, False, True
        elif has_memory and (function or not callee.name.startswith("vload")):
            term.least = Level.ITEM
        return term

    def _uses_volatile(self, function: Node) -> bool:
        describer = self._describer
        return any(
            node.is_expression and describer.types.of(node).volatile
            for identity in describer.reachable(function)
            for node in describer.unit.functions[identity].walk()
        )


def _holds_array(kind: Type) -> bool:
    fields = kind.record.fields if kind.record else []
    return kind.form == "array" or any(_holds_array(field.type) for field in fields)
