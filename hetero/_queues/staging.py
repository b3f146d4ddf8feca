"""Large copies between a discrete device and ordinary host memory.

Such a device moves pinned memory several times faster than ordinary memory, and faster than one
thread can fill it. So threads copy chunks into or out of pinned memory while other chunks travel.
"""

from collections import deque

import numpy as np

from hetero._base.raw_memory import address_of
from hetero._memory.allocation import Region
from hetero._memory.array import Array
from hetero._queues.movers import THREADS, Move
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import (
    MAX_WHOLE_BYTES,
    download_whole,
    fetch,
    new_stage,
    part,
    send,
    upload_whole,
)

MAX_CHUNK_BYTES = 16 << 20
MIN_THREADED_BYTES = 4 << 20
_CHUNKS_ON_THE_BUS = 6


def upload(queue: Submitter, dst: Region, host: np.ndarray) -> None:
    """`host` is contiguous and of the region's size. It may be changed once this returns."""
    if dst.nbytes <= MAX_WHOLE_BYTES or not queue.hardware.stages_copies:
        upload_whole(queue, dst, host)
        return
    filling: deque[tuple[Region, Array]] = deque()
    travelling: deque[tuple[int, Array]] = deque()
    source = address_of(host)
    with _Moves(dst.nbytes) as moves:
        for start in range(0, dst.nbytes, moves.chunk_bytes):
            if len(travelling) > _CHUNKS_ON_THE_BUS:
                serial, stage = travelling.popleft()
                queue.timeline.wait(serial)
            else:
                stage = new_stage(queue, moves.chunk_bytes)
            chunk = part(dst, start, moves.chunk_bytes)
            moves.start(stage.ptr, source + start, chunk.nbytes, (stage, host))
            filling.append((chunk, stage))
            last = start + moves.chunk_bytes >= dst.nbytes
            while filling and (last or len(filling) >= moves.window):
                moves.finish_oldest()
                chunk, stage = filling.popleft()
                travelling.append((send(queue, chunk, stage), stage))
                if not last:
                    _mark(queue)


def download(queue: Submitter, host: np.ndarray, src: Region) -> None:
    """`host` is contiguous and of the region's size. It is filled once this returns."""
    if src.nbytes <= MAX_WHOLE_BYTES or not queue.hardware.stages_copies:
        download_whole(queue, host, src)
        return
    travelling: deque[tuple[int, int, Array, int]] = deque()
    target, timeline = address_of(host), queue.timeline
    with _Moves(src.nbytes) as moves:
        for start in range(0, src.nbytes, moves.chunk_bytes):
            chunk, stage = part(src, start, moves.chunk_bytes), new_stage(queue, moves.chunk_bytes)
            travelling.append((start, chunk.nbytes, stage, fetch(queue, stage, chunk)))
            _mark(queue)
            last = start + moves.chunk_bytes >= src.nbytes
            while travelling and (last or len(travelling) > _CHUNKS_ON_THE_BUS):
                offset, nbytes, stage, serial = travelling.popleft()
                timeline.wait(serial)
                moves.start(target + offset, stage.ptr, nbytes, (stage, host))
                if len(moves.running) >= moves.window:
                    moves.finish_oldest()


def _mark(queue: Submitter) -> None:
    """Lets the latest chunk be waited for by itself."""
    with queue.timeline.lock:
        queue.timeline.mark()


class _Moves:
    """One transfer's copies on the host. None outlives the `with` block, even on Ctrl-C."""

    def __init__(self, nbytes: int) -> None:
        self._threaded = nbytes >= MIN_THREADED_BYTES
        self.window = THREADS + 2 if self._threaded else 1
        self.running: deque[Move] = deque()
        # A power of two, so that stages come in few sizes.
        share = 1 << (nbytes // (4 if self._threaded else 2)).bit_length() - 1
        self.chunk_bytes = min(share, MAX_CHUNK_BYTES)

    def start(self, dst: int, src: int, nbytes: int, owners: object) -> None:
        move = Move(dst, src, nbytes, owners)
        self.running.append(move)
        if self._threaded:
            move.start()
        else:
            move.run()

    def finish_oldest(self) -> None:
        self.running[0].wait()
        self.running.popleft()

    def __enter__(self) -> "_Moves":
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        try:
            while kind is None and self.running:
                self.finish_oldest()
        finally:
            for move in self.running:
                move.call_off()
