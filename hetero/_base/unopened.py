"""Pickled Arrays and Devices in a process that can have no device, and should not fail for it."""

import sys
import traceback
from typing import Any, NoReturn

from hetero._base.errors import BackendError
from hetero._base.process import FORK_ADVICE, is_forked


class Unopened:
    """It can be pickled again, unchanged. Any use of it raises."""

    def __init__(self, tag: str, reduced: tuple[Any, ...], reason: str) -> None:
        self._message = f"this {tag} cannot be used: {reason}"
        self._reduced = reduced

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced

    def __repr__(self) -> str:
        return f"<{self._message}>"

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise BackendError(self._message)

    __len__ = __getitem__ = __array__ = __float__ = __int__ = __str__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # libraries look for their own protocols
            raise AttributeError(name)
        self._refuse()


def reason_to_leave_unopened() -> str | None:
    if is_forked():
        # An error while unpickling would kill a pool's worker, and leave its parent waiting.
        return FORK_ADVICE
    return "this is a Dask scheduler, which only passes it on" if _is_dask_scheduler() else None


def _is_dask_scheduler() -> bool:
    """It opens every graph, with no need of a device, and without loading `hetero.dask`.

    The user's own program may share its process, so only what Dask itself unpickles counts.
    """
    distributed = sys.modules.get("distributed")
    roles = (getattr(distributed, role, None) for role in ("Scheduler", "Worker", "Client"))
    if [bool(getattr(role, "_instances", ())) for role in roles] != [True, False, False]:
        return False
    callers = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return any(caller.startswith("distributed.protocol.") for caller in callers)
