"""Keeps apart the branches around a barrier that a whole group may go by.

PoCL copies the code after such a barrier once for each way into it. Where a branch that parts the
work-items leads straight there, they all follow the first. `Rewrites.join` is a place that no
optimiser removes or copies, so with one after each branch, the ways have joined beforehand.
A barrier is no such place, since those at the ends of two branches may be merged.
PoCL 5 and 6 crash if two barriers lead straight to one join, so one in a branch gets its own.
A jump can go by that place, so `divergence` takes those that part the work-items for uneven.
"""

from collections.abc import Iterator

from hetero._opencl_c import internals
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.divergence import MEETINGS, may_branch
from hetero._opencl_c.rewriting.draft import Draft
from hetero._opencl_c.rewriting.flow import CHOICES, LABELS, LOOPS, body_of, is_lazy, loop_parts
from hetero._opencl_c.tree import Kind, Node


class Joins:
    def __init__(self, describer: Describer, functions: list[Node]) -> None:
        meeting = [each for each in functions if describer.builtins_of(each) & MEETINGS]
        self._meeting = {function.identity for function in meeting}
        optional = {each.identity for each in meeting if self._can_go_by(each)}
        reaches = (describer.reachable(function) for function in meeting)
        related = {each for reach in reaches if not optional.isdisjoint(reach) for each in reach}
        self._statements = [
            (function, *found)
            for function in meeting
            if function.identity in related and function.identity not in describer.errors
            for found in self._needing_joins(body_of(function))
        ]
        self.has_edits = bool(self._statements)

    def edit(self, draft: Draft, join: str) -> None:
        for function, statement, is_in_block in self._statements:
            with draft.changing(function):
                around = ("", f" {join}") if is_in_block else ("{ ", f" {join} }}")
                if statement.kind == Kind.RETURN:  # or like stores on two ways out become one
                    around = f"{{ {join} ", " }"
                draft.wrap(draft.statement(statement), *around)

    def _meets(self, node: Node) -> bool:
        return any(
            call.name in MEETINGS or call.target.identity in self._meeting for call in _calls(node)
        )

    def _can_go_by(self, function: Node) -> bool:
        """Whether a choice, a loop or a jump may skip a barrier."""
        last = body_of(function).children[-1]
        return any(
            (node.kind in (Kind.GOTO, Kind.RETURN) and node is not last)
            or ((node.kind in (*CHOICES, *LOOPS) or is_lazy(node)) and self._meets(node))
            for node in function.walk()
        )

    def _needing_joins(self, body: Node) -> Iterator[tuple[Node, bool]]:
        """Each with whether it stands in a block. A loop with no barrier gets none inside."""
        choices = (node for node in body.walk() if node.kind in CHOICES)
        in_choices = {each for choice in choices for each in choice.walk()}
        pending = [(body, False)]
        while pending:
            node, is_in_block = pending.pop()
            if has_pragma := internals.is_attributed(node):  # which a brace must not follow
                node = node.children[-1]
            if node.kind == Kind.BLOCK:
                pending += ((child, True) for child in node.children)
            elif node.kind in LABELS:
                pending.append((node.children[-1], is_in_block))
            elif node.kind in CHOICES:
                pending += ((child, False) for child in node.children[1:])
            elif node.kind in LOOPS and self._meets(node):
                pending.append((loop_parts(node)[-1], False))
            elif node.kind == Kind.STATEMENT_EXPRESSION and self._meets(node):
                pending += ((child, True) for child in node.children[0].children)
            meets_in_choice = node in in_choices and node.is_expression and self._meets(node)
            if (_branches(node) or meets_in_choice) and (is_in_block or not has_pragma):
                yield node, is_in_block


def _branches(statement: Node) -> bool:
    if statement.is_expression or statement.kind == Kind.DECLARATIONS:
        return may_branch(statement)
    return statement.kind in (*CHOICES, *LOOPS, Kind.RETURN)


def _calls(node: Node) -> Iterator[Node]:
    return (each for each in node.walk() if each.kind == Kind.CALL)
