"""The text of a kernel's function for a whole work-group."""

import ctypes
import re
from collections.abc import Callable, Sequence
from functools import partial

from hetero._opencl_c.cpp import halves, initializers
from hetero._opencl_c.cpp.functions import braced
from hetero._opencl_c.cpp.names import layout_of
from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.cpp.splitting.independence import are_independent
from hetero._opencl_c.cpp.splitting.lowering import Lowering
from hetero._opencl_c.cpp.splitting.planning import Plan, plan_for, stretches
from hetero._opencl_c.cpp.splitting.steps import (
    Block,
    Branch,
    CannotSplit,
    Evaluate,
    Leave,
    Level,
    Loop,
    Step,
    Variable,
    expressions_in,
)
from hetero._opencl_c.cpp.splitting.values import LoopScope
from hetero._opencl_c.description import MEETS_OTHERS, Describer
from hetero._opencl_c.tree import Node

# These wait inside an expression, or tell the address spaces apart by where the stack is.
_NEEDS_OWN_STACK = re.compile(
    rf"(?!(work_group_)?barrier|wait_)({MEETS_OTHERS.pattern})|to_(global|local|private)|get_fence"
)
_RUN_WITH_ARRAYS, _LONGEST_RUN = 256, 4096
_PADDING = 16  # elements, so that arrays do not share the cache's sets
_MOST_KEPT_BYTES = 16 << 10  # for each work-item
# Each loop adds to the build's time. With barriers, there is more to gain.
_MOST_LOOPS, _MOST_LOOPS_WITH_BARRIERS, _MOST_LIMITS = 32, 128, 64


def group_function(
    describer: Describer, output: Output, kernel: Node, name: str, contracts: bool, most_items: int
) -> str | None:
    """The definition of `name`, unless the kernel cannot be split."""
    if any(map(_NEEDS_OWN_STACK.fullmatch, describer.builtins_of(kernel))):
        return None
    try:
        lowered = Lowering(describer, output, kernel)
        plan = plan_for(lowered.root, lowered.parameters)
        most_loops = _MOST_LOOPS_WITH_BARRIERS if plan.root.has_barrier else _MOST_LOOPS
        if any(len(list(plan.loops(level))) > most_loops for level in (Level.GROUP, Level.RUN)):
            return None
        scope = LoopScope(output, describer.types, contracts, shapes=plan.shapes, has_jumps=True)
        return _Writer(lowered, plan, scope, most_items).function(name)
    except (CannotSplit, RecursionError, ctypes.ArgumentError):  # ctypes wraps RecursionError
        return None


