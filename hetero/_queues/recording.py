"""The commands that a capture gathers, and the one operation that replays them."""

import threading
from contextvars import ContextVar
from functools import partial

from hetero._base.errors import InvalidValueError
from hetero._base.warning import warn
from hetero._contract.records import Handle
from hetero._devices.device import Device, handle_of, hardware_of
from hetero._driver.handles import OwnedHandle
from hetero._driver.hardware import Hardware
from hetero._driver.operation import Arguments, Operation, Steps
from hetero._launch.command import Command
from hetero._memory.allocation import Region, allocation_of

open_recordings: list["Recording"] = []
"""Those of every thread: the hot path only has to see that there is none."""

_own: ContextVar[tuple[object, ...]] = ContextVar("the keys of hetero's captures", default=())


class _NativeReplay(Operation):
    """It keeps the steps, for their modules. Neither keeps an Array alive under a replay."""

    def __init__(self, steps: Steps, hardware: Hardware, graph: Handle) -> None:
        super().__init__(steps.name, steps.category)
        self._steps = steps
        self._replay = hardware.backend.replay
        self._graph = OwnedHandle(hardware.dead, graph)

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        self._replay(queue, self._graph.handle)

    def kernel_names(self) -> list[str]:
        return self._steps.kernel_names()


class Recording:
    def __init__(self) -> None:
        self.steps: list[tuple[Operation, Arguments]] = []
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

    def writes(self, region: Region) -> bool:
        start, end = region.ptr, region.ptr + region.nbytes
        return any(
            writes and max(start, each.ptr) < min(end, each.ptr + each.nbytes)
            for each, writes in self._regions.values()
        )

    def add(self, operation: Operation, command: Command) -> None:
        self.check_caller()
        self.steps.append((operation, Arguments(command.block[:], command.pointers)))
        for region, writes in command.accesses():
            key = (id(allocation_of(region)), region.ptr, region.nbytes)
            kept, written = self._regions.get(key, (region, False))
            # An Array keeps the memory alive, which an address of the same bytes does not.
            self._regions[key] = (region if type(kept) is Region else kept, writes or written)

    def seal(self, device: Device) -> tuple[Operation, Command]:
        """What to submit for a replay: the backend's own graph if it makes one."""
        hardware, steps, command = hardware_of(device), Steps(self.steps), Command()
        for region, writes in self._regions.values():
            command.touch(region, writes)
        graph = None
        if self.steps:
            enqueue = partial(steps.enqueue, arguments=command)
            graph = hardware.call(hardware.backend.graph, handle_of(device), enqueue)
        return steps if graph is None else _NativeReplay(steps, hardware, graph), command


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
            "runs now, once, and is not in the graph: a capture records one queue"
        )
