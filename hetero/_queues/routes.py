"""Chooses the route of a copy between two runs of bytes."""

import numpy as np

from hetero._base.raw_memory import address_of, move_bytes
from hetero._memory.allocation import Region, allocation_of
from hetero._queues.host_access import (
    host_array,
    is_host_accessible,
    read_into,
    settled_bytes,
    write_from,
)
from hetero._queues.spare import home_queue
from hetero._queues.staging import download, upload
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import can_use, copy_within, part

_RELAY_BYTES = 64 << 20

Side = Region | np.ndarray


def copy(queue: Submitter, dst: Side, src: Side) -> None:
    near_dst = dst if isinstance(dst, Region) and can_use(queue, dst) else None
    near_src = src if isinstance(src, Region) and can_use(queue, src) else None
    if near_dst is not None and near_src is not None:
        copy_within(queue, near_dst, near_src)
        return
    queue.check_usable("a copy with a NumPy array or another device")
    if dst.nbytes == 0:
        return
    if near_dst is not None and isinstance(src, np.ndarray):
        upload(queue, near_dst, src)
    elif near_src is not None and isinstance(dst, np.ndarray):
        download(queue, dst, near_src)
    else:
        queue.timeline.finish(None)
        _through_host(dst, src)
        if isinstance(dst, Region) and not is_host_accessible(dst):
            home_queue(allocation_of(dst).device.root).timeline.finish(None)


def _through_host(dst: Side, src: Side) -> None:
    if isinstance(src, Region):
        if isinstance(dst, Region):
            _relay(dst, src)
        else:
            read_into(dst, src)
    elif isinstance(dst, Region):
        write_from(dst, src)
    else:
        move_bytes(address_of(dst), address_of(src), dst.nbytes)


def _relay(dst: Region, src: Region) -> None:
    """Between two devices. A side that the host can reach serves as the host's buffer."""
    if is_host_accessible(src):
        write_from(dst, settled_bytes(src, writes=False))
    elif is_host_accessible(dst):
        read_into(settled_bytes(dst, writes=True), src)
    else:
        buffer = host_array((min(src.nbytes, _RELAY_BYTES),), np.dtype(np.uint8))
        for start in range(0, src.nbytes, _RELAY_BYTES):
            chunk = part(src, start, _RELAY_BYTES)
            read_into(buffer[: chunk.nbytes], chunk)
            write_from(part(dst, start, _RELAY_BYTES), buffer[: chunk.nbytes])
