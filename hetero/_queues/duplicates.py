"""New Arrays and Images with the contents of old ones: for `copy.copy`, and for pickles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hetero._base.errors import DeviceNotFoundError, InvalidValueError
from hetero._base.pickling import restores
from hetero._devices.device import Device
from hetero._devices.selector import select_device
from hetero._memory.allocation import allocation_of
from hetero._memory.array import Array
from hetero._memory.image import Image
from hetero._queues.copy import Made, to_device
from hetero._queues.packing import Shaped, region_of
from hetero._queues.queue import Queue, empty_image
from hetero._queues.spare import spare_queue
from hetero._queues.submitter import Submitter

device_of_worker: Callable[[], Device | None] | None = None
"""Set by `hetero.dask`, where Arrays arrive on the worker's own device."""


def duplicate(old: Array | Shaped) -> Any:
    """A copy on the same device, in the same context."""
    queue = Queue(old.device, context=old.context)
    if isinstance(old, Image):
        return queue.to_image(
            old, channels=old.channels, normalized=old.normalized, layered=old.layered
        )
    return queue.to_device(old, kind=_kind_on(old.device, allocation_of(region_of(old)).kind))


@restores("Array")
def restore_array(contents: np.ndarray, kind: str, device_id: str) -> Array:
    queue = _queue_for(device_id)
    return _ready(queue, contents, partial(queue.empty, kind=_kind_on(queue.device, kind)))


@restores("Image")
def _restore_image(
    contents: np.ndarray, channels: int, normalized: bool, layered: bool, device_id: str
) -> Image:
    queue = _queue_for(device_id)
    return _ready(queue, contents, partial(empty_image, queue, channels, normalized, layered))


def _queue_for(device_id: str) -> Submitter:
    device = device_of_worker() if device_of_worker else None
    if device is None:
        try:
            device = select_device(device_id)
        except (DeviceNotFoundError, InvalidValueError):
            device = select_device()
    return spare_queue(device, "unpickling")


def _ready(queue: Submitter, contents: np.ndarray, empty: Callable[..., Made]) -> Made:
    made = to_device(queue, contents, None, empty)
    queue.wait(None)  # so that it is ready even for a queue that does not order itself
    return made


def _kind_on(device: Device, kind: str) -> str:
    return kind if f"usm_{kind}" in device.aspects else "device"
