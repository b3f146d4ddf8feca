# cython: auto_pickle=False
"""Queues: where work is submitted, in order, to one device."""

import os
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.checks import as_timeout, brief, check_type
from hetero._base.errors import FeatureNotSupportedError, InvalidValueError
from hetero._contract.records import DLPACK_CUDA
from hetero._devices.context import Context
from hetero._devices.device import Device, hardware_of, reserve_of
from hetero._devices.selector import as_device
from hetero._driver.alarms import raise_alarms, watched
from hetero._driver.event import Event, hold_until
from hetero._launch.binding import checked_twin
from hetero._memory.array import Array
from hetero._memory.image import Image, image_layout, new_image
from hetero._memory.window import Window
from hetero._programs.program import Kernel
from hetero._queues.adopting import adopt
from hetero._queues.copy import copy, layout_of, to_device
from hetero._queues.fill import fill, fill_bytes
from hetero._queues.graph import Graph, replay
from hetero._queues.graph import capture as capture_on
from hetero._queues.strided import copy_if_window
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import copy_if_plain

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    Extents = int | tuple[int, ...] | list[int]


class _QueueBase:
    """The one field, which is C's when compiled. Queue itself stays an ordinary class."""

    def __init__(self, submitter: Submitter) -> None:
        self._submitter = submitter


def submitter_of(queue: _QueueBase) -> Submitter:
    return queue._submitter


def empty_image(
    queue: Submitter, channels: Any, normalized: Any, layered: Any, shape: Any, dtype: Any
) -> Image:
    layout = image_layout(queue.hardware, shape, dtype, channels, normalized, layered)
    return new_image(reserve_of(queue.device).new_image(layout, queue.device, queue.context))


def _new_checker(check: object) -> object:
    if check is None:
        setting = os.environ.get("HETERO_CHECK", "")
        if setting not in ("", "0", "1"):
            raise InvalidValueError(f"HETERO_CHECK is 1 or 0, not {brief(setting)}")
        check = setting == "1"
    if not isinstance(check, bool):
        raise InvalidValueError(f"check is True, False or None, not {brief(check)}")
    if not check:
        return None
    from hetero._queues.checking.checker import Checker

    return Checker()


