"""A program and its headers as one text."""

from collections.abc import Iterator
from functools import cache

from hetero._opencl_c import libclang
from hetero._opencl_c.includes import line_directive
from hetero._opencl_c.parse import MAIN_FILE, Unit
from hetero._opencl_c.rewriting import file_queries
from hetero._opencl_c.rewriting.file_queries import Route
from hetero._opencl_c.rewriting.tokens import Lexed, spaces_for
from hetero._opencl_c.tree import Kind

# Compilers warn about these outside a header.
_HEADER_PRAGMAS = (("once",), ("GCC", "system_header"), ("clang", "system_header"))

_Replacement = tuple[int, int, bytes]


def flatten(unit: Unit) -> str:
    return _Flattener(unit).inline(MAIN_FILE, ()).decode()


class _Flattener:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.answers = file_queries.answers(unit)
        self.header_pragmas = cache(self._header_pragmas)
        # The directives that clang obeyed, also those that a guard made it skip.
        self.includes: dict[str, dict[tuple[int, int], libclang.Place]] = {}
        for node in unit.top_level:
            if node.kind == Kind.INCLUDE:
                start, end = node.bounds
                (path, first), (_, last) = libclang.file_offset(start), libclang.file_offset(end)
                self.includes.setdefault(path, {})[first, last] = libclang.place(end)
        self.entered = {
            tuple((file, self._include_at(file, offset)) for file, offset in route): path
            for path, route in unit.inclusions
        }

    def _include_at(self, path: str, offset: int) -> int:
        return max(start for start, _ in self.includes[path] if start <= offset)

    def inline(self, path: str, route: Route) -> bytes:
        text = self.unit.text_of(path).encode()
        changes = [*self.header_pragmas(path), *self._answers(text, route)]
        pieces, done = [], 0
        for start, end, new in sorted([*changes, *self._headers(path, route)]):
            pieces += [text[done:start], new]
            done = end
        return b"".join([*pieces, text[done:]])

    def _headers(self, path: str, route: Route) -> Iterator[_Replacement]:
        for (start, end), place in self.includes.get(path, {}).items():
            inner, text = (*route, (path, start)), b""
            if header := self.entered.get(inner):
                text = b"\n" + line_directive(1, header).encode() + self.inline(header, inner)
            # Two line feeds, in case the last line ends in a backslash.
            yield start, end, text + b"\n\n" + line_directive(place.line, place.file).encode()

    def _answers(self, text: bytes, route: Route) -> Iterator[_Replacement]:
        for directive, held in self.answers.get(route, ()):
            start = directive.tokens[1].end
            lines = text.count(b"\n", start, directive.end)
            yield start, directive.end, b" %d" % held + b"\n" * lines

    def _header_pragmas(self, path: str) -> list[_Replacement]:
        if not any(words[-1] in self.unit.text_of(path) for words in _HEADER_PRAGMAS):
            return []
        file = Lexed(self.unit, path)
        return [
            (directive.start, directive.end, spaces_for(file.text[directive.start : directive.end]))
            for directive in file.directives
            if any(directive.begins("pragma", *words) for words in _HEADER_PRAGMAS)
        ]
