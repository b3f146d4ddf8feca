"""Makes a variable of each of a variable's lives, so that one use of `i` does not burden the next.

A life is the assignments and reads that are joined by values passing from the one to the other.
"""

from dataclasses import dataclass, field, replace

from hetero._opencl_c.cpp.splitting.copying import copied
from hetero._opencl_c.cpp.splitting.steps import (
    Block,
    Branch,
    Evaluate,
    Leave,
    Loop,
    Step,
    Variable,
)


@dataclass(eq=False)
class _Source:
    """Where a value comes from: an assignment, a declaration, or a meeting of other sources."""

    step: Step | None
    merged: list["_Source"] = field(default_factory=list)
    life: "_Source | None" = None

    def leader(self) -> "_Source":
        source = self
        while source.life:
            source = source.life
        return source


_State = dict[Variable, _Source]


def separated(root: Block, parameters: list[Variable]) -> Block:
    """A copy with new variables, each of which has the smallest scope that holds its life."""
    root.number()
    flow = _Flow()
    flow.through(root, {})
    places: dict[_Source, list[Step]] = {}
    for source in flow.join_lives():
        places.setdefault(source.leader(), []).extend([source.step] if source.step else [])
    for (step, _, _), source in flow.sources.items():
        places.setdefault(source.leader(), []).append(step)
    lives: dict[_Source, Variable] = {}

    def life_of(step: Step, variable: Variable, is_assigned: bool) -> Variable:
        if variable in parameters:
            return variable
        leader = flow.sources[step, variable, is_assigned].leader()
        if leader not in lives:
            lives[leader] = replace(variable, name=f"{variable.name}_{len(lives)}")
        return lives[leader]

    copies: dict[Step, Step] = {}
    copy = copied(root, copies, life_of)
    blocks = [step for step in reversed(list(root.walk())) if isinstance(step, Block)]
    for leader, variable in lives.items():
        start = min(step.start for step in places[leader])
        end = max(step.end for step in places[leader])
        scope = copies[next(each for each in blocks if each.start <= start and end <= each.end)]
        assert isinstance(scope, Block)
        variable.scope = scope
    return copy


class _Flow:
    def __init__(self) -> None:
        self.sources: dict[tuple[Step, Variable, bool], _Source] = {}
        """By step, variable, and whether the step replaces the value instead of using it."""
        self._declarations: _State = {}
        self._leaving: dict[Block, list[_State]] = {}

    def _current(self, state: _State, variable: Variable) -> _Source:
        return state.get(variable) or self._declarations.setdefault(
            variable, _Source(variable.scope)
        )

    def _merge(self, states: list[_State | None]) -> _State | None:
        reached = [state for state in states if state is not None]
        if len(reached) < 2:
            return reached[0] if reached else None
        merged = {}
        for variable in set().union(*reached):
            first, *rest = dict.fromkeys(self._current(state, variable) for state in reached)
            merged[variable] = _Source(None, [first, *rest]) if rest else first
        return merged

    def through(self, step: Step, before: _State | None) -> _State | None:
        """The sources after a step, or None where nothing arrives."""
        state = before or {}
        for variable in step.expression.uses if step.expression else ():
            self.sources[step, variable, False] = self._current(state, variable)
        after: _State | None = state
        match step:
            case Evaluate(target=Variable() as target):
                if not target.escapes:
                    after = {**state, target: _Source(step)}
                self.sources[step, target, True] = self._current(after or state, target)
            case Block():
                self._leaving[step], after = [], before
                for inner in step.steps:
                    after = self.through(inner, after)
                after = self._merge([after, *self._leaving.pop(step)])
            case Branch():
                after = self._merge([self.through(side, before) for side in step.inner])
            case Leave():
                self._leaving[step.block] += [] if before is None else [state]
                after = None
            case Loop():
                self._around(step, before)
                after = None
        return None if before is None else after

    def _around(self, loop: Loop, before: _State | None) -> None:
        state = before or {}
        heads = {
            variable: _Source(loop, [self._current(state, variable)])
            for step in loop.walk()
            for variable in step.written
            if not variable.escapes and not loop.start < variable.scope.start <= loop.end
        }
        end = self.through(loop.body, None if before is None else state | heads)
        for variable, head in heads.items() if end is not None else ():
            head.merged.append(self._current(end or {}, variable))

    def join_lives(self) -> set[_Source]:
        """Gives the sources that matter."""
        met, pending = set(), list(self.sources.values())
        while pending:
            if (source := pending.pop()) not in met:
                met.add(source)
                pending += source.merged
                for other in source.merged:
                    if other.leader() is not source.leader():
                        other.leader().life = source.leader()
        return met
