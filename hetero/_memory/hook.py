"""The one hook by which the lower layers reach the higher ones: above all, `_interop`."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hetero._memory.allocation import Allocation

if TYPE_CHECKING:
    from hetero._memory.array import Array
    from hetero._queues.queue import Queue
    from hetero._queues.submitter import Submitter

Afterwards = dict[object, Callable[[], None]]
"""Steps that order other libraries' later work after a command. Call them once it is submitted."""


class Interop(Protocol):
    """What `hetero._interop` does for the layers that it is built on."""

    def import_array(self, obj: Any, queue: "Queue | None") -> "Array": ...
    def as_argument(self, obj: Any, queue: "Submitter", afterwards: Afterwards) -> "Array": ...
    def as_side(
        self, obj: Any, queue: "Submitter", afterwards: Afterwards
    ) -> "Array | np.ndarray": ...
    def lease_address(self, address: int) -> Allocation | None: ...
    def leased_spans(self) -> list[tuple[int, int]]: ...
    def to_ndarray(self, array: "Array", dtype: Any, copy: bool | None) -> np.ndarray: ...
    def to_dlpack(
        self, array: "Array", stream: Any, max_version: Any, dl_device: Any, copy: Any
    ) -> Any: ...
    def dlpack_device(self, array: "Array") -> tuple[int, int]: ...
    def cuda_array_interface(self, array: "Array") -> dict[str, Any]: ...


class Hook:
    """Filled in by `hetero/__init__.py`, the one module that sees every layer."""

    context_type: type
    to_numpy: Callable[["Array", bool], np.ndarray]
    read: Callable[[Any], np.ndarray]
    """The contents of a Window or an Image."""
    duplicate: Callable[[Any], Any]
    load_interop: Callable[[], Interop]

    @cached_property
    def interop(self) -> Interop:
        """Loaded on first use, so that it costs nothing where no other library is."""
        return self.load_interop()


hook = Hook()
