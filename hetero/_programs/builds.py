"""A source's descriptions and modules, each made once for each root device."""

import dataclasses
from functools import partial
from typing import NamedTuple

from hetero import _opencl_c
from hetero._base.errors import BuildError, FeatureNotSupportedError
from hetero._base.process import check_process, native_call, new_lock
from hetero._contract.backend import Backend
from hetero._contract.plugins import get_backends
from hetero._contract.records import Handle
from hetero._contract.signature import Interface, Signature
from hetero._contract.source import Source
from hetero._devices.device import Device, handle_of, hardware_of
from hetero._driver.handles import OwnedHandle
from hetero._driver.hardware import Hardware
from hetero._driver.health import as_hetero_error
from hetero._launch.binding import Binding


class _Build(NamedTuple):
    interface: Interface
    module: OwnedHandle


class Builds:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._lock = new_lock()
        self._interface: Interface | None = None
        self._by_hardware: dict[Hardware, _Build] = {}

    def interface(self) -> Interface:
        """The source as a device with fp64 sees it."""
        if self._interface is None:
            if self.source.language == "opencl":
                self._interface = _describe_opencl_c(self.source, dict(_opencl_c.MACROS))
            else:
                self._interface = _describe_other(self.source, _reader(self.source.language), None)
        return self._interface

    def on(self, device: Device) -> _Build:
        hardware = hardware_of(device)
        hardware.health.check()
        with self._lock:
            if hardware not in self._by_hardware:
                self._by_hardware[hardware] = self._build(hardware)
            return self._by_hardware[hardware]

    def _build(self, hardware: Hardware) -> _Build:
        from hetero._programs.reuse import reuse_or_make  # slow to import

        source, backend, info = self.source, hardware.backend, hardware.info
        if source.language not in backend.languages:
            raise FeatureNotSupportedError(
                f"{hardware.device_id} cannot run the language {source.language!r}, only "
                f"{', '.join(map(repr, backend.languages))}"
            )
        hardware.driver.run_chores()
        if source.language == "opencl":
            interface = _describe_opencl_c(source, dict(info.macros))
        else:
            interface = hardware.call(_describe_other, source, backend, info.handle, info.compiler)
        module = reuse_or_make(
            source,
            backend,
            (backend.name, info.name, info.compiler, sorted(info.macros.items())),
            partial(hardware.call, backend.compile, info.handle, source),
            partial(hardware.call, backend.load, info.handle, source),
        )
        return _Build(interface, OwnedHandle(hardware.dead, module))

    def bind(self, name: str, device: Device) -> Binding:
        hardware, build = hardware_of(device), self.on(device)
        signature = build.interface.kernels.get(name)
        if signature is None:
            raise BuildError(f"{self.source.name} has no kernel {name!r} as {device.id} sees it")
        if signature.refusal is not None:
            raise BuildError(f"kernel {name!r} cannot run on {device.id}", signature.refusal)
        if signature.block_size > hardware.info.max_argument_bytes:
            raise FeatureNotSupportedError(
                f"kernel {name!r} has {signature.block_size} bytes of arguments, and {device.id} "
                f"takes {hardware.info.max_argument_bytes}: pass the large ones by pointer"
            )
        info = hardware.call(
            hardware.backend.kernel, handle_of(device), build.module.handle, signature
        )
        if info.layout is not None:
            _check_layout(signature, [(offset, size) for offset, size in info.layout], device)
        if info.local_bytes < signature.local_bytes:  # PoCL 5 leaves variables out
            info = dataclasses.replace(info, local_bytes=signature.local_bytes)
        if info.local_bytes > device.local_memory_bytes:
            raise BuildError(
                f"kernel {name!r} declares {info.local_bytes} bytes of local memory, "
                f"and {device.id} has {device.local_memory_bytes}"
            )
        return Binding(signature, info, device, build.module, self.source.language)


def _check_layout(signature: Signature, reported: list[tuple[int, int]], device: Device) -> None:
    pairs = zip(signature.parameters, signature.layout, strict=True)
    expected = [place for parameter, place in pairs if not parameter.is_local]
    if reported != expected:
        raise BuildError(
            f"kernel {signature.name!r} has a signature mismatch on {device.id}: its parameters' "
            f"(offset, size) are {expected} by the source, and {reported} by the driver"
        )


def _describe_opencl_c(source: Source, macros: dict[str, str]) -> Interface:
    from hetero._programs.reuse import reuse_or_describe

    describe = partial(_opencl_c.describe, source, macros)
    try:
        with native_call():
            return reuse_or_describe(source, source, sorted(macros.items()), describe)
    except BuildError as error:
        raise BuildError(error.args[0] + _hint(source.text), error.log) from None


def _hint(text: str) -> str:
    if "__global__" in text:
        return " (for CUDA C++, give language='cuda')"
    return " (for a file, use Program.from_file)" if text.endswith((".cl\n", ".cu\n")) else ""


def _describe_other(
    source: Source, backend: Backend, device: Handle | None, compiler: str = ""
) -> Interface:
    from hetero._programs.reuse import reuse_or_describe

    check_process()
    try:
        describe = partial(backend.describe, device, source)
        describer = backend.describer()
        with native_call():
            if not describer:
                return describe()
            return reuse_or_describe(source, backend, (describer, compiler), describe)
    except Exception as error:
        raise as_hetero_error(backend, error)  # noqa: B904 (it sets the cause)


def _reader(language: str) -> Backend:
    backends = get_backends()
    for backend in backends:
        if language in backend.languages:
            return backend
    known = sorted({"opencl"}.union(*(backend.languages for backend in backends)))
    raise FeatureNotSupportedError(f"no backend reads the language {language!r}, only {known}")
