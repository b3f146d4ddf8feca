"""Recognises other libraries' arrays and addresses, without loading `_interop` for the rest."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._contract.capabilities import Capability
from hetero._contract.plugins import is_a_driver_running
from hetero._driver.hardware import all_hardware
from hetero._memory.allocation import Allocation
from hetero._memory.hook import hook

if TYPE_CHECKING:
    from hetero._memory.array import Array
    from hetero._queues.queue import Queue

UNSHARED_ADVICE = "its library does not share its memory: copy it with queue.to_device(array.get())"

host_leases: dict[Any, Allocation] = {}
"""Each lease of borrowed memory that the host can reach, and the record of that memory's uses."""

borrowers: dict[type, Callable[..., "Array"]] = {}
"""`Interop.as_argument` for each type that it reads quickly, for a launch to call at once."""


def from_dlpack(obj: Any, *, queue: "Queue | None" = None) -> "Array":
    """An Array over another library's memory, ordered after the work that produces it.

    `obj` has `__dlpack__` or `__cuda_array_interface__`. The Array belongs to the context of
    `queue`, or else to the default context of the device that holds the memory.
    """
    return hook.interop.import_array(obj, queue)


def is_tensor(value: object) -> bool:
    """Asks the type first, because reading the attribute can raise, or wait for a device."""
    if hasattr(type(value), "__dlpack__") or hasattr(type(value), "__cuda_array_interface__"):
        return not isinstance(value, (type, np.generic))  # NumPy 2.6 gives its scalars DLPack
    return hasattr(value, "__cuda_array_interface__") and not isinstance(value, type)


def is_unshared_array(value: object) -> bool:
    """Of what is no tensor: whether it is a device array of the style of PyOpenCL's."""
    is_array = all(hasattr(value, name) for name in ("get", "shape", "dtype"))
    return is_array and not hasattr(value, "__array__")


def find_foreign(address: int) -> Allocation | None:
    """The record of foreign memory that holds an address, which is in none of our slabs."""
    can_ask = (Capability.FOREIGN_MEMORY in each.driver.capabilities for each in all_hardware)
    if host_leases or any(can_ask) or is_a_driver_running():
        return hook.interop.lease_address(address)
    return None
