"""Moves the barriers out of an uneven loop, into one around it that all work-items leave together.

    for (state = 0;;) {
        the loop, which a work-item leaves at each barrier, with `state` saying at which
        if (state <= 0) break;
        barrier(...);
    }

The next round goes back to that place. It does so through the heads of the loops on the way, since
a jump into the middle of a loop crashes some drivers. `state` is volatile, or the optimiser would
put all this back as it was.
"""

from hetero._opencl_c.rewriting.draft import Draft, Impossible
from hetero._opencl_c.rewriting.flow import LOOPS, loop_parts
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.rewriting.uneven_loops import BARRIERS, UnevenLoop
from hetero._opencl_c.tree import Kind, Node

_STATE = f"{PREFIX}state"


def move_out(draft: Draft, loop: UnevenLoop) -> None:
    with draft.changing(loop.function):
        _Mover(draft, loop).edit()


class _Mover:
    def __init__(self, draft: Draft, loop: UnevenLoop) -> None:
        self.draft, self.loop = draft, loop
        self.parents = {child: node for node in loop.node.walk() for child in node.children}
        self.start, self.end = draft.statement(loop.node)
        draft.unfold_within(self.start, self.end)

    def _label(self, role: str, number: int = 0) -> str:
        return f"{PREFIX}{role}_{self.start}_{number}"

    def _refusal(self, node: Node, construct: str, cure: str) -> Impossible:
        return Impossible(
            f"{node.place}: this driver cannot run {construct}, in a loop ({self.loop.node.place}) "
            f"that work-items may leave at different times: {cure}, or give them all as many passes"
        )

    def edit(self) -> None:
        if call := self.loop.undecided:
            construct = f"{call.name}, which meets a barrier only on some calls"
            raise self._refusal(call, construct, "move the condition into the loop")
        # What a `return` calls runs after the loop.
        calls = [call for call in self.loop.calls if not self._is_returned(call)]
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
        self.draft.wrap(
            (self.start, self.end),
            f"do {{ volatile int {_STATE} = 0; for (;;) {{ {_dispatch(ways[None])} ",
            f" {self._label('meet')}: if ({_STATE} <= 0) break; {barrier}; }}"
            f" {_dispatch(leaving)} }} while (0);",
        )
        for node in self.loop.node.walk():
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
            is_in_head = holder.kind in (Kind.IF, Kind.SWITCH) and statement is holder.children[0]
        is_optional = any(
            node.kind == Kind.CONDITIONAL
            or (node.kind == Kind.BINARY and node.operator in ("&&", "||"))
            for node in path[: at + 1]
        )
        is_nested = any(node.kind == Kind.STATEMENT_EXPRESSION for node in path)
        if is_in_head or is_optional or is_nested:
            construct = "a barrier inside an expression"
            raise self._refusal(call, construct, "make the call a statement of its own")
        return statement

    def _exits(self) -> list[Node]:
        """The jumps out of the loop other than `break`."""
        found, ahead = [], {node.name for node in self.parents if node.kind == Kind.LABEL}
        inside = set(ahead)
        for node in self.loop.node.walk():
            label = node.children[0].name if node.kind == Kind.GOTO else None
            if node.kind == Kind.LABEL:
                ahead.remove(node.name)
            elif node.kind == Kind.RETURN or (label and label not in inside):
                found.append(node)
            elif label and label not in ahead:
                raise self._refusal(node, "a backward goto beside a barrier", "use a loop")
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
            # A pragma before the loop needs a loop to follow it.
            draft.wrap((start, end), f"for (;;) {{ {head}: ", " break; }")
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
