# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The inside of a queue: the one path by which operations reach a backend."""

from typing import Any

from hetero._base.checks import as_layout, brief
from hetero._base.errors import InvalidPointerError, InvalidValueError
from hetero._devices.context import Context, pool_of
from hetero._devices.device import Device, handle_of, hardware_of, reserve_of
from hetero._driver.alarms import raise_alarms, watched
from hetero._driver.driver import new_chores, unfinished_chores
from hetero._driver.operation import Operation
from hetero._driver.profile import active_profiles, enqueue_timed
from hetero._driver.timeline import Adopted, Timeline
from hetero._launch.binding import Launchable, binding_for
from hetero._launch.command import Command
from hetero._memory.allocation import Allocation, Region, allocation_of, note_use
from hetero._memory.array import Array, new_array
from hetero._memory.pool import Pool
from hetero._queues.recording import Recording, open_recordings, warn_if_capturing

_alarms = watched
_profiles = active_profiles
_recordings = open_recordings
_plain_dtypes: dict[Any, tuple[Any, int]] = {}
_MAX_PLAIN_AXES = 8
_MAX_PLAIN_FACTOR = 1 << 33


class Submitter:
    def __init__(
        self,
        device: Device,
        context: Context,
        auto_order: bool,
        is_spare: bool,
        adopted: Adopted | None = None,
    ) -> None:
        self._is_spare = is_spare  # hetero's own, and not a user's
        self.device = device
        self.context = context
        self.auto_order = auto_order
        self.hardware = hardware_of(device)
        self.timeline = Timeline(self.hardware, handle_of(device), device.id, adopted)
        self.recording: Recording | None = None  # while capturing
        self.checker: Any = None
        self._pools: dict[str, Pool] = {}
        self._spare_command: Command | None = None

    def launch(
        self,
        kernel: Any,
        arguments: tuple[Any, ...],
        size: Any,
        group: Any,
        offset: Any,
        local_bytes: Any,
        divert: Any,
    ) -> int:
        """If given, `divert(self, binding, launch, command)` is called in place of `submit`."""
        if self.timeline.halted:
            self.hardware.health.check()
        if not isinstance(kernel, Launchable):
            raise InvalidValueError(f"launch takes program.kernel(name), not {brief(kernel)}")
        binding = binding_for(kernel, self.device)
        command = self._take_command(binding.block_bytes)
        try:
            command.queue = self
            binding.pack(arguments, command)
            launch = binding.prepare(command, size, group, offset, local_bytes)
            if launch.count:
                if divert is None:
                    self.submit(launch, command)
                else:
                    divert(self, binding, launch, command)
                if command.afterwards:
                    for step in command.afterwards.values():
                        step()
        finally:
            command.clear()
            self._spare_command = command
        return 0

    def _take_command(self, block_bytes: int) -> Command:
        """Packing happens outside the lock, so each thread needs a command of its own."""
        # One line with no call in it, which no other thread can cut into.
        command, self._spare_command = self._spare_command, None
        if command is not None and len(command.block) >= block_bytes:
            return command
        return Command(max(block_bytes, 256), self.context, self.hardware)

    def submit(self, operation: Operation, command: Command) -> int:
        """Orders an operation and enqueues it. Returns its number on the timeline."""
        if _recordings:
            recording = self.recording
            if recording is not None:
                recording.add(self, operation, command)
                return 0
            if not self._is_spare:
                warn_if_capturing(operation, self.device)
        timeline = self.timeline
        try:
            timeline.lock.acquire()  # in here: uncompiled code can be interrupted as a call returns
            if timeline.halted:
                self.hardware.health.check()
            access = command.first
            while access is not command.vacant:
                if not allocation_of(access.region).live:
                    raise freed(access.region)
                access = access.following
            serial = timeline.advance(operation, operation.count)
            self._note(command, serial)
            try:
                if _profiles:
                    enqueue_timed(timeline, operation, command)
                else:
                    operation.enqueue(timeline.handle, command)
            except Exception as error:
                raise self.hardware.health.explain(error)  # noqa: B904 (it sets the cause)
            if timeline.marked >= serial:
                # A finalizer has cut in with a marker that may have come before the command.
                serial = timeline.advance(operation, 1)
                self._note(command, serial)
        finally:
            try:  # noqa: SIM105 (`suppress` is slow, and can be interrupted)
                timeline.lock.release()
            except RuntimeError:  # Ctrl-C came while it was waiting for the lock
                pass
        if serial >= timeline.next_checkpoint:
            timeline.checkpoint()
        return serial

    def _note(self, command: Command, serial: int) -> int:
        access, is_ordered = command.first, self.auto_order or command.is_ordered
        while access is not command.vacant:
            note_use(access.region, access.writes, self.timeline, serial, is_ordered)
            access = access.following
        return 0

    def submit_transfer(self, transfer: Operation, dst: Region | None, src: Region | None) -> int:
        """Submits a copy or fill; a side that is not given is untracked host memory."""
        command = self._take_command(0)
        try:
            if dst is not None:
                command.touch(dst, True)
            if src is not None:
                command.touch(src, False)
            return self.submit(transfer, command)
        finally:
            command.clear()
            self._spare_command = command

    def empty(self, shape: Any, dtype: Any, kind: Any) -> Array:
        try:
            known = _plain_dtypes.get(dtype)
        except TypeError:  # a list of fields cannot be a key
            known = None
        if known is not None:
            extents = shape if type(shape) is tuple else (shape,)
            nbytes = _plain_size(extents, known[1])
            if nbytes:
                return new_array(self.allocate(nbytes, kind), extents, known[0])
        extents, checked, nbytes = as_layout(shape, dtype)
        if checked.kind in "biufc" and as_layout((), dtype)[0] == ():
            _plain_dtypes[dtype] = (checked, checked.itemsize)
        return new_array(self.allocate(nbytes, kind), extents, checked)

    def allocate(self, nbytes: int, kind: Any) -> Allocation:
        if self.timeline.halted:
            self.hardware.health.check()
        pool = self._pools.get(kind) if isinstance(kind, str) else None
        if pool is None:
            pool = pool_of(self.context, self.device, kind)
            self._pools[kind] = pool
        while True:
            allocation = pool.take(nbytes, self.device, self.context)
            if allocation is not None:
                return allocation
            reserve_of(self.device).replenish(pool, nbytes)

    def wait(self, timeout: float | None) -> None:
        self.check_usable("a wait")
        self.timeline.finish(timeout)
        if new_chores or unfinished_chores:
            self.hardware.driver.run_chores()
        if _alarms:
            raise_alarms((self.timeline,))

    def check_usable(self, what: str) -> None:
        if self.timeline.halted:
            self.hardware.health.check()
        recording = self.recording
        if recording is not None:
            recording.check_caller()
            raise InvalidValueError(
                f"{what} cannot be captured: a graph holds only launches, fills and copies "
                "between memory that its device can use"
            )


def freed(region: Region) -> InvalidPointerError:
    return InvalidPointerError(f"the memory at {region.ptr:#x} has been freed")


def _plain_size(extents: tuple[Any, ...], itemsize: int) -> int:
    """The bytes of an ordinary shape, or 0 for one that needs `as_layout` to look at it."""
    if len(extents) > _MAX_PLAIN_AXES:
        return 0
    nbytes = itemsize
    for extent in extents:
        if type(extent) is not int or not 0 < extent < _MAX_PLAIN_FACTOR:
            return 0
        if nbytes >= 1 << 30:  # one more factor could wrap a C integer
            return 0
        count = extent
        nbytes *= count
    return nbytes
