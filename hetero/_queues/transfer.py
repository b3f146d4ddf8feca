"""Single copy commands: between allocations, and between them and ordinary host memory."""

import numpy as np

from hetero._base.errors import InvalidValueError
from hetero._base.raw_memory import address_of, move_bytes
from hetero._contract.backend import Backend
from hetero._contract.records import Handle
from hetero._driver.operation import Arguments, Operation
from hetero._memory.addresses import find_allocation
from hetero._memory.allocation import Region, allocation_of
from hetero._memory.array import Array, is_read_only
from hetero._memory.foreign import host_leases
from hetero._memory.window import Window, span_of
from hetero._queues.spare import home_queue
from hetero._queues.submitter import Submitter

MAX_SNAPSHOT_BYTES = 64 << 10
MAX_WHOLE_BYTES = 1 << 20
"""Past this, a staged copy is quicker in chunks, which overlap the host's work with the bus's."""

_ndarray = np.ndarray
_BYTE = np.dtype(np.uint8)


class Copy(Operation):
    """`keep` is the host memory that the command needs until it has run."""

    backend: Backend
    dst: int
    src: int
    nbytes: int
    keep: object

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        self.backend.copy(queue, self.dst, self.src, self.nbytes)


def _new_copy(queue: Submitter, name: str, dst: int, src: int, nbytes: int, keep: object) -> Copy:
    """Quicker than a constructor, since compiled code calls it with no Python objects."""
    copy = Copy.__new__(Copy)
    copy.name = name
    copy.category = "copy"
    copy.count = 1
    copy.backend = queue.hardware.backend
    copy.dst = dst
    copy.src = src
    copy.nbytes = nbytes
    copy.keep = keep
    return copy


def can_use(queue: Submitter, region: Region) -> bool:
    """Whether the queue's device can reach the memory. A copy may cross contexts."""
    allocation = allocation_of(region)
    if allocation.hardware is queue.hardware:
        return True
    return not allocation.device_only and allocation.hardware.driver is queue.hardware.driver


def check_writable(dst: object, name: str = "") -> None:
    array = span_of(dst).owner if isinstance(dst, Window) else dst
    if isinstance(array, Array) and is_read_only(array):
        name = name or f"the destination {dst!r}"
        raise InvalidValueError(f"{name} is read-only")


def shapes_clash(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Flattening is surely meant, but (3, 2) for (2, 3) is more often a slip."""
    return len(one) == len(other) > 1 and one != other


def part(region: Region, start: int, nbytes: int) -> Region:
    return Region(allocation_of(region), region.ptr + start, min(nbytes, region.nbytes - start))


def copy_within(queue: Submitter, dst: Region, src: Region) -> None:
    if dst.nbytes:
        copy = _new_copy(queue, "copy", dst.ptr, src.ptr, dst.nbytes, None)
        queue.submit_transfer(copy, dst, src)


def new_stage(queue: Submitter, nbytes: int) -> Array:
    """Pinned memory from a pool, which bounds it and reuses it only once its copy has run."""
    home = home_queue(queue.device.root)
    return home.empty(nbytes, _BYTE, "host")


def send(queue: Submitter, dst: Region, stage: Region) -> int:
    """The command's number, to wait for."""
    copy = _new_copy(queue, "copy from host", dst.ptr, stage.ptr, dst.nbytes, None)
    return queue.submit_transfer(copy, dst, stage)


def fetch(queue: Submitter, stage: Region, src: Region) -> int:
    """The command's number, to wait for."""
    copy = _new_copy(queue, "copy to host", stage.ptr, src.ptr, src.nbytes, None)
    return queue.submit_transfer(copy, stage, src)


def upload_whole(queue: Submitter, dst: Region, host: np.ndarray) -> None:
    """`host` is contiguous and of the region's size. It may be changed once this returns."""
    is_small = dst.nbytes <= MAX_SNAPSHOT_BYTES
    # Drivers take this much ordinary memory without blocking, if it is bound for the device
    # itself. Unless we copy it first we must then wait, which only an idle queue makes brief.
    is_idle = queue.timeline.completed == queue.timeline.submitted
    if queue.hardware.stages_copies and not (
        allocation_of(dst).device_only and (is_small or is_idle)
    ):
        stage = new_stage(queue, dst.nbytes)
        move_bytes(stage.ptr, address_of(host), dst.nbytes)
        send(queue, dst, stage)
        return
    kept = host.tobytes() if is_small else host
    copy = _new_copy(queue, "copy from host", dst.ptr, address_of(kept), dst.nbytes, kept)
    serial = queue.submit_transfer(copy, dst, None)
    if not is_small:
        queue.timeline.wait(serial)


def download_whole(queue: Submitter, host: np.ndarray, src: Region) -> None:
    """`host` is contiguous and of the region's size. It is filled once this returns."""
    if queue.hardware.stages_copies:
        stage = new_stage(queue, src.nbytes)
        queue.timeline.wait(fetch(queue, stage, src))
        move_bytes(address_of(host), stage.ptr, src.nbytes)
    else:
        copy = _new_copy(queue, "copy to host", address_of(host), src.ptr, src.nbytes, host)
        queue.timeline.wait(queue.submit_transfer(copy, None, src))


def copy_if_plain(queue: Submitter, dst: object, src: object) -> bool:
    """Makes the usual copies, in which there is nothing to convert or refuse, without delay."""
    if type(dst) is Array:
        target = dst
        if is_read_only(target) or not can_use(queue, target):
            return False
        if type(src) is Array:
            source = src
            alike = source.dtype is target.dtype and source.nbytes == target.nbytes
            alike = alike and not shapes_clash(target.shape, source.shape)
            apart = max(source.ptr, target.ptr) - min(source.ptr, target.ptr) >= target.nbytes
            if alike and apart and can_use(queue, source):
                copy_within(queue, target, source)
                return True
        elif type(src) is _ndarray and _is_plain_pair(queue, target, src):
            upload_whole(queue, target, src)
            return True
    elif type(src) is Array and type(dst) is _ndarray:
        source = src
        if can_use(queue, source) and dst.flags.writeable and _is_plain_pair(queue, source, dst):
            download_whole(queue, dst, source)
            return True
    return False


def _is_plain_pair(queue: Submitter, array: Array, host: np.ndarray) -> bool:
    return (
        0 < array.nbytes <= MAX_WHOLE_BYTES
        and host.dtype is array.dtype
        and host.nbytes == array.nbytes
        and (len(array.shape) < 2 or not shapes_clash(array.shape, host.shape))
        and host.flags.c_contiguous
        and queue.recording is None
        and not host_leases
        and (host.base is None or find_allocation(address_of(host), False) is None)
    )
