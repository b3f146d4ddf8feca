# cython: boundscheck=False, wraparound=False
"""An allocation, and the record of which queues still use which of its bytes."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from hetero._base.finalizers import in_sequence
from hetero._base.kinds import MemoryKind
from hetero._driver.hardware import Hardware
from hetero._driver.timeline import Timeline

if TYPE_CHECKING:
    from hetero._devices.context import Context
    from hetero._devices.device import Device

MAX_USES = 64
_FEW_USES = 8  # queues that take turns keep their records, instead of making them anew

_DEVICE = MemoryKind.DEVICE


class Use:
    """The numbers of a timeline's last command, and last write, on the bytes [start, end)."""

    timeline: Timeline
    start: int
    end: int
    last: int
    written: int


class Allocation:
    """Made anew each time memory is handed out, so a stale reference never comes alive again."""

    address: int
    nbytes: int
    kind: MemoryKind
    device: "Device"
    context: Any
    hardware: Hardware
    live: bool
    device_only: bool
    raw: bool
    uses: list[Use]
    slab: Any  # None for another library's memory
    slot: int
    token: object  # tells a lease when the record of its memory has gone
    _dropped: Any

    def drop(self) -> None:
        """Safe in a finalizer: whoever owns the `dropped` list does the real work later."""
        self.live = False
        self.context = None
        if self._dropped is not None:
            self._dropped.append(self)

    def dropper(self) -> Callable[[], object]:
        """`drop` with no Python code, for an uncompiled Array's finalizer."""
        steps = [partial(setattr, self, "live", False), partial(setattr, self, "context", None)]
        if self._dropped is not None:
            steps.append(partial(self._dropped.append, self))
        return in_sequence(*steps)

    def note(
        self, timeline: Timeline, serial: int, start: int, end: int, writes: bool, ordered: bool
    ) -> int:
        """`note_use`, for when the uses have to be searched."""
        own, overlapping = None, 0
        for use in self.uses:
            if use.timeline is timeline:
                if use.start == start and use.end == end:
                    own = use
            elif ordered and use.start < end and start < use.end:
                overlapping += 1
                needed = use.last if writes else use.written
                if needed > use.timeline.completed:
                    timeline.follow(use.timeline, needed)
        if own is None:
            # Two queues' uses cannot be joined. If too many remain, try again at twice as many.
            count = len(self.uses)
            if count >= MAX_USES and not count & (count - 1):
                self.uses[:] = _compacted(self.uses, timeline)
            own = Use.__new__(Use)
            own.timeline = timeline
            own.start = start
            own.end = end
            own.last = own.written = 0
            self.uses.append(own)
        own.last = serial
        if writes:
            own.written = serial
            if overlapping > _FEW_USES:
                _forget_covered(self.uses, own)
        return 0

    def conflicts(self, start: int, end: int, writes: bool) -> dict[Timeline, int]:
        """The last unfinished command on each timeline that such an access must come after.

        It takes no lock, so finalizers may call it: a use that is merged meanwhile stays true.
        """
        found: dict[Timeline, int] = {}
        for use in self.uses[:]:
            needed = use.last if writes else use.written
            if use.start < end and start < use.end and needed > use.timeline.completed:
                found[use.timeline] = max(needed, found.get(use.timeline, 0))
        return found

    def last_writes(self) -> list[tuple[Timeline, int]]:
        """Finished or not."""
        found = []
        for use in self.uses[:]:
            if use.written:
                found.append((use.timeline, use.written))
        return found

    def users(self) -> list[Timeline]:
        """Finished or not."""
        found = []
        for use in self.uses[:]:
            found.append(use.timeline)
        return found

    def is_idle(self, ask: bool) -> bool:
        """Whether every use is known to be over; `ask` puts the question to the drivers."""
        idle = True
        for use in self.uses:
            if use.last > use.timeline.completed and not (
                ask and use.timeline.has_reached(use.last)
            ):
                idle = False
        return idle

    def wait(self, start: int, end: int, writes: bool) -> None:
        """Blocks until the host may read these bytes, or write them."""
        for timeline, serial in self.conflicts(start, end, writes).items():
            timeline.wait(serial)

    def wait_until_idle(self) -> None:
        self.wait(self.address, self.address + self.nbytes, True)


