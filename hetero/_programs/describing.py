"""A source's interface, from the front end or from the backend that reads its language."""

from collections.abc import Mapping
from functools import partial

from hetero import _opencl_c
from hetero._base.errors import BuildError, FeatureNotSupportedError
from hetero._base.process import check_process, native_call
from hetero._contract.backend import Backend
from hetero._contract.plugins import get_backends
from hetero._contract.records import Handle
from hetero._contract.signature import Interface
from hetero._driver.hardware import Hardware
from hetero._driver.health import as_hetero_error
from hetero._programs.reuse import reuse_or_describe
from hetero._programs.snapshot import Snapshot


def describe(snapshot: Snapshot, hardware: Hardware | None) -> Interface:
    """With no hardware, as a device with every feature sees it."""
    language = snapshot.source.language
    if language == "opencl":
        return describe_with(snapshot, hardware.info.macros if hardware else _opencl_c.MACROS)
    if hardware is None:
        return _describe_other(snapshot, _reader(language), None, "")
    info = hardware.info
    return hardware.call(_describe_other, snapshot, hardware.backend, info.handle, info.compiler)


def describe_with(snapshot: Snapshot, macros: Mapping[str, str]) -> Interface:
    read = partial(_opencl_c.describe, macros=dict(macros))
    try:
        with native_call():
            return reuse_or_describe(snapshot, snapshot, sorted(macros.items()), read)
    except BuildError as error:
        raise BuildError(error.args[0] + _hint(snapshot.source.text), error.log) from None


def _hint(text: str) -> str:
    if "__global__" in text:
        return " (for CUDA C++, give language='cuda')"
    return " (for a file, use Program.from_file)" if text.endswith((".cl\n", ".cu\n")) else ""


def _describe_other(
    snapshot: Snapshot, backend: Backend, device: Handle | None, compiler: str
) -> Interface:
    check_process()
    try:
        read = partial(backend.describe, device)
        describer = backend.describer()
        with native_call():
            if not describer:
                return read(snapshot.for_compiler())
            return reuse_or_describe(snapshot, backend, (describer, compiler), read)
    except Exception as error:
        raise as_hetero_error(backend, error)  # noqa: B904 (it sets the cause)


def _reader(language: str) -> Backend:
    backends = get_backends()
    for backend in backends:
        if language in backend.languages:
            return backend
    known = sorted({"opencl"}.union(*(backend.languages for backend in backends)))
    raise FeatureNotSupportedError(f"no backend reads the language {language!r}, only {known}")
