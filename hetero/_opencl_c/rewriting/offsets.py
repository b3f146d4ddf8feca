"""Lets a kernel take each pointer as the start of a buffer and an offset in it.

The kernel itself adds the two, since a wrapper would make it a kernel that is called, whose __local
variables some drivers share between groups. The parameter is renamed, and a variable takes its
name: a `const` one could not be assigned to, and a body that only the driver sees fails to build.
"""

from collections import defaultdict

from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.draft import Draft
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import decayed


class Offsets:
    def __init__(self, describer: Describer, kernels: list[Node], functions: list[Node]) -> None:
        self._functions = functions
        self._pointers = [
            (kernel, found) for kernel in kernels if (found := _pointers(describer, kernel))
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
                for index, (parameter, space) in enumerate(pointers):
                    if parameter.name:
                        _rebase(draft, kernel, parameter, space, index)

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


def _pointers(describer: Describer, kernel: Node) -> list[tuple[Node, str]]:
    """The parameters that take memory, each with its address space."""
    typed = ((node, decayed(describer.types.of(node))) for node in kernel.parameters)
    return [
        (node, "constant" if kind.element.space == "constant" else "global")
        for node, kind in typed
        if kind.form == "pointer" and kind.element.space != "local"
    ]


def _rebase(draft: Draft, kernel: Node, parameter: Node, space: str, index: int) -> None:
    base, (start, end) = f"{PREFIX}base_{index}", draft.name(parameter)
    draft.insert(start, base)
    draft.blank(start, end)
    address = f"(__{space} void *)((__{space} char *){base} + {PREFIX}offset_{index})"
    draft.insert(draft.inside(kernel), f" __typeof__({base}) {parameter.name} = {address};")
