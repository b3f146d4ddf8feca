"""Keeps a work-item going while others may wait for it, as they do when it holds a lock."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from hetero._opencl_c.cpp.splitting.steps import Barrier, CannotSplit, Loop, Step


def may_wait(step: Step) -> bool:
    if isinstance(step, Loop) and not step.has_barrier:
        return _communicate(step.walk())
    return bool(step.expression and step.expression.may_wait)


def require_nothing_held(together: Sequence[Step], later: Sequence[Step]) -> None:
    """Others start once `together` is done, so no lock may be released between it and a barrier."""
    rest = takewhile(lambda step: not isinstance(step, Barrier), later)
    if any(_communicate(step.walk()) for step in together) and _communicate(rest):
        raise CannotSplit


def _communicate(steps: Iterable[Step]) -> bool:
    return any(step.expression and step.expression.communicates for step in steps)
