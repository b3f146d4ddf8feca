"""The two ways to replay a recording: as one operation, or step by step on the steps' queues."""

from collections.abc import Callable, Sequence
from functools import partial

from hetero._contract.records import Handle
from hetero._devices.device import handle_of
from hetero._driver.handles import OwnedHandle
from hetero._driver.hardware import Hardware
from hetero._driver.operation import Arguments, Operation, Steps
from hetero._launch.command import Command
from hetero._memory.allocation import Region, allocation_of
from hetero._queues.recording import Recording, Renewed, Step
from hetero._queues.submitter import Submitter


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


def command_of(
    accesses: list[tuple[Region, bool]], arguments: Arguments | None, is_shared: bool
) -> Command:
    """With `is_shared`, its graph has several queues, and so orders them whatever they prefer."""
    command = Command(len(arguments.block) if arguments else 0)
    if arguments:
        command.block[:] = arguments.block
        command.pointers = arguments.pointers
    command.is_ordered = is_shared
    for region, writes in accesses:
        command.touch(region, writes)
    return command


def as_one_operation(recording: Recording, queues: Sequence[Submitter]) -> Operation | None:
    """For the first queue. Only a backend's own graph can do the work of several."""
    if any(isinstance(step.operation, Renewed) for step in recording.steps):
        return None
    hardware = queues[0].hardware
    steps = Steps([(step.operation, step.arguments) for step in recording.steps])
    graph = None
    if steps.count and len(queues) == 1:
        enqueue = partial(steps.enqueue, arguments=Command())
        graph = hardware.call(hardware.backend.graph, handle_of(queues[0].device), enqueue)
    elif steps.count and all(queue.hardware is hardware for queue in queues):
        devices = [handle_of(queue.device) for queue in queues]
        enqueue_all = partial(_enqueue_linked, recording.steps, queues)
        graph = hardware.call(hardware.backend.joint_graph, devices, enqueue_all)
    if graph is not None:
        return _NativeReplay(steps, hardware, graph)
    return steps if len(queues) == 1 else None


def _enqueue_linked(
    steps: list[Step], queues: Sequence[Submitter], handles: Sequence[Handle]
) -> None:
    """Puts each step on the handle for its queue, behind those that it conflicts with."""
    backend, handle_for = queues[0].hardware.backend, dict(zip(queues, handles, strict=True))
    awaited = _conflicts(steps)
    signalled = {earlier for each in awaited for earlier in each}
    events: dict[int, Handle] = {}
    try:
        for index, step in enumerate(steps):
            handle = handle_for[step.queue]
            for earlier in awaited[index]:
                backend.wait_for(handle, events[earlier])
            step.operation.enqueue(handle, step.arguments)
            if index in signalled:
                events[index] = backend.record(handle, False)
    finally:
        queues[0].hardware.dead.events.extend(events.values())


def _conflicts(steps: list[Step]) -> list[list[int]]:
    """For each step, the steps of other queues that it must follow and does not already."""
    # Each queue's last read and last write of some bytes. Imports of one memory share `uses`.
    latest: dict[int, dict[tuple[Submitter, int, int, bool], int]] = {}
    followed: dict[tuple[Submitter, Submitter], int] = {}
    found = []
    for index, step in enumerate(steps):
        needed: dict[Submitter, int] = {}
        for region, writes in step.accesses:
            start, end = region.ptr, region.ptr + region.nbytes
            uses = latest.setdefault(id(allocation_of(region).uses), {})
            for (queue, first, last, wrote), earlier in uses.items():
                is_conflict = (writes or wrote) and first < end and start < last
                if is_conflict and queue is not step.queue:
                    needed[queue] = max(earlier, needed.get(queue, -1))
            uses[step.queue, start, end, writes] = index
        news = {q: at for q, at in needed.items() if at > followed.get((step.queue, q), -1)}
        followed.update({(step.queue, queue): at for queue, at in news.items()})
        found.append(list(news.values()))
    return found


class Joint:
    """Replays one operation on the first of several queues, as if it were on all of them."""

    def __init__(self, queues: Sequence[Submitter]) -> None:
        self._lead, *others = (queue.timeline for queue in queues)
        self._waited_at = dict.fromkeys(others, -1)

    def run(self, submit: Callable[[], int]) -> None:
        lead = self._lead
        for other, waited_at in self._waited_at.items():
            # A queue that has only waited for the last replay has nothing for this one to follow.
            if other.exposed:
                lead.link(lead.handle, other.handle)
            elif other.submitted > max(waited_at, other.completed):
                lead.wait_for(other, other.submitted)
        before = [other.submitted for other in self._waited_at]
        serial = submit()
        for other, submitted in zip(self._waited_at, before, strict=True):
            other.wait_for(lead, serial)
            self._waited_at[other] = submitted + 1
