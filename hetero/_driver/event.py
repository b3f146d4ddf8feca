"""Events: points in a queue that can be waited for and timed."""

import time
from collections.abc import Generator
from typing import Any

from hetero._base.checks import as_timeout, check_type
from hetero._base.errors import InvalidValueError
from hetero._driver.alarms import raise_alarms
from hetero._driver.timeline import Timeline

_LONGEST_NAP_SECONDS = 0.01


class Event:
    """Made by `Queue.record`. It can also be awaited."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._marker = timeline.record()

    @property
    def done(self) -> bool:
        if self._timeline.halted:
            self._timeline.hardware.health.check()
        return self._timeline.has_reached(self._marker.serial)

    def wait(self, timeout: float | None = None) -> None:
        self._timeline.wait(self._marker.serial, as_timeout(timeout))
        raise_alarms((self._timeline,))

    def elapsed_since(self, earlier: "Event") -> float:
        """The seconds between two events of one root, by the device's clock. Waits for both."""
        check_type(earlier, Event, "earlier")
        hardware, other = self._timeline.hardware, earlier._timeline.hardware
        if other is not hardware:
            raise InvalidValueError(
                f"events of {other.device_id} and {hardware.device_id} share no clock"
            )
        earlier.wait()
        self.wait()
        return hardware.call(hardware.backend.elapsed, earlier._marker.event, self._marker.event)

    def __await__(self) -> Generator[Any, None, None]:
        import asyncio  # slow to import, and already loaded if anything is awaited

        start = time.monotonic()
        while not self.done:
            nap = min((time.monotonic() - start) / 16, _LONGEST_NAP_SECONDS)
            yield from asyncio.sleep(nap).__await__()
        raise_alarms((self._timeline,))

    def __reduce__(self) -> str:
        raise InvalidValueError("an Event belongs to one process: wait for it there")

    def __repr__(self) -> str:
        return f"<Event {self._marker.serial} on {self._timeline.device_id}>"


def hold_until(timeline: Timeline, event: Event) -> None:
    """Holds later commands until the event is done. Across platforms, the caller waits."""
    if event._timeline.hardware.driver is timeline.hardware.driver:
        timeline.wait_for(event._timeline, event._marker.serial)
    else:
        event.wait()
