"""All that the algorithms need of the core and that is not public."""

from hetero import Queue
from hetero._queues.alarms import alarm_for
from hetero._queues.queue import submitter_of
from hetero._queues.transfer import check_writable

__all__ = ["alarm_for", "check_writable", "is_capturing"]


def is_capturing(queue: Queue) -> bool:
    return submitter_of(queue).recording is not None
