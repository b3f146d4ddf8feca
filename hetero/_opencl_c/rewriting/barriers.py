"""Moves the barriers out of an uneven statement, into a loop that all work-items leave together.

    state = 0;
    round: the statement, which a work-item leaves at each barrier, with `state` saying at which
    if (state > 0) { barrier(...); goto round; }

The next round goes back to that place. It does so through the heads of the loops on the way, since
a jump into the middle of a loop crashes some drivers. `state` is volatile, or the optimiser would
put all this back as it was.
"""

from hetero._opencl_c.rewriting.divergence import BARRIERS, Uneven
from hetero._opencl_c.rewriting.draft import Draft, Impossible
from hetero._opencl_c.rewriting.flow import CHOICES, LOOPS, body_of, is_lazy, loop_parts
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.tree import Kind, Node

_STATE = f"{PREFIX}state"
_BACKWARD_GOTO = ("a backward goto beside a barrier", "use a loop")


def move_out(draft: Draft, uneven: Uneven) -> None:
    """If that cannot be done, a statement that may well be even stays as it is."""
    refused = [uneven.function] if uneven.is_plain else []
    with draft.changing(*refused):
        _Mover(draft, uneven).edit()


class _Mover:
    def __init__(self, draft: Draft, uneven: Uneven) -> None:
        self.draft, self.uneven = draft, uneven
        self.parents = {child: node for node in uneven.node.walk() for child in node.children}
        self.start, self.end = draft.statement(uneven.node)
        # A kernel's __local variables must stay in its outermost block.
        self.is_body = uneven.node is body_of(uneven.function)
        if self.is_body:
            self.start, self.end = draft.inside(uneven.function), self.end - 1
        draft.unfold_within(self.start, self.end)

    def _label(self, role: str, number: int = 0) -> str:
        return f"{PREFIX}{role}_{self.start}_{number}"

    def _refusal(self, node: Node, construct: str, cure: str) -> Impossible:
        return Impossible(
            f"{node.place}: this driver cannot run {construct}, since work-items may "
            f"go different ways at {self.uneven.node.place}: {cure}, or keep them together"
        )

    def edit(self) -> None:
        if self.uneven.node.kind == Kind.GOTO:
            raise self._refusal(self.uneven.node, *_BACKWARD_GOTO)
        if call := self.uneven.undecided:
            construct = f"{call.name}, which meets a barrier only on some calls"
            raise self._refusal(call, construct, "move the condition into the loop")
        # What a `return` calls runs after the loop.
        calls = [call for call in self.uneven.calls if not self._is_returned(call)]
        stops = list(dict.fromkeys(map(self._statement_of, calls)))
        exits = self._exits()
        if not stops or self.draft.folded:  # the punctuation may not be there yet
            return
        # For the start of each loop's body, and None for the outside: the next label by state.
        ways: dict[Node | None, dict[int, str]] = {}
        for state, stop in enumerate(stops, 1):
            label = self._label("resume", state)
            for inner in (node for node in self._outwards(stop) if node.kind in LOOPS):
                ways.setdefault(inner, {})[state] = label
                label = self._label("head", self.draft.statement(inner)[0])
            ways.setdefault(None, {})[state] = label
            if not _is_barrier(stop):
                ways[None][state + len(stops)] = self._label("resume", state + len(stops))
        leaving = {-state: self._label("leave", state) for state in range(1, len(exits) + 1)}
        fences = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
        barrier = self.draft.define("void", "barrier", f"barrier({fences});")
        again = self._label("round")
        before = f" volatile int {_STATE} = 0; {again}: {_dispatch(ways[None])} "
        after = f" {self._label('meet')}: if ({_STATE} > 0) {{ {barrier}; goto {again}; }}"
        after += f" {_dispatch(leaving)} "
        if not self.is_body:
            before, after = f"{{{before}", f"{after}}}"
        if self.uneven.node.kind in LOOPS:  # a pragma before it needs a loop to follow
            before, after = f"do {before}", f"{after} while (0);"
        self.draft.wrap((self.start, self.end), before, after)
        for node in self.uneven.node.walk():
            if node in ways:
                self._open(node, ways[node])
        for state, stop in enumerate(stops, 1):
            self._stop_at(stop, state, state + len(stops))
        for (state, label), jump in zip(leaving.items(), exits, strict=True):
            before = f"{{ {_STATE} = {state}; goto {self._label('meet')}; {label}: "
            self.draft.wrap(self.draft.statement(jump), before, " }")

    def _outwards(self, node: Node) -> list[Node]:
        found = []
        while node in self.parents:
            node = self.parents[node]
            found.append(node)
        return found

    def _is_returned(self, call: Node) -> bool:
        return any(node.kind == Kind.RETURN for node in self._outwards(call))

    def _statement_of(self, call: Node) -> Node:
        """The statement that makes a call whenever it runs, and does not branch on the result."""
        path = [call, *self._outwards(call)]
        at = next(
            index
            for index, node in enumerate(path[1:])
            if not node.is_expression and node.kind not in (Kind.VARIABLE, Kind.DECLARATIONS)
        )
        statement, holder = path[at : at + 2]
        if holder.kind in LOOPS:
            is_in_head = statement is not loop_parts(holder)[-1]
        else:
            is_in_head = holder.kind in CHOICES and statement is holder.children[0]
        is_optional = any(map(is_lazy, path[: at + 1]))
        is_nested = any(node.kind == Kind.STATEMENT_EXPRESSION for node in path)
        if is_in_head or is_optional or is_nested:
            construct = "a barrier inside an expression"
            raise self._refusal(call, construct, "make the call a statement of its own")
        return statement

    def _exits(self) -> list[Node]:
        """The jumps that lead further than to the statement's end."""
        found, ahead = [], {node.name for node in self.parents if node.kind == Kind.LABEL}
        inside = set(ahead)
        for node in self.uneven.node.walk():
            label = node.children[0].name if node.kind == Kind.GOTO else None
            if node.kind == Kind.LABEL:
                ahead.remove(node.name)
            elif node.kind == Kind.RETURN or (label and label not in inside):
                found.append(node)
            elif node.kind in (Kind.BREAK, Kind.CONTINUE):
                ends = (*LOOPS, Kind.SWITCH) if node.kind == Kind.BREAK else LOOPS
                if not any(outer.kind in ends for outer in self._outwards(node)):
                    found.append(node)
            elif label and label not in ahead:
                raise self._refusal(node, *_BACKWARD_GOTO)
        return found

    def _open(self, loop: Node, way: dict[int, str]) -> None:
        """Lets a work-item that resumes get into a loop's body, past its start and its test."""
        draft, file = self.draft, self.draft.file
        start, end = draft.statement(loop)
        _, test, _, body = loop_parts(loop)
        head = self._label("head", start)
        opening = file.index(start) + 1
        marks = [file.code[opening], *file.separators(opening)]
        if loop.kind == Kind.FOR:
            draft.wrap((start, end), "", " break; }")
            del marks[0]
            draft.insert(marks[0].start, f";;) {{ {head}: for (")
        else:
            draft.wrap((start, end), f"for (;;) {{ {head}: ", " break; }")  # a loop, for a pragma
        if test and loop.kind != Kind.DO:
            draft.wrap((marks[0].end, marks[1].start), f"{_STATE} || (", ")")
        draft.wrap(draft.statement(body), f"{{ {_dispatch(way)} ", " }")

    def _stop_at(self, statement: Node, state: int, calling: int) -> None:
        """A helper's barriers stay in it, so its call gets a round to itself, outside the loop."""
        span = self.draft.statement(statement)
        if _is_barrier(statement):
            self.draft.wrap(span, "{ if (0) ", f"{self._stop(state)} }}")
        elif statement.kind == Kind.DECLARATIONS:
            self.draft.wrap(span, self._stop(calling), self._stop(state))
        else:
            self.draft.wrap(span, f"{{ {self._stop(calling)}", f"{self._stop(state)} }}")

    def _stop(self, state: int) -> str:
        meet, resume = self._label("meet"), self._label("resume", state)
        return f" {_STATE} = {state}; goto {meet}; {resume}: {_STATE} = 0; "


def _is_barrier(statement: Node) -> bool:
    return statement.kind == Kind.CALL and statement.name in BARRIERS


def _dispatch(labels: dict[int, str]) -> str:
    return " ".join(f"if ({_STATE} == {state}) goto {label};" for state, label in labels.items())
