"""Limits on the nesting that clang parses with little stack, and that later steps recurse into."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from hetero._base.errors import BuildError
from hetero._opencl_c.lexing import words_of
from hetero._opencl_c.parse import HOW_TO_FLATTEN, Unit
from hetero._opencl_c.tree import Kind, Node

_DEEPEST_TREE = 4000
_DEEPEST_MACRO_CALL = 1500
_LONGEST_TYPE_CHAIN = 1000
_TYPED = (Kind.TYPEDEF, Kind.STRUCT, Kind.UNION, Kind.VARIABLE)
_STEPS = {"(": 1, ")": -1}


def check_text(name: str, text: str) -> None:
    """Before a parse, since nested calls of macros take memory by the square of their depth."""
    if text.count("(") <= _DEEPEST_MACRO_CALL:
        return
    characters = np.frombuffer(text.encode(), np.uint8)
    steps = (characters == ord("(")).astype(np.int8) - (characters == ord(")"))
    if np.cumsum(steps[steps != 0]).max() <= _DEEPEST_MACRO_CALL:
        return
    # Only now is it worth telling code from comments and strings.
    if max(accumulate(_STEPS.get(word, 0) for word in words_of(text))) > _DEEPEST_MACRO_CALL:
        raise _too_deep(name, _DEEPEST_MACRO_CALL)


def check_tree(unit: Unit) -> None:
    chains: dict[int, int] = {}
    for top in unit.top_level:
        for node in _walk(top) if top.kind == Kind.FUNCTION else [top]:
            if node.kind in _TYPED:
                length = 1 + max((chains.get(used, 0) for used in _types_in(node)), default=0)
                chains[node.identity] = length
                if length > _LONGEST_TYPE_CHAIN:
                    raise BuildError(
                        f"{node.place}: a type is nested too deeply, past the limit of "
                        f"{_LONGEST_TYPE_CHAIN} declarations that each build on the last"
                    )


def _walk(function: Node) -> Iterator[Node]:
    pending = [(function, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > _DEEPEST_TREE:
            raise _too_deep(f"{function.place}: {function.name}", _DEEPEST_TREE)
        yield node
        pending += [(child, depth + 1) for child in reversed(node.children)]


def _types_in(declaration: Node) -> Iterable[int]:
    """The declarations that its type names, by a tag, a typedef or `typeof`."""
    parts = declaration.children
    if declaration.kind == Kind.VARIABLE and declaration.initializer:
        parts = parts[:-1]
    nodes = (node for part in parts for node in part.walk())
    return (node.target.identity for node in nodes if node.kind in (Kind.TYPE_NAME, Kind.NAME))


def _too_deep(what: str, limit: int) -> BuildError:
    return BuildError(
        f"{what} is nested too deeply, past the limit of {limit} levels: {HOW_TO_FLATTEN}"
    )
