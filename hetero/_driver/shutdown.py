"""What becomes of the drivers when the process forks or ends."""

import atexit
import ctypes
import os
import sys
import time

from hetero._base.errors import HeteroError
from hetero._base.process import begin_exit, driver_calls
from hetero._driver.alarms import warn_of_unraised
from hetero._driver.hardware import Hardware, all_hardware

EXIT_GRACE_SECONDS = 3.0
_LONGEST_BUILD_SECONDS = 60.0


def watch_process() -> None:
    atexit.register(_before_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_halt_all)


def _halt_all() -> None:
    for hardware in all_hardware:
        hardware.health.halt()


def _before_exit() -> None:
    """Gives work in flight a moment: drivers that compile on their own threads crash otherwise."""
    if not begin_exit():
        return
    _halt_all()
    try:
        deadline = time.monotonic() + _LONGEST_BUILD_SECONDS
        while driver_calls and time.monotonic() < deadline:
            time.sleep(0.001)
        deadline = time.monotonic() + EXIT_GRACE_SECONDS
        running = [hardware for hardware in all_hardware if not finish(hardware, deadline)]
    except KeyboardInterrupt:
        running = all_hardware
    if driver_calls or not all(map(_can_exit, running)):
        _skip_native_exit_handlers()  # they would pull a compiler from under a driver's thread
    warn_of_unraised()


def finish(hardware: Hardware, deadline: float) -> bool:
    """Waits for every queue, and says whether none was still running at the deadline."""
    for timeline in list(hardware.timelines):
        try:
            timeline.wait(timeline.submitted, max(deadline - time.monotonic(), 0))
        except HeteroError as error:
            return not isinstance(error, TimeoutError)
    return True


def _can_exit(hardware: Hardware) -> bool:
    try:
        info = hardware.info
        return not info.uses_host_memory or hardware.call(hardware.backend.can_exit, info.handle)
    except HeteroError:
        return False


def _skip_native_exit_handlers() -> None:
    """Python still shuts down in full; then the newest handlers flush C's files and end it all."""
    # Only glibc has a handler that is told the exit status.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc._exit, None)
        # Unlike `fflush`, this does not wait for a file that a daemon thread is blocked on.
        libc["__cxa_atexit"](libc.fcloseall, None, None)
