"""Copies in which a side is a Window or an Image, by way of its elements packed in C order."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hetero._base.raw_memory import address_of, move_bytes
from hetero._contract.records import Handle
from hetero._driver.operation import Arguments, Operation
from hetero._memory.allocation import Region, allocation_of
from hetero._memory.array import Array
from hetero._memory.image import Image, texels_of
from hetero._memory.window import Span, Window, new_span, span_of
from hetero._queues import routes
from hetero._queues.host_access import (
    host_array,
    host_bytes,
    is_host_accessible,
    read_into,
    settle,
)
from hetero._queues.spare import home_queue
from hetero._queues.staging import download, upload
from hetero._queues.strided import copy_strided, packed_like
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import MAX_WHOLE_BYTES, can_use, new_stage

Shaped = Window | Image
Side = Shaped | Region | np.ndarray

_MAX_PACKED_BYTES = 64 << 20
_BYTE = np.dtype(np.uint8)


class _Share(NamedTuple):
    """The parts from `start` to `stop`, when a side is cut into `parts` along its first axis."""

    start: int = 0
    stop: int = 1
    parts: int = 1

    def of(self, whole: int) -> tuple[int, int]:
        """Its start and length."""
        return whole // self.parts * self.start, whole // self.parts * (self.stop - self.start)


class _ImageCopy(Operation):
    def __init__(self, image: Image, share: _Share, address: int, writes: bool) -> None:
        super().__init__("copy to image" if writes else "copy from image", "copy")
        texels = texels_of(image)
        origin, size = [0, 0, 0], list(texels.layout.size)
        outermost = texels.layout.dimensions + texels.layout.layered - 1
        origin[outermost], size[outermost] = share.of(size[outermost])
        backend = allocation_of(texels).hardware.backend
        self._method = backend.write_image if writes else backend.read_image
        self._arguments: tuple[Any, ...] = (texels.handle, tuple(origin), tuple(size), address)

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        self._method(queue, *self._arguments)


def region_of(side: Shaped | Region) -> Region:
    """What a command on it is ordered by."""
    if isinstance(side, Region):
        return side
    return span_of(side) if isinstance(side, Window) else texels_of(side)


def read(src: Shaped) -> np.ndarray:
    """Its contents, in order with every queue."""
    region, host = region_of(src), host_array(src.shape, src.dtype)
    settle(region, writes=False)
    if isinstance(region, Span) and is_host_accessible(region):
        host[...] = np.ndarray(src.shape, src.dtype, host_bytes(region), 0, region.strides)
    else:
        _copy_near(home_queue(src.device.root), host, src)
    return host


def copy(queue: Submitter, dst: Side, src: Side) -> None:
    """The sides have been checked."""
    if _is_near(queue, dst) and _is_near(queue, src):
        _copy_near(queue, dst, src)
        return
    queue.check_usable("a copy with another device")
    queue.timeline.finish(None)
    if isinstance(src, Shaped):
        src = read(src)
    elif isinstance(src, Region):
        read_into(host := host_array((src.nbytes,), _BYTE), src)
        src = host
    if not isinstance(dst, Shaped):
        routes.copy(queue, dst, src)
    elif _is_near(queue, dst):
        _copy_near(queue, dst, src)
    else:
        settle(region_of(dst), writes=True)
        home = home_queue(dst.device.root)
        _copy_near(home, dst, src)
        home.timeline.finish(None)


def _is_near(queue: Submitter, side: Side) -> bool:
    return isinstance(side, np.ndarray) or can_use(queue, region_of(side))


def _copy_near(queue: Submitter, dst: Side, src: Side) -> None:
    if isinstance(dst, Region) and isinstance(src, Shaped):
        _move(queue, src, _Share(), dst, writes=False)
    elif isinstance(src, Region) and isinstance(dst, Shaped):
        _move(queue, dst, _Share(), src, writes=True)
    elif isinstance(dst, Window) and isinstance(src, Window) and dst.shape == src.shape:
        copy_strided(queue, span_of(dst), span_of(src))
    else:
        _copy_by_way_of_packed(queue, dst, src)


def _copy_by_way_of_packed(queue: Submitter, dst: Side, src: Side) -> None:
    with_host = isinstance(dst, np.ndarray) or isinstance(src, np.ndarray)
    if with_host:
        queue.check_usable("a copy with a NumPy array")
    # The host itself fills or empties a stage, which leaves a single command.
    is_staged = with_host and dst.nbytes <= MAX_WHOLE_BYTES and "usm_host" in queue.hardware.aspects
    packed = None
    for share in _shares(dst, src):
        start, nbytes = share.of(dst.nbytes)
        if packed is None:
            packed = new_stage(queue, nbytes) if is_staged else queue.empty(nbytes, _BYTE, "device")
        used = packed[:nbytes]
        if isinstance(src, Shaped):
            _move(queue, src, share, used, writes=False)
        elif is_staged:
            move_bytes(used.ptr, address_of(_bytes_of(src, start, nbytes)), nbytes)
        else:
            upload(queue, used, _bytes_of(src, start, nbytes))
        if isinstance(dst, Shaped):
            _move(queue, dst, share, used, writes=True)
        elif is_staged:
            read_into(_bytes_of(dst, start, nbytes), used)
        else:
            download(queue, _bytes_of(dst, start, nbytes), used)


def repeat_into(queue: Submitter, dst: Image, prepare: Callable[[Array], None]) -> None:
    """Gives every part of an image the same texels, which `prepare` writes."""
    shares = list(_shares(dst, dst))
    prepare(packed := queue.empty(shares[0].of(dst.nbytes)[1], _BYTE, "device"))
    for share in shares:
        _move(queue, dst, share, packed, writes=True)


def _bytes_of(host: Side, start: int, nbytes: int) -> np.ndarray:
    return np.asarray(host).reshape(-1).view(_BYTE)[start : start + nbytes]


def _shares(dst: Side, src: Side) -> Iterator[_Share]:
    """The largest comes first."""
    lengths = {side.shape[0] for side in (dst, src) if isinstance(side, Shaped)}
    parts = lengths.pop() if len(lengths) == 1 else 1
    step = max(_MAX_PACKED_BYTES // (dst.nbytes // parts), 1)
    return (_Share(start, min(start + step, parts), parts) for start in range(0, parts, step))


def _move(queue: Submitter, side: Shaped, share: _Share, packed: Region, *, writes: bool) -> None:
    """One command, between a share of a side and its elements without gaps."""
    if isinstance(side, Image):
        regions = (texels_of(side), packed)
        operation = _ImageCopy(side, share, packed.ptr, writes)
        queue.submit_transfer(operation, *(regions if writes else reversed(regions)))
        return
    span = span_of(side)
    first, count = share.of(span.shape[0])
    ptr, shape = span.ptr + first * span.strides[0], (count, *span.shape[1:])
    span = new_span(span.owner, ptr, shape, span.strides, span.itemsize)
    spans = (span, packed_like(span, packed))
    copy_strided(queue, *(spans if writes else reversed(spans)))
