"""Reads every file that a program might include, before clang can stall on a bad one."""

import os
from collections.abc import Iterator, Sequence

from hetero._base.errors import HeteroError
from hetero._contract.source import Source
from hetero._opencl_c.includes import may_include, read_header
from hetero._opencl_c.lexing import mentions


def _own_texts(source: Source) -> tuple[str, str]:
    return "".join(f"#define {name} {value}\n" for name, value in source.defines), source.text


def quoted_names(source: Source) -> tuple[list[str], bool]:
    """The files that a program itself names in quotes, and whether a macro may name others."""
    found = [mentions(text, source.language) for text in _own_texts(source)]
    is_computed = any(each.is_computed for each in found)
    names = [name for each in found for name in each.included]
    if is_computed:
        names += [name for each in found for name in each.defined]
    return [name.text for name in names if name.is_quoted], is_computed


class Headers:
    """Conditions are ignored, since another device may take another branch.

    Each name is tried in every folder, and the compiler chooses. So a file in `unreadable` is an
    error only if it is included.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.seen = dict(source.headers)
        """What `Source.headers` holds."""
        self.texts: dict[str, str] = {}
        """What clang is given for each file."""
        self.unreadable: dict[str, HeteroError] = {}
        self._is_computed = False
        self._follow([])
        if self._is_computed:
            self.add_computed([])

    @property
    def is_exact(self) -> bool:
        """Whether `seen` holds all that a compiler can learn from the disk."""
        return not self._is_computed and not self.unreadable

    def add_computed(self, paths: Sequence[str]) -> None:
        """Adds files that macros have named, and those that their values might name."""
        self._is_computed = True
        self._follow([*self.texts, *paths])
        for path in paths:
            self.texts.setdefault(path, "")  # it has come or gone since clang or we looked

    def _follow(self, pending: list[str]) -> None:
        for start in _own_texts(self._source):
            pending += self._paths_in(start, None)
        tried, followed = set(), set()
        for path in pending:
            if path in tried:
                continue
            tried.add(path)
            text = self._read(path)
            # Guards are ignored too, so a cycle through `..` would spell ever longer paths.
            place = os.path.normpath(path), text and os.path.realpath(path)
            if text and place not in followed:
                followed.add(place)
                pending += self._paths_in(text, os.path.dirname(path))

    def _read(self, path: str) -> str | None:
        text: str | None
        try:
            text = self.seen[path] if path in self.seen else read_header(path)
        except HeteroError as error:
            self.unreadable[os.path.realpath(path)], text = error, ""
        else:
            self.seen[path] = text
        if text is not None:
            self.texts[path] = text
        return text

    def _paths_in(self, text: str, folder: str | None) -> Iterator[str]:
        if not self._is_computed and not may_include(text):
            return
        found = mentions(text, self._source.language)
        self._is_computed |= found.is_computed
        for name in found.included + (found.defined if self._is_computed else []):
            beside = [folder] if name.is_quoted and folder else []
            folders = [""] if os.path.isabs(name.text) else [*beside, *self._source.include_dirs]
            yield from (os.path.join(each, name.text) for each in folders)
