"""New Arrays with the contents of old ones: for `copy.copy`, and for pickles."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hetero._base.errors import DeviceNotFoundError, InvalidValueError
from hetero._base.pickling import restores
from hetero._devices.device import Device
from hetero._devices.selector import select_device
from hetero._memory.array import Array
from hetero._queues.copy import to_device
from hetero._queues.queue import Queue
from hetero._queues.spare import spare_queue

device_of_worker: Callable[[], Device | None] | None = None
"""Set by `hetero.dask`, where Arrays arrive on the worker's own device."""


def duplicate(array: Array) -> Array:
    """A copy on the same device, in the same context."""
    queue = Queue(array.device, context=array.context)
    return queue.to_device(array, kind=_kind_on(array.device, array.kind))


@restores("Array")
def restore_array(contents: np.ndarray, kind: str, device_id: str) -> Array:
    device = device_of_worker() if device_of_worker else None
    if device is None:
        try:
            device = select_device(device_id)
        except (DeviceNotFoundError, InvalidValueError):
            device = select_device()
    queue = spare_queue(device, "unpickling")
    array = to_device(queue, contents, None, partial(queue.empty, kind=_kind_on(device, kind)))
    queue.wait(None)  # so that it is ready even for a queue that does not order itself
    return array


def _kind_on(device: Device, kind: str) -> str:
    return kind if f"usm_{kind}" in device.aspects else "device"
