"""When a root device's pools wait for work, ask the driver for memory, and give memory back."""

import gc
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from hetero._base.errors import OutOfMemoryError
from hetero._base.kinds import MemoryKind
from hetero._base.units import format_bytes
from hetero._contract.records import ImageLayout
from hetero._driver.hardware import Hardware
from hetero._memory.addresses import Slab, add_slab, remove_slab
from hetero._memory.image_store import ImageStore, Texels
from hetero._memory.pool import Pool

if TYPE_CHECKING:
    from hetero._devices.device import Device

MAX_PENDING_BYTES = 256 << 20
_CACHED_SHARE_OF_DEVICE = 8
_MIN_SLAB_BYTES = 64 << 10
_MAX_SLAB_BYTES = 32 << 20
_BUSY_SLOTS_TO_LOOK_PAST = 8


class Reserve:
    """The pools of all contexts on one root device. Call it without the lock."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        # What dropped contexts held, until it is reused or the device is idle.
        self._left_over = {kind: Pool(hardware, kind) for kind in MemoryKind}
        self._is_sweep_due = False
        self._held_bytes = 0  # of the device's own memory, in all pools
        self._images = ImageStore(hardware)
        self.pools = set(self._left_over.values())

    def replenish(self, pool: Pool, nbytes: int) -> None:
        """Makes a slot free for an allocation of this size, or raises."""
        slot_size, memory_bytes = pool.slot_size(nbytes), self._hardware.info.memory_bytes
        limit = self._hardware.info.max_allocation_bytes
        if limit is not None and nbytes > limit:
            raise self._out_of_memory(pool, nbytes)
        if pool.kind is not MemoryKind.HOST and nbytes > memory_bytes:
            raise self._out_of_memory(pool, nbytes)
        self._hardware.driver.run_chores()
        _limit_pending(pool, slot_size)
        left_over = self._left_over[pool.kind]
        if not pool.has_slot(slot_size) and (slab := left_over.take_empty_slab(slot_size)):
            pool.adopt(slab)
        if pool.has_slot(slot_size):
            return
        max_cached = memory_bytes // _CACHED_SHARE_OF_DEVICE
        for cache in (left_over, pool):
            if cache.cached_bytes > max_cached:
                self._release_cached(cache, max_cached // 2)
        # Slabs double, because some drivers slow down with each allocation they hold.
        slab_bytes = min(max(pool.reserved_for(slot_size), _MIN_SLAB_BYTES), _MAX_SLAB_BYTES)
        slab_bytes = min(slab_bytes, limit or slab_bytes)
        if self._grow(pool, slot_size, max(slab_bytes // slot_size, 1)):
            return
        self._make_room()
        if not (pool.has_slot(slot_size) or self._grow(pool, slot_size, 1)):
            raise self._out_of_memory(pool, nbytes)

    def new_image(self, layout: ImageLayout, device: "Device", context: Any) -> Texels:
        """Images are not pooled, but they share the device's memory with the pools."""
        info, nbytes = self._hardware.info, layout.nbytes
        if nbytes <= min(info.memory_bytes, info.max_allocation_bytes or nbytes):
            self._hardware.driver.run_chores()
            self._images.limit_dropped(MAX_PENDING_BYTES)
            for is_second_try in (False, True):
                if is_second_try:
                    self._make_room()
                if nbytes <= self._room(MemoryKind.DEVICE):
                    with suppress(OutOfMemoryError):
                        return self._images.create(layout, device, context)
        raise self._out_of_memory(self._left_over[MemoryKind.DEVICE], nbytes)

    def _make_room(self) -> None:
        gc.collect()  # Arrays in unreachable cycles
        self._hardware.driver.run_chores(retry_all=True)
        self._images.limit_dropped(0)
        for pool in list(self.pools):
            self.trim(pool)

    def trim(self, pool: Pool) -> None:
        """Waits for the work on dropped memory, then returns all that it can to the driver."""
        pool.reclaim()
        for allocation in pool.oldest_pending(len(pool.pending)):
            allocation.wait_until_idle()
        pool.reclaim()
        self._release_cached(pool, 0)

    def retire(self, pool: Pool) -> bool:
        """The chore that empties a dropped context's pool."""
        pool.reclaim()
        for slab in pool.take_empty_slabs(0):
            self._left_over[pool.kind].adopt(slab)
        if not self._sweep() and not self._is_sweep_due:
            self._hardware.driver.defer(self._sweep)
            self._is_sweep_due = True
        if pool.pending or pool.live_allocations:
            return False
        self.pools.discard(pool)
        return True

    def _sweep(self) -> bool:
        if not self._hardware.can_free():
            return False
        self._is_sweep_due = False
        for pool in self._left_over.values():
            self._release_cached(pool, 0)
        return True

    def _release_cached(self, pool: Pool, keep_bytes: int) -> None:
        hardware = self._hardware
        slabs = pool.take_empty_slabs(keep_bytes)
        self._count(pool, -sum(slab.nbytes for slab in slabs))
        for slab in slabs:
            remove_slab(slab)
            hardware.call(hardware.backend.free, hardware.info.handle, slab.address, pool.kind)

    def _grow(self, pool: Pool, slot_size: int, slots: int) -> bool:
        hardware, nbytes = self._hardware, slot_size * slots
        if pool.kind is not MemoryKind.HOST and nbytes > self._room(pool.kind):
            return False
        try:
            allocate = hardware.backend.allocate
            address = hardware.call(allocate, hardware.info.handle, nbytes, pool.kind)
        except OutOfMemoryError:
            return False
        slab = Slab(address, slot_size, slots)
        add_slab(slab)
        pool.adopt(slab)
        self._count(pool, nbytes)
        return True

    def _count(self, pool: Pool, nbytes: int) -> None:
        if pool.kind is not MemoryKind.HOST:
            with self._hardware.driver.lock:
                self._held_bytes += nbytes

    def _room(self, kind: MemoryKind) -> int:
        """Drivers overcommit CPU and `shared` memory, and then kill or hang instead of refusing."""
        room = self._hardware.info.memory_bytes - self._held_bytes - self._images.held_bytes
        available = self._available() if kind is MemoryKind.SHARED else None
        return room if available is None else min(room, available)

    def _available(self) -> int | None:
        hardware = self._hardware
        return hardware.call(hardware.backend.available_memory, hardware.info.handle)

    def _out_of_memory(self, pool: Pool, nbytes: int) -> OutOfMemoryError:
        pool.reclaim()
        live = sum(other.live_bytes for other in list(self.pools)) + self._images.held_bytes
        available, total = self._available(), self._hardware.info.memory_bytes
        free = "" if available is None else f", {format_bytes(available)} free"
        limit, past = self._hardware.info.max_allocation_bytes, ""
        if limit is not None and nbytes > limit:
            past = f"the limit for one allocation is {limit} bytes ({format_bytes(limit)}); "
        return OutOfMemoryError(
            f"cannot allocate {nbytes} bytes ({format_bytes(nbytes)}) of {pool.kind} memory on "
            f"{self._hardware.device_id}: {past}it has {format_bytes(total)} in all{free}, "
            f"and hetero's live allocations there take {format_bytes(live)}"
        )


def _limit_pending(pool: Pool, slot_size: int) -> None:
    """Recycles what is finished, and waits if too much has been dropped under unfinished work."""
    pool.reclaim(_BUSY_SLOTS_TO_LOOK_PAST)
    # Two of any size may be in flight, so that a loop over huge arrays still overlaps its steps.
    max_pending = max(MAX_PENDING_BYTES, 2 * slot_size)
    if pool.pending_bytes > max_pending:
        pool.reclaim()
    while pool.pending_bytes > max_pending and not pool.has_slot(slot_size):
        for allocation in pool.oldest_pending(1):
            allocation.wait_until_idle()
        pool.reclaim(_BUSY_SLOTS_TO_LOOK_PAST)
