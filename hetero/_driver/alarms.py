"""Errors that kernels find in their data after the call has returned. The next wait raises them."""

import sys
import threading
from collections.abc import Container
from contextlib import suppress
from typing import Protocol

from hetero._base.errors import HeteroError, KernelError
from hetero._base.warning import warn
from hetero._driver.timeline import Timeline


class Watched(Protocol):
    def check(self, awaited: Container[Timeline]) -> None:
        """Raises what has been found, if it concerns the caller."""


watched: list[Watched] = []
"""Usually empty, which is all that a wait has to see."""


def raise_alarms(awaited: Container[Timeline]) -> None:
    """Call it, without the lock, once a user's wait for these timelines is over."""
    for alarm in watched[:]:
        alarm.check(awaited)


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


def warn_of_unraised() -> None:
    """For the exit, after which there is no wait to raise what checked launches have found."""
    found = []
    for alarm in watched[:]:
        with suppress(HeteroError):  # the device may be lost
            try:
                alarm.check(_Everything())
            except KernelError as error:
                found.append(str(error))
    if found:
        warn("the program ended with no wait to raise this: " + "\n".join(found))


def caller() -> int:
    """The asyncio task, or else the thread."""
    with suppress(KeyError, AttributeError, RuntimeError):
        return id(sys.modules["asyncio"].current_task())
    return threading.get_ident()
