"""A program's text and headers, as its cache key, its compilers and its pickles all see them."""

import dataclasses
import os
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any

from hetero._base.errors import BuildError, HeteroError
from hetero._base.pickling import Reduced, reduced, restores
from hetero._contract.source import Source
from hetero._opencl_c.includes import line_directive, read_header


class Snapshot:
    """`is_exact` says that `source.headers` holds every path that a compiler can look at.

    It is false until the includes have been followed, and stays so if a macro names one.
    """

    def __init__(self, source: Source, is_exact: bool = False) -> None:
        self.source, self.is_exact = source, is_exact

    def __reduce__(self) -> Reduced:
        """A pickle carries the headers, since the process that reads it may lack their files."""
        return reduced("snapshot", dataclasses.asdict(self.source), self.is_exact)

    def left_open(self) -> "Snapshot":
        """With the headers that were found. Others may yet be, as on a machine that has them."""
        found = tuple(header for header in self.source.headers if header[1] is not None)
        return Snapshot(dataclasses.replace(self.source, headers=found))

    def is_on_disk(self) -> bool:
        try:
            return all(read_header(path) == text for path, text in self.source.headers)
        except HeteroError:
            return False

    def for_compiler(self) -> Source:
        """A source whose folders hold these headers, since compilers read the disk themselves."""
        return self.source if self.is_on_disk() else self.copied

    @cached_property
    def copied(self) -> Source:
        """The source with copies of its folders, which last as long as the snapshot."""
        import tempfile  # slow to import

        root, source = tempfile.mkdtemp(prefix="hetero-headers-"), self.source
        weakref.finalize(self, _remove, root, os.getpid())
        texts = {path: text for path, text in source.headers if text is not None}
        # An include may pass through an otherwise empty folder, by `..`.
        passed = {folder for path in texts for folder in Path(path).parents}
        for folder in {*passed, *map(Path, source.include_dirs)}:
            _inside(root, folder).mkdir(parents=True, exist_ok=True)
        by_place = {_inside(root, path): path for path in texts}
        for path, text in texts.items():
            if texts[other := by_place[_inside(root, path)]] != text:
                raise BuildError(
                    f"{path} and {other} differ only through a link, so they cannot be restored "
                    "now that the headers have changed or gone: include one by another path"
                )
            _inside(root, path).write_text(line_directive(1, path) + text, encoding="utf-8")
        copies = tuple(str(_inside(root, folder)) for folder in source.include_dirs)
        originals = () if self.is_exact else source.include_dirs
        # A header that is named by its absolute path leads to its copy, and so to its neighbours'.
        leads = {path: f'#include "{_inside(root, path)}"\n' for path in texts}
        headers = tuple((path, leads.get(path)) for path, _ in source.headers)
        return dataclasses.replace(source, include_dirs=copies + originals, headers=headers)


@restores("snapshot")
def _restore(source: dict[str, Any], is_exact: bool) -> Snapshot:
    return Snapshot(Source(**source), is_exact)


def _inside(root: str, path: str | Path) -> Path:
    return Path(root, *Path(os.path.abspath(path)).parts[1:])


def _remove(root: str, owner: int) -> None:
    import shutil  # already imported, by tempfile

    if os.getpid() == owner:  # a forked child shares its parent's copies
        shutil.rmtree(root, ignore_errors=True)
