"""The values in __constant data, as literals: a device cannot run code to initialise it."""

from typing import cast

from hetero._opencl_c import internals, libclang
from hetero._opencl_c.cpp import halves, literals, operators
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import SAMPLER, Type, scalar

_FLOAT_OPERATORS = ("+", "-", "*", "/")
_INTEGER_OPERATORS = ("+", "-", "*", "&", "|", "^")


def constant_text(scope: Scope, node: Node, kind: Type) -> str:
    if kind.is_vector:
        return f"{{{{{', '.join(_lanes(scope, node, kind))}}}}}"
    if kind == SAMPLER:
        return _sampler(scope, node)
    if kind.form != "pointer":
        return _scalar(scope, node, kind)
    temporaries = len(scope.hoisted)
    pointer = operators.convert(scope.output, scope.value(node), kind)
    if len(scope.hoisted) > temporaries or any(part.kind == Kind.CALL for part in node.walk()):
        raise Unsupported("this pointer in __constant data", node)
    return pointer.text


def _sampler(scope: Scope, node: Node) -> str:
    """It is an integer constant, which clang evaluates only before it has become a sampler."""
    while scope.type_of(node) == SAMPLER and node.operands:
        node = node.operands[-1]
    return _scalar(scope, node, scalar("ulong"))


def _scalar(scope: Scope, node: Node, kind: Type) -> str:
    value = literals.folded(scope.output, node, scope.type_of(node))
    if value is None:
        raise Unsupported("this expression in __constant data", node)
    if halves.is_among(kind, value.type):
        return literals.number(scope.output, cast(float, node.constant()), kind).text
    return f"(({scope.output.spell(kind)}){value.text})"


def _lanes(scope: Scope, node: Node, kind: Type) -> list[str]:
    """clang can evaluate vectors, but libclang hands over only scalars."""
    node = without_parentheses(node)
    if node.kind == Kind.INITIALIZER_LIST:
        parts = [(item, scope.type_of(item)) for item in node.children]
        return [
            lane
            for item, part in parts
            for lane in _lanes(scope, item, part if part.is_vector else scalar(kind.name))
        ]
    if not scope.type_of(node).is_vector:
        return [_scalar(scope, node, kind.element)] * kind.length
    if node.kind in (Kind.CAST, Kind.COMPOUND_LITERAL) or internals.is_conversion(node):
        return _lanes(scope, node.operands[-1], kind)
    if node.kind == Kind.NAME:
        definition = Node(libclang.definition(node.target.cursor))
        if definition.kind == Kind.VARIABLE and definition.initializer:
            return _lanes(scope, definition.initializer, kind)
    if halves.is_among(kind):
        raise Unsupported("arithmetic on vectors of half in __constant data", node)
    element = scope.output.spell(kind.element)
    if node.kind == Kind.UNARY and node.operator in ("+", "-", "~"):
        return [f"(({element}){node.operator}{a})" for a in _lanes(scope, node.children[0], kind)]
    if node.kind == Kind.BINARY and node.operator in _FLOAT_OPERATORS and kind.is_float:
        left, right = (_lanes(scope, operand, kind) for operand in node.children)
        return [f"({a} {node.operator} {b})" for a, b in zip(left, right, strict=True)]
    if node.kind == Kind.BINARY and node.operator in _INTEGER_OPERATORS and not kind.is_float:
        left, right = (_lanes(scope, operand, kind) for operand in node.children)
        pairs = zip(left, right, strict=True)
        return [f"(({element})((ulong){a} {node.operator} (ulong){b}))" for a, b in pairs]
    raise Unsupported("this vector expression in __constant data", node)
