"""A file as clang's lexer divides it, for the punctuation and directives that the tree lacks."""

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hetero._opencl_c.parse import Unit
from hetero._opencl_c.rewriting import bindings

_SPACES = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_SPLICE = re.compile(rb"(?:\\|\?\?/)[ \t]*\n")
_HASHES = ("#", "%:", "??=")


class Token(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Directive:
    """`tokens` begin with the hash sign. `end` is where the line ends, after any comment."""

    tokens: list[Token]
    end: int

    @property
    def start(self) -> int:
        return self.tokens[0].start

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens[1:]]

    def begins(self, *words: str) -> bool:
        return tuple(token.text for token in self.tokens[1 : len(words) + 1]) == words

    @property
    def outlasts_code(self) -> bool:
        """Whether it must stay when the code around it goes. A loop's pragma must not."""
        lasting = (("push_macro",), ("pop_macro",), ("OPENCL", "EXTENSION"))
        return not self.begins("pragma") or any(self.begins("pragma", *each) for each in lasting)


def unspliced(text: bytes) -> bytes:
    return _SPLICE.sub(b"", text) if b"\n" in text else text


def spaces_for(text: bytes) -> bytes:
    """As long as the text, and with as many lines."""
    return text.translate(_SPACES)


def _lines(unit: Unit, path: str, text: bytes) -> Iterator[tuple[list[Token], int]]:
    """The tokens of each line that has some, and its end. Splices and comments join lines."""
    line: list[Token] = []
    done = 0
    for start, end, is_comment in bindings.raw_tokens(unit.handle, path, len(text)):
        if line and b"\n" in unspliced(gap := text[done:start]):
            yield line, done + _SPLICE.sub(lambda at: b" " * len(at[0]), gap).index(b"\n")
            line = []
        if not is_comment:
            line.append(Token(start, end, unspliced(text[start:end]).decode(errors="replace")))
        done = end
    if line:
        yield line, done


class Lexed:
    """`code` has the tokens outside directives, less any in the `skipped` ranges of offsets."""

    def __init__(self, unit: Unit, path: str, skipped: Sequence[range] = ()) -> None:
        self.text = text = unit.text_of(path).encode()
        self.code: list[Token] = []
        self.directives: list[Directive] = []
        for line, end in _lines(unit, path, text):
            if line[0].text in _HASHES:
                self.directives.append(Directive(line, end))
            elif not any(line[0].start in each for each in skipped):
                self.code += line

    @cached_property
    def macros(self) -> dict[str, set[str]]:
        """The tokens in all the definitions of each macro."""
        found: dict[str, set[str]] = {}
        for directive in self.directives:
            if directive.begins("define") and len(words := directive.words) > 1:
                found.setdefault(words[1], set()).update(words[2:])
        return found

    def index(self, offset: int) -> int:
        """That of the first token of code from an offset on."""
        return bisect.bisect_left(self.code, (offset,))

    def word(self, index: int) -> str:
        return self.code[index].text if 0 <= index < len(self.code) else ""

    def between(self, start: int, end: int) -> list[Token]:
        return self.code[self.index(start) : self.index(end)]

    def next_semicolon(self, offset: int) -> Token:
        """Or the file's last token, if there is none."""
        ahead = (self.code[index] for index in range(self.index(offset), len(self.code)))
        return next((token for token in ahead if token.text == ";"), self.code[-1])

    def separators(self, opening: int) -> Iterator[Token]:
        """The semicolons directly inside a parenthesis, and then its end."""
        depth = 0
        for index in range(opening, len(self.code)):
            token = self.code[index]
            depth += (token.text in ("(", "{")) - (token.text in (")", "}"))
            if depth == 0 or (depth == 1 and token.text == ";"):
                yield token
            if depth == 0:
                return

    def closing(self, opening: int) -> Token:
        """The end of a parenthesis, or of the file if it has none."""
        found = [token for token in self.separators(opening) if token.text != ";"]
        return found[0] if found else self.code[-1]

    def blanked(self, start: int, end: int) -> bytes:
        """A stretch without its code. It keeps its lines, and the directives that others need."""
        blank = bytearray(spaces_for(self.text[start:end]))
        first = bisect.bisect_left(self.directives, start, key=lambda each: each.start)
        last = bisect.bisect_left(self.directives, end, key=lambda each: each.start)
        for directive in self.directives[first:last]:
            if directive.outlasts_code:
                kept = self.text[directive.start : directive.end]
                blank[directive.start - start : directive.end - start] = kept
        return bytes(blank)
