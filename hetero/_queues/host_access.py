"""Reads and writes a region from the host, in order with every queue."""

import numpy as np

from hetero._base.errors import InvalidValueError, OutOfMemoryError
from hetero._base.raw_memory import address_of, move_bytes
from hetero._driver.alarms import raise_alarms, watched
from hetero._memory.addresses import find_allocation
from hetero._memory.allocation import Region, allocation_of, whole
from hetero._memory.array import Array, is_read_only
from hetero._memory.foreign import host_leases
from hetero._queues.recording import check_not_captured
from hetero._queues.spare import home_queue
from hetero._queues.staging import download, upload


class _Exporter:
    """Shows bytes to NumPy, which keeps this object, and so their owner, alive."""

    def __init__(self, region: Region, read_only: bool) -> None:
        self.region = region
        self.__array_interface__ = {
            "version": 3,
            "shape": (region.nbytes,),
            "typestr": "|u1",
            "data": (region.ptr, read_only),
        }


def is_host_accessible(region: Region) -> bool:
    allocation = allocation_of(region)
    return not allocation.device_only or allocation.hardware.info.uses_host_memory


def host_bytes(region: Region, read_only: bool = False) -> np.ndarray:
    """Host-accessible memory as a NumPy array of bytes, without a copy or a wait."""
    return np.asarray(_Exporter(region, read_only)) if region.nbytes else np.empty(0, np.uint8)


def host_array(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise OutOfMemoryError(f"the host has no room for {dtype}{list(shape)}") from None


def to_numpy(array: Array, copy: bool) -> np.ndarray:
    if copy:
        result = host_array(array.shape, array.dtype)
        read_into(result, array)
        return result
    if allocation_of(array).device_only:
        raise InvalidValueError(
            "the host cannot view device memory: use copy=True, or allocate with kind='shared'"
        )
    settle(array, writes=True)
    return np.ndarray(array.shape, array.dtype, host_bytes(array, is_read_only(array)))


def settle(region: Region, *, writes: bool) -> None:
    """Waits until the host may read the region, or write it."""
    allocation = allocation_of(region)
    if allocation.hardware.health.halted:
        allocation.hardware.health.check()
    check_not_captured(region)
    allocation.wait(region.ptr, region.ptr + region.nbytes, writes)
    if watched:
        raise_alarms([timeline for timeline, _ in allocation.last_writes()])


def settled_bytes(region: Region, *, writes: bool) -> np.ndarray:
    settle(region, writes=writes)
    return host_bytes(region)


def settle_alias(host: np.ndarray, *, writes: bool) -> None:
    """A NumPy array may be a view of our own or imported memory, with work on it still to run."""
    for record in set(host_leases.copy().values()):
        record.wait(*_span(host), writes)
    allocation = find_allocation(address_of(host), False) if host.base is not None else None
    if allocation is not None and host.flags.c_contiguous:
        settle(Region(allocation, address_of(host), host.nbytes), writes=writes)
    elif allocation is not None:
        settle(whole(allocation), writes=writes)


def _span(host: np.ndarray) -> tuple[int, int]:
    """The lowest address of an array in any layout, and one past its highest."""
    reaches = [(extent - 1) * step for extent, step in zip(host.shape, host.strides, strict=True)]
    first = address_of(host)
    below, above = sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)
    return first + below, first + above + host.itemsize


def read_into(host: np.ndarray, src: Region) -> None:
    settle(src, writes=False)
    if src.nbytes == 0:
        return
    if is_host_accessible(src):
        move_bytes(address_of(host), src.ptr, src.nbytes)
    else:
        download(home_queue(allocation_of(src).device.root), host, src)


def write_from(dst: Region, host: np.ndarray) -> None:
    settle(dst, writes=True)
    if is_host_accessible(dst):
        move_bytes(dst.ptr, address_of(host), dst.nbytes)
    else:
        upload(home_queue(allocation_of(dst).device.root), dst, host)
