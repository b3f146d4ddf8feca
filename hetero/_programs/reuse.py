"""Descriptions and binaries of a source, from the disk cache where it has them."""

import dataclasses
import hashlib
import io
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from hetero._base.errors import HeteroError
from hetero._contract import signature
from hetero._contract.signature import Interface
from hetero._contract.source import Source
from hetero._opencl_c.includes import unspliced
from hetero._programs import disk_cache
from hetero._programs.snapshot import Snapshot

Result = TypeVar("Result")

_CLOCK_MACROS = ("__DATE__", "__TIME__", "__TIMESTAMP__")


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


def texts_of(source: Source) -> list[str]:
    values = [value for _, value in source.defines]
    return [source.text, *values, *(text for _, text in source.headers if text)]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _key(snapshot: Snapshot, maker: object, identity: object) -> str | None:
    texts = map(unspliced, texts_of(snapshot.source))
    if not snapshot.is_exact or any(macro in text for text in texts for macro in _CLOCK_MACROS):
        return None
    code = code_stamp("hetero"), code_stamp(type(maker).__module__.partition(".")[0])
    return digest(snapshot.source, identity, code)


@cache
def code_stamp(package: str) -> list[tuple[str, int, int]]:
    """Stands for a package's code, since two installs from git may carry one version number."""
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None:
        return []
    paths = [Path(file)]
    if paths[0].stem == "__init__":
        paths = list(paths[0].parent.rglob("*.*"))
    files = sorted(path for path in paths if path.suffix != ".pyc")
    return [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
