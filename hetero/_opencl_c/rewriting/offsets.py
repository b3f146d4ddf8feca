"""Lets a kernel take each pointer as the start of a buffer and an offset in it.

The kernel itself adds the two, since a wrapper would make it a kernel that is called, whose __local
variables some drivers share between groups. The parameter is renamed, and a variable takes its
name: a `const` one could not be assigned to, and a body that only the driver sees fails to build.
"""

from collections import defaultdict

from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.draft import Draft
from hetero._opencl_c.rewriting.request import PREFIX, Rewrites
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, decayed


class Offsets:
    def __init__(
        self, describer: Describer, kernels: list[Node], functions: list[Node], wanted: Rewrites
    ) -> None:
        self._functions, self._as_integers = functions, wanted.offset_as_integers
        self._pointers = [
            (kernel, found)
            for kernel in kernels
            if wanted.offset_pointers and (found := _pointers(describer, kernel))
        ]
        self.has_edits = bool(self._pointers)

    def edit(self, draft: Draft) -> None:
        mentions = self._mentions(draft) if self.has_edits else {}
        for kernel, pointers in self._pointers:
            offsets = [f"unsigned long {PREFIX}offset_{index}" for index in range(len(pointers))]
            with draft.changing(kernel):
                for node in mentions[kernel.identity]:
                    # A caller's pointers have had their offsets added.
                    added = ["0"] * len(offsets) if node.kind == Kind.CALL else offsets
                    draft.append(node, ", ".join(added))
                for index, (parameter, pointee) in enumerate(pointers):
                    if parameter.name:
                        self._rebase(draft, kernel, parameter, pointee, index)

    def _rebase(self, draft: Draft, kernel: Node, parameter: Node, to: Type, index: int) -> None:
        base = f"{PREFIX}base_{index}"
        for start, end in {draft.name(node) for node in (parameter, *_uses(kernel, parameter))}:
            draft.insert(start, base)
            draft.blank(start, end)
        space = "__constant" if to.space == "constant" else "__global"
        is_integer = self._as_integers and to.form in ("record", "array")
        in_bytes = "unsigned long" if is_integer else f"{space} char *"
        address = f"({space} void *)(({in_bytes}){base} + {PREFIX}offset_{index})"
        draft.insert(draft.inside(kernel), f" __typeof__({base}) {parameter.name} = {address};")

    def _mentions(self, draft: Draft) -> dict[int, list[Node]]:
        """Each function's declarations and calls."""
        found = defaultdict(list)
        inner = (node for each in self._functions for node in each.walk() if node is not each)
        for node in (*draft.unit.top_level, *inner):
            if node.kind == Kind.FUNCTION:
                found[node.identity].append(node)
            elif node.kind == Kind.CALL:
                found[node.target.identity].append(node)
        return found


def _uses(kernel: Node, parameter: Node) -> list[Node]:
    """In the types of later parameters, as in `__typeof__(first) second`."""
    names = (node for each in kernel.parameters for node in each.walk() if node.kind == Kind.NAME)
    return [node for node in names if node.target.identity == parameter.identity]


def _pointers(describer: Describer, kernel: Node) -> list[tuple[Node, Type]]:
    """The parameters that take memory, each with what it points to."""
    typed = ((node, decayed(describer.types.of(node))) for node in kernel.parameters)
    return [
        (node, kind.element)
        for node, kind in typed
        if kind.form == "pointer" and kind.element.space != "local"
    ]
