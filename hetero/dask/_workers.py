"""Gives each worker a device or a slice of one, and each of its threads a queue there."""

import hashlib
import itertools
import logging
import os
import tempfile
import threading
import uuid
from contextlib import suppress
from typing import Any

import locket
from dask.sizeof import sizeof
from distributed import WorkerPlugin, get_worker

from hetero._base.checks import as_count, brief
from hetero._base.errors import InvalidValueError
from hetero._devices.device import Device
from hetero._devices.selector import get_devices, select_device
from hetero._memory.array import Array
from hetero._queues import duplicates
from hetero._queues.queue import Queue

_logger = logging.getLogger("hetero.dask")


class _Seat:
    """A worker's device, and its threads' queues. With no device, the default one."""

    def __init__(self, device: Device | None, parts: list[Device], claim: Any = None) -> None:
        self.device = device
        self.claim = claim
        self._parts = itertools.cycle(parts or [device])
        self._thread = threading.local()

    def queue(self) -> Queue:
        if not hasattr(self._thread, "queue"):
            self._thread.queue = Queue(next(self._parts))
        return self._thread.queue  # type: ignore[no-any-return]


_seats: dict[str, _Seat] = {}  # by worker: several share a process when processes=False
_default_seat = _Seat(None, [])


class DevicePlugin(WorkerPlugin):  # type: ignore[misc]
    """Register it with `client.register_plugin`; workers that join later get it too.

    On each machine, workers take one each of the devices that `selector` matches on the platform
    of its best match. `workers_per_device` cuts a CPU into that many slices. A GPU runs slices side
    by side only within a process, so there `slice_per_thread` cuts a worker's device instead.
    """

    name = "hetero"

    def __init__(
        self,
        selector: str | None = None,
        *,
        workers_per_device: int = 1,
        slice_per_thread: bool = False,
    ) -> None:
        if not isinstance(selector, str | None):
            raise InvalidValueError(f"a selector is a string such as 'gpu', not {brief(selector)}")
        if as_count(workers_per_device, "workers_per_device") < 1:
            raise InvalidValueError("workers_per_device must be at least 1")
        self.selector = selector
        self.workers_per_device = workers_per_device
        self.slice_per_thread = slice_per_thread
        self._token = uuid.uuid4().hex

    def setup(self, worker: Any) -> None:
        places = self._places()
        number, claim = self._claim_number()
        device = places[number % len(places)]
        if number >= len(places):
            _logger.warning(
                "this machine has devices for %d workers, so %s shares %s",
                *(len(places), worker.address, device.id),
            )
        parts = _cut(device, worker.state.nthreads) if self.slice_per_thread else []
        _seats[worker.id] = _Seat(device, parts, claim)

    def teardown(self, worker: Any) -> None:
        if (seat := _seats.pop(worker.id, None)) is not None:
            seat.claim.release()

    def _places(self) -> list[Device]:
        """In an order that uses every device before it uses one twice."""
        best = select_device(self.selector)
        selector = os.environ.get("HETERO_DEVICE", "") if self.selector is None else self.selector
        shares = [
            _cut(device, self.workers_per_device)
            if device.type == "cpu"
            else [device] * self.workers_per_device
            for device in get_devices(selector)
            if device.platform is best.platform and device.type == best.type
        ]
        return [part for parts in zip(*shares, strict=True) for part in parts]

    def _claim_number(self) -> tuple[int, Any]:
        """The lowest that no worker here holds. The system frees a dead worker's lock."""
        # Workers that are shown different GPUs do not compete for them.
        group = f"{self._token} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
        stem = f"hetero-dask-{hashlib.sha256(os.fsencode(group)).hexdigest()[:24]}"
        number = 0
        while True:
            claim = locket.lock_file(
                os.path.join(tempfile.gettempdir(), f"{stem}-{number}"), timeout=0
            )
            with suppress(locket.LockError):
                claim.acquire()
                return number, claim
            number += 1


def _cut(device: Device, count: int) -> list[Device]:
    if count == 1:
        return [device]
    step = device.partition_granularity
    units = device.compute_units // count // step * step
    if not units:
        raise InvalidValueError(
            f"{device.id} cannot be cut into {count} slices: it has {device.compute_units} "
            f"compute units, in steps of {step}"
        )
    return device.create_sub_devices(counts=[units] * count)


def get_queue() -> Queue:
    """This thread's queue: on its worker's device under `DevicePlugin`, else on the default."""
    return _current_seat().queue()


def _current_seat() -> _Seat:
    try:
        return _seats.get(get_worker().id, _default_seat)
    except ValueError:  # not in a task, as when a worker unpickles what it receives
        return next(iter(list(_seats.values())), _default_seat)


duplicates.device_of_worker = lambda: _current_seat().device
sizeof.register(Array, lambda array: array.nbytes)
