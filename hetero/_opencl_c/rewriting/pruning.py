"""Takes declarations out, since a driver would fail the whole program over one of them."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from hetero._opencl_c import libclang
from hetero._opencl_c.description import Describer, is_builtin
from hetero._opencl_c.parse import MAIN_FILE
from hetero._opencl_c.rewriting import bindings
from hetero._opencl_c.rewriting.draft import Draft, Span
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.rewriting.request import Rewrites
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import scalar

_DECLARATIONS = (Kind.FUNCTION, Kind.VARIABLE, Kind.TYPEDEF, Kind.STRUCT, Kind.UNION, Kind.ENUM)
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
_OPTIONAL_TYPES = (102, 120, 159, 160)  # CXTypeKind's block, pipe, queue_t and reserve_id_t


class Pruning:
    """`removed` has the identities of what goes, and `recursion` those of recursive functions."""

    def __init__(self, describer: Describer, wanted: Rewrites) -> None:
        self.describer, unit = describer, describer.unit
        read = {path for path, _ in unit.inclusions} | {MAIN_FILE}
        self.declarations = [
            node
            for node in unit.top_level
            if node.kind in _DECLARATIONS and libclang.file_offset(node.bounds[0])[0] in read
        ]
        self.recursion = dict(_recursive_calls(describer))
        self.lacking = {name for name, macro in _EXTENSIONS.items() if macro not in unit.macros}
        refused = {node.identity for node in self.declarations if describer.refusal_of(node)}
        unwanted = set()
        if wanted.portable_only or wanted.only is not None:
            unwanted = {node.identity for node in self.declarations if not self._is_portable(node)}
        if wanted.only is not None:
            unwanted |= {kernel.identity for kernel in unit.kernels}
            chosen = [kernel.identity for kernel in unit.kernels if kernel.name in wanted.only]
            unwanted -= closure(chosen, self._uses)
        self.removed = closure(refused | unwanted, self._users) if refused | unwanted else set()

    def _is_portable(self, declaration: Node) -> bool:
        if declaration.identity in self.describer.errors or declaration.identity in self.recursion:
            return False
        for node in declaration.walk():
            if node.kind == Kind.ASM or (node.kind == Kind.CALL and self._is_undefined(node)):
                return False
            has_type = node.kind != Kind.TYPE_NAME and node.kind < Kind.UNEXPOSED_STATEMENT
            if has_type and not self._has_portable_type(node):
                return False
        return True

    def _has_portable_type(self, node: Node) -> bool:
        used = self.describer.types.of(node)
        if used.form == "other":
            return libclang.canonical(node.clang_type).kind not in _OPTIONAL_TYPES
        # Any device can point to a half, and give that type a name.
        is_stored = used.form == "pointer" or node.kind == Kind.TYPEDEF
        is_free = is_stored and used.innermost == scalar("half")
        return used.innermost.name not in self.lacking or is_free or node.kind == Kind.FLOAT

    def _is_undefined(self, call: Node) -> bool:
        callee = call.target
        is_defined = callee.identity in self.describer.unit.functions
        return callee.kind != Kind.FUNCTION or not (is_defined or is_builtin(callee))

    @cached_property
    def _uses(self) -> dict[int, set[int]]:
        """The declarations that each one names, or holds as a typedef holds its struct."""
        owners = {
            inner.identity: node.identity
            for node in self.declarations
            for inner in (node, *(node.children if node.kind == Kind.ENUM else ()))
        }
        found: dict[int, set[int]] = {}
        for declaration in self.declarations:
            named = (
                node.target.identity
                for node in declaration.walk()
                if node.kind in (Kind.NAME, Kind.TYPE_NAME, *_DECLARATIONS)
            )
            used = {owners[identity] for identity in named if identity in owners}
            found.setdefault(declaration.identity, set()).update(used)
        return found

    @property
    def _users(self) -> dict[int, set[int]]:
        found: dict[int, set[int]] = {}
        for user, used in self._uses.items():
            for identity in used:
                found.setdefault(identity, set()).add(user)
        return found

    def edit(self, draft: Draft) -> None:
        if not self.removed:
            return
        stretches: list[tuple[Span, list[Node]]] = []
        for (start, end), node in sorted(self._spans(draft), key=lambda each: each[0]):
            if stretches and start < stretches[-1][0][1]:
                (start, earlier_end), nodes = stretches.pop()
                stretches.append(((start, max(end, earlier_end)), [*nodes, node]))
            else:
                stretches.append(((start, end), [node]))
        for span, nodes in stretches:
            going = [node for node in nodes if node.identity in self.removed]
            if len(going) == len(nodes):
                draft.blank(*span)
            elif going:
                draft.unfold_within(*span)

    def _spans(self, draft: Draft) -> Iterable[tuple[Span, Node]]:
        for node in self.declarations:
            start, end = (libclang.file_offset(bound)[1] for bound in node.bounds)
            if bindings.is_in_macro(node.bounds[1]):  # it ends in an argument of the use at `end`
                end = draft.file.closing(draft.file.index(end) + 1).end
            yield (start, end), node


def _recursive_calls(describer: Describer) -> Iterator[tuple[int, str]]:
    functions, reachable = describer.unit.functions, cache(describer.reachable)
    for identity, function in functions.items():
        for node in function.walk():
            callee = functions.get(node.target.identity) if node.kind == Kind.CALL else None
            if callee and identity in reachable(callee):
                yield identity, f"{node.place}: recursion, through {function.name}"
