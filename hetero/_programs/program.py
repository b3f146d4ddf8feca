"""Programs and their kernels. Both are tied to no device."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hetero._base.checks import brief
from hetero._base.errors import ArgumentError, BuildError, InvalidValueError
from hetero._base.pickling import Reduced, reduced, restores
from hetero._contract.signature import Parameter, Signature
from hetero._contract.source import Source, read_source_file
from hetero._devices.device import Device
from hetero._devices.selector import as_device
from hetero._launch.binding import Launchable, binding_for
from hetero._launch.dtypes import dtype_of
from hetero._programs.binder import bind, bind_for_checks
from hetero._programs.builds import Builds
from hetero._programs.options import make_source
from hetero._programs.snapshot import Snapshot

PathLike = str | os.PathLike[str]


class Kernel(Launchable):
    """Made by `Program.kernel`. Threads may share it."""

    def __init__(self, builds: Builds, name: str) -> None:
        super().__init__(
            partial(bind, builds, name), Launchable(partial(bind_for_checks, builds, name))
        )
        self._builds = builds
        self.name = name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Each has a `name` and a `type`, as a device with every feature sees the source."""
        return self._signature.parameters

    @property
    def _signature(self) -> Signature:
        found = self._builds.signature(self.name)
        if found is None:  # as when it was pickled with other headers
            raise BuildError(f"{self._builds.source.name} has no kernel {self.name!r}")
        return found

    def max_group_size(self, device: Device | str) -> int:
        """The most work-items that a group of this kernel can have on a device."""
        return binding_for(self, as_device(device)).info.max_group_size

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise ArgumentError("a Kernel is run by queue.launch(kernel, *arguments, size=...)")

    def __reduce__(self) -> Reduced:
        # A receiver could not tell which kernels belong together, and so should share them.
        if self._builds.uses_global_variables(self.name):
            raise InvalidValueError(
                f"kernel {self.name!r} uses its program's global variables, so it cannot be "
                "pickled alone: pickle the Program, whose copy gets variables of its own"
            )
        return reduced("Kernel", self._builds.snapshot(), self.name)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(map(str, self.parameters))})>"


class Program:
    """Source in OpenCL C, or in another `language` that a backend declares, such as "cuda".

    It is compiled for each root device on first use.
    """

    def __init__(
        self,
        source: str,
        *,
        language: str = "opencl",
        defines: Mapping[str, Any] | None = None,
        include_dirs: Iterable[PathLike] = (),
        options: Iterable[str] = (),
    ) -> None:
        given = make_source(source, "<source>", language, defines, include_dirs, options)
        self._start(Snapshot(given))

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        language: str | None = None,
        defines: Mapping[str, Any] | None = None,
        include_dirs: Iterable[PathLike] = (),
        options: Iterable[str] = (),
    ) -> "Program":
        """Reads a UTF-8 file; includes are found beside it. A `.cu` file is CUDA C++."""
        if not isinstance(path, str | os.PathLike):
            raise InvalidValueError(f"from_file takes a path, not {brief(path)}")
        file = Path(os.path.abspath(path))
        if language is None:
            language = "cuda" if file.suffix.lower() == ".cu" else "opencl"
        text = read_source_file(file)
        source = make_source(text, str(file), language, defines, include_dirs, options)
        program = cls.__new__(cls)
        folders = (str(file.parent), *source.include_dirs)
        program._start(Snapshot(dataclasses.replace(source, include_dirs=folders)))
        return program

    def __reduce__(self) -> tuple[Any, ...]:
        subclass = None if type(self) is Program else type(self)
        return *reduced("Program", subclass), self.__getstate__()

    def __getstate__(self) -> Snapshot:
        return self._builds.snapshot()

    def __setstate__(self, state: tuple[Source, Any] | Snapshot) -> None:
        """Pickles of format 1 give a source and its headers."""
        if not isinstance(state, Snapshot):
            state = Snapshot(dataclasses.replace(state[0], headers=state[1]))
        self._start(state)

    def _start(self, snapshot: Snapshot) -> None:
        self._builds = Builds(snapshot)
        self._kernels: dict[str, Kernel] = {}

    @property
    def language(self) -> str:
        return self._builds.source.language

    @property
    def kernel_names(self) -> list[str]:
        """In source order. Templates are not listed."""
        return list(self._builds.interface().kernels)

    def kernel(self, name: str) -> Kernel:
        """A kernel by name, or an instance of a C++ template such as "scale<float>"."""
        if not isinstance(name, str):
            raise InvalidValueError(f"a kernel's name is a string, not {brief(name)}")
        if name not in self._kernels:
            builds = self._builds
            if "<" in name and self.language != "opencl":
                builds = builds.of_instance(name)
            if builds.signature(name) is None:
                raise self._missing("kernel", name, self.kernel_names)
            self._kernels.setdefault(name, Kernel(builds, name))
        return self._kernels[name]

    def dtype(self, struct_name: str) -> np.dtype:
        """The NumPy dtype with the compiler's layout of a struct, by its tag or typedef name."""
        structs = self._builds.interface().structs
        name = struct_name.removeprefix("struct ") if isinstance(struct_name, str) else None
        if name is None or name not in structs:
            raise self._missing("struct", struct_name, list(structs))
        return dtype_of(structs[name])

    def build(self, device: Device | str | None = None) -> "Program":
        """Compiles and loads now, instead of at the first launch. Returns the program."""
        self._builds.on(as_device(device))
        return self

    def build_log(self, device: Device | str | None = None) -> str:
        """The compiler's warnings about the program's own lines, or "".

        With a device, it builds for that one. Otherwise it covers every build so far, and before
        the first, the source as a device with every feature sees it.
        """
        return self._builds.log(None if device is None else as_device(device))

    def _missing(self, what: str, name: object, known: list[str]) -> InvalidValueError:
        return InvalidValueError(
            f"{self._builds.source.name} has no {what} {brief(name)}; "
            f"it has: {', '.join(known) or 'none'}"
        )

    def __repr__(self) -> str:
        source = self._builds.source
        return f"<Program in {source.language} from {source.name.strip('<>')}>"


@restores("Program")
def _restore_program(subclass: type[Program] | None) -> Program:
    return Program.__new__(subclass or Program)


@restores("Kernel")
def _restore_kernel(snapshot: Snapshot, name: str) -> Kernel:
    return Kernel(_restore_builds(snapshot.source, snapshot.is_exact), name)


def restore_kernel(source: Source, headers: Any, name: str) -> Kernel:
    """For pickles of format 1."""
    return Kernel(_restore_builds(dataclasses.replace(source, headers=headers), False), name)


@lru_cache(maxsize=64)
def _restore_builds(source: Source, is_exact: bool) -> Builds:
    """Cached, so that a worker loads a kernel once however many tasks bring it."""
    return Builds(Snapshot(source, is_exact))
