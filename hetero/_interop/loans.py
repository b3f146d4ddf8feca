"""Tensors as a launch's arguments. A lease for each would cost several launches."""

from typing import Any

from hetero._base.kinds import MemoryKind
from hetero._base.mixed_errors import SharingError
from hetero._driver.timeline import Timeline
from hetero._interop.dlpack import CUDA
from hetero._interop.importing import import_argument
from hetero._interop.leases import ledger_for
from hetero._interop.libraries import read_plain
from hetero._interop.offer import Offer
from hetero._interop.releasing import SMALL_BYTES, Debt
from hetero._interop.streams import Bridge
from hetero._launch.conversions import Refusal
from hetero._memory.addresses import find_allocation
from hetero._memory.allocation import Allocation, new_allocation
from hetero._memory.array import Array, borrowed_array
from hetero._memory.foreign import borrowers
from hetero._memory.hook import Afterwards
from hetero._queues.submitter import Submitter

_DEVICE = MemoryKind.DEVICE
_RECENT_RECORDS = 4
_SMALL_BYTES = SMALL_BYTES

_borrowers = borrowers
_gathering: dict[Submitter, "Loans"] = {}


class Loans:
    """The tensors of one queue's launches in a few milliseconds, to be given back together.

    It lives until its debt is sealed and the launches that are being packed have let go of it.
    """

    def __init__(self, queue: Submitter) -> None:
        self._queue = queue
        device_type, device_id = queue.hardware.dlpack_device or (None, None)
        self._device_id = device_id if device_type == CUDA else None
        self._by_owner: dict[object, Allocation] = {}
        self._records: list[Allocation] = []
        self._owed: dict[int, int] = {}  # the bytes at each address
        self._bridge: Bridge | None = None
        self._debt = _QueueDebt(queue, self, [self._by_owner])

    def borrow(self, offer: Offer, afterwards: Afterwards) -> Array | None:
        """None unless the tensor has elements, in the memory of the queue's own device."""
        if not offer.nbytes or offer.device_id != self._device_id:
            return None
        record = self._by_owner.get(offer.keep)
        if record is None or not _holds(record, offer):
            record = self._take(offer)
            if record is None:
                return None
        if offer.nbytes >= _SMALL_BYTES and offer.nbytes > self._owed.get(offer.address, 0):
            self._owe(offer)
        bridge = self._bridge
        if bridge is None or bridge.stream != offer.stream:
            assert offer.stream is not None
            bridge = self._bridge = Bridge(self._queue.timeline, offer.stream)
        if bridge.is_needed and bridge.key not in afterwards:
            bridge.follow()
            afterwards[bridge.key] = bridge.hand_back
        return borrowed_array(
            record, offer.address, offer.nbytes, offer.shape, offer.dtype, False, self
        )

    def _take(self, offer: Offer) -> Allocation | None:
        """The record of the allocation that holds a tensor, which is now kept."""
        record = find_allocation(offer.address, False)
        if record is None:
            record = self._foreign_record(offer)
        if record is None or record.context is not self._queue.context or not _holds(record, offer):
            return None
        self._by_owner[offer.keep] = record
        return record

    def _owe(self, offer: Offer) -> None:
        """Each view counts, since the first that comes may be a small part of its owner."""
        self._debt.releaser.make_room(offer.nbytes, self._queue.device.memory_bytes)
        self._debt.owe(offer.address, offer.address + offer.nbytes)
        self._owed[offer.address] = offer.nbytes

    def _foreign_record(self, offer: Offer) -> Allocation | None:
        """A record stays true, since we hold a tensor in its allocation."""
        for record in self._records:
            if _holds(record, offer):
                return record
        queue, hardware = self._queue, self._queue.hardware
        memory = hardware.call(hardware.backend.find_foreign, offer.address)
        if memory is None or memory.kind != "device" or memory.device != hardware.info.handle:
            return None
        record = new_allocation(
            memory.address, memory.nbytes, _DEVICE, queue.device, queue.context, hardware, None
        )
        ledger = ledger_for(queue.device.root, memory.address)
        record.uses = ledger.uses
        self._debt.owners += [ledger, offer.keep]
        self._records = [record, *self._records[: _RECENT_RECORDS - 1]]
        return record


class _QueueDebt(Debt):
    def __init__(self, queue: Submitter, loans: Loans, owners: list[object]) -> None:
        super().__init__(queue.hardware.driver, loans, owners)
        self._queue = queue

    def seal(self) -> None:
        _gathering.pop(self._queue, None)

    def unfinished_work(self) -> dict[Timeline, int]:
        timeline = self._queue.timeline
        return {timeline: timeline.submitted} if timeline.submitted > timeline.completed else {}


def as_argument(obj: Any, queue: Submitter, afterwards: Afterwards) -> Array:
    """The launch comes after the library's earlier work, and before its later work."""
    if queue.recording is not None:
        raise Refusal(
            "a replay cannot be ordered with its library's work: capture the Array that "
            "hetero.from_dlpack makes of it beforehand"
        )
    offer = read_plain(obj)
    if offer is not None:
        if type(obj) not in _borrowers:
            _borrowers[type(obj)] = as_argument
        loans = _gathering.get(queue)
        if loans is None:
            loans = _start_gathering(queue)
        array = loans.borrow(offer, afterwards)
        if array is not None:
            return array
    try:
        return import_argument(obj, queue, afterwards)
    except SharingError as error:
        raise Refusal(str(error)) from error


def _start_gathering(queue: Submitter) -> Loans:
    try:
        loans = _gathering[queue] = Loans(queue)
        loans._debt.releaser.watch(loans._debt)
    except BaseException:  # unwatched, it would hold all the queue's later tensors for good
        _gathering.pop(queue, None)
        raise
    return loans


def _holds(record: Allocation, offer: Offer) -> bool:
    end = record.address + record.nbytes
    return record.address <= offer.address and offer.address + offer.nbytes <= end
