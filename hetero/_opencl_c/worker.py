"""Where all work with libclang is done: on a thread of its own, one piece at a time."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from hetero._base.process import new_lock

Result = TypeVar("Result")

fork_lock = new_lock()
"""A fork waits for this, since its child could never finish a parse or an import left half done."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=fork_lock.acquire, after_in_parent=fork_lock.release)


def on_worker(work: Callable[[], Result]) -> Result:
    """libclang lists a node's children through a callback, where ctypes swallows exceptions.

    On the main thread, Ctrl-C could thus drop a statement from the program.
    """
    results: list[Result] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            with fork_lock:
                results.append(work())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, name="hetero-opencl-c")
    thread.start()
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]
