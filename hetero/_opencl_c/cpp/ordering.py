"""The order in which operands are evaluated.

C leaves it open, and C++ compilers differ, so `(float2)(next(&seed), next(&seed))` would depend on
the backend. Where a call, `++` or `--` can change memory, operands go from left to right, as they
do in clang.
"""

from hetero._opencl_c import internals
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.tree import Kind, Node

_ORDERED_BY_C = ("=", ",", "&&", "||")
_SUMS = ("+", "-", "+=", "-=")


def changing_nodes(scope: Scope, nodes: list[Node]) -> set[Node]:
    """Those of some nodes, listed parents first, that hold `++`, `--` or a call given memory."""
    found: set[Node] = set()
    for node in reversed(nodes):
        is_given_memory = node.kind == Kind.CALL and any(
            scope.type_of(argument).form in ("pointer", "record", "image")
            for argument in node.children[1:]
        )
        is_step = node.kind == Kind.UNARY and node.operator.endswith(("++", "--"))
        if is_given_memory or is_step or not found.isdisjoint(node.children):
            found.add(node)
    return found


def early_operands(scope: Scope, node: Node, changing: set[Node]) -> list[Node]:
    """The operands to evaluate in turn before the expression itself."""
    if node not in changing:
        return []
    operands: list[Node] = []
    if node.kind == Kind.CALL:
        operands = node.children[1:]
    elif node.kind == Kind.COMPOUND_ASSIGNMENT:
        # The target must be read after the call, and be written at the same place.
        right = node.children[1]
        return _leaves(scope, right, node.operator in _SUMS) if right in changing else []
    elif node.kind == Kind.BINARY and node.operator not in _ORDERED_BY_C:
        for operand in node.children:
            operands += _leaves(scope, operand, node.operator in _SUMS)
    elif node.kind == Kind.COMPOUND_LITERAL and scope.type_of(node).is_vector:
        operands = node.operands[-1].children
    elif node.kind == Kind.INITIALIZER_LIST or _selects_lanes(scope, node):
        operands = node.children
    last = max((index for index, item in enumerate(operands) if item in changing), default=-1)
    return operands[: last + 1] if len(operands) > 1 else []


def _selects_lanes(scope: Scope, node: Node) -> bool:
    """The vector `?:` evaluates all three operands."""
    return node.kind == Kind.CONDITIONAL and scope.type_of(node.children[0]).is_vector


def _leaves(scope: Scope, operand: Node, in_sum: bool) -> list[Node]:
    """What an operator's translation asks for: it looks into products and broadcasts."""
    inner = without_parentheses(operand)
    if in_sum and inner.kind == Kind.BINARY and inner.operator == "*":
        return [leaf for factor in inner.children for leaf in _leaves(scope, factor, False)]
    is_broadcast = internals.is_conversion(operand) and scope.type_of(operand).is_vector
    if is_broadcast and not scope.type_of(operand.children[0]).is_vector:
        return operand.children
    return [operand]
