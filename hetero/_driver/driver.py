"""What the root devices of one platform share: their backend, a lock and deferred clean-ups."""

from collections import deque
from collections.abc import Callable

from hetero._base.errors import HeteroError
from hetero._base.finalizers import OnDrop, token_holding
from hetero._base.lock import Lock
from hetero._contract.backend import Backend
from hetero._contract.capabilities import Capability

Chore = Callable[[], bool]
"""A clean-up that a finalizer leaves for a later call. It returns whether it is finished."""

Chores = deque[tuple["Driver", Chore]]

new_chores: Chores = deque()
unfinished_chores: Chores = deque()

_RETRIES_IN_A_TURN = 8  # so that no call pays for thousands of busy queues


class Driver:
    """`lock` guards the platform's timelines, uses and pools.

    Whoever holds it neither waits for a device nor takes another lock, so that platforms cannot
    hold each other up.
    """

    def __init__(self, backend: Backend, capabilities: Capability, lock: Lock) -> None:
        self.backend = backend
        self.capabilities = capabilities
        self.lock = lock

    def defer(self, chore: Chore) -> None:
        new_chores.append((self, chore))

    def token_for(self, chore: Chore) -> object:
        """The chore is deferred once the token's holder has gone. It must not refer to that."""
        return token_holding(OnDrop(new_chores.append, (self, chore)))

    def run_chores(self, retry_all: bool = False) -> None:
        """Tries every new chore, and the unfinished ones in turn until a few have failed again.

        Other platforms' are run too, unless that would mean waiting for their lock. Call this
        without a lock: some drivers block in their clean-up calls.
        """
        self._try(unfinished_chores, len(unfinished_chores) if retry_all else _RETRIES_IN_A_TURN)
        for _ in range(2):  # one chore can leave another: a retired queue lets go of its handle
            self._try(new_chores, len(new_chores))

    def _try(self, chores: Chores, patience: int) -> None:
        for _ in range(len(chores)):
            taken: list[tuple[Driver, Chore]] = []
            is_finished = False
            try:
                try:
                    # One call takes it and notes it, so that Ctrl-C cannot lose it.
                    taken.extend(map(deque.popleft, [chores]))
                except IndexError:  # another thread took the rest
                    return
                driver, chore = taken[0]
                is_finished = (driver is self or driver._is_free()) and chore()
            except HeteroError:
                # The device is lost. Its own users are told; this caller may be using another.
                is_finished = True
            finally:
                if not is_finished:
                    unfinished_chores.extend(taken)
                    patience -= 1
            if not patience:
                return

    def _is_free(self) -> bool:
        outcome: list[bool] = []
        try:
            # One call takes the lock and notes it, so that Ctrl-C cannot come between the two.
            outcome.extend(map(self.lock.acquire, [False]))
        finally:
            if outcome == [True]:
                self.lock.release()
        return outcome == [True]
