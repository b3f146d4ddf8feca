"""The one entry point of hetero's pickles, so that they name no module that may move.

A pickle holds `hetero._restore`, the format's version, a tag, and plain data for that tag.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from hetero._base.errors import InvalidValueError
from hetero._base.unopened import Unopened, reason_to_leave_unopened

FORMAT_VERSION = 2
"""Version 1 had no entry point: `hetero._old_pickles` opens it."""

Restorer = TypeVar("Restorer", bound=Callable[..., Any])
Reduced = tuple[Callable[..., Any], tuple[Any, ...]]

_restorers: dict[str, Callable[..., Any]] = {}


def publish(public_module: dict[str, Any]) -> None:
    """Makes pickles and tracebacks name a module's classes and functions as users import them."""
    for name in public_module["__all__"]:
        public = public_module[name]
        if str(getattr(public, "__module__", "")).startswith("hetero._"):
            with suppress(TypeError):  # a compiled class cannot be changed
                public.__module__ = public_module["__name__"]
                public.__name__ = public.__qualname__ = name


def restores(tag: str) -> Callable[[Restorer], Restorer]:
    """Marks what makes an object again from the state that `reduced(tag, ...)` stored."""

    def register(restorer: Restorer) -> Restorer:
        _restorers[tag] = restorer
        return restorer

    return register


def reduced(tag: str, *state: object) -> Reduced:
    """The result of a `__reduce__`. Tags and their states are a stored format."""
    return restore, (FORMAT_VERSION, tag, *state)


def restore(version: int, tag: str, *state: object) -> Any:
    if version > FORMAT_VERSION or tag not in _restorers:
        raise InvalidValueError(
            f"this {tag} was pickled by a later hetero (format {version}; this one reads up to "
            f"{FORMAT_VERSION}): upgrade hetero to open it"
        )
    if tag in ("Array", "Device", "Image") and (reason := reason_to_leave_unopened()):
        return Unopened(tag, (restore, (version, tag, *state)), reason)
    return _restorers[tag](*state)


restore.__module__ = "hetero"
restore.__name__ = restore.__qualname__ = "_restore"
