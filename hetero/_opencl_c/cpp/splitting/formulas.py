"""Finds the variables that are cheaper to work out again than to keep, such as `int i = id + 1`.

That also keeps it plain how they change from one work-item to the next.
"""

from collections import defaultdict

from hetero._opencl_c.cpp.splitting.steps import Block, Evaluate, Term, Variable

_MOST_TERMS = 80


def extract(root: Block) -> None:
    """Gives each such variable its formula, and drops the step that set it."""
    root.number()
    uses: dict[Variable, list[int]] = defaultdict(list)
    writes: dict[Variable, list[int]] = defaultdict(list)
    blocks = {}
    for step in root.walk():
        for variable in step.expression.uses if step.expression else ():
            uses[variable].append(step.start)
        for variable in step.written:
            writes[variable].append(step.start)
        if isinstance(step, Block):
            blocks.update(dict.fromkeys(step.steps, step))
    for step in list(root.walk()):
        if not isinstance(step, Evaluate) or not step.target:
            continue
        variable = step.target
        rest, value = range(step.start + 1, blocks[step].end + 1), step.value
        is_number = variable.type.form == "scalar" and not variable.type.is_float
        if (
            (is_number or variable.type.form == "pointer")
            and value.root.type == variable.type
            and len(writes[variable]) == 1
            and all(at in rest for at in uses[variable])
            and not any(each.escapes for each in (variable, *value.uses))
            and not any(at in rest for each in value.uses for at in writes[each])
            and _cost(value.root) <= _MOST_TERMS
        ):
            variable.formula = value
            blocks[step].steps.remove(step)
    root.number()


def _cost(term: Term) -> int:
    if term.variable and term.variable.formula:
        return _cost(term.variable.formula.root)
    return 1 + sum(map(_cost, term.parts)) if term.is_arithmetic else _MOST_TERMS + 1
