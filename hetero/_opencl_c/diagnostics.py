"""Sorts clang's messages into those that fail a build and those that spoil one function."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hetero._base.errors import BuildError
from hetero._opencl_c import libclang
from hetero._opencl_c.libclang import Place
from hetero._opencl_c.parse import MAIN_FILE, PREDEFINED_FILE, Unit
from hetero._opencl_c.tree import Kind

_WARNING, _ERROR = 2, 3
_LOGGED_MESSAGES, _LOGGED_WARNINGS = 20, 100
_LIBRARY_FOLDER = os.path.join(os.sep, "pyopencl", "cl", "")
# These leave the braces balanced, so the declarations around them are still read correctly.
_CONTAINED_CATEGORIES = ("Semantic Issue", "Inline Assembly Issue")


class Message(NamedTuple):
    is_error: bool
    text: str
    place: Place
    position: tuple[str, int]
    category: str


def messages(unit: Unit) -> list[Message]:
    """The warnings and errors."""
    found = []
    for index in range(libclang.diagnostic_count(unit.handle)):
        diagnostic = libclang.diagnostic(unit.handle, index)
        severity = libclang.diagnostic_severity(diagnostic)
        if severity >= _WARNING:
            where = libclang.diagnostic_location(diagnostic)
            message = Message(
                is_error=severity >= _ERROR,
                text=libclang.diagnostic_text(diagnostic),
                place=libclang.place(where),
                position=libclang.file_offset(where),
                category=libclang.diagnostic_category(diagnostic),
            )
            found.append(message)
    return found


def build_error(unit: Unit, failures: Iterable[Message]) -> BuildError:
    shown = [_shown(unit, message, "error") for message in list(failures)[:_LOGGED_MESSAGES]]
    return BuildError(f"{unit.source.name} did not compile", "\n".join(shown))


def own_warnings(unit: Unit) -> tuple[str, ...]:
    """Those about lines that the user wrote."""
    own = [
        message
        for message in messages(unit)
        if not message.is_error
        and message.position[0] not in ("", PREDEFINED_FILE)
        and _LIBRARY_FOLDER not in message.place.file
    ]
    shown = [_shown(unit, message, "warning") for message in own[:_LOGGED_WARNINGS]]
    if len(own) > _LOGGED_WARNINGS:
        shown.append(f"and {len(own) - _LOGGED_WARNINGS} more warnings")
    return tuple(dict.fromkeys(shown))


def _shown(unit: Unit, message: Message, severity: str) -> str:
    prefix = f"{message.place}:{message.place.column}: " if message.place.file else ""
    return "\n".join([f"{prefix}{severity}: {message.text}", *_excerpt(unit, *message.position)])


def _excerpt(unit: Unit, path: str, offset: int) -> list[str]:
    if not (found := line_around(unit, path, offset)):
        return []
    before, after = found
    return [f"    {before}{after}".expandtabs(), " " * len(f"    {before}".expandtabs()) + "^"]


def line_around(unit: Unit, path: str, offset: int) -> tuple[str, str] | None:
    """What its line has before a byte of a file, and from there on."""
    if path != MAIN_FILE and os.path.realpath(path) not in unit.headers:
        return None
    text = unit.text_of(path).encode()
    before = text[:offset].rpartition(b"\n")[2].decode(errors="replace")[-100:]
    return before, text[offset:].partition(b"\n")[0].decode(errors="replace")[:100]


def body_errors(unit: Unit, explain: Callable[[Message], str | None]) -> dict[int, list[Message]]:
    """The errors in each function's body, by its identity. Any other error fails the build.

    clang answers after an error too, with `int` for a type it could not read, so an error in a
    declaration must never pass. One in a body may be a vendor's extension that a driver knows.
    """
    errors = [message for message in messages(unit) if message.is_error]
    if not errors:
        return {}
    bodies = [
        (identity, libclang.file_offset(child.bounds[0]), libclang.file_offset(child.bounds[1]))
        for identity, function in unit.functions.items()
        for child in function.children
        if child.kind == Kind.BLOCK
    ]
    by_function: dict[int, list[Message]] = {}
    spoiled_lines = set()
    for error in errors:
        if error.category in _CONTAINED_CATEGORIES:
            spoiled_lines.add(error.place[:2])
        owners = [
            identity
            for identity, start, end in bodies
            if start[0] == end[0] and start <= error.position < end
        ]
        if not owners or error.place[:2] not in spoiled_lines or not _is_in_a_body(unit, error):
            raise build_error(unit, (_explained(each, explain(each)) for each in errors))
        for owner in owners:
            by_function.setdefault(owner, []).append(error)
    return by_function


def _explained(error: Message, cause: str | None) -> Message:
    return error._replace(text=f"{error.text}: {cause}") if cause else error


def _is_in_a_body(unit: Unit, error: Message) -> bool:
    """All that a macro writes has one position, so an error there might be in a declaration."""
    written = {
        node.kind
        for node in unit.top_level
        if node.kind < Kind.FIRST_ATTRIBUTE
        and libclang.file_offset(libclang.location(node.cursor)) == error.position
    }
    return not written or (written == {Kind.FUNCTION} and "undeclared identifier" in error.text)
