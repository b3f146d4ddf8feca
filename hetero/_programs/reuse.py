"""Headers, descriptions and binaries of a source, from the disk cache where it has them."""

import dataclasses
import hashlib
import io
import json
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

from hetero import _opencl_c
from hetero._base.errors import HeteroError
from hetero._contract import signature
from hetero._contract.signature import Interface
from hetero._contract.source import Source
from hetero._opencl_c.includes import may_include, read_header, unspliced
from hetero._programs import disk_cache
from hetero._programs.snapshot import Snapshot

Result = TypeVar("Result")

_CLOCK_MACROS = ("__DATE__", "__TIME__", "__TIMESTAMP__")
_FORCED_INCLUDES = ("-include", "--pre-include", "-imacros", "-isystem", "-iquote", "@")


def completed(snapshot: Snapshot, macros: Mapping[str, str]) -> Snapshot:
    """With every header that a device with these macros includes, and those it had unchanged."""
    if snapshot.is_exact or not snapshot.is_on_disk():
        return snapshot
    source, is_exact = snapshot.source, True
    if any(map(may_include, _texts(source))):
        source, is_exact = _searched(source, macros)
    is_forced = any(option.startswith(_FORCED_INCLUDES) for option in source.options)
    return Snapshot(source, is_exact and not is_forced)


def _searched(source: Source, macros: Mapping[str, str]) -> tuple[Source, bool]:
    """With its headers, and with the folders that its language searches without being told."""
    if source.language == "opencl":
        return _with_headers(_with_pyopencls_folder(source), macros)
    if not source.headers and not os.path.isabs(source.name):
        # A string has no folder, so C++ compilers take the working one. It is kept only if it
        # matters, or each folder that a script is run from would need a build of its own.
        with suppress(FileNotFoundError):
            here = os.getcwd()
            nearby = dataclasses.replace(source, include_dirs=(here, *source.include_dirs))
            nearby, is_exact = _with_headers(nearby, macros)
            found = (path for path, text in nearby.headers if text is not None)
            if not is_exact or any(path.startswith(here) for path in found):
                return nearby, is_exact
    return _with_headers(source, macros)


def _with_pyopencls_folder(source: Source) -> Source:
    """Programs written for PyOpenCL expect its headers. Finding the package does not import it."""
    package = find_spec("pyopencl")
    if package is None or package.origin is None:
        return source
    folders = (*source.include_dirs, str(Path(package.origin).with_name("cl")))
    return dataclasses.replace(source, include_dirs=tuple(dict.fromkeys(folders)))


def _with_headers(source: Source, macros: Mapping[str, str]) -> tuple[Source, bool]:
    """The paths that clang looked at are kept, and serve for as long as each holds the same."""
    key = _digest("headers", source, _code_stamp("hetero"))
    if stored := disk_cache.load(key):
        paths, digest = json.loads(stored)
        with suppress(HeteroError):
            headers = tuple((path, read_header(path)) for path in paths)
            if _digest(headers) == digest:
                return dataclasses.replace(source, headers=headers), True
    source, is_exact = _opencl_c.find_headers(source, macros)
    if is_exact:
        paths = [path for path, _ in source.headers]
        disk_cache.store(key, json.dumps([paths, _digest(source.headers)]).encode())
    return source, is_exact


def reuse_or_make(
    snapshot: Snapshot,
    maker: object,
    identity: object,
    make: Callable[[Source], bytes],
    use: Callable[[Source, bytes], Result],
) -> Result:
    """`use(source, make(source))`, skipping `make` if it has run before on the same input.

    `maker` is the object whose package does the work, and `identity` all else that matters.
    """
    key, source = _key(snapshot, maker, identity), snapshot.for_compiler()
    stored = disk_cache.load(key) if key else None
    if stored is not None:
        try:
            return use(source, stored)
        except (HeteroError, pickle.UnpicklingError):
            pass  # a driver may turn down an old binary; a real fault will show again below
    made = make(source)
    if source is snapshot.source and not snapshot.is_on_disk():  # a header was saved meanwhile
        source = snapshot.copied
        made = make(source)
    result = use(source, made)
    if key:
        disk_cache.store(key, made)
    return result


def reuse_or_describe(
    snapshot: Snapshot, maker: object, identity: object, describe: Callable[[Source], Interface]
) -> Interface:
    def make(source: Source) -> bytes:
        return pickle.dumps(describe(source))

    def use(_: Source, stored: bytes) -> Interface:
        return cast(Interface, _InterfaceUnpickler(io.BytesIO(stored)).load())

    return reuse_or_make(snapshot, maker, ("interface", identity), make, use)


class _InterfaceUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = getattr(signature, name, None)
        if not isinstance(found, type) or not dataclasses.is_dataclass(found):
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a signature")
        return found


def _texts(source: Source) -> list[str]:
    values = [value for _, value in source.defines]
    return [source.text, *values, *(text for _, text in source.headers if text)]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _key(snapshot: Snapshot, maker: object, identity: object) -> str | None:
    texts = map(unspliced, _texts(snapshot.source))
    if not snapshot.is_exact or any(macro in text for text in texts for macro in _CLOCK_MACROS):
        return None
    code = _code_stamp("hetero"), _code_stamp(type(maker).__module__.partition(".")[0])
    return _digest(snapshot.source, identity, code)


@cache
def _code_stamp(package: str) -> list[tuple[str, int, int]]:
    """Stands for a package's code, since two installs from git may carry one version number."""
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None:
        return []
    paths = [Path(file)]
    if paths[0].stem == "__init__":
        paths = list(paths[0].parent.rglob("*.*"))
    files = sorted(path for path in paths if path.suffix != ".pyc")
    return [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
