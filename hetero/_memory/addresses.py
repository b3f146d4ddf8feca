"""The table from addresses to allocations, and the pointer queries that it answers."""

import bisect
from typing import TYPE_CHECKING, Any

from hetero._base.checks import as_address, check_type
from hetero._base.errors import BackendError, InvalidPointerError
from hetero._base.kinds import MemoryKind
from hetero._memory.allocation import Allocation, Region, allocation_of
from hetero._memory.foreign import find_foreign
from hetero._memory.hook import hook

if TYPE_CHECKING:
    from hetero._devices.context import Context
    from hetero._devices.device import Device
    from hetero._memory.array import Array


class Slab:
    """One allocation from a driver, cut into equal slots."""

    def __init__(self, address: int, slot_size: int, slots: int) -> None:
        self.address = address
        self.nbytes = slot_size * slots
        self.slot_size = slot_size
        self.allocations: list[Allocation | None] = [None] * slots
        self.free_slots = list(range(slots - 1, -1, -1))


# The slabs' addresses in order, and the slabs. Slabs are few and change seldom, so writers replace
# the whole pair and nobody needs a lock.
_table: tuple[list[int], list[Slab]] = ([], [])
_bisect_right = bisect.bisect_right
_ADDRESS_LIMIT = 1 << 64
_HOST = MemoryKind.HOST
_UNKNOWN = MemoryKind.UNKNOWN


def add_slab(slab: Slab) -> None:
    _replace_slabs(slab, True)


def remove_slab(slab: Slab) -> None:
    _replace_slabs(slab, False)


def _replace_slabs(slab: Slab, present: bool) -> None:
    global _table
    while True:
        before = _table
        addresses, slabs = before[0].copy(), before[1].copy()
        index = _bisect_right(addresses, slab.address + slab.nbytes - 1)
        if not present:
            del addresses[index - 1], slabs[index - 1]
        elif index and slabs[index - 1].address + slabs[index - 1].nbytes > slab.address:
            raise BackendError(f"a backend handed out {slab.address:#x}, which is in use")
        else:
            addresses.insert(index, slab.address)
            slabs.insert(index, slab)
        after = (addresses, slabs)
        if _table is before:  # else another thread, or a finalizer, has just changed it
            _table = after
            return


def find_allocation(address: int, foreign: bool = True) -> Allocation | None:
    """The live allocation that holds an address, ours or, if `foreign`, another library's."""
    if not 0 < address < _ADDRESS_LIMIT:
        return None
    table = _table
    index = _bisect_right(table[0], address)
    if index:
        slab = table[1][index - 1]
        offset = address
        offset -= slab.address
        if offset < slab.nbytes:
            allocation = slab.allocations[offset // slab.slot_size]
            if allocation is None or not allocation.live:
                return None
            return allocation if offset % slab.slot_size < allocation.nbytes else None
    return find_foreign(address) if foreign else None


def live_allocations() -> list[Allocation]:
    """All of ours."""
    found: list[Allocation] = []
    for slab in _table[1]:
        found += [each for each in slab.allocations[:] if each is not None and each.live]
    return found


def _resolve(ptr: Any, context: Any) -> Allocation | None:
    allocation: Allocation | None
    if type(ptr) is int:
        allocation = find_allocation(ptr)
    elif isinstance(ptr, Region):
        allocation = allocation_of(ptr)
    else:
        allocation = find_allocation(as_address(ptr))
    if allocation is not None and allocation.live and allocation.context is context:
        return allocation
    if context is None:
        return allocation if allocation is not None and allocation.live else None
    check_type(context, hook.context_type, "context")
    return None


def get_pointer_type(ptr: "int | Array | None", context: "Context | None" = None) -> MemoryKind:
    """The kind of the live allocation that holds `ptr`, or "unknown".

    With no context, all are searched.
    """
    allocation = _resolve(ptr, context)
    return _UNKNOWN if allocation is None else allocation.kind


def get_pointer_device(ptr: "int | Array | None", context: "Context | None" = None) -> "Device":
    """The very device that `ptr` was allocated on; for host memory, the context's first."""
    allocation = _resolve(ptr, context)
    if allocation is None:
        raise unknown_pointer(ptr, context)
    if allocation.kind is _HOST:
        return allocation.context.devices[0]  # type: ignore[no-any-return]
    return allocation.device


def unknown_pointer(ptr: Any, context: "Context | None") -> InvalidPointerError:
    address = ptr.ptr if isinstance(ptr, Region) else as_address(ptr)
    if context is not None and _resolve(ptr, None) is not None:
        return InvalidPointerError(f"address {address:#x} belongs to another context")
    return InvalidPointerError(
        f"address {address:#x} is not inside a live allocation: it is null, freed, "
        "past the end or plain host memory"
    )
