"""Checks a launch's range and, where the kernel can tell, chooses its group."""

import math
from typing import Any

from hetero._base.checks import MAX_SIZE, as_count, as_sequence, brief
from hetero._base.errors import InvalidValueError
from hetero._contract.records import DeviceInfo, Grid
from hetero._contract.signature import Signature

MAX_WORK_ITEMS = 1 << 48
_PREFERRED_GROUP_SIZE = 256
_LANES = 32  # groups in multiples of this fill warps and SIMD registers

Triple = tuple[int, int, int]


def as_extents(value: Any, what: str) -> tuple[int, ...]:
    if type(value) is int and 0 <= value <= MAX_SIZE:
        return (value,)
    entries = as_sequence(value)
    if not 1 <= len(entries) <= 3:
        raise InvalidValueError(f"{what} takes one to three integers, not {brief(value)}")
    return tuple([as_count(entry, what) for entry in entries])


def make_grid(
    signature: Signature,
    device: DeviceInfo,
    max_group_size: int,
    size: tuple[int, ...],
    group: tuple[int, ...] | None,
    offset: tuple[int, ...] | None,
    local_arguments: tuple[int, ...],
    local_bytes: int,
) -> Grid | None:
    """None for an empty range."""
    if group is not None and len(group) != len(size):
        raise InvalidValueError(f"group {group} and size {size} differ in dimensions")
    if offset is not None and len(offset) != len(size):
        raise InvalidValueError(f"offset {offset} and size {size} differ in dimensions")
    if math.prod(size) > MAX_WORK_ITEMS:
        raise InvalidValueError(f"size {size} is past the limit of 2**48 work-items")
    if offset is not None and max(map(sum, zip(size, offset, strict=True))) > MAX_SIZE:
        raise InvalidValueError(f"offset {offset} plus size {size} overflows 2**63")
    full_size = _padded(size, 1)
    full_group = signature.required_group if group is None else _padded(group, 1)
    limits = device.max_group_shape or (max_group_size,) * 3
    if full_group is not None:
        _check_group(signature, full_size, full_group, limits, max_group_size, len(size))
    if 0 in size:
        return None
    if full_group is None and signature.uses_group:
        full_group = choose_group(full_size, max_group_size, limits)
    full_offset = (0, 0, 0) if offset is None else _padded(offset, 0)
    return Grid(len(size), full_size, full_group, full_offset, local_arguments, local_bytes)


def _padded(extents: tuple[int, ...], filler: int) -> Triple:
    count = len(extents)
    return extents[0], extents[1] if count > 1 else filler, extents[2] if count > 2 else filler


def _check_group(
    signature: Signature, size: Triple, group: Triple, limits: Triple, most: int, dimensions: int
) -> int:
    if signature.required_group not in (None, group):
        raise InvalidValueError(
            f"its reqd_work_group_size is {signature.required_group}, not {group}"
        )
    if 0 in group or size[0] % group[0] or size[1] % group[1] or size[2] % group[2]:
        shown = group if signature.required_group else group[:dimensions]
        raise InvalidValueError(f"group {shown} does not divide size {size[:dimensions]}")
    if math.prod(group) > most:
        raise InvalidValueError(
            f"group {group[:dimensions]} has {math.prod(group)} work-items, "
            f"and the kernel's max_group_size here is {most}"
        )
    if group[0] > limits[0] or group[1] > limits[1] or group[2] > limits[2]:
        raise InvalidValueError(f"group {group} is past the device's limits of {limits}")
    return 0


def choose_group(size: Triple, max_group_size: int, limits: Triple) -> Triple:
    """A group that divides `size`, as wide as it can be in the first dimension."""
    room = min(max_group_size, _PREFERRED_GROUP_SIZE)
    group = []
    for axis in range(3):
        extent = size[axis]
        most = min(room, limits[axis], extent)
        step = _LANES if extent % _LANES == 0 and most >= _LANES else 1
        part = most - most % step
        while extent % part:
            part -= step
        group.append(part)
        room //= part
    return group[0], group[1], group[2]
