"""Edits to a program that is one file. Its lines keep their numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hetero._opencl_c import internals, libclang
from hetero._opencl_c.libclang import Location
from hetero._opencl_c.parse import MAIN_FILE, Unit
from hetero._opencl_c.rewriting import bindings
from hetero._opencl_c.rewriting.flow import CHOICES, LABELS, body_of
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.rewriting.tokens import Lexed
from hetero._opencl_c.tree import Kind, Node

Span = tuple[int, int]

# These must stay the first thing in their block.
_FLOAT_PRAGMA = re.compile(r'(pragma\s+|")\s*(OPENCL\s+FP_CONTRACT|STDC|clang\s+fp)\b')


class Impossible(Exception):
    """An edit cannot be made. The text is a refusal, with the construct, file and line."""


class _Edit(NamedTuple):
    start: int
    order: tuple[int, int, int]
    end: int
    text: bytes


class Draft:
    """What a macro writes has no place in the text, and so cannot be edited.

    A first draft notes in `folded` where such macros are used, and is thrown away if there are any.
    The final one is made after they have been replaced by what they write.
    """

    def __init__(self, unit: Unit, *, is_final: bool) -> None:
        self.unit, self.is_final = unit, is_final
        first = bindings.location_in(unit.handle, MAIN_FILE, 0).raw
        raw = bindings.skipped_ranges(unit.handle)
        self.file = Lexed(unit, MAIN_FILE, [range(at.start - first, at.stop - first) for at in raw])
        self.folded: set[int] = set()
        self.refusals: dict[int, str] = {}
        self._edits: list[_Edit] = []
        self._helpers: dict[str, str] = {}

    def offset(self, where: Location) -> int:
        """The byte at which to edit a place in the tree."""
        offset = libclang.file_offset(where)[1]
        if bindings.is_in_macro(where):
            self.unfold_at(offset)
        return offset

    def unfold_at(self, offset: int) -> None:
        if self.is_final:
            place = libclang.place(bindings.location_in(self.unit.handle, MAIN_FILE, offset))
            name = self.file.word(self.file.index(offset))
            raise Impossible(
                f"{place}: what the macro {name} writes has to be changed for this driver, and "
                "cannot be: write it out"
            )
        self.folded.add(offset)

    def unfold_within(self, start: int, end: int) -> None:
        """For a stretch whose punctuation matters, which the tree cannot trace to macros."""
        if not self.is_final:
            tokens = self.file.between(start, max(end, start + 1))
            self.folded.update(token.start for token in tokens if token.text in self.file.macros)

    def name(self, node: Node) -> Span:
        """Where a declaration or a use has its name."""
        token = self.file.code[self.file.index(self.offset(libclang.location(node.cursor)))]
        return token.start, token.end

    def inside(self, function: Node) -> int:
        """The first place in a function's body where code may go."""
        body = body_of(function)
        start = self.file.code[self.file.index(self.offset(body.bounds[0]))].end
        first = body.children[0].bounds[0] if body.children else body.bounds[1]
        if not self._has_float_pragma(start, libclang.file_offset(first)[1]):
            return start
        return self._make_room_at(self.offset(first)) if body.children else self.offset(first) - 1

    def _make_room_at(self, offset: int) -> int:
        """A loop may begin with `#pragma`, whose line takes no other code until it is `_Pragma`."""
        for each in self.file.directives:
            if each.start <= offset < each.end:
                text = " ".join(each.words[1:]).replace("\\", "\\\\").replace('"', '\\"')
                lines = "\n" * self.file.text.count(b"\n", each.start, each.end)
                edit = _Edit(each.start, (2, 0, 0), each.end, f'_Pragma("{text}"){lines}'.encode())
                if edit not in self._edits:
                    self._edits.append(edit)
                return each.start
        return offset

    def _has_float_pragma(self, start: int, end: int) -> bool:
        """As a directive, or as the string of a `_Pragma`, which a macro may write."""
        words = closure((token.text for token in self.file.between(start, end)), self.file.macros)
        return any(map(_FLOAT_PRAGMA.search, [self.file.text[start:end].decode(), *words]))

    def statement(self, node: Node) -> Span:
        """With the semicolon, which clang leaves out of most."""
        start, end = map(self.offset, node.bounds)
        if not _lacks_semicolon(node):
            return start, end
        last = self.file.next_semicolon(end)
        # A macro may write it, or one that writes nothing may come first.
        if self.file.word(self.file.index(end)) != ";":
            self.unfold_within(start, last.end)
            if not self.folded:
                self.unfold_at(self.file.between(end, last.end)[0].start)
        return start, last.end

    def wrap(self, span: Span, before: str, after: str) -> None:
        """Of two wrappings of one span, the later goes inside."""
        start, end = span
        count = len(self._edits)
        self._edits.append(_Edit(start, (1, -end, count), start, before.encode()))
        self._edits.append(_Edit(end, (0, -start, -count), end, after.encode()))

    def insert(self, offset: int, text: str) -> None:
        self._edits.append(_Edit(offset, (0, -offset, len(self._edits)), offset, text.encode()))

    def append(self, node: Node, item: str, *, is_first: bool = False) -> None:
        """Adds a last parameter to a declaration, or a last argument to a call."""
        file = self.file
        opening = file.index(self.name(node)[1])
        while file.word(opening) == ")":
            opening += 1
        if file.word(opening) != "(":
            self.unfold_at(file.code[opening].start)
            return
        closing = file.closing(opening).start
        if is_first:
            self.blank(file.code[opening].end, closing)  # there may be a `void`
        self.insert(closing, item if is_first else f", {item}")

    def blank(self, start: int, end: int) -> None:
        self._edits.append(_Edit(start, (2, 0, 0), end, self.file.blanked(start, end)))

    def define(self, result: str, name: str, body: str) -> str:
        """The call of a function put before the program, whose names may hide the built-ins."""
        self._helpers[name] = f"{result} {PREFIX}{name}(void) {{ {body} }}\n"
        return f"{PREFIX}{name}()"

    @contextmanager
    def changing(self, *functions: Node) -> Iterator[None]:
        """Makes all of a block's edits, or else none, and refuses the functions."""
        count = len(self._edits)
        try:
            yield
        except Impossible as reason:
            del self._edits[count:]
            self.refusals.update((function.identity, str(reason)) for function in functions)

    def text(self) -> str:
        pieces, done = [helper.encode() for helper in self._helpers.values()], 0
        for start, _, end, new in sorted(self._edits):
            pieces += [self.file.text[done:start], new]
            done = end
        return b"".join([*pieces, self.file.text[done:]]).decode()


def _lacks_semicolon(node: Node) -> bool:
    while node.kind in (*CHOICES, *LABELS, Kind.FOR, Kind.WHILE) or internals.is_attributed(node):
        node = node.children[-1]
    return node.kind not in (Kind.BLOCK, Kind.DECLARATIONS, Kind.EMPTY)
