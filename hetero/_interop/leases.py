"""Keeps another library's memory alive until our work on it has run, and no longer."""

import weakref
from typing import NamedTuple

from hetero._base.finalizers import new_token
from hetero._base.kinds import MemoryKind
from hetero._base.mixed_errors import SharingError
from hetero._devices.context import Context
from hetero._devices.device import Device, hardware_of
from hetero._driver.timeline import Timeline
from hetero._interop.releasing import Debt, releaser_of, unpaid
from hetero._memory.allocation import Allocation, new_allocation
from hetero._memory.foreign import host_leases

_ledgers: weakref.WeakValueDictionary[tuple[object, int], Allocation] = (
    weakref.WeakValueDictionary()
)


class Terms(NamedTuple):
    ledger: Allocation
    kind: MemoryKind
    device: Device
    context: Context


class Lease(Debt):
    """Some borrowed bytes, for as long as anything refers to their record."""

    def __init__(self, terms: Terms, allocation: Allocation, owners: list[object]) -> None:
        self.terms = terms
        self.start, self.end = allocation.address, allocation.address + allocation.nbytes
        allocation.token = new_token()
        super().__init__(allocation.hardware.driver, allocation.token, owners)

    def unfinished_work(self) -> dict[Timeline, int]:
        self.owe(self.start, self.end)
        return self.terms.ledger.conflicts(self.start, self.end, True)

    def release(self) -> None:
        host_leases.pop(self, None)
        super().release()


def ledger_for(root: Device, allocation_start: int) -> Allocation:
    """The uses of one driver allocation, or of plain host memory (0), by one platform's queues.

    Uses hold absolute addresses, so imports that share a ledger are ordered however they overlap.
    """
    key, hardware = (root.platform, allocation_start), hardware_of(root)
    with hardware.driver.lock:
        return _ledgers.get(key) or _ledgers.setdefault(
            key, new_allocation(0, 0, MemoryKind.HOST, root, None, hardware, None)
        )


def begin(terms: Terms, start: int, end: int, owners: list[object]) -> Allocation:
    """The memory's record. Once nothing refers to it, the lease runs until its work is done."""
    ledger, kind, device, context = terms
    hardware = hardware_of(device)
    if owners:
        releaser_of(hardware.driver).make_room(end - start, device.memory_bytes)
    allocation = new_allocation(start, end - start, kind, device, context, hardware, None)
    allocation.uses = ledger.uses
    lease = Lease(terms, allocation, owners)
    if owners and (kind is not MemoryKind.DEVICE or hardware.info.uses_host_memory):
        host_leases[lease] = ledger
    return allocation


def leased_spans() -> list[tuple[int, int]]:
    """The start and end of all the memory that is borrowed now."""
    return [(each.start, each.end) for each in list(unpaid) if isinstance(each, Lease)]


def covering(address: int) -> Allocation | None:
    """One record of all the host imports that hold an address, since it may stand for any."""
    in_use = (lease for lease in list(host_leases) if lease.awaited is None)
    holders = [lease for lease in in_use if lease.start <= address < lease.end]
    if not holders:
        return None
    start, end = min(each.start for each in holders), max(each.end for each in holders)
    # By identity, since earlier results of this function are among the holders.
    owners = {id(owner): owner for each in holders for owner in each.owners}
    return begin(holders[0].terms, start, end, list(owners.values()))


def take_over(ledger: Allocation, start: int, end: int) -> None:
    """Queues of two platforms cannot wait for each other, so only one may hold host bytes."""
    for other, its_ledger in host_leases.copy().items():
        if its_ledger is not ledger and other.start < end and start < other.end:
            if other.awaited is None:
                raise SharingError(
                    f"an Array on {other.terms.device.id}, which is of another platform, already "
                    "uses these bytes: drop that Array, or copy it with queue.to_device"
                )
            its_ledger.wait(other.start, other.end, True)
