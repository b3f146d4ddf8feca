"""Contexts: which devices may share memory, and the pools that hold it."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from hetero._base.checks import brief, check_type
from hetero._base.errors import FeatureNotSupportedError, InvalidValueError
from hetero._base.kinds import MemoryKind
from hetero._base.process import check_process
from hetero._devices.device import Device, hardware_of, reserve_of
from hetero._memory.pool import Pool

_KINDS = (MemoryKind.DEVICE, MemoryKind.SHARED, MemoryKind.HOST)


class MemoryStats(NamedTuple):
    """What a context holds. `live_bytes` is as requested; the rest count whole slots."""

    live_allocations: int
    live_bytes: int
    pending_bytes: int
    """Dropped or freed, but still in use by unfinished work."""
    cached_bytes: int
    """Ready for reuse."""
    reserved_bytes: int
    """All that is held from the drivers."""


class Context:
    """Devices of one platform, and all their descendents, that may share memory."""

    def __init__(self, devices: Iterable[Device]) -> None:
        if not isinstance(devices, Iterable) or isinstance(devices, str):
            raise InvalidValueError(f"a Context takes a list of devices, not {brief(devices)}")
        self._devices = list(devices)
        if not self._devices:
            raise InvalidValueError("a Context needs at least one device")
        for device in self._devices:
            check_type(device, Device, "each of a Context's devices")
            if device.platform is not self._devices[0].platform:
                raise InvalidValueError(
                    f"a Context's devices share one platform, and {self._devices[0].id} and "
                    f"{device.id} do not"
                )
        self.platform = self._devices[0].platform
        self._driver = hardware_of(self._devices[0]).driver
        self._pools: dict[tuple[Device, MemoryKind], Pool] = {}
        self._tokens: list[object] = []

    @property
    def devices(self) -> list[Device]:
        """The devices as given, without their descendents."""
        return list(self._devices)

    def __contains__(self, device: object) -> bool:
        return isinstance(device, Device) and any(
            device is member or device.is_descendent_of(member) for member in self._devices
        )

    def memory_stats(self) -> MemoryStats:
        check_process()
        with self._driver.lock:
            pools = list(self._pools.values())
            for pool in pools:
                pool.reclaim()
            totals = (sum(getattr(pool, name) for pool in pools) for name in MemoryStats._fields)
            return MemoryStats(*totals)

    def trim(self) -> None:
        """Waits for the work on dropped memory, and returns what is unused to the drivers."""
        check_process()
        for (root, _), pool in list(self._pools.items()):
            reserve_of(root).trim(pool)
        self._driver.run_chores(retry_all=True)

    def __reduce__(self) -> str:
        raise InvalidValueError("a Context belongs to one process: send its devices instead")

    def __repr__(self) -> str:
        return f"<Context {', '.join(device.id for device in self._devices)}>"


def pool_of(context: Context, device: Device, kind: object) -> Pool:
    if not isinstance(kind, str) or kind not in _KINDS:
        raise InvalidValueError(f"kind is 'device', 'shared' or 'host', not {brief(kind)}")
    if kind != MemoryKind.DEVICE and f"usm_{kind}" not in device.aspects:
        raise FeatureNotSupportedError(
            f"{device.id} has no {kind} memory (it lacks the aspect usm_{kind}): "
            "use kind='device' and copy"
        )
    key, reserve = (device.root, MemoryKind(kind)), reserve_of(device)
    with context._driver.lock:
        if key not in context._pools:
            pool = context._pools[key] = Pool(hardware_of(device), key[1])
            reserve.pools.add(pool)
            context._tokens.append(context._driver.token_for(partial(reserve.retire, pool)))
        return context._pools[key]
