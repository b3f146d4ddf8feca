"""Makes steps of a kernel's statements."""

from dataclasses import dataclass, field

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import initializers
from hetero._opencl_c.cpp.output import Output
from hetero._opencl_c.cpp.scope import without_parentheses
from hetero._opencl_c.cpp.splitting.inlining import meeting_calls, meets
from hetero._opencl_c.cpp.splitting.steps import (
    Barrier,
    Block,
    Branch,
    CannotSplit,
    Evaluate,
    Expression,
    Leave,
    Level,
    Loop,
    Variable,
    expressions_in,
)
from hetero._opencl_c.cpp.splitting.terms import Reader
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.flow import LOOPS, body_of, loop_parts
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import decayed

_MOST_INLINED_CALLS = 64
_WORK_GROUP_SCOPE = 1
_FAR = (Kind.RETURN, Kind.CONTINUE, Kind.GOTO, Kind.LABEL)


@dataclass
class _Frame:
    """One call of a function. `ends` has the block that each kind of jump leaves."""

    names: dict[int, Variable]
    result: Variable | None
    ends: dict[int, Block]
    results: dict[Node, Variable] = field(default_factory=dict)


class Lowering:
    def __init__(self, describer: Describer, output: Output, kernel: Node) -> None:
        self._describer, self._output, self._calls = describer, output, 0
        self.locals: dict[int, Node] = {}
        self._read_late: set[Variable] = set()  # after a call that they stood before
        self.root = Block()
        names = {node.identity: self._declared(node, self.root) for node in kernel.parameters}
        self.parameters = list(names.values())
        self._function(kernel, dict(names), None, self.root)
        if any(variable.escapes for variable in self._read_late):
            raise CannotSplit
        written = {variable for step in self.root.walk() for variable in step.written}
        for index, own in enumerate(self.parameters):
            if own in written or own.escapes:
                given = self.parameters[index] = Variable(f"given_{own.name}", own.type, self.root)
                self.root.steps.insert(0, Evaluate(Expression.of(given), own))

    def _declared(self, node: Node, scope: Block) -> Variable:
        kind, name = self._describer.types.of(node), self._output.name(node)
        if node.kind == Kind.PARAMETER:
            return Variable(name, decayed(kind), scope)
        return Variable(name, kind, scope, initializers.alignment(node, kind))

    def _function(
        self, function: Node, names: dict[int, Variable], result: Variable | None, block: Block
    ) -> None:
        body = body_of(function)
        self._fill(block, body, _Frame(names, result, {Kind.RETURN: block}))

    def _fill(self, block: Block, body: Node, frame: _Frame) -> Block:
        for node in body.children if body.kind == Kind.BLOCK else [body]:
            self._statement(node, block, frame)
        _fence_off_slow_maths(block)
        return block

    def _statement(self, node: Node, block: Block, frame: _Frame) -> None:
        parts = node.children
        if node.is_expression:
            self._effect(without_parentheses(node), block, frame)
        elif node.kind == Kind.BLOCK:
            block.steps.append(self._fill(Block(), node, frame))
        elif node.kind == Kind.DECLARATIONS:
            for variable in (part for part in parts if part.kind == Kind.VARIABLE):
                self._declare(variable, block, frame)
        elif node.kind == Kind.IF:
            test = self._read(parts[0], block, frame)
            then, *rest = (self._fill(Block(), part, frame) for part in parts[1:])
            block.steps.append(Branch(test, then, rest[0] if rest else Block()))
        elif node.kind in LOOPS:
            block.steps.append(self._loop(node, frame))
        elif node.kind in frame.ends:
            if parts and frame.result:
                block.steps.append(Evaluate(self._read(parts[0], block, frame), frame.result))
            elif parts:
                self._statement(parts[0], block, frame)
            block.steps.append(Leave(frame.ends[node.kind]))
        elif node.kind == Kind.SWITCH and all(part.kind not in _FAR for part in node.walk()):
            block.steps.append(Evaluate(self._read(node, block, frame)))
        elif internals.is_attributed(node):
            self._statement(parts[-1], block, frame)
        elif node.kind != Kind.EMPTY:
            raise CannotSplit

    def _effect(self, node: Node, block: Block, frame: _Frame) -> None:
        operator = node.operator if node.kind == Kind.BINARY else ""
        left = without_parentheses(node.children[0]) if operator == "=" else node
        target = frame.names.get(left.target.identity) if left.kind == Kind.NAME else None
        if operator == ",":
            for part in node.children:
                self._statement(part, block, frame)
        elif operator == "=" and target:
            block.steps.append(Evaluate(self._read(node.children[1], block, frame), target))
        elif meets(self._describer, node):
            self._inline(node, None, block, frame)
        else:
            block.steps.append(Evaluate(self._read(node, block, frame)))

    def _declare(self, node: Node, block: Block, frame: _Frame) -> None:
        kind = self._describer.types.of(node)
        if kind.space == "local":
            self.locals[node.identity] = node
        elif not initializers.is_static(node, kind):
            variable = frame.names[node.identity] = self._declared(node, block)
            if node.initializer:
                value = self._read(node.initializer, block, frame)
                if variable in value.uses and kind.form in ("array", "record"):
                    raise CannotSplit  # as in `{1, a[0]}`, where a step would store all at once
                block.steps.append(Evaluate(value, variable))

    def _loop(self, node: Node, frame: _Frame) -> Block:
        start, test, step, body = loop_parts(node)
        whole, repeated, one_pass = Block(), Block(), Block()
        if start:
            self._statement(start, whole, frame)
        outer, frame.ends = frame.ends, {**frame.ends, Kind.BREAK: whole, Kind.CONTINUE: one_pass}
        if node.kind == Kind.DO:
            repeated.steps.append(self._fill(one_pass, body, frame))
        if test:
            condition = self._read(test, repeated, frame)
            repeated.steps.append(Branch(condition, Block(), Block([Leave(whole)])))
        if node.kind != Kind.DO:
            repeated.steps.append(self._fill(one_pass, body, frame))
        if step:
            self._statement(step, repeated, frame)
        frame.ends = outer
        whole.steps.append(Loop(repeated))
        return whole

    def _read(self, node: Node, block: Block, frame: _Frame) -> Expression:
        """An expression, after adding the steps of the calls in it that lead to barriers."""
        for call, earlier in meeting_calls(self._describer, node):
            self._require_unaffected(earlier, frame)
            kind = self._describer.types.of(call)
            if kind.form == "void":
                raise CannotSplit
            frame.results[call] = Variable("result", kind, block)
            self._inline(call, frame.results[call], block, frame)
        return Reader(self._describer, frame.names, frame.results).read(node)

    def _require_unaffected(self, operands: list[Node], frame: _Frame) -> None:
        for operand in operands:
            found = Reader(self._describer, frame.names, frame.results).read(operand)
            if found.loads or found.stores or found.writes or found.is_opaque:
                raise CannotSplit
            self._read_late |= found.uses

    def _inline(self, call: Node, result: Variable | None, block: Block, frame: _Frame) -> None:
        function = self._describer.unit.functions.get(call.target.identity)
        inner, names = Block(), {}
        scopes = call.children[2:] if not function and call.name == "work_group_barrier" else []
        if any(scope.constant() != _WORK_GROUP_SCOPE for scope in scopes):
            raise CannotSplit  # it is a fence too
        for index, argument in enumerate(call.children[1:]):
            value = self._read(argument, inner, frame)
            if function:
                parameter = function.parameters[index]
                names[parameter.identity] = self._declared(parameter, inner)
                inner.steps.append(Evaluate(value, names[parameter.identity]))
            elif value.writes or value.stores or value.is_opaque:
                inner.steps.append(Evaluate(value))
        if not function:
            block.steps += [*inner.steps, Barrier()]
            return
        self._calls += 1
        if self._calls > _MOST_INLINED_CALLS:
            raise CannotSplit
        self._function(function, names, result, inner)
        block.steps.append(inner)


def _fence_off_slow_maths(block: Block) -> None:
    """Ends its loop before the next store, which might keep the loop from being vectorised."""
    steps, block.steps, is_pending = block.steps, [], False
    for step in steps:
        if is_pending and any(found.stores for found in expressions_in([step])):
            block.steps.append(Block(level=Level.RUN))
            is_pending = False
        block.steps.append(step)
        if isinstance(step, Evaluate) and step.written and step.value.has_slow_maths:
            is_pending = True
        is_pending &= not isinstance(step, Barrier)
