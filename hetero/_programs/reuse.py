"""Descriptions and binaries of a source, from the disk cache where it has them."""

import dataclasses
import hashlib
import io
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from hetero._base.errors import HeteroError
from hetero._contract import signature
from hetero._contract.signature import Interface
from hetero._contract.source import Source
from hetero._opencl_c.includes import find_headers
from hetero._programs import disk_cache

Result = TypeVar("Result")

# What makes a build depend on more than the text that we can see: a computed include, the clock.
_UNTRACEABLE = re.compile(r"""(?:#|%:|\*/)\s*include(?!\s*["<])|__(?:DATE|TIME|TIMESTAMP)__""")
_FORCED_INCLUDES = ("-include", "--pre-include", "-imacros", "-isystem", "-iquote", "@")


def reuse_or_make(
    source: Source,
    maker: object,
    identity: object,
    make: Callable[[], bytes],
    use: Callable[[bytes], Result],
) -> Result:
    """`use(make())`, skipping `make` if it has run before on the same input.

    `maker` is the object whose package does the work, and `identity` all else that matters.
    """
    key = _key(source, maker, identity)
    stored = disk_cache.load(key) if key else None
    if stored is not None:
        try:
            return use(stored)
        except (HeteroError, pickle.UnpicklingError):
            pass  # a driver may turn down an old binary; a real fault will show again below
    made = make()
    result = use(made)
    if key and key == _key(source, maker, identity):  # a header may have been saved meanwhile
        disk_cache.store(key, made)
    return result


def reuse_or_describe(
    source: Source, maker: object, identity: object, describe: Callable[[], Interface]
) -> Interface:
    def unpickle(stored: bytes) -> Interface:
        return cast(Interface, _InterfaceUnpickler(io.BytesIO(stored)).load())

    identity = ("interface", identity)
    return reuse_or_make(source, maker, identity, lambda: pickle.dumps(describe()), unpickle)


class _InterfaceUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = getattr(signature, name, None)
        if not isinstance(found, type) or not dataclasses.is_dataclass(found):
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a signature")
        return found


def _key(source: Source, maker: object, identity: object) -> str | None:
    headers = find_headers(source)
    texts = (source.text, *headers.texts.values(), *(value for _, value in source.defines))
    if (
        headers.unreadable
        or any(_UNTRACEABLE.search(text) for text in texts)
        or any(option.startswith(_FORCED_INCLUDES) for option in source.options)
    ):
        return None
    code = _code_stamp("hetero"), _code_stamp(type(maker).__module__.partition(".")[0])
    return hashlib.sha256(ascii((source, headers.texts, identity, code)).encode()).hexdigest()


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
