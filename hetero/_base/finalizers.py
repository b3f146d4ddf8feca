"""Finalizers with no Python code in them: Python would swallow a Ctrl-C that landed there."""

import operator
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

_watched: dict[int, object] = {}


class OnDrop(partial[Any]):
    """Calls a built-in function with its arguments when the last reference goes."""

    __del__ = partial.__call__


def in_sequence(*steps: Callable[[], object]) -> Callable[[], object]:
    """One built-in callable that makes these calls, the first time that it is called."""
    return partial(list, map(operator.call, steps))


def new_token() -> object:
    """Something for an owner to hold, and for others to watch by a weak reference.

    In a cycle, the collector reports the owner gone before it runs the other finalizers, which may
    still use it. It does not track a NumPy array, so that is freed only after them all.
    """
    return np.empty(0)


def token_holding(held: object) -> object:
    """A token that keeps an object alive, out of the collector's sight."""
    token = new_token()
    _watched[id(token)] = held, weakref.ref(token, partial(_watched.pop, id(token)))
    return token
