"""Platforms, and the discovery that fills the device cache with their roots."""

from collections import Counter

from hetero._base.errors import BackendUnavailableError
from hetero._base.process import native_call, new_lock
from hetero._contract.backend import Backend
from hetero._contract.capabilities import Capability, capabilities_of
from hetero._contract.plugins import (
    DEVICE_TYPES,
    UnavailableBackend,
    discovery_lock,
    get_backends,
    note_unavailable,
    unavailable,
)
from hetero._contract.records import DeviceInfo, PlatformInfo
from hetero._devices.context import Context
from hetero._devices.device import Device
from hetero._driver.driver import Driver
from hetero._driver.hardware import Hardware, all_hardware

_platforms: dict[str, list["Platform"]] = {}


class Platform:
    """One driver's root devices."""

    def __init__(self, driver: Driver, info: PlatformInfo, counts: Counter[str]) -> None:
        backend = driver.backend
        self.name = info.name
        self.version = info.version
        self.backend = backend.name
        self._devices = []
        for device in info.devices:
            device_id = f"{backend.name}:{device.type}:{counts[device.type]}"
            hardware = Hardware(driver, device, device_id)
            counts[device.type] += 1
            all_hardware.append(hardware)
            self._devices.append(Device(self, hardware, None, 0, device.compute_units))
        self.default_context = Context(self._devices)

    @property
    def devices(self) -> list[Device]:
        return list(self._devices)

    def __repr__(self) -> str:
        return f"<Platform {self.backend} {self.name!r}: {', '.join(d.id for d in self._devices)}>"


def get_platforms() -> list[Platform]:
    """The usable platforms, by their backend's rank."""
    return [platform for backend in get_backends() for platform in platforms_of(backend)]


def get_unavailable_backends() -> list[UnavailableBackend]:
    """Each backend or platform that cannot serve here, with its `name`, `reason` and `fix`."""
    get_platforms()
    return list(unavailable)


def platforms_of(backend: Backend) -> list[Platform]:
    """Starts the backend's driver on first use."""
    with discovery_lock:
        if backend.name not in _platforms:
            _platforms[backend.name] = _start(backend)
        return _platforms[backend.name]


def started_platforms() -> list[Platform]:
    return [platform for platforms in list(_platforms.values()) for platform in platforms]


def _start(backend: Backend) -> list[Platform]:
    with native_call():
        found = _usable_platforms(backend)
    capabilities, lock = capabilities_of(backend, Backend), new_lock()
    platforms = []
    counts: Counter[str] = Counter()
    for info in found:
        if Capability.CONCURRENT_PLATFORMS in capabilities:
            lock = new_lock()
        platforms.append(Platform(Driver(backend, capabilities, lock), info, counts))
    return platforms


def _usable_platforms(backend: Backend) -> list[PlatformInfo]:
    usable = []
    try:
        listed = list(backend.platforms())
        for entry in listed:
            if isinstance(entry, BackendUnavailableError):
                note_unavailable(backend.name, entry, "listing devices")
            elif entry.devices:
                for device in entry.devices:
                    _check_device(device)
                usable.append(entry)
        if not usable and all(isinstance(entry, PlatformInfo) for entry in listed):
            raise BackendUnavailableError("it found no devices")
    except (Exception, SystemExit) as error:
        note_unavailable(backend.name, error, "listing devices")
        return []
    return usable


def _check_device(device: DeviceInfo) -> None:
    if device.type not in DEVICE_TYPES:
        raise ValueError(f"{device.name} has the type {device.type!r}, not one of {DEVICE_TYPES}")
    if min(device.compute_units, device.partition_granularity, device.max_group_size) < 1:
        raise ValueError(f"{device.name} has no compute units, granularity or group size")