def new_allocation(
    address: int,
    nbytes: int,
    kind: MemoryKind,
    device: "Device",
    context: "Context | None",
    hardware: Hardware,
    dropped: Any,
) -> Allocation:
    allocation = Allocation.__new__(Allocation)
    allocation.address = address
    allocation.nbytes = nbytes
    allocation.kind = kind
    allocation.device = device
    allocation.context = context
    allocation.hardware = hardware
    allocation.live = True
    allocation.device_only = kind is _DEVICE
    allocation.raw = False
    allocation.uses = []
    allocation.slab = None
    allocation._dropped = dropped
    return allocation


def _compacted(uses: list[Use], current: Timeline) -> list[Use]:
    """Forgets finished uses, then joins each timeline's closest ones until half the room is free.

    A joined use claims more bytes and a later command, so it can only cause extra waiting.
    """
    ordered = []
    for index, use in enumerate(uses):
        # `current` is in the middle of a command, which no marker may claim to cover.
        if use.last > use.timeline.completed and (
            use.timeline is current or not use.timeline.has_reached(use.last)
        ):
            ordered.append((id(use.timeline), use.start, index))
    ordered.sort()
    kept = [uses[entry[2]] for entry in ordered]
    gaps = []
    for index in range(1, len(kept)):
        previous, use = kept[index - 1], kept[index]
        if previous.timeline is use.timeline:
            gaps.append((use.start - min(previous.end, use.start), index))
    gaps.sort()
    closest = [gap[1] for gap in gaps[: max(len(kept) - MAX_USES // 2, 0)]]
    for index in sorted(closest, reverse=True):
        previous, use = kept[index - 1], kept.pop(index)
        previous.end = max(previous.end, use.end)
        previous.last = max(previous.last, use.last)
        previous.written = max(previous.written, use.written)
    return kept


class Region:
    """Some bytes of an allocation."""

    _allocation: Allocation
    ptr: int
    nbytes: int

    def __init__(self, allocation: Allocation, ptr: int, nbytes: int) -> None:
        place(self, allocation, ptr, nbytes)


def place(region: Region, allocation: Allocation, ptr: int, nbytes: int) -> None:
    """Quicker than a constructor, since compiled code calls it with no Python objects."""
    region._allocation = allocation
    region.ptr = ptr
    region.nbytes = nbytes


def allocation_of(region: Region) -> Allocation:
    """A function, because an Array is a Region and shows users only what is theirs."""
    return region._allocation


def whole(allocation: Allocation) -> Region:
    return Region(allocation, allocation.address, allocation.nbytes)


def note_use(region: Region, writes: bool, timeline: Timeline, serial: int, ordered: bool) -> int:
    """Notes a command's use and, if `ordered`, makes it wait for conflicts. Needs the lock."""
    uses, start, end = region._allocation.uses, region.ptr, region.ptr + region.nbytes
    # Usually the same queue has the same bytes again, and there is nothing to search.
    if len(uses) == 1:
        use = uses[0]
        if use.timeline is timeline and use.start == start and use.end == end:
            use.last = serial
            if writes:
                use.written = serial
            return 0
    return region._allocation.note(timeline, serial, start, end, writes, ordered)


def _forget_covered(uses: list[Use], write: Use) -> int:
    """A write stands for the uses within its bytes that it follows; others need only it."""
    index = len(uses)
    while index:
        index -= 1
        use = uses[index]
        is_within = use is not write and write.start <= use.start and use.end <= write.end
        # A finalizer may have cut in with a command that the write does not follow.
        if is_within and write.timeline.follows(use.timeline, use.last):
            del uses[index]
    return 0
