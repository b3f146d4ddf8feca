"""A source's descriptions and modules, each made once for each root device."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from hetero import _opencl_c
from hetero._base.errors import BuildError, BuildWarning, FeatureNotSupportedError
from hetero._base.kinds import MemoryKind
from hetero._base.process import native_call, new_lock
from hetero._base.warning import warn
from hetero._contract.signature import Interface, Signature
from hetero._contract.source import Source
from hetero._devices.device import Device, hardware_of
from hetero._driver.handles import OwnedHandle
from hetero._driver.hardware import Hardware
from hetero._memory.allocation import Region, allocation_of, new_allocation, whole
from hetero._opencl_c.features import PORTABLE_MACROS
from hetero._opencl_c.worker import fork_lock
from hetero._programs.alternatives import naming_other_devices
from hetero._programs.snapshot import Snapshot


class Build(NamedTuple):
    interface: Interface
    module: OwnedHandle
    variables: Region | None
    """Stands for the program's global variables, so that the kernels that use them are ordered."""


class Builds:
    """All of them read one snapshot of the headers, which the first to succeed has taken."""

    def __init__(self, snapshot: Snapshot, warned: dict[str, None] | None = None) -> None:
        self._snapshot = snapshot
        self._warned = {} if warned is None else warned  # in order, and shared with instances
        self._lock = new_lock()
        self._interface: Interface | None = None
        self._built: dict[tuple[Hardware, bool], Build] = {}  # by whether it is checked, too
        self._address_uses: dict[Hardware, Mapping[str, tuple[bool, bool]]] = {}

    @property
    def source(self) -> Source:
        return self._snapshot.source

    def snapshot(self) -> Snapshot:
        """Taken now, if no build has. A broken program fails only where it is built."""
        with self._lock, suppress(BuildError):
            if not (self._snapshot.is_exact or self._interface or self._built):
                taken = self._completed(_opencl_c.MACROS)
                self._snapshot = taken.left_open() if _may_lack_a_header(taken) else taken
        return self._snapshot

    def _completed(self, macros: Mapping[str, str]) -> Snapshot:
        _import_compiling()
        from hetero._programs.searching import completed

        with native_call():
            return completed(self._snapshot, macros)

    def of_instance(self, name: str) -> "Builds":
        with self._lock:
            snapshot = self._completed(_opencl_c.MACROS)
            source = dataclasses.replace(snapshot.source, instances=(name,))
            instance = Builds(Snapshot(source, snapshot.is_exact), self._warned)
            instance.interface()
            self._snapshot = snapshot
        return instance

    def interface(self) -> Interface:
        """The source as a device with every feature sees it, or if that fails, one with few."""
        if self._interface is None:
            _import_compiling()
            from hetero._programs.describing import describe

            with self._lock:
                try:
                    snapshot = self._completed(_opencl_c.MACROS)
                    self._interface, self._snapshot = describe(snapshot, None), snapshot
                except BuildError as error:  # with no log, it is past a limit on any device
                    if not (error.log and (plain := self._without_features())):
                        raise
                    self._interface, self._snapshot = plain
            # What OpenCL C is warned of depends on a device's extensions, so that waits for one.
            if self.source.language != "opencl":
                self._warn(self._interface)
        return self._interface

    def signature(self, name: str) -> Signature | None:
        """A kernel may be there only for the devices that lack a feature."""
        found = self.interface().kernels.get(name)
        if found is None and (plain := self._without_features()):
            return plain[0].kernels.get(name)
        return found

    def _without_features(self) -> tuple[Interface, Snapshot] | None:
        from hetero._programs.describing import describe_with

        if self.source.language == "opencl":
            with suppress(BuildError):
                snapshot = self._completed(PORTABLE_MACROS)
                return describe_with(snapshot, PORTABLE_MACROS), snapshot
        return None

    def uses_global_variables(self, name: str) -> bool:
        """As far as is known without reading the source."""
        found = self._interface.kernels.get(name) if self._interface else None
        return found is not None and found.uses_global_variables

    def on(self, device: Device, is_checked: bool = False) -> Build:
        hardware = hardware_of(device)
        hardware.health.check()
        hardware.driver.run_chores()  # not under our lock, which other platforms' builds need
        with naming_other_devices(), self._lock:
            if (hardware, is_checked) not in self._built:
                self._built[hardware, is_checked] = self._build(device.root, is_checked)
            build = self._built[hardware, is_checked]
        self._warn(build.interface)
        return build

    def variables_of(self, build: Build, device: Device) -> Region | None:
        """For a kernel that uses them."""
        others = (self._built.get((hardware_of(device), each), build) for each in (False, True))
        regions = (each.variables for each in others if each is not build)
        if any(region is not None and allocation_of(region).users() for region in regions):
            warn(
                f"{self.source.name} is used with and without checks, and each build has global "
                "variables of its own: run all its kernels on queues of one kind"
            )
        return build.variables

    def log(self, device: Device | None) -> str:
        if device is not None:
            return "\n".join(self.on(device).interface.warnings)
        without_device = () if self._built else self.interface().warnings
        return "\n".join(dict.fromkeys([*without_device, *self._warned]))

    def _warn(self, interface: Interface) -> None:
        with self._lock:
            new = [text for text in interface.warnings if text not in self._warned]
            self._warned.update(dict.fromkeys(new))
        if new:
            warn("\n".join(new), BuildWarning)

    def _build(self, root: Device, is_checked: bool) -> Build:
        _import_compiling()
        from hetero._programs.describing import describe
        from hetero._programs.reuse import reuse_or_make

        hardware = hardware_of(root)
        backend, info, language = hardware.backend, hardware.info, self.source.language
        if language not in backend.languages:
            raise FeatureNotSupportedError(
                f"{hardware.device_id} cannot run the language {language!r}, only "
                f"{', '.join(map(repr, backend.languages))}"
            )
        snapshot = self._completed(info.macros)
        interface = describe(snapshot, hardware)
        built = snapshot
        if is_checked:
            built = Snapshot(dataclasses.replace(snapshot.source, checked=True), snapshot.is_exact)
        module = reuse_or_make(
            built,
            backend,
            (backend.name, info.name, info.compiler, sorted(info.macros.items())),
            partial(hardware.call, backend.compile, info.handle),
            partial(hardware.call, backend.load, info.handle),
        )
        self._snapshot = snapshot
        variables = None
        if any(signature.uses_global_variables for signature in interface.kernels.values()):
            variables = whole(new_allocation(0, 1, MemoryKind.DEVICE, root, None, hardware, None))
        return Build(interface, OwnedHandle(hardware.dead, module), variables)

    def address_uses(self, device: Device) -> Mapping[str, tuple[bool, bool]]:
        """Of a program in OpenCL C that has been built for the device."""
        hardware = hardware_of(device)
        with self._lock, native_call():
            if hardware not in self._address_uses:
                source, macros = self._snapshot.for_compiler(), hardware.info.macros
                self._address_uses[hardware] = _opencl_c.find_address_uses(source, macros)
            return self._address_uses[hardware]


def _may_lack_a_header(snapshot: Snapshot) -> bool:
    """Only a compiler can tell, and one for another language may be slow, or not be here."""
    from hetero._programs.describing import describe

    if all(text is not None for _, text in snapshot.source.headers):
        return False
    if snapshot.source.language == "opencl":
        with suppress(BuildError):
            describe(snapshot, None)
            return False
    return True


@cache
def _import_compiling() -> None:
    """It is slow to import, and a child that was forked meanwhile could never finish that."""
    with fork_lock:
        import hetero._programs.describing
        import hetero._programs.searching  # noqa: F401
