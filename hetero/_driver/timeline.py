"""A native queue's progress.

Commands are numbered, and no event is made for them. An event (a marker) is recorded only when
someone needs to know that a number has been reached, and it stands for all the commands before it.
"""

import time
from collections import deque
from typing import NamedTuple

from hetero._base.errors import WaitTimeoutError
from hetero._base.finalizers import OnDrop
from hetero._base.process import driver_calls
from hetero._contract.records import Handle
from hetero._driver.handles import OwnedHandle
from hetero._driver.hardware import Hardware
from hetero._driver.operation import Operation

_WAIT_STEP_SECONDS = 0.02  # how late a wait can notice Ctrl-C
_driver_calls = driver_calls


class Marker:
    """An event after command number `serial`, and what the commands before it need alive."""

    def __init__(self, serial: int, event: Handle, dead_events: list[Handle]) -> None:
        self.serial = serial
        self.event = event
        self.held: list[Operation | Marker] = []
        self._on_drop = OnDrop(dead_events.append, event)


class Adopted(NamedTuple):
    """Another library's queue, which lives as long as `owner`."""

    handle: Handle
    native_handle: int
    owner: object


class Timeline:
    def __init__(
        self, hardware: Hardware, device: Handle, device_id: str, adopted: Adopted | None = None
    ) -> None:
        self.hardware = hardware
        self.lock = hardware.driver.lock
        self.device_id = device_id
        self._backend = hardware.backend
        self._dead_events = hardware.dead.events
        self._owned: OwnedHandle | Adopted | None = adopted or OwnedHandle(
            hardware.dead, hardware.call(self._backend.create_queue, device)
        )
        self.handle = self._owned.handle
        self._native_handle = None if adopted is None else adopted.native_handle
        # Whether other libraries may enqueue work that we do not number.
        self.exposed = adopted is not None
        self.submitted = 0
        self.completed = 0
        self.marked = 0
        self._checkpoint_step = max(self._backend.queue_depth // 2, 1)
        self._last_checkpoint = 0
        self.next_checkpoint = self._checkpoint_step
        self._held: list[Operation | Marker] = []
        self._last_held: Operation | None = None
        self._markers: deque[Marker] = deque()
        self._followed: dict[Timeline, int] = {}
        with self.lock:
            self.halted = hardware.health.halted
            hardware.timelines.add(self)

    def native_handle(self) -> int:
        if self._native_handle is None or self.halted:
            self._native_handle = self.hardware.call(self._backend.native_handle, self.handle)
        return self._native_handle

    def advance(self, operation: Operation, count: int) -> int:
        """Numbers commands, and keeps their operation until they have run. Needs the lock."""
        if operation is not self._last_held:
            self._last_held = operation
            self._held.append(operation)
        self.submitted += count
        return self.submitted

    def new_marker(self, timed: bool) -> Marker:
        """Records an event that the timeline does not itself follow. Needs the lock."""
        try:
            return Marker(self.submitted, self._new_event(self.handle, timed), self._dead_events)
        except Exception as error:
            raise self.hardware.health.explain(error)  # noqa: B904 (`explain` sets the cause)

    def link(self, waiter: Handle, awaited: Handle) -> None:
        """Holds one of this platform's queues until all that another has now is done.

        One of the two is this timeline's, and the other another library's.
        """
        with self.lock:
            if self.halted:
                self.hardware.health.check()
            try:
                event = self._new_event(awaited, False)
                self._backend.wait_for(waiter, event)
            except Exception as error:
                raise self.hardware.health.explain(error)  # noqa: B904 (it sets the cause)
            self._dead_events.append(event)  # a stream's wait outlasts the reuse of its event

    def _new_event(self, queue: Handle, timed: bool) -> Handle:
        while self._dead_events:
            self._backend.release(self._dead_events.pop())
        return self._backend.record(queue, timed)

    def mark(self, timed: bool = False) -> Marker:
        """Needs the lock."""
        if self.halted:
            self.hardware.health.check()
        marker = self.new_marker(timed)
        marker.held.extend(self._held)
        self._held = []
        self._last_held = None
        self._markers.append(marker)
        self.marked = marker.serial
        return marker

    def record(self) -> Marker:
        """A timed marker with a number of its own, so that it is done only when its event is."""
        with self.lock:
            self.submitted += 1
            marker = self.mark(True)
        if marker.serial >= self.next_checkpoint:
            self.checkpoint()
        return marker

    def _marker_for(self, serial: int) -> Marker:
        """The earliest marker that covers an unfinished command. Needs the lock."""
        if serial > self.marked:
            return self.mark(False)
        covering = self._markers[-1]
        for marker in reversed(self._markers):
            if marker.serial < serial:
                break
            covering = marker
        return covering

    def _complete(self, serial: int) -> int:
        """Needs the lock."""
        if serial > self.completed:
            self.completed = serial
            self._followed.clear()
        if serial == self.submitted:
            self.next_checkpoint = serial + self._checkpoint_step
            self._last_held = None
            self._held = []
        while self._markers:
            marker = self._markers[0]
            if marker.serial > serial:
                break
            self._markers.popleft()
            marker.held.clear()
        return 0

    def has_reached(self, serial: int) -> bool:
        """Never blocks. Asking makes sure that a later call can say yes."""
        if serial <= self.completed:
            return True
        with self.lock:
            if serial > self.marked and serial > self.completed:
                self.mark(False)
            while self._markers and serial > self.completed:
                marker = self._markers[0]
                if not self.hardware.call(self._backend.is_done, marker.event):
                    break
                self._complete(marker.serial)
        return serial <= self.completed

    def follows(self, other: "Timeline", serial: int) -> bool:
        return serial <= other.completed or serial <= self._followed.get(other, 0)

    def follow(self, other: "Timeline", serial: int) -> None:
        """Makes the next command wait for one on another timeline. Needs the lock."""
        if self.follows(other, serial):
            return
        marker = other._marker_for(serial)
        self.hardware.call(self._backend.wait_for, self.handle, marker.event)
        self._held.append(marker)
        self._followed[other] = marker.serial

    def wait_for(self, other: "Timeline", serial: int) -> None:
        """`follow` as a command of its own, which `wait` then waits for."""
        with self.lock:
            self.submitted += 1
            self.follow(other, serial)
        if self.submitted >= self.next_checkpoint:
            self.checkpoint()

    def wait(self, serial: int, timeout: float | None = None) -> None:
        if self.halted:
            self.hardware.health.check()
        if serial <= self.completed:
            return
        with self.lock:  # ensures that the command has reached the driver
            owned = self._owned if self.marked < serial == self.submitted else None
        if owned is None or not self._drain(owned):
            with self.lock:
                if serial <= self.completed:
                    return
                marker = self._marker_for(serial)
            self._wait_for_event(marker.event, timeout)
            serial = marker.serial
        with self.lock:
            self._complete(serial)

    def _drain(self, queue: OwnedHandle | Adopted) -> bool:
        """`Hardware.call`, written out since short waits are a hot path."""
        try:
            _driver_calls.append(None)
            return self._backend.drain(queue.handle)
        except Exception as error:
            raise self.hardware.health.explain(error)  # noqa: B904 (`explain` sets the cause)
        finally:
            _driver_calls.pop()

    def finish(self, timeout: float | None) -> None:
        if self.exposed:
            with self.lock:
                self.submitted += 1
        self.wait(self.submitted, timeout)

    def _wait_for_event(self, event: Handle, timeout: float | None) -> None:
        start = time.monotonic()
        step = _WAIT_STEP_SECONDS if timeout is None else min(timeout, _WAIT_STEP_SECONDS)
        while not self.hardware.call(self._backend.wait, event, step):
            if timeout is not None:
                step = min(timeout - (time.monotonic() - start), _WAIT_STEP_SECONDS)
                if step <= 0:
                    raise WaitTimeoutError(
                        f"the work on {self.device_id} is still running after {timeout:g} s"
                    )

    def checkpoint(self) -> None:
        """Bounds the unfinished commands, so that neither the driver's memory nor ours grows.

        It lets half a queue's depth follow, and waits for what came half a depth before.
        """
        with self.lock:
            if self.submitted < self.next_checkpoint:  # another thread has just seen to it
                return
            behind, self._last_checkpoint = self._last_checkpoint, self.submitted
            self.next_checkpoint = self.submitted + self._checkpoint_step
            if self.marked < self.submitted:
                self.mark(False)
        self.wait(behind)
        self.hardware.driver.run_chores()

    def retire(self) -> bool:
        """The chore that forgets a dropped queue once its work is done."""
        if not self.has_reached(self.submitted):
            return False
        with self.lock:
            self.hardware.timelines.discard(self)
            # Arrays and Events may refer to the timeline for long.
            owned, self._owned = self._owned, None
        del owned  # without the lock, since another library may destroy its stream
        return True

    def unfinished_kernels(self) -> list[str]:
        held = [each for marker in self._markers for each in marker.held] + self._held
        names = [
            name for each in held if isinstance(each, Operation) for name in each.kernel_names()
        ]
        return list(dict.fromkeys(reversed(names)))[::-1]
