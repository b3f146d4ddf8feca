"""What the root devices of one platform share: their backend, a lock and deferred clean-ups."""

import weakref
from collections import deque
from collections.abc import Callable

from hetero._base.errors import HeteroError
from hetero._base.lock import Lock
from hetero._contract.backend import Backend
from hetero._contract.capabilities import Capability

Chore = Callable[[], bool]
"""A clean-up that a finalizer leaves for a later call. It returns whether it is finished."""


class Driver:
    """`lock` guards the platform's timelines, uses and pools.

    Whoever holds it neither waits for a device nor takes another lock, so that platforms cannot
    hold each other up.
    """

    def __init__(self, backend: Backend, capabilities: Capability, lock: Lock) -> None:
        self.backend = backend
        self.capabilities = capabilities
        self.lock = lock
        self.chores: deque[Chore] = deque()

    def after_drop(self, owner: object, chore: Chore) -> None:
        """Schedules a chore, which must not refer to `owner`, for when that has gone."""
        weakref.finalize(owner, self.chores.append, chore).atexit = False

    def run_chores(self) -> None:
        """Call this without the lock: some drivers block in their clean-up calls."""
        for _ in range(len(self.chores)):
            try:
                chore = self.chores.popleft()
            except IndexError:  # another thread took the rest
                return
            try:
                if not chore():
                    self.chores.append(chore)
            except HeteroError:
                # The device is lost. Its own users are told; this caller may be using another.
                continue
