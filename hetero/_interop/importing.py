"""Makes Arrays of other libraries' memory: for `from_dlpack`, a launch or a copy."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from hetero._base.checks import brief, check_type
from hetero._base.errors import InvalidValueError
from hetero._base.mixed_errors import SharingError
from hetero._interop import libraries, placing, protocols, streams
from hetero._interop.dlpack import CUDA, HOST
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array, borrowed_array
from hetero._memory.foreign import is_tensor
from hetero._memory.hook import Afterwards
from hetero._queues.queue import Queue, submitter_of
from hetero._queues.submitter import Submitter


def import_array(obj: Any, queue: Queue | None) -> Array:
    user = None
    if queue is not None:
        check_type(queue, Queue, "queue")
        user = submitter_of(queue)
        user.check_usable("an import")
    if not is_tensor(obj):
        raise InvalidValueError(
            "from_dlpack takes an array with __dlpack__ or __cuda_array_interface__, "
            f"not {brief(obj)}"
        )
    with _naming(obj):
        array, waiting, _ = (obj[...], None, None) if type(obj) is Array else _borrow(obj, user)
        if user is not None:
            placing.check_reach(array, user)
    if waiting is not None:
        streams.note_arrival(waiting, array)
    return array


def import_argument(obj: Any, queue: Submitter, afterwards: Afterwards) -> Array:
    """For one launch, which is ordered with its library's work."""
    array, waiting, stream = _borrow(obj, queue, afterwards)
    placing.check_reach(array, queue)
    if array.nbytes and not protocols.is_immutable(obj):
        if waiting is not None and stream is None:
            stream = protocols.current_stream(obj)
        hardware = (waiting or queue).hardware
        afterwards[hardware, stream] = partial(streams.hand_back, stream, hardware, queue)
    return array


def as_side(obj: Any, queue: Submitter, afterwards: Afterwards) -> Array | np.ndarray:
    """One side of a copy, which is ordered with its library's work as a launch is."""
    queue.check_usable("a copy with another library's array")
    with _naming(obj):
        where = protocols.locate(obj)
        if where == HOST:
            return protocols.host_view(obj)
        is_near = where[0] == queue.hardware.dlpack_type
        array, waiting, _ = _borrow(obj, queue if is_near else None)
    if waiting is not None:
        streams.note_arrival(waiting, array)
        if not protocols.is_immutable(obj):
            stream = protocols.current_stream(obj)
            afterwards[id(array)] = partial(streams.hand_over, stream, waiting.hardware, array)
    return array


def _borrow(
    obj: Any, queue: Submitter | None, followed: Container[object] = ()
) -> tuple[Array, Submitter | None, int | None]:
    """The Array, the queue that now waits for its producer, and the library's stream if known.

    That queue is on the stream's own device. `followed` holds the streams waited for just now.
    """
    offer = libraries.read_plain(obj)
    where = protocols.locate(obj) if offer is None else (CUDA, offer.device_id)
    waiting = None if where == HOST else placing.queue_at(where, queue)
    if offer is None:
        offer = protocols.read(obj, None if waiting is None else waiting.timeline.native_handle())
    allocation, keep = placing.record_of(offer, queue, waiting)
    layout = (offer.address if offer.nbytes else 0, offer.nbytes, offer.shape, offer.dtype)
    array = borrowed_array(allocation, *layout, offer.read_only, keep)
    if waiting is None or not offer.nbytes:
        return array, None, None
    if where[1] is None:  # an array interface does not name its device
        waiting = placing.queue_at(allocation_of(array).hardware.dlpack_device or where, queue)
    if offer.stream is not None and (waiting.hardware, offer.stream) not in followed:
        streams.Bridge(waiting.timeline, offer.stream).follow()
    if queue is not None and queue is not waiting:
        queue.timeline.wait_for(waiting.timeline, streams.note_arrival(waiting, array))
    return array, waiting, None if offer.device_id is None else offer.stream


@contextmanager
def _naming(obj: object) -> Iterator[None]:
    try:
        yield
    except SharingError as error:
        name = f"{type(obj).__module__.partition('.')[0]}.{type(obj).__name__}"
        raise SharingError(f"cannot use this {name}: {error}") from error.__cause__
