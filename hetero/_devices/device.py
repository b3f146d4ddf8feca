"""Root devices and their slices. Each device caches its children: that tree is the device cache."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hetero._base.checks import as_count, brief, check_type
from hetero._base.errors import InvalidValueError
from hetero._base.pickling import Reduced, reduced
from hetero._contract.records import Handle
from hetero._devices.slices import NativeSlices
from hetero._driver.hardware import Hardware
from hetero._memory.reserve import Reserve

if TYPE_CHECKING:
    from hetero._devices.platform import Platform


class Device:
    """A root device, or a range of its parent's compute units. Get one from `select_device`."""

    def __init__(
        self,
        platform: "Platform",
        hardware: Hardware,
        parent: "Device | None",
        start: int,
        count: int,
    ) -> None:
        info = hardware.info
        self._hardware = hardware
        self._reserve: Reserve = parent._reserve if parent else Reserve(hardware)
        self._slices: NativeSlices = parent._slices if parent else NativeSlices(hardware)
        self._first_unit: int = start + (parent._first_unit if parent else 0)
        self._children: dict[tuple[int, int], Device] = {}
        self._own_id = f"[{start}:{start + count}]" if parent else hardware.device_id
        self.name = info.name
        self.type: str = info.type
        self.backend = hardware.backend.name
        self.platform = platform
        self.parent = parent
        self.root: Device = parent.root if parent else self
        self.compute_units = count
        self.memory_bytes = info.memory_bytes
        self.max_group_size = info.max_group_size
        self.local_memory_bytes = info.local_memory_bytes
        self.aspects: frozenset[str] = parent.aspects if parent else _aspects_of(hardware)
        self.partition_granularity = (
            min(info.partition_granularity, count) if "partition" in info.aspects else count
        )

    @cached_property
    def id(self) -> str:
        """A selector that finds this device again."""
        # Made on demand: the ids of all of a deep slice's ancestors would take quadratic room.
        lineage = [self]
        while (parent := lineage[-1].parent) is not None:
            lineage.append(parent)
        return "".join(device._own_id for device in reversed(lineage))

    def is_descendent_of(self, other: "Device") -> bool:
        """Whether `other` is this device's parent, or its parent's, and so on."""
        check_type(other, Device, "other")
        ancestor = self.parent
        while ancestor is not None and ancestor is not other:
            ancestor = ancestor.parent
        return ancestor is not None

    def create_sub_devices(
        self, *, equally: int | None = None, counts: Iterable[int] | None = None
    ) -> list["Device"]:
        """Slices laid out from unit 0: of `equally` units each, or of the given `counts`."""
        if (equally is None) == (counts is None):
            raise InvalidValueError("give exactly one of equally= and counts=")
        if equally is not None:
            count = as_count(equally, "equally")
            self._check_size(count)
            sizes = [count] * (self.compute_units // count)
        else:
            sizes = self._checked_counts(counts)
        parts, start = [], 0
        for count in sizes:
            parts.append(self._slice(start, count))
            start += count
        return parts

    def _checked_counts(self, counts: Any) -> list[int]:
        if not isinstance(counts, Iterable):
            raise InvalidValueError(f"counts must be a sequence of integers, not {brief(counts)}")
        sizes: list[int] = []
        for entry in counts:
            if count := as_count(entry, "each of counts"):
                self._check_size(count)
                sizes.append(count)
                if sum(sizes) > self.compute_units:
                    raise InvalidValueError(
                        f"counts {sizes} add up to {sum(sizes)}, and {self.id} has only "
                        f"{self.compute_units} compute units"
                    )
        if not sizes:
            raise InvalidValueError("counts must hold at least one count above zero")
        return sizes

    def _check_size(self, count: int) -> None:
        step, total = self.partition_granularity, self.compute_units
        possible = sorted({*range(step, total, step), total})
        if count in possible:
            return
        nearest = [size for size in possible if size < count][-1:]
        nearest += [size for size in possible if size > count][:1]
        if "partition" in self.aspects:
            rule = f"it has {total} compute units, in steps of {step}"
        else:
            rule = "it cannot be partitioned, so its only slice is the full-size one"
        raise InvalidValueError(
            f"{self.id} has no slice of {count} units: {rule}; "
            f"the nearest that work: {' and '.join(map(str, nearest))}"
        )

    def _slice(self, start: int, count: int) -> "Device":
        if (start, count) not in self._children:
            self._check_size(count)
            step = self.partition_granularity
            if start + count > self.compute_units:
                raise InvalidValueError(
                    f"[{start}:{start + count}] ends past the {self.compute_units} compute units "
                    f"of {self.id}"
                )
            if start % step:
                below = start - start % step
                raise InvalidValueError(
                    f"a slice of {self.id} starts at a multiple of {step}, not at {start}; "
                    f"the nearest: {below} and {below + step}"
                )
            child = Device(self.platform, self._hardware, self, start, count)
            self._children.setdefault((start, count), child)  # atomic, should threads race
        return self._children[start, count]

    def __reduce__(self) -> Reduced:
        return reduced("Device", self.id)

    def __repr__(self) -> str:
        units = f"{self.compute_units} unit{'s' * (self.compute_units != 1)}"
        return f"<Device {self.id} {self.name!r}, {units}>"


def _aspects_of(hardware: Hardware) -> frozenset[str]:
    real = {"real_addresses"}  # the field decides, since a backend may pass on another's list
    return hardware.aspects | real if hardware.info.has_real_addresses else hardware.aspects - real


# What the rest of the core needs of a Device. As methods, these would be public.


def hardware_of(device: Device) -> Hardware:
    return device._hardware


def reserve_of(device: Device) -> Reserve:
    return device._reserve


def handle_of(device: Device) -> Handle:
    """What the backend knows this root or slice by."""
    return device._slices.handle(device._first_unit, device.compute_units)


def slice_of(device: Device, start: int, count: int) -> Device:
    return device._slice(start, count)


def device_with_handle(root: Device, handle: Handle) -> Device | None:
    """The root itself, or a slice cut straight from it, that the backend knows by a handle."""
    for (start, count), known in root._slices.handles.copy().items():
        if known == handle:
            return root if count == root.compute_units else root._slice(start, count)
    return None


def same_units_within(inner: Device, outer: Device) -> Device | None:
    """`outer`, or the slice of it, that has the compute units of `inner`."""
    start, spare = inner._first_unit - outer._first_unit, outer.compute_units - inner.compute_units
    if inner.root is not outer.root or not 0 <= start <= spare:
        return None
    return outer._slice(start, inner.compute_units) if spare else outer
