"""Finds the calls in an expression that lead to barriers, and so must be made before the rest."""

from hetero._opencl_c import internals
from hetero._opencl_c.cpp.splitting.steps import CannotSplit
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.divergence import MEETINGS
from hetero._opencl_c.rewriting.flow import assigns, is_lazy
from hetero._opencl_c.tree import Kind, Node

_PLAIN = (Kind.PARENTHESES, Kind.CAST, Kind.BINARY, Kind.UNARY, Kind.CALL, Kind.SUBSCRIPT)


def meets(describer: Describer, node: Node) -> bool:
    """Whether this is a call of a barrier, or of a function that can reach one."""
    if node.kind != Kind.CALL:
        return False
    function = describer.unit.functions.get(node.target.identity)
    return bool(describer.builtins_of(function) & MEETINGS) if function else node.name in MEETINGS


def meeting_calls(describer: Describer, node: Node) -> list[tuple[Node, list[Node]]]:
    """The outermost such calls, each with the operands that would have been evaluated before it."""
    if meets(describer, node):
        return [(node, [])]
    if not any(meets(describer, part) for part in node.walk()):
        return []
    operands = node.children[1:] if node.kind == Kind.CALL else node.operands
    if assigns(node):
        operands = operands[::-1]
    is_known = node.kind in (*_PLAIN, Kind.COMPOUND_ASSIGNMENT, Kind.MEMBER, Kind.CONDITIONAL)
    if not (is_known or internals.is_conversion(node) or internals.is_swizzle(node)):
        raise CannotSplit
    found = []
    for index, operand in enumerate(operands):
        for call, earlier in meeting_calls(describer, operand):
            if index and is_lazy(node):
                raise CannotSplit
            found.append((call, [*operands[:index], *earlier]))
    return found
