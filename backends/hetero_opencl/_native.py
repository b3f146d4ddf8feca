"""The calls that gain from C. Once built, `_native.pyx` takes this module's place."""

import ctypes
import sys
from collections.abc import Callable, Sequence

from hetero_opencl import _api
from hetero_opencl._ranges import Range

POINTER, VALUE, LOCAL = range(3)
_MAX_CHOICES = 256


class Launch:
    """`arguments` has (kind, offset in the block, size) for each parameter.

    Each of `parts` has a range, and a function that gives its kernel from the indices of the null
    pointers. With `always_asks`, no answer is reused.
    The first launch, and only that, appends its (queue, event) pairs to `first_events`.
    """

    def __init__(
        self,
        parts: Sequence[tuple[Range, Callable[[tuple[int, ...]], int]]],
        arguments: Sequence[tuple[int, int, int]],
        dimensions: int,
        first_events: list[tuple[int, int]],
        flushes: bool,
        always_asks: bool,
    ) -> None:
        self._first_events: list[tuple[int, int]] | None = first_events
        self._arguments = arguments
        self._dimensions = dimensions
        self._flushes = flushes
        triple = ctypes.c_size_t * 3
        self._ranges = [[triple(*extents) for extents in each] for each, _ in parts]
        self._choosers = [kernel_for for _, kernel_for in parts]

    def enqueue(self, queue: int, block: bytearray) -> None:
        values = [bytes(block[offset : offset + size]) for _, offset, size in self._arguments]
        pointers = [index for index, each in enumerate(self._arguments) if each[0] == POINTER]
        nulls = tuple(index for index in pointers if not any(values[index]))
        kernels = [kernel_for(nulls) for kernel_for in self._choosers]
        events, self._first_events = self._first_events, None
        previous = None
        for kernel, each in zip(kernels, self._ranges, strict=True):
            if kernel != previous:
                self._set_arguments(kernel, values, nulls)
            previous, event = kernel, ctypes.c_void_p()
            wanted = None if events is None else ctypes.byref(event)
            status = _api.enqueue_kernel(queue, kernel, self._dimensions, *each, 0, None, wanted)
            _api.check(status, "clEnqueueNDRangeKernel")
            if events is not None and event.value:
                events.append((queue, event.value))
        if self._flushes:
            _api.check(_api.flush(queue), "clFlush")

    def _set_arguments(self, kernel: int, values: list[bytes], nulls: tuple[int, ...]) -> None:
        for index, (kind, _, size) in enumerate(self._arguments):
            if kind == LOCAL or index in nulls:
                status = _api.set_value(kernel, index, size, None)
            elif kind == POINTER:
                address = int.from_bytes(values[index], sys.byteorder)
                status = _api.set_pointer(kernel, index, address)
            else:
                status = _api.set_value(kernel, index, size, values[index])
            _api.check(status, "clSetKernelArg")


class LaunchByQueue:
    """`choose` gives a queue's launch, and a set: the choice stands until that is emptied."""

    def __init__(self, choose: Callable[[int], tuple[Launch, set[bool]]]) -> None:
        self._choose = choose
        self._choices: dict[int, tuple[Launch, set[bool]]] = {}

    def enqueue(self, queue: int, block: bytearray) -> None:
        choice = self._choices.get(queue)
        if choice is None or not choice[1]:
            if len(self._choices) >= _MAX_CHOICES:
                self._choices.clear()
            choice = self._choices[queue] = self._choose(queue)
        choice[0].enqueue(queue, block)


def drain(queue: int) -> bool:
    """Only compiled code can poll quickly enough for this to be a short cut."""
    return False


def _complete(event: int, status: int, user_event: int) -> None:
    _api.set_user_event(user_event, status)
    _api.release_event(user_event)


_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(_complete)


def completion_callback() -> int:
    """An event callback that completes, then releases, the user event given as its data."""
    return ctypes.cast(_CALLBACK, ctypes.c_void_p).value or 0
