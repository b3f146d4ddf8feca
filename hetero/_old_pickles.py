"""Opens pickles of format 1, which name the modules of that release. Those exist only here."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from hetero._base.mixed_errors import IndexingError, PointerArgumentError, SharingError
from hetero._programs.program import restore_kernel
from hetero._queues.duplicates import restore_array

_OLD_MODULES = """
    _addresses _array _context _conversions _device _errors _event _foreign _graph
    _interop.capsules _interop.pickling _kinds _malloc _platform _plugins _profile _program _queue
    _reduce _reduce.segmented _reduce.whole _selector _signature _slots _source _views
""".split()  # noqa: SIM905 (as a list, it would fill the screen)


def _restore_compiled(cls: Any, checksum: int, state: Any) -> Any:
    """Stands for the function that Cython wrote for each class."""
    instance = cls.__new__(cls)
    if state is not None:
        instance.__setstate__(state)
    return instance


_PRIVATE_NAMES = {
    "_IndexingError": IndexingError,
    "_PointerArgumentError": PointerArgumentError,
    "SharingError": SharingError,
    "__pyx_unpickle_Local": _restore_compiled,
    "__pyx_unpickle_ReadOnly": _restore_compiled,
    "_restore_kernel": restore_kernel,
    "restore_array": restore_array,
}


def _look_up(name: str) -> Any:
    if name in _PRIVATE_NAMES:
        return _PRIVATE_NAMES[name]
    for public in map(import_module, ("hetero", "hetero.backend")):
        if name in public.__all__:
            return getattr(public, name)
    raise AttributeError(name)


class _OldModules:
    """An importer, which Python asks only about modules that it has not found."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "hetero" or rest not in _OLD_MODULES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _look_up


def install() -> None:
    sys.meta_path.append(_OldModules())
    _OldModules().exec_module(sys.modules["hetero._contract"])  # a module then, and a folder now
