"""What can be reached in a graph of macros, declarations or values."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

Vertex = TypeVar("Vertex")


def closure(starts: Iterable[Vertex], *graphs: Mapping[Vertex, set[Vertex]]) -> set[Vertex]:
    """The starts, and all that the graphs' edges lead to from them."""
    found, pending = set(), list(starts)
    while pending:
        if (vertex := pending.pop()) not in found:
            found.add(vertex)
            for edges in graphs:
                pending += edges.get(vertex, ())
    return found
