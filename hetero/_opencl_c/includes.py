"""The text that clang is given: the program with its defines, and its headers."""

import os
import re
from pathlib import Path

from hetero._base.errors import BuildError
from hetero._contract.source import Source, read_source_file

_SPLICE = re.compile(r"(?:\\|\?\?/)[ \t]*\n")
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


def unspliced(text: str) -> str:
    """With each line that ends in a backslash joined to the next."""
    return _SPLICE.sub("", text)


def may_include(text: str) -> bool:
    """False only if no compiler could find a reason in this text to look for a file."""
    joined = unspliced(text)
    return "include" in joined or "import" in joined


def read_header(path: str) -> str | None:
    """None where a compiler would find nothing, and go on to the next folder."""
    if os.path.isfile(path):
        return read_source_file(Path(path))
    if os.path.exists(path) and not os.path.isdir(path):
        raise BuildError(f"{path} is not a regular file")
    return None
