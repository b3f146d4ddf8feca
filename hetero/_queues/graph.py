"""Graphs: commands that are checked and packed once, and replayed many times."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

from hetero._base.checks import check_type
from hetero._base.errors import InvalidValueError
from hetero._driver.operation import Operation
from hetero._driver.profile import active_profiles
from hetero._launch.command import Command
from hetero._memory.allocation import allocation_of
from hetero._queues.recording import Recording, Renewed, open_recordings
from hetero._queues.replaying import Joint, as_one_operation, command_of
from hetero._queues.submitter import Submitter, freed


class Graph:
    """Made by `hetero.capture` or `Queue.capture`. Its length is its number of commands."""

    def __init__(self, queues: Sequence[Submitter], owners: object) -> None:
        self.device = queues[0].device
        self.context = queues[0].context
        self._queues, self._owners = queues, owners
        self._recording = Recording()
        self._joint = Joint(queues) if len(queues) > 1 else None
        self._replaying = threading.RLock()  # so that two threads' replays do not mix
        self._whole: Operation | None = None
        self._command: Command | None = None  # once the capture has ended well

    def replay(self) -> None:
        """Runs each command on the queue that it was captured on."""
        self._run(self._queues)

    def _run(self, queues: Sequence[Submitter]) -> None:
        for queue in queues:
            queue.check_usable("a replay")
        whole, command = self._whole, self._command
        if command is None:
            raise InvalidValueError("this graph's capture has not ended, or ended in an error")
        if whole is None or active_profiles:
            with self._replaying:
                self._run_steps(queues)
        elif self._joint:
            with self._replaying:
                self._joint.run(partial(queues[0].submit, whole, command))
        elif whole.count:
            queues[0].submit(whole, command)

    def _run_steps(self, queues: Sequence[Submitter]) -> None:
        for region, _ in self._recording.accesses():  # so that all of it runs, or none
            if not allocation_of(region).live:
                raise freed(region)
        for place, operation, command in self._steps:
            if isinstance(operation, Renewed):
                operation.run(queues[place], command)
            else:
                queues[place].submit(operation, command)

    @cached_property
    def _steps(self) -> list[tuple[int, Operation, Command]]:
        places = {queue: place for place, queue in enumerate(self._queues)}
        return [
            (places[queue], operation, command_of(accesses, arguments, len(places) > 1))
            for queue, operation, arguments, accesses in self._recording.steps
        ]

    def __len__(self) -> int:
        return len(self._recording.steps)

    def __repr__(self) -> str:
        devices = ", ".join(queue.device.id for queue in self._queues)
        return f"<Graph of {len(self)} commands on {devices}>"


@contextmanager
def capture(queues: Sequence[Submitter], owners: object) -> Iterator[Graph]:
    """The queues are of one context. The graph keeps `owners`, without which they would end."""
    graph = Graph(queues, owners)
    recording = graph._recording
    try:
        with queues[0].timeline.lock:
            for queue in queues:
                queue.check_usable("another capture")
            recording.open()
            for queue in queues:
                queue.recording = recording
        yield graph
    finally:  # with no call of Python code, in which Ctrl-C could leave it half open
        for queue in queues:
            if queue.recording is recording:
                queue.recording = None
        if recording in open_recordings:
            open_recordings.remove(recording)
    graph._whole = as_one_operation(recording, queues)
    graph._command = command_of(recording.accesses(), None, len(queues) > 1)


def replay(queue: Submitter, graph: Graph) -> None:
    check_type(graph, Graph, "graph")
    if len(graph._queues) > 1:
        raise InvalidValueError("this graph has several queues: call graph.replay()")
    if graph.device is not queue.device:
        raise InvalidValueError(
            f"a graph stays on its device: this one is of {graph.device.id}, "
            f"and the queue is on {queue.device.id}"
        )
    if graph.context is not queue.context:
        raise InvalidValueError("this graph was captured in another context than the queue's")
    graph._run((queue,))
