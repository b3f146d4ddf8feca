"""Finds loops that hold a barrier, and that the work-items of a group may leave at different times.

A compiler that turns a group into loops over its work-items takes it that they all make as many
passes through a loop with a barrier. That is so only if every pass meets one.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.flow import LOOPS, Call, Flow, Scope
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.tree import Kind, Node

BARRIERS = frozenset({"barrier", "work_group_barrier"})
MEETINGS = BARRIERS | {"wait_group_events"}


class UnevenLoop(NamedTuple):
    """`calls` lead to barriers. One of them is `undecided` if only some passes meet one in it."""

    function: Node
    node: Node
    calls: list[Node]
    undecided: Node | None


def find(describer: Describer, functions: list[Node]) -> list[UnevenLoop]:
    """The outermost ones."""
    meeting = [function for function in functions if describer.builtins_of(function) & MEETINGS]
    defined = describer.unit.functions
    noted = {function.identity for function in meeting}
    loops = []
    for node in (node for function in meeting for node in function.walk()):
        if node.kind in LOOPS:
            loops.append(node)
        elif node.kind == Kind.CALL and node.name in MEETINGS:
            noted.add(node.target.identity)
    if not loops:
        return []
    reached = {identity for function in meeting for identity in describer.reachable(function)}
    search = _Search(Flow(describer, [defined[identity] for identity in reached], noted), describer)
    return [loop for function in meeting for loop in search.loops_of(function)]


class _Search:
    def __init__(self, flow: Flow, describer: Describer) -> None:
        self.flow, self.defined = flow, describer.unit.functions
        self._callee_guards: dict[int, set[Hashable]] = {}

    def loops_of(self, function: Node) -> Iterator[UnevenLoop]:
        by_loop: dict[Scope, list[Call]] = {}
        for call in self.flow.calls[function.identity]:
            for scope in reversed(call.conditions):
                if scope.kind == "loop":
                    by_loop.setdefault(scope, []).append(call)
        taken: set[Scope] = set()
        for loop, calls in by_loop.items():
            is_uneven = all(self._can_miss(call, loop) for call in calls)
            if is_uneven and taken.isdisjoint(loop.outwards()) and self.flow.differs(loop):
                taken.add(loop)
                undecided = (call.node for call in calls if self._is_undecided(call, loop))
                nodes = [call.node for call in calls]
                yield UnevenLoop(function, loop.node, nodes, next(undecided, None))

    def _can_miss(self, call: Call, loop: Scope) -> bool:
        """Whether a pass through the loop can go by without the call's barrier."""
        for scope, conditions in call.conditions.items():
            if scope is loop:
                break
            # An inner loop is taken to be entered, unless its bounds change between passes.
            changing = loop.assigned - scope.assigned
            if self._reads(conditions, changing) if scope.kind == "loop" else conditions:
                return True
        return self._is_undecided(call, loop)

    def _is_undecided(self, call: Call, loop: Scope) -> bool:
        return self._reads(self._guards_in(call.node), loop.assigned)

    def _reads(self, values: frozenset[Hashable] | set[Hashable], these: set[Hashable]) -> bool:
        return not these.isdisjoint(closure(values, self.flow.data))

    def _guards_in(self, call: Node) -> set[Hashable]:
        """What decides whether a function meets a barrier: nothing, if it always does."""
        identity = call.target.identity
        if identity not in self._callee_guards:
            self._callee_guards[identity] = set()  # which ends any recursion
            guards = [
                self._guards_in(inner.node).union(
                    *(found for scope, found in inner.conditions.items() if scope.kind != "loop")
                )
                for inner in self.flow.calls.get(identity, ())
            ]
            self._callee_guards[identity] = set().union(*guards) if all(guards) else set()
        return self._callee_guards[identity]
