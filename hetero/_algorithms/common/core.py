"""All that the algorithms need of the core and that is not public."""

from hetero import Array, InvalidValueError, Queue, Window
from hetero._memory.array import is_read_only
from hetero._memory.window import span_of
from hetero._queues.alarms import alarm_for
from hetero._queues.queue import submitter_of

__all__ = ["alarm_for", "check_writable", "is_capturing"]


def is_capturing(queue: Queue) -> bool:
    return submitter_of(queue).recording is not None


def check_writable(view: Array | Window, name: str) -> None:
    if is_read_only(view if isinstance(view, Array) else span_of(view).owner):
        raise InvalidValueError(f"{name} is read-only")
