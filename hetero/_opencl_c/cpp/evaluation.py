"""Decides when each part of an expression is translated and evaluated."""

from dataclasses import dataclass, field
from typing import ClassVar

from hetero._opencl_c.cpp import expressions, ordering, places
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.refusals import located
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.tree import Kind, Node


@dataclass
class ExpressionScope(Scope):
    memory: ClassVar[places.Memory] = places
    changing: set[Node] = field(default_factory=set)
    _ready: dict[Node, Value] = field(default_factory=dict)

    def value(self, node: Node) -> Value:
        if node.kind == Kind.PARENTHESES and node not in self._ready:
            return self.value(node.children[0])
        # A long sum is a deep tree. Starting from its far end keeps Python's stack shallow.
        chain = [node]
        while chain[-1] not in self._ready and (further := _next_link(chain[-1])):
            chain.append(further)
        for link in reversed(chain):
            if link not in self._ready:
                with located(link):
                    self._ready[link] = self._in_order(link)
        return self._ready.pop(node)

    def _in_order(self, node: Node) -> Value:
        steps = []
        for operand in ordering.early_operands(self, node, self.changing):
            value = self.value(operand)
            copy = self.temporary(self.output.spell(value.type))
            steps.append(f"{copy} = {value.text}")
            self._ready[operand] = Value(copy, value.type)
        result = self._translated(node)
        return Value(f"({', '.join([*steps, result.text])})", result.type) if steps else result

    def _translated(self, node: Node) -> Value:
        return expressions.translate(self, node)


def _next_link(node: Node) -> Node | None:
    """The rest of a run of binary operators, or of `a ? b : c ? d : ...`."""
    if node.kind == Kind.CONDITIONAL:
        rest = without_parentheses(node.children[2])
        return rest if rest.kind == Kind.CONDITIONAL else None
    left = without_parentheses(node.children[0]) if node.kind == Kind.BINARY else None
    if left is None or left.kind != Kind.BINARY:
        return None
    # A product is left to the sum around it, which may fuse the two.
    return _next_link(left) if left.operator == "*" and node.operator in ("+", "-") else left
