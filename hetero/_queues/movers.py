"""Threads that copy host memory.

They are built on `SimpleQueue` alone. Ctrl-C can leave the lock of an executor or a future held.
"""

import os
import threading
from functools import cache
from queue import SimpleQueue

from hetero._base.raw_memory import move_bytes

THREADS = min(os.cpu_count() or 1, 14)


class Move:
    """One copy, which keeps its memory's `owners` alive. Only its maker waits for it."""

    def __init__(self, dst: int, src: int, nbytes: int, owners: object) -> None:
        self._arguments, self._owners = (dst, src, nbytes), owners
        self._is_started = self._is_done = False
        self._signal: SimpleQueue[None] = SimpleQueue()

    def start(self) -> None:
        """On another thread, if one can be had."""
        try:
            _inbox().put(self)
        except RuntimeError:  # Python is ending, and starts no more threads
            self.run()

    def run(self) -> None:
        if not self._is_done:
            try:
                self._is_started = True
                move_bytes(*self._arguments)
            finally:
                self._is_done, self._owners = True, None
                self._signal.put(None)

    def wait(self) -> None:
        if not self._is_done:
            self._signal.get()

    def call_off(self) -> None:
        """Once this returns, the memory is no longer touched."""
        if not self._is_started:
            self._is_done = True
        self.wait()


@cache
def _inbox() -> SimpleQueue[Move]:
    moves: SimpleQueue[Move] = SimpleQueue()
    for _ in range(THREADS):
        threading.Thread(target=_serve, args=(moves,), name="hetero-copy", daemon=True).start()
    return moves


def _serve(moves: SimpleQueue[Move]) -> None:
    while True:
        moves.get().run()
