"""Finds the headers for a snapshot. What clang says of them is kept in the disk cache."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from hetero import _opencl_c
from hetero._base.errors import HeteroError
from hetero._contract.source import Source
from hetero._opencl_c.includes import may_include, read_header
from hetero._programs import disk_cache
from hetero._programs.reuse import code_stamp, digest, texts_of
from hetero._programs.snapshot import Snapshot

_FORCED_INCLUDES = ("-include", "--pre-include", "-imacros", "-isystem", "-iquote", "@")


def completed(snapshot: Snapshot, macros: Mapping[str, str]) -> Snapshot:
    """With every header that a device with these macros includes, and those it had unchanged."""
    if snapshot.is_exact or not snapshot.is_on_disk():
        return snapshot
    source, is_exact = snapshot.source, True
    if any(map(may_include, texts_of(source))):
        if source.language == "opencl":
            source = _with_library_folders(source)
        elif not source.headers and not os.path.isabs(source.name):
            source = _with_working_folder(source)
        source, is_exact = _with_headers(source, macros)
    is_forced = any(option.startswith(_FORCED_INCLUDES) for option in source.options)
    return Snapshot(source, is_exact and not is_forced)


def _with_library_folders(source: Source) -> Source:
    """Programs written for PyOpenCL expect its headers. Finding the package does not import it."""
    folders = [Path(_opencl_c.__file__).with_name("include")]
    if (package := find_spec("pyopencl")) and package.origin:
        folders.append(Path(package.origin).with_name("cl"))
    return _with_folders(source, *source.include_dirs, *map(str, folders))


def _with_working_folder(source: Source) -> Source:
    """A string has no folder of its own, so C++ compilers look there for its names in quotes.

    In `include_dirs` it serves all other names too. So it is added only where it is needed, and
    comes first only where it must hide another file.
    """
    key = digest("quoted names", source, code_stamp("hetero"))
    if not (stored := disk_cache.load(key)):
        stored = json.dumps(_opencl_c.find_quoted_names(source)).encode()
        disk_cache.store(key, stored)
    names, has_others = json.loads(stored)
    nearby = [name for name in names if not os.path.isabs(name) and os.path.isfile(name)]
    folders = source.include_dirs
    if any(os.path.isfile(os.path.join(folder, name)) for folder in folders for name in nearby):
        return _with_folders(source, os.getcwd(), *folders)
    if nearby or has_others:
        with suppress(FileNotFoundError):  # it has been removed
            return _with_folders(source, *folders, os.getcwd())
    return source


def _with_folders(source: Source, *folders: str) -> Source:
    return replace(source, include_dirs=tuple(dict.fromkeys(folders)))


def _with_headers(source: Source, macros: Mapping[str, str]) -> tuple[Source, bool]:
    """The paths that clang looked at are kept, and serve for as long as each holds the same."""
    key = digest("headers", source, code_stamp("hetero"))
    if stored := disk_cache.load(key):
        paths, expected = json.loads(stored)
        with suppress(HeteroError):
            headers = tuple((path, read_header(path)) for path in paths)
            if digest(headers) == expected:
                return replace(source, headers=headers), True
    source, is_exact = _opencl_c.find_headers(source, macros)
    if is_exact:
        paths = [path for path, _ in source.headers]
        disk_cache.store(key, json.dumps([paths, digest(source.headers)]).encode())
    return source, is_exact
