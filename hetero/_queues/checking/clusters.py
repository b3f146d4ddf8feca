"""Which of a launch's arguments can be moved to copies, and which must move together."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from hetero._contract.records import Pointer
from hetero._memory.addresses import find_allocation
from hetero._memory.allocation import Allocation, Region, allocation_of
from hetero._queues.checking.errand import Errand, merged


class Cluster(NamedTuple):
    start: int
    end: int
    views: list[Pointer]
    allocations: list[Allocation]
    """One for each view."""

    @property
    def nbytes(self) -> int:
        return self.end - self.start

    def pieces(self) -> list[Region]:
        """Each is in one allocation: a driver may refuse a copy that spans two borrowed ones."""
        spans = pairwise([*(each.start for each in self.views), self.end])
        return [
            Region(allocation, start, end - start)
            for allocation, (start, end) in zip(self.allocations, spans, strict=True)
            if start < end
        ]

    def written(self) -> list[tuple[int, int]]:
        return merged((each.start, each.start + each.nbytes) for each in self.views if each.writes)


def clusters_of(errand: Errand) -> list[Cluster]:
    """There are none where a copy could change what a right kernel does."""
    # Without automatic order, kernels may be talking to one another while they run.
    if errand.uses_addresses or not errand.queue.auto_order:
        return []
    found: list[Cluster] = []
    compares = errand.binding.checks.compares_addresses
    for view, allocation in _movable(errand):
        end, last = view.start + view.nbytes, found[-1] if found else None
        # Borrowed views of one array are allocations of their own.
        is_related = last and (view.start == last.end or allocation is last.allocations[-1])
        if last and (view.start < last.end or (compares and is_related)):
            views, allocations = [*last.views, view], [*last.allocations, allocation]
            found[-1] = Cluster(last.start, max(end, last.end), views, allocations)
        else:
            found.append(Cluster(view.start, end, [view], [allocation]))
    return found


def _movable(errand: Errand) -> Iterable[tuple[Pointer, Allocation]]:
    """The host may be watching other kinds than device memory."""
    touched = {region.ptr: allocation_of(region) for region, _ in errand.command.accesses()}
    for view in sorted(errand.pointers, key=lambda each: (each.start, -each.nbytes)):
        allocation = touched.get(view.start) or find_allocation(view.start, False)
        allocation = allocation or find_allocation(view.start - 1, False)  # empty, at the very end
        if allocation is not None and allocation.device_only:
            yield view, allocation
