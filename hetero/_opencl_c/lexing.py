"""The files that a text names, by clang's own tokens, in every branch of its conditions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from hetero._opencl_c import libclang
from hetero._opencl_c.includes import unspliced
from hetero._opencl_c.parse import MAIN_FILE, run_clang

_HASHES = ("#", "%:", "??=")
_DIRECTIVES = ("include", "include_next", "import")
_QUERIES = ("__has_include", "__has_include_next")
_ABOUT_A_MACRO = ("defined", "define", "undef", "ifdef", "ifndef", "elifdef", "elifndef")
_LONGEST_NAME = 4096


class Name(NamedTuple):
    text: str
    is_quoted: bool


class Mentions(NamedTuple):
    included: list[Name]
    defined: list[Name]
    """The macros' values that could be a file's name."""
    is_computed: bool
    """Whether a macro supplies some name."""


@contextmanager
def _lexed(text: str, language: str) -> Iterator[tuple[int, bytes]]:
    """A unit, and the text that its tokens are in."""
    skipped = f"#if 0\n{text}\n\n#endif\n"  # so that no file is opened, and nothing is parsed
    dialect = ("-x", "cl", "-cl-no-stdinc") if language == "opencl" else ("-x", "c++", "-std=c++20")
    unit = run_clang("a header", {MAIN_FILE: skipped}, (*dialect, "-nostdinc", "-w"), 0)
    try:
        yield unit, skipped.encode()
    finally:
        libclang.dispose_unit(unit)


def words_of(text: str) -> list[str]:
    with _lexed(text, "opencl") as (unit, _):
        return [word for word, _ in libclang.tokens_of(unit)]


@lru_cache(64)
def mentions(text: str, language: str) -> Mentions:
    with _lexed(text, language) as lexed:
        return _search(*lexed)


def _search(unit: int, text: bytes) -> Mentions:
    spelled = ((unspliced(word), token) for word, token in libclang.tokens_of(unit))
    tokens = [(word, token) for word, token in spelled if not word.startswith(("//", "/*"))]
    words = [word for word, _ in tokens] + [""] * 3

    def name_at(index: int) -> Name | None:
        """Read from the text, since a file's name is not made of C's tokens."""
        closing = {'"': '"', "<": ">"}.get(words[index][:1])
        if closing is None:
            return None
        _, start = libclang.file_offset(libclang.token_location(unit, tokens[index][1]))
        line = unspliced(text[start : start + _LONGEST_NAME].decode(errors="ignore"))
        name, is_closed, _ = line.partition("\n")[0][1:].partition(closing)
        return Name(name, closing == '"') if is_closed else None

    included, defined = [], []
    for index, word in enumerate(words):
        if word in _HASHES and words[index + 1] in _DIRECTIVES:
            included.append(name_at(index + 2))
        elif word in _HASHES and words[index + 1] == "define":
            defined.append(name_at(index + 3))
        elif word in _QUERIES:
            before = words[index - 2] if words[index - 1] == "(" else words[index - 1]
            if before not in _ABOUT_A_MACRO:
                included.append(name_at(index + 2) if words[index + 1] == "(" else None)
    return Mentions([*filter(None, included)], [*filter(None, defined)], None in included)
