"""Copies of steps, with other variables if wanted."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeVar

from hetero._opencl_c.cpp.splitting.steps import (
    Block,
    Branch,
    Evaluate,
    Expression,
    Leave,
    Loop,
    Step,
    Term,
    Variable,
)

SomeStep = TypeVar("SomeStep", bound=Step)
Renaming = Callable[[Step, Variable, bool], Variable]
"""Given a step, one of its variables, and whether that is the step's target."""


def copied(step: SomeStep, copies: dict[Step, Step], rename: Renaming | None = None) -> SomeStep:
    """`copies` gains each step's copy. It must already have the outer blocks that are left."""
    copy = copies[step] = replace(step, original=step)
    if isinstance(copy, Block):
        copy.steps = [copied(inner, copies, rename) for inner in copy.steps]
    elif isinstance(copy, Loop):
        copy.body = copied(copy.body, copies, rename)
    elif isinstance(copy, Leave):
        block = copies[copy.block]
        assert isinstance(block, Block)
        copy.block = block
    elif isinstance(copy, Branch):
        copy.then = copied(copy.then, copies, rename)
        copy.otherwise = copied(copy.otherwise, copies, rename)
        if rename:
            copy.test = _renamed(copy.test, step, rename)
    elif isinstance(copy, Evaluate) and rename:
        copy.value = _renamed(copy.value, step, rename)
        copy.target = copy.target and rename(step, copy.target, True)
    return copy


def _renamed(old: Expression, step: Step, rename: Renaming) -> Expression:
    new = {each: rename(step, each, False) for each in sorted(old.uses, key=lambda v: v.name)}

    @cache
    def term(each: Term) -> Term:
        parts = [term(part) for part in each.parts]
        return replace(each, parts=parts, variable=each.variable and new[each.variable])

    return replace(
        old,
        root=term(old.root),
        terms={node: term(each) for node, each in old.terms.items()},
        names={identity: new[variable] for identity, variable in old.names.items()},
        uses=set(new.values()),
        writes={new[variable] for variable in old.writes},
        loads=[*map(term, old.loads)],
        stores=[*map(term, old.stores)],
    )
