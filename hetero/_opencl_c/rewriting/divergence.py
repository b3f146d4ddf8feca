"""Finds statements that hold a barrier, and through which work-items may go different ways.

A compiler that turns a group into loops over its work-items takes it that they all leave a loop
with a barrier together, by one exit, and all take the same side of a branch that has one. That is
sure only if they must meet the barrier there. It also takes it that after a barrier that a group
may go by, they all rejoin the other way at one place, which a jump may keep them from.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.flow import CHOICES, Call, Flow, Jump, Scope, body_of, is_lazy
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.tree import Kind, Node

BARRIERS = frozenset({"barrier", "work_group_barrier"})
MEETINGS = BARRIERS | {"wait_group_events"}
_STRAIGHT = BARRIERS | {"get_global_id", "get_local_id", "get_group_id", "get_local_size"}


class Uneven(NamedTuple):
    """`calls` lead to barriers. One of them is `undecided` if only some passes meet one in it.

    Most statements that are found are in fact even. It `is_plain` that one is not when it repeats
    for as long as a work-item's id says, and has a barrier that only some passes meet.
    """

    function: Node
    node: Node
    calls: list[Node]
    is_plain: bool
    undecided: Node | None = None


def find(describer: Describer, functions: list[Node]) -> list[Uneven]:
    """The outermost ones."""
    meeting = [function for function in functions if describer.builtins_of(function) & MEETINGS]
    noted = {function.identity for function in meeting}
    for node in (node for function in meeting for node in function.walk()):
        if node.kind == Kind.CALL and node.name in MEETINGS:
            noted.add(node.target.identity)
    reached = {identity for function in meeting for identity in describer.reachable(function)}
    flow = Flow(describer, [describer.unit.functions[identity] for identity in reached], noted)
    called = {call.node.target.identity for calls in flow.calls.values() for call in calls}
    search = _Search(flow, {kernel.identity for kernel in describer.unit.kernels} - called)
    # Around an error, clang drops statements, which may be barriers or jumps.
    whole = (function for function in meeting if function.identity not in describer.errors)
    return [found for function in whole for found in search.within(function)]


def may_branch(code: Node) -> bool:
    """For code with no statements of control. Many built-ins branch too."""
    return any(
        is_lazy(node)
        or node.kind == Kind.STATEMENT_EXPRESSION
        or (node.kind == Kind.CALL and node.name not in _STRAIGHT)
        for node in code.walk()
    )


class _Search:
    def __init__(self, flow: Flow, outermost: set[int]) -> None:
        self.flow, self._outermost = flow, outermost
        self._callee_guards: dict[int, set[Hashable]] = {}

    def within(self, function: Node) -> Iterator[Uneven]:
        by_scope: dict[Scope, list[Call]] = {}
        for call in self.flow.calls[function.identity]:
            for scope in reversed(call.conditions):
                if scope.kind in ("loop", "function") or scope.node.kind in CHOICES:
                    by_scope.setdefault(scope, []).append(call)
        taken: set[Scope] = set()
        for scope, calls in by_scope.items():
            if taken.isdisjoint(scope.outwards()) and self._is_uneven(function, scope, calls):
                taken.add(scope)
                undecided = (call.node for call in calls if self._is_undecided(call, scope))
                nodes = [call.node for call in calls]
                is_plain = (
                    scope.kind == "loop"
                    and self.flow.plainly_differs(scope)
                    and self._comes_and_goes(calls, scope, scope.assigned)
                )
                node = body_of(function) if scope.kind == "function" else scope.node
                yield Uneven(function, node, nodes, is_plain, next(undecided, None))
        for goto, calls in self.flow.repeats[function.identity]:
            around = set(goto.outwards())
            can_part = bool(calls) and all(call.conditions.keys() - around for call in calls)
            if can_part and self.flow.differs(goto):
                *branches, whole = goto.outwards()
                by_id = any(map(self.flow.plainly_differs, branches))
                is_plain = by_id and self._comes_and_goes(calls, goto, whole.assigned)
                yield Uneven(function, goto.node, [call.node for call in calls], is_plain)

    def _is_uneven(self, function: Node, scope: Scope, calls: list[Call]) -> bool:
        jumps = self.flow.jumps[function.identity]
        if scope.kind == "function":
            # Only a jump goes by a barrier here, and no code follows the return of a kernel.
            ending = Kind.RETURN if function.identity in self._outermost else None
            optional = [call for call in calls if call.conditions[scope]]
            inner = (jump for jump in jumps if jump.node.kind != ending)
            return any(self._parts(jump, scope, optional) for jump in inner)
        if scope.kind != "loop" and any(self._parts(jump, scope, calls) for jump in jumps):
            return True
        can_part = scope.exits > 1 or all(self._can_miss(call, scope) for call in calls)
        return can_part and self.flow.differs(scope)

    def _parts(self, jump: Jump, scope: Scope, calls: list[Call]) -> bool:
        """Whether work-items may leave a scope by different ways, after one of its barriers."""
        if scope not in jump.scopes or not any(call in jump.calls for call in calls):
            return False
        inner = jump.scopes[: jump.scopes.index(scope)]
        return any(map(self.flow.differs, inner)) or may_branch(jump.node)

    def _comes_and_goes(self, calls: list[Call], outer: Scope, changing: set[Hashable]) -> bool:
        """Whether a branch inside a scope, or in a callee, makes a barrier depend on the pass."""
        around = set(outer.outwards())
        guards: set[Hashable] = set()
        for call in calls:
            inner = (each for each in call.conditions.keys() - around if each.kind != "loop")
            guards.update(self._guards_in(call.node), *(call.conditions[each] for each in inner))
        return self._reads(guards, changing)

    def _can_miss(self, call: Call, outer: Scope) -> bool:
        """Whether a way through a loop's body or a branch can go by the call's barrier."""
        for scope, conditions in call.conditions.items():
            if scope is outer:
                break
            # An inner loop is taken to be entered, unless its bounds change between passes.
            changing = outer.assigned - scope.assigned if outer.kind == "loop" else set()
            if self._reads(conditions, changing) if scope.kind == "loop" else conditions:
                return True
        return self._is_undecided(call, outer)

    def _is_undecided(self, call: Call, outer: Scope) -> bool:
        return outer.kind == "loop" and self._reads(self._guards_in(call.node), outer.assigned)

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
