"""Turns a way past a barrier, which only some work-items may take, into an early return.

    if (i < n) { A; barrier(); B; } C;    becomes    if (i >= n) { C; return; } A; barrier(); B; C;

That needs C to have no barrier.
"""

from itertools import pairwise

from hetero._opencl_c.cpp.splitting.copying import copied
from hetero._opencl_c.cpp.splitting.steps import (
    Barrier,
    Block,
    Branch,
    CannotSplit,
    Evaluate,
    Expression,
    Leave,
    Loop,
    Step,
    expressions_in,
)


def return_instead(root: Block, step: Step) -> None:
    parents = {inner: outer for outer in root.walk() for inner in outer.inner}
    parent = parents[step]
    assert isinstance(parent, Block)
    at = parent.steps.index(step)
    if isinstance(step, Leave):
        parent.steps[at:at] = _rest_after(step.block, root, parents)
        step.block = root
    elif isinstance(step, Branch) and not all(map(_holds_barrier, step.inner)):
        rest = [*_rest_after(step, root, parents), Leave(root)]
        if _holds_barrier(step.then):
            staying, step.then, leaving = step.then, Block(), step.otherwise
        else:
            staying, step.otherwise, leaving = step.otherwise, Block(), step.then
        leaving.steps += rest
        parent.steps.insert(at + 1, staying)
    else:
        raise CannotSplit


def _holds_barrier(step: Step) -> bool:
    return any(isinstance(each, Barrier) for each in step.walk())


def _rest_after(step: Step, root: Block, parents: dict[Step, Step]) -> list[Step]:
    """A copy of all that runs from the end of a step to the end of the kernel."""
    path = [step]
    while path[-1] is not root:
        path.append(parents[path[-1]])
    if any(isinstance(outer, Loop) for outer in path):
        raise CannotSplit
    copies: dict[Step, Step] = {outer: Block() for outer in path[1:]}
    rest: list[Step] = []
    for inner, outer in pairwise(path):
        block = copies[outer]
        if isinstance(outer, Block) and isinstance(block, Block):
            later = outer.steps[outer.steps.index(inner) + 1 :]
            if any(map(_holds_barrier, later)):
                raise CannotSplit
            block.steps = [*rest, *(copied(each, copies) for each in later)]
            rest = [block]
    # With `v = v` first, a `v += 1` in the copy changes a variable of its own.
    changed = {variable for found in expressions_in(rest) for variable in found.writes}
    own = [each for each in changed if not each.escapes and each.type.form != "array"]
    own.sort(key=lambda variable: variable.name)
    return [*(Evaluate(Expression.of(variable), variable) for variable in own), *rest]
