"""A context's memory of one kind on one root device, in slots of a few sizes.

A slot is live, then pending (dropped under unfinished work), then cached. This is the bookkeeping;
`Reserve` decides when to wait, to grow and to give memory back.
"""

from collections import deque
from itertools import islice
from typing import TYPE_CHECKING, Any

from hetero._base.kinds import MemoryKind
from hetero._driver.hardware import Hardware
from hetero._memory.addresses import Slab
from hetero._memory.allocation import Allocation, new_allocation

if TYPE_CHECKING:
    from hetero._devices.device import Device


def slot_size_for(nbytes: int) -> int:
    """A multiple of 256 bytes, in steps of at most an eighth or 2 MiB.

    It is always more than `nbytes`, so that one past the end is never the next allocation.
    """
    step = 256
    while step * 16 <= nbytes and step < 2 << 20:
        step *= 2
    return (nbytes | (step - 1)) + 1


class Pool:
    def __init__(self, hardware: Hardware, kind: MemoryKind) -> None:
        self.hardware = hardware
        self.kind = kind
        self._lock = hardware.driver.lock
        self._largest_slot = hardware.info.max_allocation_bytes or 0
        self.live_allocations = 0
        self.live_bytes = 0
        self.pending_bytes = 0
        self.cached_bytes = 0
        self.reserved_bytes = 0
        self.pending: deque[Allocation] = deque()
        self._dropped: list[Allocation] = []
        self._open_slabs: dict[int, list[Slab]] = {}
        self._reserved_by_size: dict[int, int] = {}

    def slot_size(self, nbytes: int) -> int:
        """What fits the driver's limit gets a slot that fits it too, even with no byte to spare."""
        size = slot_size_for(nbytes)
        return self._largest_slot if nbytes <= self._largest_slot < size else size

    def take(self, nbytes: int, device: "Device", context: Any) -> Allocation | None:
        """None if no slot of this size is free."""
        if nbytes == 0:
            return new_allocation(0, 0, self.kind, device, context, self.hardware, None)
        try:
            self._lock.acquire()  # in here, since Ctrl-C can land as a call returns
            return self._take(nbytes, device, context)
        finally:
            try:  # noqa: SIM105 (`suppress` is slow, and can be interrupted)
                self._lock.release()
            except RuntimeError:  # Ctrl-C came while it was waiting for the lock
                pass

    def _take(self, nbytes: int, device: "Device", context: Any) -> Allocation | None:
        self._sort_dropped()
        allocation = new_allocation(
            0, nbytes, self.kind, device, context, self.hardware, self._dropped
        )
        slabs = self._open_slabs.get(self.slot_size(nbytes))
        if not slabs:
            return None
        # No call from here on, so that Ctrl-C cannot stop uncompiled code half-way.
        slab = slabs[-1]
        slot = slab.free_slots[-1]
        del slab.free_slots[-1]
        if not slab.free_slots:
            del slabs[-1]
        allocation.address = slab.address + slot * slab.slot_size
        allocation.slab = slab
        allocation.slot = slot
        slab.allocations[slot] = allocation
        self.live_allocations += 1
        self.live_bytes += nbytes
        self.cached_bytes -= slab.slot_size
        return allocation

    def _sort_dropped(self) -> int:
        while self._dropped:
            allocation = self._dropped.pop()
            self.live_allocations -= 1
            self.live_bytes -= allocation.nbytes
            if allocation.is_idle(False):
                self._recycle(allocation)
            else:
                slab = allocation.slab
                self.pending.append(allocation)
                self.pending_bytes += slab.slot_size
        return 0

    def _recycle(self, allocation: Allocation) -> int:
        slab = allocation.slab
        slab.allocations[allocation.slot] = None
        slab.free_slots.append(allocation.slot)
        if len(slab.free_slots) == 1:
            self._open_slabs[slab.slot_size].append(slab)
        self.cached_bytes += slab.slot_size
        return 0

    def reclaim(self, patience: int = -1) -> None:
        """Recycles what queues have finished with, oldest first, until `patience` prove busy."""
        with self._lock:
            self._sort_dropped()
            busy: list[Allocation] = []
            try:
                while self.pending and len(busy) != patience:
                    allocation = self.pending.popleft()
                    busy.append(allocation)
                    if allocation.is_idle(True):
                        busy.pop()
                        slab = allocation.slab
                        self.pending_bytes -= slab.slot_size
                        self._recycle(allocation)
            finally:
                self.pending.extendleft(reversed(busy))

    def oldest_pending(self, count: int) -> list[Allocation]:
        with self._lock:
            return list(islice(self.pending, count))

    def has_slot(self, slot_size: int) -> bool:
        return bool(self._open_slabs.get(slot_size))

    def reserved_for(self, slot_size: int) -> int:
        return self._reserved_by_size.get(slot_size, 0)

    def adopt(self, slab: Slab) -> None:
        with self._lock:
            self._open_slabs.setdefault(slab.slot_size, []).append(slab)
            self._reserved_by_size[slab.slot_size] = self.reserved_for(slab.slot_size) + slab.nbytes
            self.reserved_bytes += slab.nbytes
            self.cached_bytes += slab.nbytes

    def take_empty_slab(self, slot_size: int) -> Slab | None:
        with self._lock:
            for slab in list(self._open_slabs.get(slot_size, ())):
                if self._give_up(slab):
                    return slab
        return None

    def take_empty_slabs(self, keep_bytes: int) -> list[Slab]:
        """Gives up slabs that hold nothing, until no more than `keep_bytes` are cached."""
        taken = []
        with self._lock:
            for slabs in list(self._open_slabs.values()):
                for slab in list(slabs):
                    if self.cached_bytes > keep_bytes and self._give_up(slab):
                        taken.append(slab)
        return taken

    def _give_up(self, slab: Slab) -> bool:
        if len(slab.free_slots) != len(slab.allocations):
            return False
        self._open_slabs[slab.slot_size].remove(slab)
        self._reserved_by_size[slab.slot_size] -= slab.nbytes
        self.reserved_bytes -= slab.nbytes
        self.cached_bytes -= slab.nbytes
        return True
