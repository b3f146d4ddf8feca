"""Orders our queues and other libraries' streams. A stream means something on one device only."""

from functools import partial

from hetero._base.errors import DeviceLostError, HeteroError
from hetero._contract.records import Handle
from hetero._driver.hardware import Hardware
from hetero._driver.operation import Arguments, Operation
from hetero._driver.timeline import Timeline
from hetero._memory.allocation import Allocation, Region, allocation_of, whole
from hetero._queues.submitter import Submitter


class Bridge:
    """Between a queue and a stream of its device, which may be the queue itself."""

    def __init__(self, timeline: Timeline, stream: int) -> None:
        hardware = timeline.hardware
        self.stream = stream
        self.key = (hardware, stream)  # in a command's `Afterwards`
        self.is_needed = stream != timeline.native_handle()
        self._timeline = timeline
        self._foreign = hardware.call(hardware.backend.foreign_queue, hardware.info.handle, stream)

    def follow(self) -> None:
        """Holds the queue's later commands until what the stream has now has run."""
        if self.is_needed:
            self._timeline.link(self._timeline.handle, self._foreign)

    def hand_back(self) -> None:
        self._timeline.link(self._foreign, self._timeline.handle)


def hand_back(stream: int | None, hardware: Hardware, queue: Submitter) -> None:
    """Makes a stream wait for all that a queue holds."""
    _hold_back(stream, hardware, queue.timeline, queue.timeline.submitted)


def hand_over(stream: int | None, hardware: Hardware, region: Region, writes: bool = True) -> None:
    """Makes a stream wait for the commands that its use of a region would conflict with."""
    work = allocation_of(region).conflicts(region.ptr, region.ptr + region.nbytes, writes)
    for timeline, serial in work.items():
        _hold_back(stream, hardware, timeline, serial)


def _hold_back(stream: int | None, hardware: Hardware, timeline: Timeline, serial: int) -> None:
    """With no stream, the caller waits."""
    if stream is None:
        timeline.wait(serial)
        return
    foreign = hardware.call(hardware.backend.foreign_queue, hardware.info.handle, stream)
    with timeline.lock:  # a finished timeline may have given up its queue
        # The default streams of two devices have one number.
        is_own = timeline.hardware is hardware
        if serial > timeline.completed and not (is_own and stream == timeline.native_handle()):
            timeline.link(foreign, timeline.handle)


class _Arrival(Operation):
    """Stands for another library's work, so that queues and the host wait for it as for ours."""

    def enqueue(self, queue: Handle, arguments: Arguments) -> None:
        """The queue has been made to wait already."""


def note_arrival(queue: Submitter, region: Region) -> int:
    return queue.submit_transfer(_Arrival("wait for another library", "copy"), region, None)


def guard_export(queue: Submitter, allocation: Allocation) -> object:
    """An owner of exported device memory, since a consumer lets go while its kernels are queued.

    We cannot know the consumer's streams, so the memory is reused only after all the device's work.
    """
    return queue.hardware.driver.token_for(partial(_drop_after_all_work, queue, allocation))


def _drop_after_all_work(queue: Submitter, allocation: Allocation) -> bool:
    try:
        with queue.timeline.lock:
            queue.hardware.call(queue.hardware.backend.wait_for_device, queue.timeline.handle)
        note_arrival(queue, whole(allocation))
    except DeviceLostError:
        pass
    except HeteroError:
        return False  # a graph is being captured: try again later
    allocation.drop()
    return True
