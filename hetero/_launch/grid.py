# cython: boundscheck=False, wraparound=False, cdivision=True
"""Checks a launch's range and, where the kernel can tell, chooses its group."""

from typing import Any

from hetero._base.checks import MAX_SIZE, as_count
from hetero._base.errors import InvalidValueError
from hetero._contract.records import DeviceInfo, Grid, KernelInfo
from hetero._contract.signature import Signature
from hetero._launch.extents import Extents

_MAX_WORK_ITEMS = 2.0**48
_MAX_SIZE = MAX_SIZE
_PREFERRED_GROUP_SIZE = 256
_LANES = 32  # groups in multiples of this fill warps and SIMD registers


class Shape:
    """All of a launch but its argument block. A command reuses its own, so allocates none."""

    def __init__(self) -> None:
        self.size, self.group, self.offset = Extents(), Extents(), Extents()
        self.local_arguments: list[int] = []
        self.local_bytes = 0
        self.is_resizable = False  # whether its launcher takes the size from the block

    def shares_launcher(self, other: "Shape") -> bool:
        if self.is_resizable and other.is_resizable:
            is_alike = self.size.dimensions == other.size.dimensions
        else:
            is_alike = _equal(self.size, other.size)
        if self.local_arguments or other.local_arguments:
            is_alike = is_alike and self.local_arguments == other.local_arguments
        is_alike = is_alike and self.local_bytes == other.local_bytes
        return is_alike and _equal(self.group, other.group) and _equal(self.offset, other.offset)

    def key(self) -> tuple[Any, ...]:
        """Equal for shapes that share a launcher."""
        return (
            self.size.dimensions,
            None if self.is_resizable else self.size.triple(),
            self.group.triple() if self.group.dimensions else None,
            self.offset.triple() if self.offset.dimensions else None,
            tuple(self.local_arguments),
            self.local_bytes,
        )

    def copy(self) -> "Shape":
        shape = Shape()
        _assign(shape.size, self.size)
        _assign(shape.group, self.group)
        _assign(shape.offset, self.offset)
        shape.local_arguments = self.local_arguments.copy()
        shape.local_bytes, shape.is_resizable = self.local_bytes, self.is_resizable
        return shape

    def grid(self) -> Grid | None:
        """None for an empty range."""
        if not _volume(self.size):
            return None
        group = self.group.triple() if self.group.dimensions else None
        local = (tuple(self.local_arguments), self.local_bytes)
        return Grid(self.size.dimensions, self.size.triple(), group, self.offset.triple(), *local)


class GridRules:
    """What one kernel allows of a range on one device."""

    def __init__(self, signature: Signature, device: DeviceInfo, kernel: KernelInfo) -> None:
        self._required = Extents(signature.required_group)
        self._uses_group = signature.uses_group
        self._max_group_size = kernel.max_group_size
        self._limits = Extents(device.max_group_shape or (kernel.max_group_size,) * 3)
        self._resizable_up_to = Extents(kernel.resizable_up_to)

    def read(self, shape: Shape, size: Any, group: Any, offset: Any, local_bytes: Any) -> int:
        """Checks what the user gave, and puts it in `shape`."""
        shape.size.read(size, 1, "size")
        if group is not None or shape.group.dimensions:
            _read_like(shape.group, group, 1, "group", shape.size)
        if offset is not None or shape.offset.dimensions:
            _read_like(shape.offset, offset, 0, "offset", shape.size)
        is_zero = type(local_bytes) is int and local_bytes == 0
        shape.local_bytes = 0 if is_zero else as_count(local_bytes, "local_bytes")
        items = _volume(shape.size)
        if items > _MAX_WORK_ITEMS:
            raise InvalidValueError(f"size {shape.size} is past the limit of 2**48 work-items")
        if offset is not None:
            _check_offset(shape.offset, shape.size)
        if self._required.dimensions:
            self._require_group(shape.group)
        if shape.group.dimensions:
            self._check_group(shape.group, shape.size)
        elif self._uses_group and items:
            self._choose_group(shape.group, shape.size)
        shape.is_resizable = items > 0 and _fits(shape.size, self._resizable_up_to)
        return 0

    def _require_group(self, group: Extents) -> int:
        required = self._required
        if group.dimensions and not (_fits(group, required) and _fits(required, group)):
            raise InvalidValueError(f"its reqd_work_group_size is {required}, not {group.triple()}")
        _assign(group, required)
        return 0

    def _check_group(self, group: Extents, size: Extents) -> int:
        items = _volume(group)
        if not items or size.x % group.x or size.y % group.y or size.z % group.z:
            raise InvalidValueError(f"group {group} does not divide size {size}")
        if items > self._max_group_size:
            raise InvalidValueError(
                f"group {group} has {items:.0f} work-items, "
                f"and the kernel's max_group_size here is {self._max_group_size}"
            )
        if not _fits(group, self._limits):
            raise InvalidValueError(
                f"group {group.triple()} is past the device's limits of {self._limits}"
            )
        return 0

    def _choose_group(self, group: Extents, size: Extents) -> None:
        """One that divides the size, as wide as it can be in the first dimension."""
        room = min(self._max_group_size, _PREFERRED_GROUP_SIZE)
        group.dimensions = size.dimensions
        group.x = _greatest_part(size.x, room, self._limits.x)
        group.y = _greatest_part(size.y, room // group.x, self._limits.y)
        group.z = _greatest_part(size.z, room // group.x // group.y, self._limits.z)


def _read_like(extents: Extents, value: Any, filler: int, what: str, size: Extents) -> int:
    if value is None:
        extents.dimensions = extents.x = extents.y = extents.z = 0
        return 0
    extents.read(value, filler, what)
    if extents.dimensions != size.dimensions:
        raise InvalidValueError(f"{what} {extents} and size {size} differ in dimensions")
    return 0


def _check_offset(offset: Extents, size: Extents) -> int:
    room = min(_MAX_SIZE - offset.x - size.x, _MAX_SIZE - offset.y - size.y)
    if min(room, _MAX_SIZE - offset.z - size.z) < 0:
        raise InvalidValueError(f"offset {offset} plus size {size} overflows 2**63")
    return 0


def _greatest_part(extent: int, room: int, limit: int) -> int:
    most = min(room, limit, extent)
    step = _LANES if extent % _LANES == 0 and most >= _LANES else 1
    part = most - most % step
    while extent % part:
        part -= step
    return part


def _volume(extents: Extents) -> float:
    """Exact up to every limit, and it cannot wrap as a C integer would."""
    return 1.0 * extents.x * extents.y * extents.z


def _fits(extents: Extents, limit: Extents) -> bool:
    return extents.x <= limit.x and extents.y <= limit.y and extents.z <= limit.z


def _equal(one: Extents, other: Extents) -> bool:
    if one.dimensions != other.dimensions:
        return False
    return not one.dimensions or (one.x == other.x and one.y == other.y and one.z == other.z)


def _assign(target: Extents, source: Extents) -> None:
    target.dimensions = source.dimensions
    target.x, target.y, target.z = source.x, source.y, source.z
