"""Errors that kernels find in their data after the call has returned. The next wait raises them."""

import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import Protocol

from hetero._driver.timeline import Timeline


class Watched(Protocol):
    def check(self, awaited: Collection[Timeline]) -> None:
        """Raises what has been found, if it concerns the caller."""


watched: list[Watched] = []
"""Usually empty, which is all that a wait has to see."""


def raise_alarms(awaited: Collection[Timeline]) -> None:
    """Call it, without the lock, once a user's wait for these timelines is over."""
    for alarm in watched[:]:
        alarm.check(awaited)


def caller() -> int:
    """The asyncio task, or else the thread."""
    with suppress(KeyError, AttributeError, RuntimeError):
        return id(sys.modules["asyncio"].current_task())
    return threading.get_ident()
