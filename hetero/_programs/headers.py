"""How a program's headers travel with it to another process."""

import dataclasses
import os
import re
import tempfile
from functools import cache
from pathlib import Path

from hetero._base.errors import HeteroError
from hetero._contract.source import Source, read_source_file
from hetero._opencl_c.includes import Headers

HeaderTexts = tuple[tuple[str, str], ...]

_HEADER_IN_A_MACRO = re.compile(r'define\s+\w+\s+("[^"\n]+"|<[^>\n]+>)')


def headers_of(source: Source) -> HeaderTexts:
    """The path, as a compiler would spell it, and text of each header that might be included."""
    search = Headers(source.include_dirs)

    def named_in(text: str, folder: str | None) -> list[str]:
        computed = "".join(f"\ninclude {name}" for name in _HEADER_IN_A_MACRO.findall(text))
        return list(search.named_in(text + computed, folder))

    defines = "".join(f"\ndefine {name} {value}" for name, value in source.defines)
    pending = named_in(source.text + defines, None)
    texts = {}
    while pending:
        path = pending.pop()
        if os.path.normpath(path) not in texts and (text := _text_of(path)) is not None:
            texts[os.path.normpath(path)] = text
            pending += named_in(text + defines, os.path.dirname(path))
    return tuple(sorted(texts.items()))


def _text_of(path: str) -> str | None:
    """None for a file that cannot be read, which matters only if a build does include it."""
    try:
        return read_source_file(Path(path)) if os.path.isfile(path) else None
    except HeteroError:
        return None


def restore_source(source: Source, headers: HeaderTexts) -> Source:
    """The source as it is if its headers are here too; else with copies of them found first."""
    if all(_text_of(path) == text for path, text in headers):
        return source
    mirror = _mirror(headers)
    folders = [_inside(mirror, folder) for folder in source.include_dirs]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)  # an include may pass through it by `..`
    return dataclasses.replace(source, include_dirs=(*map(str, folders), *source.include_dirs))


@cache
def _mirror(headers: HeaderTexts) -> tempfile.TemporaryDirectory[str]:
    """Kept until the process ends, since a program may be built at any time."""
    mirror = tempfile.TemporaryDirectory(prefix="hetero-headers-")
    for path, text in headers:
        copy = _inside(mirror, path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text, encoding="utf-8")
    return mirror


def _inside(mirror: tempfile.TemporaryDirectory[str], path: str) -> Path:
    return Path(mirror.name, *Path(os.path.abspath(path)).parts[1:])
