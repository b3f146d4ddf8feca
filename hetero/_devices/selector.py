"""Finds devices by selector: `backend:type:index[start:end]`, with commas between fallbacks."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hetero._base.checks import brief
from hetero._base.errors import DeviceNotFoundError, InvalidValueError
from hetero._base.pickling import restores
from hetero._contract.plugins import DEVICE_TYPES, get_backends
from hetero._devices.device import Device, slice_of
from hetero._devices.platform import get_platforms, get_unavailable_backends, platforms_of

MAX_SELECTOR_LENGTH = 1 << 16

_TERM = re.compile(r"(?P<parts>[a-z0-9_:]*)(?P<slices>(?:\[[0-9]{0,9}:[0-9]{0,9}\])*)")
_PARTS = re.compile(
    rf"(?:(?!(?:{'|'.join(DEVICE_TYPES)}):)(?P<backend>[a-z][a-z0-9_]*)?:)?"
    rf"(?:(?P<type>{'|'.join(DEVICE_TYPES)})?:)?"
    r"(?:(?P<index>[0-9]{1,9})?:)?"
)


class _Term(NamedTuple):
    backend: str | None
    type: str | None
    position: int | None
    slices: list[tuple[str, str]]


def get_devices(selector: str | None = None) -> list[Device]:
    """The matching devices, best first: GPUs before CPUs, then by their backend's rank."""
    return list(dict.fromkeys(_matches("" if selector is None else selector)))


@restores("Device")
def select_device(selector: str | None = None) -> Device:
    """The first match. With no selector, HETERO_DEVICE applies if it is set."""
    origin = ""
    if selector is None:
        selector = os.environ.get("HETERO_DEVICE", "")
        origin = " (from HETERO_DEVICE)" if selector else ""
    try:
        for device in _matches(selector):
            return device
    except InvalidValueError as error:
        raise InvalidValueError(f"{error}{origin}") from None
    present = ", ".join(device.id for platform in get_platforms() for device in platform.devices)
    lines = [f"no device matches {brief(selector)}{origin}; the devices are: {present or 'none'}"]
    for name, reason, fix in get_unavailable_backends():
        lines.append(f"  {name} is unavailable: {reason}" + (f" (to fix: {fix})" if fix else ""))
    raise DeviceNotFoundError("\n".join(lines))


def as_device(device: Device | str | None) -> Device:
    return device if isinstance(device, Device) else select_device(device)


def _matches(selector: str) -> Iterator[Device]:
    """Lazy, so that a driver is started only if nothing better has matched."""
    refusal, found = None, False
    for term in _parse(selector):
        for root in _roots(term):
            try:
                device = _sliced(root, term.slices)
            except InvalidValueError as error:
                refusal = refusal or error  # another root or fallback may have such a slice
            else:
                found = True
                yield device
    if refusal is not None and not found:
        raise refusal


def _parse(selector: str) -> list[_Term]:
    if not isinstance(selector, str):
        raise InvalidValueError(f"a selector is a string such as 'gpu', not {brief(selector)}")
    if len(selector) > MAX_SELECTOR_LENGTH:
        raise InvalidValueError(f"a selector has at most {MAX_SELECTOR_LENGTH} characters")
    texts = "".join(selector.lower().split()).split(",")
    terms = []
    for text in texts:
        term = _TERM.fullmatch(text)
        parts = term and _PARTS.fullmatch(term["parts"] + ":")
        # An empty fallback is a slip of the pen, and would match every device.
        if not term or not parts or (not text and len(texts) > 1):
            raise InvalidValueError(
                f"cannot read the selector {brief(selector)}: the form is "
                f"backend:type:index[start:end], each part optional, as in 'cuda:0[0:16]' or "
                f"'opencl:cpu'; the types are {', '.join(DEVICE_TYPES)}"
            )
        position = None if parts["index"] is None else int(parts["index"])
        slices = re.findall(r"\[(\d*):(\d*)\]", term["slices"])
        terms.append(_Term(parts["backend"], parts["type"], position, slices))
    return terms


def _roots(term: _Term) -> Iterator[Device]:
    devices = (
        device
        for device_type in ([term.type] if term.type else DEVICE_TYPES)
        for backend in get_backends()
        if term.backend in (None, backend.name)
        for platform in platforms_of(backend)
        for device in platform.devices
        if device.type == device_type
    )
    return devices if term.position is None else islice(devices, term.position, term.position + 1)


def _sliced(device: Device, slices: list[tuple[str, str]]) -> Device:
    for first, last in slices:
        start, end = int(first or 0), int(last or device.compute_units)
        if start >= end:
            raise InvalidValueError(f"the slice [{start}:{end}] of {device.id} is empty")
        device = slice_of(device, start, end - start)
    return device
