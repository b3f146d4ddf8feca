"""Keeps __local variables shared by a group, and by that group only.

To LLVM such a variable is one of C's statics. If its address goes nowhere and a store comes before
every load, the optimiser makes it a private variable, since it sees no other work-item. And a
driver may give each group its own copy of only the launched kernel's variables, so that groups
race for those of a kernel that it calls.
"""

from collections.abc import Iterator

from hetero._opencl_c import libclang
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.draft import Draft
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.tree import Kind, Node

_STORAGE = f"{PREFIX}storage"
_ALIGNMENT = 128  # that of the widest type, and so of a __local parameter


class LocalVariables:
    def __init__(self, describer: Describer, functions: list[Node]) -> None:
        self.describer, self.functions = describer, functions
        self.declarations = {
            function.identity: found
            for function in functions
            if (found := list(self._declarations(function)))
        }
        self.reached: dict[int, list[int]] = {}
        if self.declarations:
            self.reached = {each.identity: describer.reachable(each) for each in functions}
        called = {identity for reached in self.reached.values() for identity in reached[1:]}
        # The variables of kernels that are called move to a parameter, which callers hand down.
        self.moved = [identity for identity in self.declarations if identity in called]
        self.offsets: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        for identity in self.moved:
            # Two kernels that one caller reaches must not overlap. Others may.
            together = [found for found in self.reached.values() if identity in found]
            end = max(self._ends.get(other, 0) for found in together for other in found)
            for _, variables in self.declarations[identity]:
                for variable in variables:
                    self.offsets[variable.identity] = start = end + -end % _ALIGNMENT
                    end = start + max(libclang.size_of(variable.clang_type), 1)
            self._ends[identity] = end

    def _declarations(self, function: Node) -> Iterator[tuple[Node, list[Node]]]:
        """Only a kernel's outermost block can have them."""
        for statement in function.children[-1].children if function.children else ():
            if statement.kind == Kind.DECLARATIONS:
                variables = [
                    node
                    for node in statement.children
                    if node.kind == Kind.VARIABLE and self.describer.types.of(node).space == "local"
                ]
                if variables:
                    yield statement, variables

    def parameter_bytes(self, function: Node) -> int:
        """The size of the parameter that a function gains, or 0."""
        reached = self.reached.get(function.identity, ())
        return max((self._ends.get(identity, 0) for identity in reached), default=0)

    def edit(self, draft: Draft) -> None:
        for function in self.functions:
            if function.identity not in self.moved:
                with draft.changing(function):
                    for statement, variables in self.declarations.get(function.identity, ()):
                        _expose(draft, statement, variables)
        carriers = [function for function in self.functions if self.parameter_bytes(function)]
        identities = {function.identity for function in carriers}
        with draft.changing(*carriers):
            for node in draft.unit.top_level:
                if node.kind == Kind.FUNCTION and node.identity in identities:
                    _append(draft, node, f"__local char *{_STORAGE}", is_first=not node.parameters)
            for node in (node for function in carriers for node in function.walk()):
                if node.kind == Kind.CALL and node.target.identity in identities:
                    _append(draft, node, _STORAGE, is_first=len(node.operands) == 1)
                elif node.kind == Kind.NAME and node.target.identity in self.offsets:
                    address = f"{_STORAGE} + {self.offsets[node.target.identity]}"
                    draft.wrap(draft.name(node), "(*(__typeof__(", f") *)({address}))")


def _expose(draft: Draft, statement: Node, variables: list[Node]) -> None:
    """Lets the addresses escape, in a branch that is dropped once the group's size is known."""
    start, end = map(draft.offset, statement.bounds)
    if draft.file.word(draft.file.index(end) - 1) != ";":
        draft.unfold_within(start, end)
    stores = "".join(f" {PREFIX}seen = &{variable.name};" for variable in variables)
    pointer = f"const volatile __local void *volatile {PREFIX}seen;"
    draft.insert(end, f" if (!get_local_size(0)) {{ {pointer}{stores} }}")


def _append(draft: Draft, node: Node, item: str, *, is_first: bool) -> None:
    """Adds a last parameter to a declaration, or a last argument to a call."""
    file = draft.file
    opening = file.index(draft.name(node)[1])
    while file.word(opening) == ")":
        opening += 1
    if file.word(opening) != "(":
        draft.unfold_at(file.code[opening].start)
        return
    closing = file.closing(opening).start
    if is_first:
        draft.blank(file.code[opening].end, closing)  # there may be a `void`
    draft.insert(closing, item if is_first else f", {item}")
