"""Gives each step and variable its level. All start at GROUP, and rise until nothing objects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from hetero._opencl_c.cpp.splitting import formulas, lifetimes, parting, waiting
from hetero._opencl_c.cpp.splitting.shapes import Shapes
from hetero._opencl_c.cpp.splitting.steps import (
    Block,
    CannotSplit,
    Evaluate,
    Leave,
    Level,
    Loop,
    Step,
    Variable,
)

_MOST_PARTINGS = 5  # each copies a part of the kernel
_MOST_STEPS, _MOST_VISITS = 4000, 100_000  # the time grows faster than the kernel does


class Parting(Exception):
    """At this branch or jump, some work-items may go to a barrier and others past it."""

    def __init__(self, step: Step) -> None:
        self.step = step


def stretches(steps: Sequence[Step], level: Level) -> Iterator[tuple[bool, list[Step]]]:
    """Neighbouring steps, and whether they are above a level, and so share a loop."""
    return ((key, list(found)) for key, found in groupby(steps, lambda step: step.level > level))


def plan_for(lowered: Block, parameters: list[Variable]) -> "Plan":
    for _ in range(_MOST_PARTINGS):
        if lowered.number() > _MOST_STEPS:
            break
        root = lifetimes.separated(lowered, parameters)
        formulas.extract(root)
        try:
            return Plan(root)
        except Parting as found:
            assert found.step.original
            parting.return_instead(lowered, found.step.original)
    raise CannotSplit


class Plan:
    def __init__(self, root: Block) -> None:
        self.root, self.steps = root, list(root.walk())
        self._parents = {inner: step for step in self.steps for inner in step.inner}
        self.mentions: dict[Variable, list[int]] = defaultdict(list)
        for step in self.steps:
            for variable in step.written.union(step.expression.inputs if step.expression else ()):
                self.mentions[variable].append(step.start)
        for step in filter(waiting.may_wait, self.steps):
            self._keep_together(step)
        for _ in range(_MOST_VISITS // len(self.steps)):
            self._has_changed, self.shapes = False, Shapes()
            self._visit(root)
            self._tidy()
            if not self._has_changed:
                return
        raise CannotSplit

    def _raise(self, what: Step | Variable, level: Level, cause: Step | None = None) -> None:
        if level > what.level:
            if isinstance(what, Step) and what.has_barrier:
                raise Parting(cause) if cause else CannotSplit
            what.level, self._has_changed = level, True

    def outwards(self, step: Step) -> Iterator[Step]:
        while step in self._parents:
            step = self._parents[step]
            yield step

    def _after(self, step: Step) -> Sequence[Step]:
        parent = self._parents[step]
        return parent.steps[parent.steps.index(step) + 1 :] if isinstance(parent, Block) else ()

    def _keep_together(self, step: Step) -> None:
        """A work-item that may have taken a lock gets to its next barrier before another starts."""
        around = takewhile(lambda outer: not outer.has_barrier, self.outwards(step))
        top = [step, *(outer for outer in around if outer is not self.root)][-1]
        together = [top, *takewhile(lambda later: not later.has_barrier, self._after(top))]
        waiting.require_nothing_held(together, self.steps[together[-1].end + 1 :])
        for each in together:
            self._raise(each, Level.ITEM)

    def _visit(self, step: Step) -> None:
        if step.expression:
            self._raise(step, self.shapes.of(step.expression.root).level, step)
        for variable in step.written:
            self._raise(step, variable.level)
        for variable in step.written:
            if step.level > variable.level:
                self._raise(variable, step.level)
                self.shapes = Shapes()
        if isinstance(step, Leave) and step.level > step.block.level:
            self._skip_together(step)
        for inner in step.inner:
            self._raise(inner, step.level)
            self._visit(inner)

    def _skip_together(self, leave: Leave) -> None:
        """What only some work-items skip must be in the same loop as the jump.

        Those that return are struck off instead, so later loops of the group are not affected.
        """
        is_return = leave.block is self.root

        def is_inside(step: Step) -> bool:
            return step.level > Level.GROUP if is_return else step is not leave.block

        path = [leave, *takewhile(is_inside, self.outwards(leave))]
        for step in (*path, *takewhile(is_inside, self._after(path[-1]))):
            self._raise(step, leave.level, leave)

    def _tidy(self) -> None:
        """The choices that are free, each made only when those before it have settled."""
        for rule in (self._leave_to_runs, self._keep_in_reach, self._leave_to_items):
            if not self._has_changed:
                rule()

    def _leave_to_runs(self) -> None:
        if not self.root.has_barrier:  # then a group may be of any size, so it gets one loop
            is_first = True
            for step in self.root.steps:
                is_first = is_first and step.level == Level.GROUP and isinstance(step, Evaluate)
                self._raise(step, Level.GROUP if is_first else Level.RUN)
            return
        for step in self.steps:
            parent = self._parents.get(step)
            if step.inner and isinstance(parent, Block) and self._can_leave_group(step):
                self._raise(step, Level.RUN)

    def _can_leave_group(self, step: Step) -> bool:
        if step.has_barrier or step.level > Level.GROUP:
            return False
        inside = [each for each in step.walk() if each.level == Level.GROUP]
        for each in inside:
            left = [each.block] if isinstance(each, Leave) else []
            left += [variable.scope for variable in each.written]
            if any(block.start < step.start for block in left):
                return False
        return len(inside) <= step.end - step.start

    def _keep_in_reach(self) -> None:
        """A run's variable ends with the run."""
        regions = list(self.loops(Level.GROUP))
        for variable in self.mentions:
            if variable.level == Level.RUN and not any(self.fits(variable, at) for at in regions):
                self._raise(variable, Level.ITEM)

    def _leave_to_items(self) -> None:
        for step in self.steps:
            if step.level == Level.RUN and not self._gains_from_lanes(step):
                self._raise(step, Level.ITEM)
        for block in (step for step in self.steps if isinstance(step, Block)):
            for before, step in zip(block.steps, block.steps[1:], strict=False):
                # No index or loop depends on it, so it is not worth ending a loop for.
                is_float = all(variable.type.is_float for variable in step.written)
                is_between = (before.level, step.level) == (Level.ITEM, Level.RUN)
                if is_between and is_float and isinstance(step, Evaluate):
                    self._raise(step, Level.ITEM)

    def _gains_from_lanes(self, outer: Step) -> bool:
        """Whether it is better around the loop over work-items than inside it."""
        if not isinstance(outer, Loop):
            return not isinstance(outer, Block) or {s.level for s in outer.steps} != {Level.ITEM}
        inside = [step for step in outer.walk() if step.level == Level.ITEM]
        if any(isinstance(step, Loop) for step in inside):
            return False
        for found in (step.expression for step in inside if step.expression):
            if found.has_indirect_memory:
                return False
            for place in (*found.loads, *found.stores):
                is_far = place.type.space == "global" and self.shapes.of(place).level == Level.ITEM
                if is_far and not self.shapes.is_consecutive(place):
                    return False
        return True

    def loops(self, level: Level) -> Iterator[list[Step]]:
        """The steps of each loop over runs, for GROUP, or over work-items, for RUN."""
        for step in self.steps:
            sequences = [step.steps] if isinstance(step, Block) else [[one] for one in step.inner]
            for steps in sequences if step.level <= level else ():
                yield from (found for is_above, found in stretches(steps, level) if is_above)

    def fits(self, variable: Variable, steps: Sequence[Step]) -> bool:
        """Whether a variable's value is needed only during one execution of these steps."""
        mentions = self.mentions[variable]
        last = variable.scope.end if variable.escapes else mentions[-1]
        if mentions[0] < steps[0].start or last > steps[-1].end:
            return False
        loop = next((outer for outer in self.outwards(steps[0]) if isinstance(outer, Loop)), None)
        return loop is None or variable.scope.start > loop.start
