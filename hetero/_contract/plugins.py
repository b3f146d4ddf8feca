"""Finds backends, and keeps the reason for each that cannot serve."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from hetero._base.errors import BackendUnavailableError, InvalidValueError
from hetero._base.process import check_process, new_lock
from hetero._contract.backend import API_VERSION, Backend

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

DEVICE_TYPES = ("gpu", "accelerator", "cpu")  # best first


class UnavailableBackend(NamedTuple):
    """A backend, or one of its platforms, that cannot serve here."""

    name: str
    reason: str
    fix: str


discovery_lock = new_lock()
unavailable: list[UnavailableBackend] = []
_backends: dict[str, Backend] = {}
_entry_points_loaded = False


def get_backends() -> list[Backend]:
    """All that loaded, by rank, whether or not they have devices. Touches no driver."""
    global _entry_points_loaded
    check_process()
    with discovery_lock:
        if not _entry_points_loaded:
            _load_entry_points()
            _entry_points_loaded = True
        return sorted(_backends.values(), key=lambda backend: (backend.rank, backend.name))


def register(backend: Backend) -> None:
    """Adds a backend to this process, as an entry point would. HETERO_BACKENDS does not apply."""
    get_backends()
    with discovery_lock:
        try:
            _add(backend)
        except BackendUnavailableError as error:
            raise InvalidValueError(f"cannot register this backend: {error}") from None


def note_unavailable(name: str, error: BaseException, doing: str) -> None:
    if isinstance(error, BackendUnavailableError):
        unavailable.append(UnavailableBackend(name, error.reason, error.fix))
    else:
        reason = f"failed while {doing}: {type(error).__name__}: {error}"
        unavailable.append(UnavailableBackend(name, reason, "repair or remove its package"))


def _add(backend: Any) -> None:
    if not isinstance(backend, Backend):
        raise BackendUnavailableError(f"{backend!r} is not an instance of hetero.backend.Backend")
    name, version = getattr(backend, "name", None), getattr(backend, "api_version", None)
    if version != API_VERSION:
        raise BackendUnavailableError(
            f"it was written for backend API version {version}, and this hetero has {API_VERSION}",
            "install matching releases of the two",
        )
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise BackendUnavailableError(f"its name {name!r} is not a lower-case identifier")
    if not isinstance(backend.rank, int):
        raise BackendUnavailableError(f"its rank {backend.rank!r} is not an integer")
    if name in _backends or name in DEVICE_TYPES:
        raise BackendUnavailableError(f"the name {name!r} is already taken", "rename or remove it")
    _backends[name] = backend


def is_a_driver_running() -> bool:
    """Whether a plugin says that another library has started its driver. This starts nothing."""
    for probe in _probes():
        with suppress(Exception):  # a plugin that cannot tell must not spoil every pointer query
            if probe():
                return True
    return False


@cache
def _probes() -> list[Callable[[], bool]]:
    probes, wanted = [], _wanted_names()
    for entry in _entry_points():
        if not wanted or entry.name.lower() in wanted:
            with suppress(Exception, SystemExit):  # `get_backends` reports a broken plugin
                hook = _hooks_of(entry).hetero_driver_is_running
                probes += [implementation.function for implementation in hook.get_hookimpls()]
    return probes


def _wanted_names() -> list[str]:
    listed = os.environ.get("HETERO_BACKENDS", "").lower().replace(" ", "")
    return list(filter(None, listed.split(",")))


def _entry_points() -> list["EntryPoint"]:
    from importlib.metadata import entry_points  # slow to import

    # hetero's own come first, so that a stranger that repeats a name is the one to be skipped.
    return sorted(
        entry_points(group="hetero"),
        key=lambda entry: (getattr(entry.dist, "name", "") != "hetero", entry.name),
    )


def _load_entry_points() -> None:
    wanted, found = _wanted_names(), _entry_points()
    for entry in found:
        if wanted and entry.name.lower() not in wanted:
            reason = f"not listed in HETERO_BACKENDS={','.join(wanted)}"
            unavailable.append(UnavailableBackend(entry.name, reason, "add it, or unset that"))
            continue
        for backend in _attempt(entry.name, partial(_backends_of, entry)) or ():
            _attempt(entry.name, partial(_add, backend))
    for name in sorted(set(wanted) - {entry.name.lower() for entry in found}):
        reason = "listed in HETERO_BACKENDS, but not installed"
        unavailable.append(UnavailableBackend(name, reason, "install it, or correct the name"))


def _attempt(name: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except (Exception, SystemExit) as error:
        note_unavailable(name, error, "loading")
        return None


def _backends_of(entry: "EntryPoint") -> list[Any]:
    hook = _hooks_of(entry).hetero_backends
    if not hook.get_hookimpls():
        raise BackendUnavailableError(
            "it has no hetero_backends() hook", "mark that function with hetero.backend.hookimpl"
        )
    return [backend for backends in hook() for backend in backends]


def _hooks_of(entry: "EntryPoint") -> Any:
    """Each plugin has a manager of its own, so that its failure cannot hide the others."""
    import pluggy

    class Hooks:
        @pluggy.HookspecMarker("hetero")
        def hetero_backends(self) -> list[Backend]:
            """Returns the plugin's backends, without touching a driver."""
            raise NotImplementedError

        @pluggy.HookspecMarker("hetero")
        def hetero_driver_is_running(self) -> bool:
            """Whether another library has started the driver. It must be quick, and load none."""
            raise NotImplementedError

    manager = pluggy.PluginManager("hetero")
    manager.add_hookspecs(Hooks)
    manager.register(entry.load())
    return manager.hook
