"""Queues of hetero's own, for work that is given none."""

from functools import cache

from hetero._devices.context import Context
from hetero._devices.device import Device
from hetero._queues.submitter import Submitter


@cache
def home_queue(root: Device) -> Submitter:
    """For transfers between a root device and the host. Its context holds the staging memory.

    Callers wait for conflicts before they use it, so that nobody is held up by another's.
    """
    return Submitter(root, Context([root]), auto_order=True, is_spare=True)


@cache
def spare_queue(device: Device, purpose: str) -> Submitter:
    """In the default context. One for each purpose, so that no kind of waiting holds up another."""
    return Submitter(device, device.platform.default_context, auto_order=True, is_spare=True)
