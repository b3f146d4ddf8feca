"""Errors that callers catch under two names. They are private, so pickles name them by a tag."""

from typing import Any

from hetero._base.errors import ArgumentError, InvalidPointerError, InvalidValueError
from hetero._base.pickling import reduced, restores


class _Tagged(Exception):
    _tag: str

    def __init_subclass__(cls, tag: str) -> None:
        cls._tag = tag
        restores(tag)(cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return *reduced(self._tag, *self.args), vars(self)


class PointerArgumentError(_Tagged, ArgumentError, InvalidPointerError, tag="pointer error"):
    """Memory that is freed or of another context is both a bad argument and a bad pointer."""


class IndexingError(_Tagged, InvalidValueError, IndexError, tag="indexing error"):
    """What NumPy's users catch, as well as what hetero's do."""


class SharingError(_Tagged, InvalidValueError, BufferError, tag="sharing error"):
    """Memory cannot be shared as asked. DLPack's callers catch `BufferError`."""


class NotANumberError(_Tagged, InvalidValueError, TypeError, tag="number error"):
    """An Array was taken for a number. NumPy raises either of these for that."""
