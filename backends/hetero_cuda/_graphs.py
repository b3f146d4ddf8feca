"""Graphs, made by capturing streams."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from hetero.backend import DeviceLostError, HeteroError
from hetero_cuda import _native
from hetero_cuda._device import Gpu, Slice
from hetero_cuda._driver import bindings
from hetero_cuda._native import Stream


class Graph(NamedTuple):
    gpu: Gpu
    handle: int


def capture(devices: Sequence[Gpu | Slice], enqueue: Callable[[Sequence[Stream]], None]) -> Graph:
    """A kernel's node keeps the context of the stream it was captured on, and so its slice."""
    gpu, streams = devices[0].root, []
    relaxed = bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    with ExitStack() as temporary:
        for device in devices:
            streams.append(device.create_stream())
            temporary.callback(_destroy, gpu, "cuStreamDestroy", streams[-1].handle)
        first, *others = streams
        with gpu.capture_lock:
            gpu.call("cuStreamBeginCapture", first.handle, relaxed)
            try:
                for stream in others:
                    _link(stream, first)
                enqueue(streams)
            finally:
                for stream in others:  # a capture cannot end while a stream is apart
                    with suppress(HeteroError):  # if it has failed, its end says so
                        _link(first, stream)
                graph = gpu.call("cuStreamEndCapture", first.handle)
                temporary.callback(_destroy, gpu, "cuGraphDestroy", graph)
        return Graph(gpu, int(gpu.call("cuGraphInstantiate", graph, 0)))


def _link(waiter: Stream, awaited: Stream) -> None:
    event = _native.record(awaited, False)
    _native.wait_for(waiter, event)
    event.context.spare_events[False].append(event)


def _destroy(gpu: Gpu, function: str, handle: object) -> None:
    with suppress(DeviceLostError):
        gpu.call(function, handle)
