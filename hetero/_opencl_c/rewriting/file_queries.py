"""Answers `__has_include` for a driver, which has none of the program's folders to look in."""

from collections.abc import Iterator

from hetero._opencl_c import libclang
from hetero._opencl_c.parse import MAIN_FILE, Unit
from hetero._opencl_c.rewriting import bindings
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.rewriting.tokens import Directive, Lexed, unspliced
from hetero._opencl_c.tree import Kind

Route = tuple[tuple[str, int], ...]
"""One reading of a file: where the directives that led to it start, outermost first."""

_QUERIES = ("__has_include", "__has_include_next")
_MACRO_USE = 502  # in CXCursorKind


def answers(unit: Unit) -> dict[Route, list[tuple[Directive, bool]]]:
    """The conditions that asked about a file, and whether they held."""
    asking = _asking_conditions(unit)
    if not asking:
        return {}
    skipped = bindings.skipped_ranges(unit.handle)
    found: dict[Route, dict[int, tuple[Directive, bool]]] = {}
    for route, path, base, offset in _macro_uses(unit):
        for directive in asking.get(path, ()):
            if directive.start <= offset < directive.end:
                next_line = base + directive.end + 1
                # What is skipped after an empty branch that was taken starts on the next line.
                held = not any(each.start < next_line < each.stop for each in skipped)
                found.setdefault(route, {})[directive.start] = (directive, held)
    return {route: list(each.values()) for route, each in found.items()}


def _asking_conditions(unit: Unit) -> dict[str, list[Directive]]:
    paths = {MAIN_FILE, *(inclusion.path for inclusion in unit.inclusions)}
    whole = unspliced("\n".join(map(unit.text_of, paths)).encode())
    if b"has_include" not in whole and b"##" not in whole:
        return {}
    files = {path: Lexed(unit, path) for path in paths}
    macros: dict[str, set[str]] = {}
    for file in files.values():
        for name, words in file.macros.items():
            macros.setdefault(name, set()).update(words)
    found: dict[str, list[Directive]] = {}
    for path, file in files.items():
        for directive in file.directives:
            is_condition = directive.begins("if") or directive.begins("elif")
            if is_condition and _can_ask(closure(directive.words, macros)):
                found.setdefault(path, []).append(directive)
    return found


def _can_ask(words: set[str]) -> bool:
    can_paste = "##" in words and any(map(_QUERIES[-1].startswith, words))
    return can_paste or not words.isdisjoint(_QUERIES)


def _macro_uses(unit: Unit) -> Iterator[tuple[Route, str, int, int]]:
    """(route, file, its first raw location, byte). Each reading has raw locations of its own."""
    routes: dict[int, Route | None] = {}
    entering: Route | None = None
    for node in unit.top_level:
        if node.kind in (_MACRO_USE, Kind.INCLUDE):
            start = node.bounds[0]
            path, offset = libclang.file_offset(start)
            base = start.raw - offset
            route = routes.setdefault(base, () if path == MAIN_FILE else entering)
            if route is not None and node.kind == Kind.INCLUDE:
                entering = (*route, (path, offset))
            elif route is not None:
                yield route, path, base, offset
