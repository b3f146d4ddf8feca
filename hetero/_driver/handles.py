"""A backend's handles from their last use, often in a finalizer, to their release."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from hetero._contract.records import Handle

if TYPE_CHECKING:
    from hetero._driver.hardware import Hardware

_MAX_DEAD_HANDLES = 64


class DeadHandles:
    """What nothing on one root device uses any more."""

    def __init__(self, hardware: "Hardware") -> None:
        self._hardware = hardware
        self.events: list[Handle] = []
        """Released when the next event is recorded, which lets a backend reuse them."""
        self.others: list[Handle] = []

    def token_for(self, handle: Handle) -> object:
        """A queue, module or graph is released some time after the token's holder has gone."""
        return self._hardware.driver.token_for(partial(self._add, handle))

    def _add(self, handle: Handle) -> bool:
        self.others.append(handle)
        if not self._release() and len(self.others) % 32 == 1:  # one chore serves many
            self._hardware.driver.defer(self._release)
        return True

    def _release(self) -> bool:
        hardware = self._hardware
        can_wait = hardware.health.fault is None and 0 < len(self.others) < _MAX_DEAD_HANDLES
        if can_wait and not hardware.can_free():
            return False
        with suppress(IndexError):
            while True:
                hardware.call(hardware.backend.release, self.others.pop())
        return True


class OwnedHandle:
    """A backend's queue, module or graph, released some time after the last reference goes."""

    def __init__(self, dead: DeadHandles, handle: Handle) -> None:
        self.handle = handle
        self._token = dead.token_for(handle)
