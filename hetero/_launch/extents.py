# cython: boundscheck=False, wraparound=False
"""A launch's size, group or offset, which compiled code holds as C's integers."""

from typing import Any

from hetero._base.checks import as_count, as_sequence, brief
from hetero._base.errors import InvalidValueError


class Extents:
    """One that was not given has no dimensions, and is all zeros."""

    def __init__(self, triple: tuple[int, int, int] | None = None) -> None:
        self.dimensions = self.x = self.y = self.z = 0
        if triple is not None:
            self.read(triple, 1, "a limit")

    def read(self, value: Any, filler: int, what: str) -> int:
        """Takes the user's value, with `filler` for the dimensions that it lacks."""
        self.dimensions, self.y, self.z = 1, filler, filler
        if type(value) is int:
            self.x = _count(value, what)
            return 0
        entries = value if type(value) is tuple else as_sequence(value)
        if not 1 <= len(entries) <= 3:
            raise InvalidValueError(f"{what} takes one to three integers, not {brief(value)}")
        self.dimensions = len(entries)
        self.x = _count(entries[0], what)
        if self.dimensions > 1:
            self.y = _count(entries[1], what)
        if self.dimensions > 2:
            self.z = _count(entries[2], what)
        return 0

    def triple(self) -> tuple[int, int, int]:
        return self.x, self.y, self.z

    def __str__(self) -> str:
        return str(self.triple()[: self.dimensions])


def _count(value: Any, what: str) -> int:
    if type(value) is int and 0 <= value < 0x3FFFFFFF:  # compiled, a literal is compared inline
        return value
    return as_count(value, what)
