"""Loops that only read, which are first tried with checks that need no branch.

A branch at each access keeps a GPU from overlapping them. So the trial only notes that one was in
doubt. If so, the variables are put back, and the loop runs again with the checks that report.
"""

import re
from collections.abc import Iterable

from hetero._opencl_c.cpp.functions import braced, hinted
from hetero._opencl_c.rewriting.flow import LABELS, LOOPS
from hetero._opencl_c.tree import Kind, Node

_JUMPS = (Kind.RETURN, Kind.GOTO, *LABELS)
_PLAIN_LOAD = re.compile(r"check::load<(0|check::is_atomic)>\(item,")
# But for printf, all that has an effect outside the function's own variables goes through `item`.
_EFFECT = re.compile(r"\bitem\b(?!\.goes_on\(\))")


def can_be_tried(inner: list[Node], lines: list[str]) -> bool:
    rest, loads = _PLAIN_LOAD.subn("", "\n".join(lines))
    prints = any(node.kind == Kind.NAME and node.name == "printf" for node in inner)
    is_flat = not any(node.kind in (*LOOPS, *_JUMPS) for node in inner)
    return loads > 0 and is_flat and not prints and not _EFFECT.search(rest)


def tried_first(lines: list[str], hint: str, variables: Iterable[str]) -> list[str]:
    """`variables` are those that outlast the loop, and that it may change."""
    names = sorted(variables)
    # Unrolled, it would share its comparisons with the trial, which would have to keep them all.
    again = [
        *(f"{name} = before_{name};" for name in names),
        *hinted("HETERO_UNROLL(unroll 1)", lines),
    ]
    return braced(
        "",
        [
            *(f"const auto before_{name} = {name};" for name in names),
            "check::trial trial;",
            *braced("", ["check::trial &item = trial;", *hinted(hint, lines)]),
            "item.turns += trial.turns;",
            *braced("if (trial.is_in_doubt)", again),
        ],
    )
