"""Launches in plain Python: for an install that is not compiled, or has no C functions to call."""

import sys
from collections.abc import Callable, Mapping, Sequence

from hetero_opencl import _api, _symbols
from hetero_opencl._ranges import Range

POINTER, VALUE, LOCAL, BUFFER, OFFSET = range(5)
"""The last two are the parts of a made-up address, above and below `OFFSET_BITS`."""
OFFSET_BITS = 40

_MAX_CHOICES = 256
_ORDER = sys.byteorder


class Launch:
    """`arguments` has (kind, offset in the block, size) for each parameter.

    Each of `parts` has a range, and a function that gives its kernel from the indices of the null
    pointers. With `always_asks`, no answer is reused.
    `buffers` has the `cl_mem` for the upper part of each made-up address.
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
        buffers: Mapping[int, int],
    ) -> None:
        self._first_events: list[tuple[int, int]] | None = first_events
        self._arguments = arguments
        self._dimensions = dimensions
        self._flushes = flushes
        self._buffers = buffers
        self._ranges = [[_symbols.Triple(*extents) for extents in each] for each, _ in parts]
        self._choosers = [kernel_for for _, kernel_for in parts]

    def enqueue(self, queue: int, block: bytearray) -> None:
        values = [bytes(block[offset : offset + size]) for _, offset, size in self._arguments]
        pointers = [index for index, each in enumerate(self._arguments) if each[0] == POINTER]
        nulls = tuple(index for index in pointers if not any(values[index]))
        kernels = [kernel_for(nulls) for kernel_for in self._choosers]
        events, self._first_events = self._first_events, None
        previous = None
        for kernel, extents in zip(kernels, self._ranges, strict=True):
            if kernel != previous:
                self._set_arguments(kernel, values, nulls)
            previous, is_first = kernel, events is not None
            status, event = _api.enqueue_range(queue, kernel, self._dimensions, extents, is_first)
            _api.check(status, "clEnqueueNDRangeKernel")
            if events is not None and event:
                events.append((queue, event))
        if self._flushes:
            _api.check(_api.flush(queue), "clFlush")

    def _set_arguments(self, kernel: int, values: list[bytes], nulls: tuple[int, ...]) -> None:
        for index, (kind, _, size) in enumerate(self._arguments):
            if kind == VALUE:
                status = _api.set_value(kernel, index, size, values[index])
            elif kind == LOCAL or index in nulls:
                status = _api.set_value(kernel, index, size, None)
            else:
                status = self._set_address(kernel, index, int.from_bytes(values[index], _ORDER))
            _api.check(status, "clSetKernelArg")

    def _set_address(self, kernel: int, index: int, address: int) -> int:
        kind, _, size = self._arguments[index]
        if kind == POINTER:
            return int(_symbols.set_pointer(kernel, index, address))
        upper, lower = divmod(address, 1 << OFFSET_BITS)
        part = lower if kind == OFFSET else upper and self._buffers[upper]
        return int(_api.set_value(kernel, index, size, part.to_bytes(size, _ORDER)))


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
