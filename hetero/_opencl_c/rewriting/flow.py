"""What each value and branch of a program depends on. Where that is in doubt, it does depend."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hetero._opencl_c import internals
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.tree import Kind, Node

LOOPS = (Kind.FOR, Kind.WHILE, Kind.DO)
CHOICES = (Kind.IF, Kind.SWITCH)
LABELS = (Kind.LABEL, Kind.CASE, Kind.DEFAULT)

_WORK_ITEM = "what differs between work-items"
_IDS = ("get_local_id", "get_global_id", "get_local_linear_id", "get_global_linear_id")
_DIFFERING = (*_IDS, "sub_group", "atom", "_scan_")
_ROUNDING = ("/", ">>", "&")  # which can make an id into the number of its group
_STEPS = ("++", "--", "post++", "post--")


@dataclass(eq=False)
class Scope:
    """Code that runs on a condition. A loop has two: `pass` is its body, which `continue` ends."""

    kind: Literal["function", "loop", "pass", "switch", "branch"]
    node: Node
    outer: "Scope | None"
    names: Mapping[int, Hashable] = field(default_factory=dict)
    """Counters that a loop sets afresh, so that their other uses do not matter."""
    assigned: set[Hashable] = field(default_factory=set)
    exits: int = 0
    """How many ways lead out of a loop."""

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


class Call(NamedTuple):
    """`conditions` has, for each scope from the innermost on, what can keep it from the call."""

    node: Node
    conditions: dict[Scope, frozenset[Hashable]]


class Jump(NamedTuple):
    """`scopes` are those that it leaves, from the innermost. `calls` come before it in the text."""

    node: Node
    scopes: list[Scope]
    calls: list[Call]


class Flow:
    """A value is a variable's or a function's identity, or a `Scope`."""

    def __init__(self, describer: Describer, functions: list[Node], noted: set[int]) -> None:
        self._describer, self._noted = describer, noted
        self.data: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._control: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._plain: dict[Hashable, set[Hashable]] = defaultdict(set)
        self.calls: dict[int, list[Call]] = defaultdict(list)
        """Each function's calls of those that are `noted`."""
        self.repeats: dict[int, list[tuple[Scope, list[Call]]]] = defaultdict(list)
        """Each function's backward gotos, with the calls that they go back over."""
        self.jumps: dict[int, list[Jump]] = defaultdict(list)
        for function in functions:
            self._function = function
            self._calls_before: dict[str, int] = {}  # by label
            pending = [(body_of(function), Scope("function", function, None))]
            while pending:
                pending += reversed(self._visit(*pending.pop()))

    def differs(self, value: Hashable) -> bool:
        """Whether the work-items of a group can disagree about it."""
        return _WORK_ITEM in closure([value], self.data, self._control)

    def plainly_differs(self, value: Hashable) -> bool:
        """Whether it comes from a work-item's id by steps that leave no doubt."""
        return _WORK_ITEM in closure([value], self._plain)

    def _visit(self, node: Node, scope: Scope) -> list[tuple[Node, Scope]]:
        """Notes a node's own effect, and gives its children with their scopes."""
        children = node.children
        if node.kind in LOOPS:
            return self._loop(node, scope)
        if is_lazy(node) or node.kind in CHOICES:
            kind: Literal["switch", "branch"] = "switch" if node.kind == Kind.SWITCH else "branch"
            inner = self._scope(kind, node, scope, children[0])
            return [(children[0], scope), *((child, inner) for child in children[1:])]
        if node.kind in (Kind.BREAK, Kind.CONTINUE, Kind.RETURN, Kind.GOTO):
            self._jump(node, scope)
        elif node.kind == Kind.LABEL:
            self._calls_before[node.name] = len(self.calls[self._function.identity])
        elif node.kind == Kind.VARIABLE and node.initializer:
            self._set(node.identity, node.initializer, scope)
        elif node.kind == Kind.CALL:
            self._call(node, scope)
        elif assigns(node):
            self._assign(node, scope)
        elif node.kind == Kind.UNARY and node.operator == "&":
            self._lose_track(children[0], scope)
        return [(child, scope) for child in children]

    def _scope(
        self,
        kind: Literal["loop", "pass", "switch", "branch"],
        node: Node,
        outer: Scope,
        test: Node | None,
        names: Mapping[int, Hashable] | None = None,
    ) -> Scope:
        scope = Scope(kind, node, outer, names or outer.names)
        if test:
            self._set(scope, test, scope)
        if outer.kind != "function":  # work-items that have returned take no part
            self._control[scope].add(outer)
        return scope

    def _loop(self, node: Node, scope: Scope) -> list[tuple[Node, Scope]]:
        start, test, step, body = loop_parts(node)
        names = dict(scope.names)
        if start and start.kind == Kind.BINARY and start.operator == "=":
            counter, first = start.children
            if counter.kind == Kind.NAME:
                identity = counter.target.identity
                names[identity] = fresh = (identity, node)
                self._set(fresh, first, scope)
                self.data[scope.names.get(identity, identity)].add(fresh)
        loop = self._scope("loop", node, scope, test, names)
        loop.exits = int(test is not None and test.constant() is None)
        one_pass = self._scope("pass", node, loop, None)
        parts = ((start, scope), (test, loop), (step, loop), (body, one_pass))
        return [(part, where) for part, where in parts if part]

    def _jump(self, node: Node, scope: Scope) -> None:
        ends = {Kind.BREAK: ("loop", "switch"), Kind.CONTINUE: ("pass",)}.get(Kind(node.kind), ())
        conditions: set[Hashable] = set()
        jump = Jump(node, [], self.calls[self._function.identity][:])
        self.jumps[self._function.identity].append(jump)
        for left in scope.outwards():
            jump.scopes.append(left)
            # A return cuts a pass short only by ending the loop.
            is_target = left.kind in ends or left.kind == "function"
            if is_target or left.kind == "loop" or (left.kind == "pass" and node.kind == Kind.GOTO):
                self.data[left] |= conditions
                self._plain[left] |= conditions
            left.exits += left.kind == "loop"
            if is_target:
                break
            conditions.add(left)
        if node.kind == Kind.GOTO and (label := node.children[0].name) in self._calls_before:
            repeated = self.calls[self._function.identity][self._calls_before[label] :]
            repeat = self._scope("branch", node, scope, None)
            self.repeats[self._function.identity].append((repeat, repeated))
        elif node.kind == Kind.RETURN:
            self._set(self._function.identity, node, scope)
            self._control[self._function.identity].add(scope)

    def _call(self, call: Node, scope: Scope) -> None:
        callee = self._describer.unit.functions.get(call.target.identity)
        arguments = call.operands[1:]
        for parameter, argument in zip(
            callee.parameters if callee else (), arguments, strict=False
        ):
            self._set(parameter.identity, argument, scope)
        for argument in arguments:
            bare = internals.without_conversions(argument)
            if self._describer.types.of(bare).form == "array":
                self._lose_track(bare, scope)
        if call.target.identity in self._noted:
            conditions = {each: frozenset(self.data[each]) for each in scope.outwards()}
            self.calls[self._function.identity].append(Call(call, conditions))

    def _assign(self, node: Node, scope: Scope) -> None:
        # All work-items read the same from one place in shared memory.
        if self._is_private(node.children[0]):
            for value in self._root(node.children[0], scope):
                if node.kind == Kind.BINARY:
                    self._set(value, node, scope)
                else:
                    self.data[value] |= self._reads(node, scope)
                    if node.operator.removesuffix("=") in _ROUNDING:
                        self._plain[value] = set()
                if scope.kind != "function":
                    self._control[value].add(scope)
                for each in scope.outwards():
                    each.assigned.add(value)

    def _set(self, value: Hashable, expression: Node, scope: Scope) -> None:
        self.data[value] |= self._reads(expression, scope)
        # Of two settings, we cannot tell which one a use sees.
        is_first = value not in self._plain
        self._plain[value] = set(self._plain_reads(expression, scope) if is_first else ())

    def _plain_reads(self, expression: Node, scope: Scope) -> Iterator[Hashable]:
        pending = [expression]
        while pending:
            node = pending.pop()
            if node.kind == Kind.NAME:
                identity = node.target.identity
                yield _WORK_ITEM if node.name in _IDS else scope.names.get(identity, identity)
            is_shared = node.kind == Kind.CALL and node.target.identity in self._noted
            is_rounded = node.kind == Kind.BINARY and node.operator in _ROUNDING
            if not (is_shared or is_rounded or node.kind == Kind.MEMBER):
                pending += node.children

    def _lose_track(self, place: Node, scope: Scope) -> None:
        """Anything might be stored through a pointer to a private variable."""
        if self._is_private(place):
            for value in self._root(place, scope):
                self.data[value].add(_WORK_ITEM)

    def _is_private(self, place: Node) -> bool:
        return self._describer.types.of(place).space == "private"

    def _root(self, place: Node, scope: Scope) -> list[Hashable]:
        named = first_named(place)
        return [scope.names.get(named.identity, named.identity)] if named else []

    def _reads(self, expression: Node, scope: Scope) -> set[Hashable]:
        found: set[Hashable] = set()
        for node in expression.walk():
            if node.kind == Kind.NAME:
                target = node.target
                found.add(scope.names.get(target.identity, target.identity))
                is_builtin = target.identity not in self._describer.unit.functions
                is_call = target.kind == Kind.FUNCTION
                if is_call and is_builtin and any(part in target.name for part in _DIFFERING):
                    found.add(_WORK_ITEM)
        return found


def body_of(function: Node) -> Node:
    return next(child for child in reversed(function.children) if child.kind == Kind.BLOCK)


def loop_parts(loop: Node) -> tuple[Node | None, Node | None, Node | None, Node]:
    """The start, test, step and body."""
    if loop.kind == Kind.FOR:
        return internals.for_parts(loop)
    test, body = loop.children if loop.kind == Kind.WHILE else reversed(loop.children)
    return None, test, None, body


def is_lazy(node: Node) -> bool:
    """Whether it is an operator that may leave an operand unevaluated."""
    if node.kind == Kind.BINARY:
        return node.operator in ("&&", "||")
    return node.kind == Kind.CONDITIONAL


def assigns(node: Node) -> bool:
    """Whether it assigns to its first child, or steps it."""
    if node.kind in (Kind.BINARY, Kind.UNARY):
        return node.operator == "=" or node.operator in _STEPS
    return node.kind == Kind.COMPOUND_ASSIGNMENT


def first_named(place: Node) -> Node | None:
    """The declaration that a place starts from."""
    return next((node.target for node in place.walk() if node.kind == Kind.NAME), None)
