"""Finds where the lanes of a sub-group may go different ways. Where that is in doubt, they may."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from hetero._opencl_c import internals
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.flow import CHOICES, LOOPS, assigns, is_lazy, loop_parts
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.tree import Kind, Node

Path = tuple[Node, ...]
"""The choices that a node is inside, from the outermost."""

_LANE = "what differs between lanes"
_DIFFERING = re.compile(
    r"get_(local|global)_(linear_)?id|get_sub_group_(local_id|\w+_mask)|atom|printf"
    r"|_scan|shuffle|inverse_ballot|_reduce_m"
)
_AGREEING = re.compile(r"(sub|work)_group_(all|any|ballot|\w*broadcast\w*|reduce_add)")


class Parting:
    """A *choice* is an `if`, a loop, a `switch`, or an operator that may skip an operand."""

    def __init__(self, describer: Describer, function: Node, is_entry: bool) -> None:
        self._describer = describer
        self.paths: dict[Node, Path] = {}
        self._depths: dict[int, int] = {}
        self._inputs: dict[Hashable, set[Hashable]] = defaultdict(set)
        pending: list[tuple[Node, Path]] = [(function, ())]
        while pending:
            node, path = pending.pop()
            self.paths[node] = path
            self._note(node, path)
            pending += reversed(list(self._parts(node, path)))
        for parameter in () if is_entry else function.parameters:
            self._inputs[parameter.identity].add(_LANE)

    def parts_lanes(self, choice: Node) -> bool:
        """Whether lanes that come to it together may go different ways."""
        return _LANE in closure([choice], self._inputs)

    def test_of(self, node: Node) -> Node | None:
        if node.kind in LOOPS:
            return loop_parts(node)[1]
        if is_lazy(node) or node.kind in CHOICES:
            test = node.children[0]
            return None if self._describer.types.of(test).is_vector else test
        return None

    def left_by(self, jump: Node) -> tuple[Node | None, Path]:
        """The choice that a `break` or `continue` belongs to, and those that a jump leaves."""
        ends = {Kind.BREAK: (*LOOPS, Kind.SWITCH), Kind.CONTINUE: LOOPS}.get(Kind(jump.kind), ())
        path = self.paths[jump]
        for depth in reversed(range(len(path))):
            if path[depth].kind in ends:
                return path[depth], path[depth + 1 :]
        return None, path

    def _parts(self, node: Node, path: Path) -> Iterator[tuple[Node, Path]]:
        if node.kind == Kind.VARIABLE:
            return iter([(node.initializer, path)] if node.initializer else [])
        is_loop, test = node.kind in LOOPS, self.test_of(node)
        before = loop_parts(node)[0] if is_loop else test
        inside = (*path, node) if is_loop or test else path
        return ((child, path if child is before else inside) for child in node.children)

    def _note(self, node: Node, path: Path) -> None:
        operator = node.operator if node.kind in (Kind.UNARY, Kind.BINARY) else ""
        if test := self.test_of(node):
            self._inputs[node].update(self._reads(test))
        elif node.kind == Kind.VARIABLE:
            self._depths[node.identity] = len(path)
            if self._describer.types.of(node).space == "private":
                self._inputs[node.identity].update(self._reads(node.initializer))
                if self._describer.types.of(node).form in ("array", "record"):
                    self._inputs[node.identity].add(_LANE)  # a pointer to it needs no &
        elif node.kind in (Kind.BREAK, Kind.CONTINUE):
            target, left = self.left_by(node)
            self._inputs[target].update(left)
        elif assigns(node):
            for variable in self._private_root(node.children[0]):
                choices = path[self._depths.get(variable, 0) :]
                self._inputs[variable].update(self._reads(node), choices)
        elif operator == "&" and node.kind == Kind.UNARY:
            for variable in self._private_root(node.children[0]):
                self._inputs[variable].add(_LANE)

    def _private_root(self, place: Node) -> list[int]:
        """The variable that a place is all or part of, unless it is reached through a pointer."""
        while place.kind != Kind.NAME and place.operands:
            inner = internals.without_conversions(place.operands[0])
            if place.kind != Kind.PARENTHESES and self._describer.types.of(inner).form == "pointer":
                return []
            place = inner
        is_private = place.kind == Kind.NAME and self._describer.types.of(place).space == "private"
        return [place.target.identity] if is_private else []

    def _reads(self, expression: Node | None) -> Iterator[Hashable]:
        """Lanes that read one place in shared memory get the same, since all else is a race."""
        pending = [expression] if expression else []
        while pending:
            node = pending.pop()
            kind = self._describer.types.of(node)
            if node.kind == Kind.CALL:
                if node.target.identity in self._describer.unit.functions:
                    yield _LANE
                elif _AGREEING.fullmatch(node.name):
                    continue
                elif _DIFFERING.search(node.name):
                    yield _LANE
            elif node.kind == Kind.NAME:
                yield node.target.identity
            is_own = kind.form == "pointer" and kind.element.space in ("private", "generic")
            if kind.volatile or is_own or node.kind == Kind.STATEMENT_EXPRESSION:
                yield _LANE
            pending += node.children