class Queue(_QueueBase):
    """Runs commands in order on `device`, a Device or a selector.

    With `auto_order`, a command also waits for conflicting ones on other queues. With `stream`,
    the commands go on that CUDA stream of another library's, and `device` may be left out. With
    `check`, or by default with HETERO_CHECK=1, a kernel's own bugs raise `KernelError`.
    """

    def __init__(
        self,
        device: Device | str | None = None,
        *,
        context: Context | None = None,
        auto_order: bool = True,
        stream: Any = None,
        check: bool | None = None,
    ) -> None:
        if context is not None:
            check_type(context, Context, "context")
        checker, adopted = _new_checker(check), None
        if stream is not None:
            device, adopted = adopt(stream, None if device is None else as_device(device), context)
        device = context.devices[0] if device is None and context is not None else as_device(device)
        if context is None:
            context = device.platform.default_context
        if device not in context:
            raise InvalidValueError(
                f"{device.id} is not in {context}: a context holds its members and their "
                "descendents, never their parents or siblings"
            )
        if not isinstance(auto_order, bool):
            raise InvalidValueError(f"auto_order is True or False, not {brief(auto_order)}")
        driver = hardware_of(device).driver
        driver.run_chores()
        _QueueBase.__init__(self, Submitter(device, context, auto_order, False, adopted))
        submitter_of(self).checker = checker
        self._token = driver.token_for(submitter_of(self).timeline.retire)

    @property
    def device(self) -> Device:
        return submitter_of(self).device

    @property
    def context(self) -> Context:
        return submitter_of(self).context

    @property
    def auto_order(self) -> bool:
        return submitter_of(self).auto_order

    @property
    def check(self) -> bool:
        return submitter_of(self).checker is not None

    @property
    def native_handle(self) -> int:
        """The driver's queue: a `CUstream` or `cl_command_queue`."""
        timeline = submitter_of(self).timeline
        handle = timeline.native_handle()
        timeline.exposed = True
        return handle

    def __cuda_stream__(self) -> tuple[int, int]:
        """Lets CUDA libraries run their own work on this queue, and so within its slice."""
        if submitter_of(self).hardware.dlpack_type != DLPACK_CUDA:
            raise FeatureNotSupportedError(f"a queue on {self.device.id} is not a CUDA stream")
        return 0, self.native_handle

    def launch(
        self,
        kernel: Kernel,
        *args: Any,
        size: "Extents",
        group: "Extents | None" = None,
        offset: "Extents | None" = None,
        local_bytes: int = 0,
    ) -> None:
        """Runs exactly `size` work-items, after checking `args` against the kernel's signature."""
        checker = submitter_of(self).checker
        launched = kernel if checker is None else checked_twin(kernel)
        submitter_of(self).launch(launched, args, size, group, offset, local_bytes, checker)

    def empty(self, shape: "Extents", dtype: "DTypeLike", *, kind: str = "device") -> Array:
        """An Array whose contents are unspecified."""
        return submitter_of(self).empty(shape, dtype, kind)

    def zeros(self, shape: "Extents", dtype: "DTypeLike", *, kind: str = "device") -> Array:
        array = self.empty(shape, dtype, kind=kind)
        fill_bytes(submitter_of(self), array, b"\0")
        return array

    def full(
        self, shape: "Extents", value: Any, dtype: "DTypeLike", *, kind: str = "device"
    ) -> Array:
        array = self.empty(shape, dtype, kind=kind)
        self.fill(array, value)
        return array

    def empty_like(
        self, x: "ArrayLike | Array", dtype: "DTypeLike | None" = None, *, kind: str = "device"
    ) -> Array:
        """An Array with the shape of `x` and, unless another is given, its dtype."""
        shape, own_dtype = layout_of(submitter_of(self), x)
        return self.empty(shape, own_dtype if dtype is None else dtype, kind=kind)

    def zeros_like(
        self, x: "ArrayLike | Array", dtype: "DTypeLike | None" = None, *, kind: str = "device"
    ) -> Array:
        """Zeros with the shape of `x` and, unless another is given, its dtype."""
        shape, own_dtype = layout_of(submitter_of(self), x)
        return self.zeros(shape, own_dtype if dtype is None else dtype, kind=kind)

    def to_device(
        self,
        array_like: "ArrayLike | Array | Window | Image",
        dtype: "DTypeLike | None" = None,
        *,
        kind: str = "device",
    ) -> Array:
        """A copy of NumPy data in any layout or byte order, or of an Array on any device.

        With `dtype`, the host converts the elements as `numpy.asarray` does.
        """
        return to_device(submitter_of(self), array_like, dtype, partial(self.empty, kind=kind))

    def empty_image(
        self,
        shape: "Extents",
        dtype: "DTypeLike",
        *,
        channels: int = 1,
        normalized: bool = False,
        layered: bool = False,
    ) -> Image:
        """An Image whose contents are unspecified. The arguments are those of `to_image`."""
        return empty_image(submitter_of(self), channels, normalized, layered, shape, dtype)

    def to_image(
        self,
        array_like: "ArrayLike | Array | Window | Image",
        *,
        channels: int = 1,
        normalized: bool = False,
        layered: bool = False,
    ) -> Image:
        """An Image with a copy of data whose shape is (width,), (height, width) or (depth, ...).

        With 2 or 4 `channels`, they are one more last axis. `normalized` makes 8- and 16-bit
        integers read as floats. `layered` makes the first axis the layer of an image array.
        """
        empty = partial(empty_image, submitter_of(self), channels, normalized, layered)
        return to_device(submitter_of(self), array_like, None, empty)

    def copy(self, dst: Any, src: Any, *, nbytes: int | None = None) -> None:
        """Copies between Arrays, Windows and Images of any device, NumPy arrays and addresses.

        Without `nbytes`, dtype and byte count must agree. NumPy arrays are done with on return.
        """
        queue = submitter_of(self)
        is_plain = nbytes is None and (
            copy_if_plain(queue, dst, src) or copy_if_window(queue, dst, src)
        )
        if not is_plain:
            copy(queue, dst, src, nbytes)
        if watched and isinstance(dst, np.ndarray):  # which has been waited for
            raise_alarms((queue.timeline,))

    def fill(self, dst: Array | Window | Image, value: Any) -> None:
        """Sets every element to `value`, which must fit the dtype."""
        fill(submitter_of(self), dst, value)

    def wait(self, timeout: float | None = None) -> None:
        """Blocks until all that was submitted so far has run."""
        submitter_of(self).wait(None if timeout is None else as_timeout(timeout))

    def record(self) -> Event:
        """An event that is done once all that was submitted so far has run."""
        submitter_of(self).check_usable("an event")
        return Event(submitter_of(self).timeline)

    def wait_for(self, event: Event) -> None:
        """Holds later commands until `event` is done. Across platforms, the caller waits."""
        check_type(event, Event, "event")
        submitter_of(self).check_usable("a wait")
        hold_until(submitter_of(self).timeline, event)

    def capture(self) -> AbstractContextManager[Graph]:
        """In a `with` block, records launches, copies and fills instead of running them."""
        return capture(self)

    def replay(self, graph: Graph) -> None:
        """Runs a graph that was captured on this device and context."""
        replay(submitter_of(self), graph)

    def __reduce__(self) -> str:
        raise InvalidValueError("a Queue belongs to one process: send its device instead")

    def __repr__(self) -> str:
        settings = ", auto_order=False" * (not self.auto_order) + ", check=True" * self.check
        return f"<Queue on {self.device.id}{settings}>"


def capture(*queues: Queue) -> AbstractContextManager[Graph]:
    """In a `with` block, records the commands of these queues, of one context, as one graph."""
    if not queues:
        raise InvalidValueError("capture needs at least one queue")
    for queue in queues:
        check_type(queue, Queue, "each argument of capture")
        if queue.context is not queues[0].context:
            raise InvalidValueError(
                f"a graph's queues share one context, and {queues[0]} and {queue} do not"
            )
    return capture_on([submitter_of(queue) for queue in dict.fromkeys(queues)], queues)