class _Writer:
    def __init__(self, lowered: Lowering, plan: Plan, scope: LoopScope, most_items: int) -> None:
        self.lowered, self.plan, self.scope, self.most_items = lowered, plan, scope, most_items
        self.root, self.kept_bytes = plan.root, 0
        self.ends: dict[Level, str] = {}
        """The labels at the ends of the current run and work-item."""
        self.homes: dict[tuple[Step, Level] | None, list[Variable]] = {}
        """The variables of each loop, by its first step and level, and for None of the group."""
        loops = [(steps, Level.ITEM) for steps in plan.loops(Level.RUN)]
        loops += [(steps, Level.RUN) for steps in plan.loops(Level.GROUP)]
        for variable in sorted(plan.mentions, key=lambda variable: variable.name):
            if variable not in lowered.parameters:
                fitting = (
                    (steps[0], level)
                    for steps, level in loops
                    if variable.level >= level and plan.fits(variable, steps)
                )
                self.homes.setdefault(next(fitting, None), []).append(variable)
        last = list(stretches(self.root.steps, Level.GROUP))[-1:]
        final = last[0][1][0].start if last and last[0][0] else self.root.end + 1
        self.early_returns = {
            step
            for step in plan.steps[:final]
            if isinstance(step, Leave) and step.block is self.root and step.level > Level.GROUP
        }

    def function(self, name: str) -> str:
        output, types = self.scope.output, self.scope.types
        output.headers["splitting/runs"] = None
        parameters = ["hetero_item corner", "ulong width", "ulong height", "ulong depth"]
        parameters += [f"{output.spell(each.type)} {each.name}" for each in self.lowered.parameters]
        lines = ["hetero_item &item = corner;"]
        for node in self.lowered.locals.values():
            kind = types.of(node)
            alignment = initializers.alignment(node, kind)
            lines.append(f"{output.spell(kind)} {output.name(node)} {alignment};")
        if self.early_returns:
            lines.append(f"returns<{self.most_items}> returned(width * height * depth);")
        lines += self._declare(None, self.most_items, "run.index + lane")
        lines += self._with_temporaries(partial(self._step, self.root))
        if self.kept_bytes > _MOST_KEPT_BYTES:
            raise CannotSplit
        return "\n".join(braced(f"HETERO_FUNCTION void {name}({', '.join(parameters)})", lines))

    def _declare(self, home: tuple[Step, Level] | None, count: int = 0, at: str = "") -> list[str]:
        """With a `count`, each variable of a work-item becomes an array."""
        lines = []
        for variable in self.homes.get(home, ()):
            cpp_type = self.scope.output.spell(variable.type)
            declared = f"{cpp_type} {variable.name} {variable.alignment}".rstrip()
            if count and variable.level == Level.ITEM:
                self.kept_bytes += layout_of(variable.type)[0]
                place = f"{variable.name}[{at}]"
                if variable.alignment:
                    cpp_type = f"struct {{ {cpp_type} value {variable.alignment}; }}"
                    place += ".value"
                self.scope.places[variable] = place
                declared = f"{cpp_type} {variable.name}[{count + _PADDING}]"
            lines.append(f"{declared};")
        return lines

    def _with_temporaries(self, write: Callable[[], list[str]]) -> list[str]:
        start = len(self.scope.hoisted)
        lines = write()
        temporaries, self.scope.hoisted[start:] = self.scope.hoisted[start:], []
        return [*temporaries, *braced("", lines)] if temporaries else lines

    def _steps(self, steps: Sequence[Step], level: Level) -> list[str]:
        lines = []
        for is_above, found in stretches(steps, level):
            if is_above:
                lines += self._runs(found) if level == Level.GROUP else self._lanes(found)
            else:
                lines += [line for step in found for line in self._step(step)]
        return lines

    def _step(self, step: Step) -> list[str]:
        match step:
            case Evaluate():
                return self.scope.evaluate(step)
            case Block():
                return [*self._steps(step.steps, step.level), f"end{step.start}:;"]
            case Branch():
                test = Value(self.scope.whole(step.test), step.test.root.type)
                opening = f"if ({halves.widened(self.scope.output, test).text})"
                then, otherwise = (self._steps([side], step.level) for side in step.inner)
                return [*braced(opening, then), *braced("else", otherwise)]
            case Loop():
                return braced("for (;;)", self._steps([step.body], step.level))
            case Leave() if step.level == step.block.level:
                return [f"goto end{step.block.start};"]
            case Leave():
                who = "run.index + lane, 1" if step.level == Level.ITEM else "run.index, run.count"
                noted = [f"returned.add({who});"] if step in self.early_returns else []
                return [*noted, f"goto {self.ends[step.level]};"]
        return []

    def _body(self, steps: list[Step], level: Level) -> list[str]:
        self.ends[level] = label = f"next_{level.name.lower()}{steps[0].start}"
        lines = self._with_temporaries(partial(self._steps, steps, level))
        return [*braced("", lines), f"{label}:;"]

    def _runs(self, steps: list[Step]) -> list[str]:
        home = steps[0], Level.RUN
        has_arrays = any(variable.level == Level.ITEM for variable in self.homes.get(home, ()))
        longest = _RUN_WITH_ARRAYS if has_arrays else _LONGEST_RUN
        self.scope.limits = {}
        lines = [*self._declare(home, longest, "lane"), *self._body(steps, Level.RUN)]
        if len(self.scope.limits) > _MOST_LIMITS:
            raise CannotSplit
        lines = [*self.scope.limits, *lines]
        after = []
        if self.early_returns:
            lines.insert(0, "if (returned.skips(run)) continue;")
            after.append("if (returned.is_everyone()) return;")
        opening = f"for (runs<{longest}> run(width, height, depth); run.count; run.advance())"
        return [*braced(opening, lines), *after]

    def _lanes(self, steps: list[Step]) -> list[str]:
        lines = self._declare((steps[0], Level.ITEM))
        if any(found.needs_item for found in expressions_in(steps)):
            lines.append("hetero_item item = corner.moved(run.x + lane, run.y, run.z);")
        self.scope.offsets = {}
        lines += self._body(steps, Level.ITEM)
        notes_returns = any(self.early_returns.intersection(step.walk()) for step in steps)
        is_independent = not notes_returns and are_independent(steps, self.plan.shapes)
        hint = f"HETERO_ITEM_LOOP({int(is_independent)})"
        if not self.scope.offsets:
            return braced(f"{hint} for (int lane = 0; lane < run.count; lane++)", lines)
        offsets = [f"slong {name} = {text};" for text, name in self.scope.offsets.items()]
        loop = braced(f"{hint} for (int lane = from; lane < to; lane++)", lines)
        return braced(
            "for (int from = 0, to; to = run.count, from < to; from = to)", offsets + loop
        )
