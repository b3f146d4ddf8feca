"""The text that clang is given: the program with its defines, and its headers."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hetero._base.errors import BuildError, HeteroError
from hetero._contract.source import Source, read_source_file

_INCLUDE = re.compile(r'include\s*\(?\s*(?:"([^"\n]+)"|<([^>\n]+)>)')
_COMPUTED_INCLUDE = re.compile(r"#\s*include\s+\w")
_DEFINED_NAME = re.compile(r'define\s+\w+\s+(?:"([^"\n]+)"|<([^>\n]+)>)')
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?\*/|//.*""")


def quoted(text: str) -> str:
    """A C string literal. Question marks are escaped because OpenCL C has trigraphs."""
    escaped = re.sub(r'["\\?\x00-\x1f]', lambda match: f"\\{ord(match[0]):03o}", text)
    return '"' + escaped.encode(errors="replace").decode() + '"'


def line_directive(line: int, name: str) -> str:
    return f"#line {line} {quoted(name)}\n"


def preamble(source: Source) -> str:
    """The defines, ending so that the next line is the program's first."""
    lines = [line_directive(1, "<defines>")] if source.defines else []
    for name, value in source.defines:
        definition = f"{name} {value}".rstrip()
        if definition.endswith(("\\", "??/")) or "/*" in _STRING_OR_COMMENT.sub(" ", definition):
            raise BuildError(f"the define {name} ends in a backslash or an open comment: {value!r}")
        lines.append(f"#define {definition}\n")
    return "".join(lines) + line_directive(1, source.name)


@dataclass
class Headers:
    """Every file that a program might include, read before clang can stall on a bad one.

    The search ignores conditions and comments, so a file in `unreadable` is an error only if clang
    does include it.
    """

    include_dirs: tuple[str, ...]
    texts: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, HeteroError] = field(default_factory=dict)

    def add(self, paths: Iterable[str]) -> None:
        """Reads these files and all that they name."""
        pending = list(paths)
        while pending:
            path = pending.pop()
            real = os.path.realpath(path)
            if real in self.texts:
                continue
            self.texts[real] = ""
            try:
                if not os.path.isfile(path):
                    raise BuildError(f"{path} is not a regular file")
                self.texts[real] = read_source_file(Path(path))
            except HeteroError as error:
                self.unreadable[real] = error
            pending += self.named_in(self.texts[real], os.path.dirname(path))

    def named_in(self, text: str, folder: str | None = None) -> Iterator[str]:
        names = _INCLUDE.findall(text)
        if _COMPUTED_INCLUDE.search(text):
            names += _DEFINED_NAME.findall(text)
        for in_quotes, in_brackets in names:
            name = in_quotes or in_brackets
            beside = [folder] if in_quotes and folder else []
            directories = [""] if os.path.isabs(name) else [*beside, *self.include_dirs]
            for directory in directories:
                path = os.path.join(directory, name)
                if os.path.exists(path) and not os.path.isdir(path):
                    yield path
                    break


def find_headers(source: Source) -> Headers:
    headers = Headers(source.include_dirs)
    headers.add(headers.named_in(preamble(source) + source.text))
    return headers
