"""The commands that a capture gathers."""

import threading
from contextvars import ContextVar
from typing import Any, NamedTuple

from hetero._base.errors import InvalidValueError
from hetero._base.warning import warn
from hetero._devices.device import Device
from hetero._driver.operation import Arguments, Operation
from hetero._launch.command import Command
from hetero._memory.allocation import Region, allocation_of

open_recordings: list["Recording"] = []
"""Those of every thread: the hot path only has to see that there is none."""

_own: ContextVar[tuple[object, ...]] = ContextVar("the keys of hetero's captures", default=())


class Renewed(Operation):
    """An operation that is put together anew for each run, so that no backend's graph holds it."""

    def run(self, queue: Any, command: Command) -> None:
        """Takes the place of the Submitter's `submit`."""
        raise NotImplementedError


class Step(NamedTuple):
    queue: Any
    """The Submitter that it was given to."""
    operation: Operation
    arguments: Arguments
    accesses: list[tuple[Region, bool]]


class Recording:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._regions: dict[tuple[int, int, int], tuple[Region, bool]] = {}
        self._key = object()  # outlives the capture in `_own`, so it holds nothing
        self._thread = threading.get_ident()

    def open(self) -> None:
        """Makes it the calling thread's, or task's, until it leaves `open_recordings`."""
        _own.set(tuple(each._key for each in (*_own_recordings(), self)))
        open_recordings.append(self)

    def is_callers(self) -> bool:
        """The context tells tasks apart. It is not enough, since a thread can inherit it."""
        return self._key in _own.get() and self._thread == threading.get_ident()

    def check_caller(self) -> None:
        if not self.is_callers():
            raise InvalidValueError(
                "another thread or task is capturing a graph on this queue: "
                "use a queue of your own, or wait until its `with` block has ended"
            )

    def accesses(self) -> list[tuple[Region, bool]]:
        """Those of all the steps, with each region once."""
        return list(self._regions.values())

    def writes(self, region: Region) -> bool:
        start, end = region.ptr, region.ptr + region.nbytes
        return any(
            writes and max(start, each.ptr) < min(end, each.ptr + each.nbytes)
            for each, writes in self._regions.values()
        )

    def add(self, queue: Any, operation: Operation, command: Command) -> None:
        self.check_caller()
        arguments, accesses = Arguments(command.block[:], command.pointers), command.accesses()
        self.steps.append(Step(queue, operation, arguments, accesses))
        for region, writes in accesses:
            key = (id(allocation_of(region)), region.ptr, region.nbytes)
            self._regions[key] = region, writes or self._regions.get(key, (region, False))[1]


def _own_recordings() -> tuple[Recording, ...]:
    return tuple(each for each in open_recordings[:] if each.is_callers())


def check_not_captured(region: Region) -> None:
    """Refuses a read that would miss what the caller has captured, and perhaps thinks has run."""
    if open_recordings and any(each.writes(region) for each in _own_recordings()):
        raise InvalidValueError(
            "this memory is written by commands of the open capture, which have not run: "
            "read it before the `with` block, or after a replay"
        )


def warn_if_capturing(operation: Operation, device: Device) -> None:
    if _own_recordings():
        warn(
            f"{operation.name!r} goes to a queue on {device.id} that is not being captured, so it "
            "runs now, once, and is not in the graph: give hetero.capture every queue to record"
        )
