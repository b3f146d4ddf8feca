"""Checks for kernels that hetero does not translate: they run on copies between guard bytes.

Only what the kernel may write is copied back, so a stray write changes nothing of the user's.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hetero._base.errors import KernelError, OutOfMemoryError
from hetero._base.warning import warn
from hetero._contract.records import KEPT_ALIGNMENT, Pointer
from hetero._launch.checks import Named
from hetero._memory.allocation import Region, allocation_of
from hetero._memory.array import Array
from hetero._memory.window import Span, new_span
from hetero._programs.program import Kernel, Program
from hetero._queues.checking.clusters import Cluster, clusters_of
from hetero._queues.checking.errand import Errand, Verdict
from hetero._queues.checking.reports import bounds, counted, element
from hetero._queues.spare import home_queue

_PATTERN = 0xA5
_LEAST_GUARD_BYTES, _MOST_GUARD_BYTES = 64 << 10, 1 << 20
_SHARE, _GROUP = 64, 32
_FINDING = np.dtype([("nearest", "u4"), ("count", "u4")])


class Scratch:
    """Room for the copies. A queue's launches take turns in it, so it does not grow with them."""

    def __init__(self) -> None:
        self._arrays: dict[int, Array] = {}

    def take(self, errand: Errand, index: int, nbytes: int) -> Array:
        array = self._arrays.pop(index, None)
        if array is None or array.nbytes < nbytes:
            del array
            array = home_queue(errand.queue.device.root).empty(nbytes, np.uint8, "device")
        self._arrays[index] = array
        return array

    def clear(self) -> None:
        self._arrays = {}


class _Stretch(NamedTuple):
    """Bytes of a copy that must not change. `start` and `end` are addresses beside the original."""

    start: int
    end: int
    views: list[tuple[Pointer, Named]]
    is_before: bool = False

    @property
    def unit(self) -> int:
        """So that a distance fits 32 bits."""
        return (self.end - self.start >> 31) + 1


def launch_between_guards(errand: Errand, scratch: Scratch) -> Verdict | None:
    clusters = clusters_of(errand)
    try:
        rooms = [
            scratch.take(errand, index, each.nbytes + 2 * _guard_bytes(each) + KEPT_ALIGNMENT)
            for index, each in enumerate(clusters)
        ]
    except OutOfMemoryError:
        scratch.clear()
        warn(f"kernel {errand.launch.name!r} runs unchecked: its arguments' copies do not fit")
        rooms = []
    if not rooms:
        errand.run_kernel()
        return None
    shifts = [_copy_in(errand, *pair) for pair in zip(clusters, rooms, strict=True)]
    errand.run_kernel()
    watched = [
        (stretch, cluster, room, shift)
        for cluster, room, shift in zip(clusters, rooms, shifts, strict=True)
        for stretch in _stretches(errand, cluster)
    ]
    findings, host = errand.send(bytes(_FINDING.itemsize * len(watched)))
    for index, each in enumerate(watched):
        _inspect(errand, _span(findings, findings.ptr + index * _FINDING.itemsize, 8), *each)
    for cluster, shift in zip(clusters, shifts, strict=True):
        for start, end in cluster.written():
            errand.copy(start, start + shift, end - start)
    errand.fetch(host, findings, host.nbytes)
    return partial(_verdict, host.view(_FINDING), errand.launch.name, [at[0] for at in watched])


def _guard_bytes(cluster: Cluster) -> int:
    nbytes = min(max(cluster.nbytes, _LEAST_GUARD_BYTES), _MOST_GUARD_BYTES)
    return nbytes - nbytes % KEPT_ALIGNMENT


def _copy_in(errand: Errand, cluster: Cluster, room: Array) -> int:
    """Gives the kernel the copy, and returns how far that is from the original."""
    guard = _guard_bytes(cluster)
    start = room.ptr + guard + (cluster.start - room.ptr) % KEPT_ALIGNMENT
    shift, base = start - cluster.start, allocation_of(room).slab.address
    errand.command.is_ordered = True  # a graph may bring the scratch to another queue
    errand.command.touch(room, True)
    errand.fill(start - guard, _PATTERN, guard)
    errand.fill(start + cluster.nbytes, _PATTERN, guard)
    for piece in cluster.pieces():
        errand.command.touch(piece, False)
        errand.copy(piece.ptr + shift, piece.ptr, piece.nbytes)
    for view in cluster.views:
        moved = view._replace(address=view.address + shift, start=view.start + shift, base=base)
        errand.redirect(moved)
    return shift


def _stretches(errand: Errand, cluster: Cluster) -> Iterator[_Stretch]:
    guard = _guard_bytes(cluster)
    views = [(each, errand.names[each.offset]) for each in cluster.views]
    yield _Stretch(cluster.end, cluster.end + guard, views)
    yield _Stretch(cluster.start - guard, cluster.start, views, is_before=True)
    edges = [cluster.start, *(edge for span in cluster.written() for edge in span), cluster.end]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if start < end:
            yield _Stretch(start, end, views)


def _inspect(
    errand: Errand, finding: Span, stretch: _Stretch, cluster: Cluster, room: Array, shift: int
) -> None:
    nbytes, original = stretch.end - stretch.start, None
    if cluster.start <= stretch.start < cluster.end:
        original = _span(cluster.pieces()[0], stretch.start, nbytes)
    copy = _span(room, stretch.start + shift, nbytes)
    arguments = (finding, copy, original, _PATTERN, nbytes, stretch.unit, int(stretch.is_before))
    errand.run_own(_find_changes(), arguments, -(-nbytes // (_SHARE * _GROUP)) * _GROUP, _GROUP)


def _span(within: Region, start: int, nbytes: int) -> Span:
    return new_span(Region(allocation_of(within), start, nbytes), start, (nbytes,), None, 1)


@cache
def _find_changes() -> Kernel:
    program = Program.from_file(Path(__file__).with_suffix(".cl"), defines={"SHARE": _SHARE})
    return program.kernel("find_changes")


def _verdict(findings: np.ndarray, kernel: str, stretches: list[_Stretch]) -> KernelError | None:
    if not (changed := np.flatnonzero(findings["nearest"])).size:
        return None
    stretch = stretches[changed[0]]
    distance = int(~findings["nearest"][changed[0]]) * stretch.unit
    address = stretch.end - 1 - distance if stretch.is_before else stretch.start + distance
    view, named = min(stretch.views, key=lambda pair: _distance(pair[0], address))
    offset, unit = address - view.start, named.unit or 1
    what = element(named, offset - offset % unit, unit)
    if 0 <= offset < view.nbytes:
        fault = f"to read-only memory: {what}, which is const or was passed as ReadOnly"
    else:
        fault = f"out of bounds: {what}, and {bounds(named, view.nbytes)}"
    return KernelError(
        f"kernel {kernel!r} wrote {fault}.\n"
        f"The launch changed {counted(int(findings['count'].sum()), 'such byte')}; none was kept. "
        "For the line, check an OpenCL C kernel on `host`."
    )


def _distance(view: Pointer, address: int) -> tuple[int, bool]:
    """A view that may be written is the likelier source of a stray write."""
    return max(view.start - address, address - view.start - view.nbytes + 1, 0), not view.writes
