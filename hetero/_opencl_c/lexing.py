"""The files that a text names, by clang's own tokens, in every branch of its conditions."""

import hashlib
from typing import NamedTuple

from hetero._opencl_c import libclang
from hetero._opencl_c.includes import unspliced
from hetero._opencl_c.parse import MAIN_FILE, run_clang
from hetero._opencl_c.rewriting.bindings import raw_tokens

_HASHES = ("#", "%:", "??=")
_DIRECTIVES = ("include", "include_next", "import")
_QUERIES = ("__has_include", "__has_include_next")
_ABOUT_A_MACRO = ("defined", "define", "undef", "ifdef", "ifndef", "elifdef", "elifndef")
_LONGEST_NAME = 4096
_REMEMBERED_TEXTS = 4096  # one header of a C++ library leads to a thousand others


class Name(NamedTuple):
    text: str
    is_quoted: bool


class Mentions(NamedTuple):
    included: list[Name]
    defined: list[Name]
    """The macros' values that could be a file's name."""
    is_computed: bool
    """Whether a macro supplies some name."""


_remembered: dict[tuple[bytes, str], Mentions] = {}


def _tokens(text: str, language: str) -> tuple[bytes, list[tuple[int, int]]]:
    """A text that holds this one, and where its tokens start and end. Comments are left out."""
    skipped = f"#if 0\n{text}\n\n#endif\n"  # so that no file is opened, and nothing is parsed
    dialect = ("-x", "cl", "-cl-no-stdinc") if language == "opencl" else ("-x", "c++", "-std=c++20")
    unit = run_clang("a header", {MAIN_FILE: skipped}, (*dialect, "-nostdinc", "-w"), 0)
    try:
        encoded = skipped.encode()
        tokens = raw_tokens(unit, MAIN_FILE, len(encoded))
        return encoded, [(start, end) for start, end, is_comment in tokens if not is_comment]
    finally:
        libclang.dispose_unit(unit)


def _words(text: bytes, spans: list[tuple[int, int]]) -> list[str]:
    words = (text[start:end].decode(errors="replace") for start, end in spans)
    return [unspliced(word) if "\n" in word else word for word in words]


def words_of(text: str) -> list[str]:
    return _words(*_tokens(text, "opencl"))


def mentions(text: str, language: str) -> Mentions:
    key = hashlib.sha256(text.encode()).digest(), language
    if key not in _remembered:
        if len(_remembered) >= _REMEMBERED_TEXTS:
            _remembered.clear()
        _remembered[key] = _search(*_tokens(text, language))
    return _remembered[key]


def _search(text: bytes, spans: list[tuple[int, int]]) -> Mentions:
    words = _words(text, spans) + [""] * 3

    def name_at(index: int) -> Name | None:
        """Read from the text, since a file's name is not made of C's tokens."""
        closing = {'"': '"', "<": ">"}.get(words[index][:1])
        if closing is None:
            return None
        start, _ = spans[index]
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
