"""The calls made for every command. Where it is compiled, _native.pyx replaces this module."""

import time
from collections.abc import Callable
from typing import Any

from hetero_cuda._driver import NOT_READY, bindings, call, current, error_for

_DISABLE_TIMING = 2
_HOST_MEMORY = 1
_FACTS = ("MEMORY_TYPE", "IS_MANAGED", "DEVICE_ORDINAL", "RANGE_START_ADDR", "RANGE_SIZE")


def bind() -> None:
    """Finds the driver's functions; here cuda-bindings has done so."""


class Context:
    """A primary context, with its events that are free to record again."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        self.spare_events: tuple[list[Event], list[Event]] = ([], [])  # untimed, timed
        self.prints = False
        """Whether a kernel that calls printf was ever loaded. The driver writes its output only in
        a call that synchronizes, which once the work is done waits only for stdout."""


class Stream:
    def __init__(self, context: Context, handle: int, root: Any) -> None:
        self.context = context
        self.handle = handle
        self.root = root


class Event:
    def __init__(self, context: Context, handle: int, timed: bool) -> None:
        self.context = context
        self.handle = handle
        self.timed = timed


def find_memory(address: int) -> tuple[int, str, int, int] | None:
    """The GPU's ordinal, and the kind, start and bytes of the allocation at an address."""
    names = bindings().CUpointer_attribute
    facts = [getattr(names, f"CU_POINTER_ATTRIBUTE_{fact}") for fact in _FACTS]
    # Unlike the singular call, this one succeeds for memory that it does not know.
    answers = call("cuPointerGetAttributes", len(facts), facts, address)
    memory_type, is_managed, ordinal, start, nbytes = map(int, answers)
    if not memory_type:
        return None
    kind = "shared" if is_managed else "host" if memory_type == _HOST_MEMORY else "device"
    return ordinal, kind, start, nbytes


def _is_pinned(address: int) -> bool:
    found = find_memory(address)
    return found is not None and found[1] == "host"


def copy(queue: Stream, dst: int, src: int, nbytes: int) -> None:
    if _is_pinned(dst) and _is_pinned(src):
        queue.root.builtins.copy(queue, dst, src, nbytes)
        return
    with current(queue.context.handle):
        call("cuMemcpyAsync", dst, src, nbytes, queue.handle)


def memset(queue: Stream, dst: int, value: int, width: int, nbytes: int) -> None:
    with current(queue.context.handle):
        call(f"cuMemsetD{8 * width}Async", dst, value, nbytes // width, queue.handle)


def replay(queue: Stream, graph: Any) -> None:
    with current(queue.context.handle):
        call("cuGraphLaunch", graph.handle, queue.handle)


def record(queue: Stream, timed: bool) -> Event:
    context = queue.context
    with current(context.handle):
        try:
            event = context.spare_events[timed].pop()
        except IndexError:
            handle = call("cuEventCreate", 0 if timed else _DISABLE_TIMING)
            event = Event(context, int(handle), timed)
        call("cuEventRecord", event.handle, queue.handle)
    return event


def wait_for(queue: Stream, event: Event) -> None:
    with current(queue.context.handle):
        call("cuStreamWaitEvent", queue.handle, event.handle, 0)


def _poll(function: str, handle: int, seconds: float) -> bool:
    query: Callable[[int], tuple[int]] = getattr(bindings(), function)
    deadline = time.perf_counter() + seconds
    while (status := query(handle)[0]) == NOT_READY:
        if time.perf_counter() >= deadline:
            return False
    if status != 0:
        raise error_for(status, function)
    return True


def poll_event(event: Event, seconds: float = 0.0) -> bool:
    """Whether the event is done, now or within `seconds` of spinning."""
    is_done = _poll("cuEventQuery", event.handle, seconds)
    if is_done and event.context.prints:
        call("cuEventSynchronize", event.handle)
    return is_done


def poll_stream(queue: Stream, seconds: float = 100e-6) -> bool:
    """Whether the stream is empty, now or within `seconds` of spinning."""
    if queue.context.prints:  # the core then waits for an event
        return False
    with current(queue.context.handle):
        return _poll("cuStreamQuery", queue.handle, seconds)
