"""Graphs: commands that are checked and packed once, and replayed many times."""

from collections.abc import Iterator
from contextlib import contextmanager

from hetero._base.checks import check_type
from hetero._base.errors import InvalidValueError
from hetero._driver.operation import Operation
from hetero._launch.command import Command
from hetero._queues.recording import Recording, open_recordings
from hetero._queues.submitter import Submitter


class Graph:
    """Made by `Queue.capture`. Its length is its number of commands."""

    def __init__(self, queue: Submitter) -> None:
        self.device = queue.device
        self.context = queue.context
        self._recording = Recording()
        self._replay: tuple[Operation, Command] | None = None

    def __len__(self) -> int:
        return len(self._recording.steps)

    def __repr__(self) -> str:
        return f"<Graph of {len(self)} commands on {self.device.id}>"


@contextmanager
def capture(queue: Submitter) -> Iterator[Graph]:
    graph = Graph(queue)
    recording = graph._recording
    try:
        with queue.timeline.lock:
            queue.check_usable("another capture")
            recording.open()
            queue.recording = recording
        yield graph
    finally:  # with no call of Python code, in which Ctrl-C could leave it half open
        if queue.recording is recording:
            queue.recording = None
        if recording in open_recordings:
            open_recordings.remove(recording)
    graph._replay = recording.seal(queue.device)


def replay(queue: Submitter, graph: Graph) -> None:
    check_type(graph, Graph, "graph")
    queue.check_usable("a replay")
    if graph._replay is None:
        raise InvalidValueError("this graph's capture has not ended, or ended in an error")
    if graph.device is not queue.device:
        raise InvalidValueError(
            f"a graph stays on its device: this one is of {graph.device.id}, "
            f"and the queue is on {queue.device.id}"
        )
    if graph.context is not queue.context:
        raise InvalidValueError("this graph was captured in another context than the queue's")
    operation, command = graph._replay
    if operation.count:
        queue.submit(operation, command)
