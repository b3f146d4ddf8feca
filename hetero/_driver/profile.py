"""Device times of commands, as a table and as a trace."""

import itertools
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hetero._base.checks import brief
from hetero._base.errors import InvalidValueError
from hetero._base.units import format_seconds
from hetero._driver.hardware import Hardware
from hetero._driver.operation import Arguments, Operation
from hetero._driver.timeline import Marker, Timeline

active_profiles: list["Profile"] = []

# A driver's elapsed time may be a 32-bit float, which loses microseconds over long spans.
_REBASE_SECONDS = 1.0


class ProfileRecord(NamedTuple):
    """One command. Times are seconds, `start` since the profile began; queues count from 1."""

    name: str
    category: str
    device: str
    queue: int
    start: float
    duration: float


class _Pending(NamedTuple):
    position: int
    name: str
    category: str
    timeline: Timeline
    lane: int
    serial: int
    before: Marker
    after: Marker


class _Clock:
    """One root device's commands. Its clock is tied to the host's by the first of them."""

    def __init__(self, hardware: Hardware, origin: Marker, origin_time: float) -> None:
        self._hardware = hardware
        self._origin = origin, origin_time
        self.pending: deque[_Pending] = deque()
        self.records: list[tuple[int, ProfileRecord]] = []

    def resolve(self) -> None:
        """Turns finished commands into records, which frees their events."""
        call, elapsed = self._hardware.call, self._hardware.backend.elapsed
        with self._hardware.driver.lock:
            while self.pending and self.pending[0].serial <= self.pending[0].timeline.completed:
                position, name, category, timeline, lane, _, before, after = self.pending.popleft()
                origin, origin_time = self._origin
                start = origin_time + call(elapsed, origin.event, before.event)
                duration = call(elapsed, before.event, after.event)
                if start - origin_time > _REBASE_SECONDS:
                    self._origin = before, start
                record = ProfileRecord(name, category, timeline.device_id, lane, start, duration)
                self.records.append((position, record))


class Profile:
    """What `profile()` gathered. Reading it waits for the commands that it covers."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._positions = itertools.count()
        self._lanes: dict[Timeline, int] = defaultdict(itertools.count(1).__next__)
        self._clocks: dict[Hardware, _Clock] = {}

    @property
    def records(self) -> list[ProfileRecord]:
        """The launches, copies, fills and replays, in the order they were submitted."""
        numbered = []
        for clock in list(self._clocks.values()):
            for command in list(clock.pending):
                command.timeline.wait(command.serial)
            clock.resolve()
            numbered += clock.records
        return [record for _, record in sorted(numbered)]

    def _add(
        self, operation: Operation, timeline: Timeline, serial: int, before: Marker, after: Marker
    ) -> None:
        hardware = timeline.hardware
        if hardware not in self._clocks:
            self._clocks[hardware] = _Clock(hardware, before, time.perf_counter() - self._began)
        what = next(self._positions), operation.name, operation.category
        clock = self._clocks[hardware]
        where = timeline, self._lanes[timeline], serial
        clock.pending.append(_Pending(*what, *where, before, after))
        clock.resolve()

    def __str__(self) -> str:
        durations = defaultdict(list)
        for record in self.records:
            durations[record.name, record.device].append(record.duration)
        overall = sum(map(sum, durations.values()))
        rows = [("name", "device", "calls", "total", "mean", "max", "share")]
        for (name, device), times in sorted(durations.items(), key=lambda item: -sum(item[1])):
            figures = map(format_seconds, (sum(times), sum(times) / len(times), max(times)))
            share = f"{sum(times) / overall:.1%}" if overall else "-"
            rows.append((name, device, str(len(times)), *figures, share))  # type: ignore[arg-type]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        line = "  ".join(f"{{:{'<' if i < 2 else '>'}{width}}}" for i, width in enumerate(widths))
        return "\n".join(line.format(*row) for row in rows)

    def __reduce__(self) -> str:
        raise InvalidValueError("a Profile belongs to one process: send its records instead")

    def __repr__(self) -> str:
        count = sum(len(each.records) + len(each.pending) for each in list(self._clocks.values()))
        return f"<Profile of {count} commands>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace with one lane for each queue, in the JSON format that Perfetto opens."""
        import json

        records = self.records
        earliest = min((record.start for record in records), default=0.0)
        events: list[dict[str, Any]] = []
        for lane, device in sorted({(record.queue, record.device) for record in records}):
            name = {"name": f"queue {lane} on {device}"}
            events.append({"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": name})
        lane_ends: dict[int, float] = defaultdict(float)
        for record in records:
            # Rounding must not make neighbours overlap: Perfetto would drop or nest them.
            start = max(round((record.start - min(earliest, 0)) * 1e6, 3), lane_ends[record.queue])
            duration = round(record.duration * 1e6, 3)
            lane_ends[record.queue] = round(start + duration, 3)
            where = {"pid": 1, "tid": record.queue, "ts": start, "dur": duration}
            events.append({"ph": "X", "name": record.name, "cat": record.category, **where})
        try:
            Path(path).write_text(json.dumps({"traceEvents": events}), encoding="utf-8")
        except OSError as error:
            raise InvalidValueError(f"cannot write {path}: {error.strerror}") from None
        except (TypeError, ValueError):
            raise InvalidValueError(f"save takes a path, not {brief(path)}") from None


@contextmanager
def profile() -> Iterator[Profile]:
    """Times the commands submitted inside the block, on every queue with the aspect `timing`."""
    gathered = Profile()
    try:
        active_profiles.append(gathered)  # inside, lest Ctrl-C leave profiling on for good
        yield gathered
    finally:
        if gathered in active_profiles:
            active_profiles.remove(gathered)


def enqueue_timed(timeline: Timeline, operation: Operation, arguments: Arguments) -> None:
    """Enqueues an operation between two events. Needs the lock."""
    if "timing" not in timeline.hardware.aspects:
        operation.enqueue(timeline.handle, arguments)
        return
    before = timeline.new_marker(True)
    operation.enqueue(timeline.handle, arguments)
    after = timeline.new_marker(True)
    # The events take room in the queue, and reaching this number means that both are done.
    serial = timeline.advance(operation, 2)
    for gathered in list(active_profiles):
        gathered._add(operation, timeline, serial, before, after)
