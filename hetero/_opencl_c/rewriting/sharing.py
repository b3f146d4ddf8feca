"""Keeps the memory that a group shares shared, though an optimiser sees only one work-item.

To LLVM a __local variable is one of C's statics. If its address goes nowhere, no barrier can change
it, and it may even become a private variable. The same holds behind a `restrict` parameter. And a
driver may give each group its own copy of only the launched kernel's variables, so that groups
race for those of a kernel that it calls.
"""

from collections.abc import Iterator

from hetero._opencl_c import libclang
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.divergence import MEETINGS
from hetero._opencl_c.rewriting.draft import Draft
from hetero._opencl_c.rewriting.flow import body_of
from hetero._opencl_c.rewriting.request import PREFIX, Rewrites
from hetero._opencl_c.tree import Kind, Node

_STORAGE = f"{PREFIX}storage"
_ALIGNMENT = 128  # that of the widest type, and so of a __local parameter


class Sharing:
    def __init__(self, describer: Describer, functions: list[Node], wanted: Rewrites) -> None:
        self.describer, self.functions = describer, functions
        self.declarations = {
            function.identity: found
            for function in functions
            if wanted.share_locals and (found := list(self._declarations(function)))
        }
        self.restricted = {
            function.identity: parameters
            for function in functions
            if wanted.share_restricted and (parameters := _restricted(describer, function))
        }
        self.has_edits = bool(self.declarations or self.restricted)
        self.reached: dict[int, list[int]] = {}
        if self.declarations:
            self.reached = {each.identity: describer.reachable(each) for each in functions}
        called = {identity for reached in self.reached.values() for identity in reached[1:]}
        if describer.errors.keys() & self.reached.keys():
            called = set()  # around an error clang drops statements, whose uses we would miss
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
        for statement in body_of(function).children:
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
            with draft.changing(function):
                self._expose_all(draft, function)
        self._hand_down(draft)

    def _expose_all(self, draft: Draft, function: Node) -> None:
        if parameters := self.restricted.get(function.identity):
            _expose(draft, draft.inside(function), [parameter.name for parameter in parameters])
        if function.identity not in self.moved:
            for statement, variables in self.declarations.get(function.identity, ()):
                _expose(draft, _end_of(draft, statement), [f"&{each.name}" for each in variables])

    def _hand_down(self, draft: Draft) -> None:
        carriers = [function for function in self.functions if self.parameter_bytes(function)]
        identities = {function.identity for function in carriers}
        with draft.changing(*carriers):
            for node in draft.unit.top_level:
                if node.kind == Kind.FUNCTION and node.identity in identities:
                    draft.append(node, f"__local char *{_STORAGE}", is_first=not node.parameters)
            for node in (node for function in carriers for node in function.walk()):
                if node.kind == Kind.CALL and node.target.identity in identities:
                    draft.append(node, _STORAGE, is_first=len(node.operands) == 1)
                elif node.kind == Kind.NAME and node.target.identity in self.offsets:
                    address = f"{_STORAGE} + {self.offsets[node.target.identity]}"
                    draft.wrap(draft.name(node), "(*(__typeof__(", f") *)({address}))")


def _restricted(describer: Describer, function: Node) -> list[Node]:
    """The `restrict` parameters through which other work-items can write between barriers."""
    found = [
        parameter
        for parameter in function.parameters
        if (declared := describer.types.of(parameter)).restrict
        and declared.element.space != "private"
        and not declared.element.const
        and parameter.name
    ]
    return found if found and describer.builtins_of(function) & MEETINGS else []


def _expose(draft: Draft, offset: int, addresses: list[str]) -> None:
    """Lets addresses escape, in a branch that is dropped once the group's size is known."""
    never = draft.define("int", "never", "return !get_local_size(0);")
    stores = "".join(f" {PREFIX}seen = (unsigned long){address};" for address in addresses)
    draft.insert(offset, f" if ({never}) {{ volatile unsigned long {PREFIX}seen;{stores} }}")


def _end_of(draft: Draft, declaration: Node) -> int:
    end = draft.offset(declaration.bounds[1])
    if draft.file.word(draft.file.index(end) - 1) != ";":
        draft.unfold_within(draft.offset(declaration.bounds[0]), end)
    return end
