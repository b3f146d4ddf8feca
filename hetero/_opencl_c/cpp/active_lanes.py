"""Functions that keep the mask `lanes`, of the lanes of a sub-group that have come the same way.

A ballot or shuffle involves exactly those. Hardware cannot be asked: it may leave lanes apart after
a branch. So each choice that may part them votes on its test, and restores the mask at its end. A
lane that jumps out of one says so in a vote there, in which the others say that they have stayed.
"""

from dataclasses import dataclass, field

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import collectives, halves
from hetero._opencl_c.cpp.functions import FunctionScope, braced
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import without_parentheses
from hetero._opencl_c.cpp.uniformity import Parting
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.flow import loop_parts
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import scalar


def needs_lanes(describer: Describer, function: Node) -> bool:
    """Whether a function, or a built-in, can lead to a read of the mask."""
    defined = describer.unit.functions.get(function.identity)
    called = describer.builtins_of(defined) if defined else [function.name]
    return any(map(collectives.AMONG_ACTIVE_LANES.fullmatch, called))


@dataclass
class _Region:
    """A choice, or one pass of a loop. `entered` names the mask at its start."""

    entered: str
    is_left_early: bool = False

    def around(self, lines: list[str]) -> list[str]:
        return [f"{self.entered} = lanes;", *lines, self.end]

    @property
    def end(self) -> str:
        stayed = f"hetero_ballot(item, {self.entered}, true)"
        return f"lanes = {stayed if self.is_left_early else self.entered};"


@dataclass
class LaneScope(FunctionScope):
    _tests: set[Node] = field(default_factory=set)
    _choices: dict[Node, _Region] = field(default_factory=dict)
    _passes: dict[Node, _Region] = field(default_factory=dict)
    """By the loop's body."""
    _jumps: dict[Node, tuple[list[_Region], _Region | None]] = field(default_factory=dict)
    """The regions that each leaves, from the innermost, and the pass that a `continue` ends."""
    _takers: set[int] = field(default_factory=set)

    def plan(self, describer: Describer, function: Node) -> None:
        others = (each for each in describer.unit.functions.values() if each is not function)
        is_entry = function in describer.unit.kernels and not any(
            function.identity in describer.reachable(each) for each in others
        )
        parting = Parting(describer, function, is_entry)
        self.output.require("sub_group", "a sub-group function")
        self.output.headers["collectives"] = None
        self.last_parameter = "uint lanes"
        calls = (node for node in parting.paths if node.kind == Kind.CALL)
        readers = [call for call in calls if needs_lanes(describer, call.target)]
        self._takers = {call.target.identity for call in readers}
        holding = dict.fromkeys(choice for call in readers for choice in parting.paths[call])
        for choice in filter(parting.parts_lanes, holding):
            if choice.kind == Kind.SWITCH:
                raise Unsupported("a ballot or shuffle in a switch that may part lanes", choice)
            self._region(self._choices, choice)
            if test := parting.test_of(choice):
                self._tests.add(without_parentheses(test))
        jumps = [Kind.CONTINUE, Kind.BREAK, *([] if is_entry else [Kind.RETURN])]
        for kind in jumps:  # a lane that has ended takes no part in any vote
            for jump in (node for node in parting.paths if node.kind == kind):
                self._plan_jump(parting, jump, holding)
        for node, path in parting.paths.items():
            if node.kind in (Kind.GOTO, Kind.LABEL) and any(map(parting.parts_lanes, path)):
                raise Unsupported("a goto that may part lanes, beside a ballot or shuffle,", node)
            is_case = node.kind in (Kind.CASE, Kind.DEFAULT)
            if is_case and path[-1].kind != Kind.SWITCH and parting.parts_lanes(path[-1]):
                raise Unsupported("a case inside a statement that may part lanes", node)

    def _region(self, regions: dict[Node, _Region], node: Node) -> _Region:
        if node not in regions:
            regions[node] = _Region(self.temporary("uint"))
        return regions[node]

    def _plan_jump(self, parting: Parting, jump: Node, holding: dict[Node, None]) -> None:
        target, left = parting.left_by(jump)
        if target is not None and target not in holding:
            return
        regions, ended = [], None
        if target and jump.kind == Kind.CONTINUE and parting.parts_lanes(target):
            ended = self._region(self._passes, loop_parts(target)[3])
        elif target:
            regions += self._pass_of(target)
        for choice in left:
            if parting.parts_lanes(choice):
                regions += [self._region(self._choices, choice), *self._pass_of(choice)]
                if choice not in holding:  # the mask is not kept inside it
                    break
        for region in regions:
            region.is_left_early = True
        self._jumps[jump] = regions[::-1], ended

    def _pass_of(self, choice: Node) -> list[_Region]:
        bodies = (child for child in choice.children if child in self._passes)
        return [self._passes[body] for body in bodies]

    def extra_arguments(self, callee: Node) -> list[str]:
        return ["lanes"] if callee.identity in self._takers else []

    def statement(self, node: Node) -> list[str]:
        choice = node.children[-1] if internals.is_attributed(node) else node
        region = None if node.is_expression else self._choices.pop(choice, None)
        if node in self._jumps:
            return self._jump(node)
        lines = super().statement(node)
        return braced("", region.around(lines)) if region else lines

    def _jump(self, node: Node) -> list[str]:
        left, ended = self._jumps[node]
        votes = [f"hetero_ballot(item, {region.entered}, false);" for region in left]
        if node.children:  # the result may come of a ballot
            result = self.value(node.children[0])
            if result.type.form == "void":
                return [f"{result.text};", *votes, "return;"]
            return braced("", [f"auto result = {result.text};", *votes, "return result;"])
        return [*votes, *([ended.end] if ended else []), *super().statement(node)]

    def _braced(self, opening: str, body: Node) -> list[str]:
        if body not in self._passes:
            return super()._braced(opening, body)
        return braced(opening, self._passes.pop(body).around(self.statement(body)))

    def _continues_chain(self, otherwise: Node) -> bool:
        return otherwise not in self._choices and super()._continues_chain(otherwise)

    def _in_order(self, node: Node) -> Value:
        value = super()._in_order(node)
        if node in self._choices:
            value = Value(f"([&](uint lanes) {{ return {value.text}; }}(lanes))", value.type)
        if node in self._tests:
            test = halves.widened(self.output, value).text
            value = Value(f"((int)branch(item, lanes, {test}))", scalar("int"))
        return value
