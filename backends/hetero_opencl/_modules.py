"""Programs and their kernels, as a driver holds them."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyopencl as cl

from hetero.backend import BuildError, RewrittenKernel, Signature, Source
from hetero_opencl import _api, _compiling
from hetero_opencl._compiling import Compiled
from hetero_opencl._platform import Device

_NEEDS_REFUSED = "it uses data of a type that the device lacks"
_NOT_MADE = "the driver does not see it, or cannot run a function that it calls"
_OTHER_VARIABLES = (
    "it would need another build of its program, with other global variables than the build that "
    "is in use: use the program on one device or slice only, or keep that state in an Array"
)


def compile_source(device: Device, source: Source, macros: Mapping[str, str]) -> bytes:
    compiled = _compiling.prepare(device, source, macros)
    # Asking PoCL for a binary would compile every kernel, and it has a cache of its own.
    if not device.is_pocl:
        with suppress(BuildError):  # `Module` finds out how much of the program that spoils
            compiled = _compiling.with_binary(device, source, compiled)
    return compiled.pack()


class Entry:
    """A kernel's native objects: one for each set of null arguments that it has been given.

    NVIDIA's driver cannot make an argument null once it has held an SVM pointer, and says nothing.
    """

    def __init__(self, program: Any, name: str, rewritten: RewrittenKernel) -> None:
        self._program, self.local_bytes = program, rewritten.local_bytes
        # A compiler does not rename a kernel that overloads one of its own functions.
        symbols = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
        self._symbol = rewritten.symbol if rewritten.symbol in symbols else name
        self.native = self._create()
        self._by_nulls: dict[tuple[int, ...], cl.Kernel] = {(): self.native}

    def _create(self) -> cl.Kernel:
        try:
            native = _api.kernel_of(self._program, self._symbol)
        except cl.Error as error:  # Oclgrind looks for undefined functions only now
            if error.code != cl.status_code.INVALID_KERNEL_NAME:
                raise
            raise BuildError(f"kernel {self._symbol!r} did not build", _NOT_MADE) from None
        if self.local_bytes:
            status = _api.set_value(native.int_ptr, native.num_args - 1, self.local_bytes, None)
            _api.check(status, "clSetKernelArg")
        return native

    def handle_for(self, nulls: tuple[int, ...]) -> int:
        if nulls not in self._by_nulls:
            with _api.translated():
                self._by_nulls[nulls] = self._create()
        return int(self._by_nulls[nulls].int_ptr)


class _Part:
    """Some of a program's kernels, built for each native context and prelude that is needed."""

    def __init__(self, root: Device, source: Source, compiled: Compiled) -> None:
        self._root, self._source, self._compiled = root, source, compiled
        self.kernels = compiled.rewritten.kernels
        self._programs: dict[tuple[int, str], Any] = {}
        self.program(root, "")

    def refusal_of(self, name: str) -> str | None:
        kernel = self.kernels.get(name)
        if kernel is None:
            return _NEEDS_REFUSED
        if kernel.recursion and self._root.is_pocl and not self._survives:
            return f"{kernel.recursion}, is not supported: use a loop"
        return kernel.refusal

    @cached_property
    def _survives(self) -> bool:
        return _compiling.pocl_survives(self._root, self._source, self._compiled)

    def program(self, device: Device, prelude: str) -> Any:
        key = (device.context.int_ptr, prelude)
        if key not in self._programs:
            self._programs[key] = _compiling.build(device, self._source, self._compiled, prelude)
        return self._programs[key]


class Module:
    """A program. Kernels that the driver may reject are built alone, each when it is first used."""

    def __init__(self, root: Device, source: Source, compiled: bytes) -> None:
        unpacked = Compiled.unpack(compiled)
        self._root, self._source, self._macros = root, source, unpacked.macros
        self._lock = threading.RLock()
        self._entries: list[Entry] = []
        self._alone: dict[str, _Part] = {}
        self._with_variables: Any = None
        """The native program that holds the global variables, once a kernel has needed them."""
        try:
            self._together = _Part(root, source, unpacked)
        except BuildError:
            if unpacked.rewritten.has_mistake or len(unpacked.rewritten.kernels) < 2:
                raise
            self._together = self._part_with()  # which fails too, unless a kernel is to blame

    def _part_with(self, *names: str) -> _Part:
        compiled = _compiling.prepare(self._root, self._source, self._macros, frozenset(names))
        return _Part(self._root, self._source, compiled)

    def new_entry(self, device: Device, signature: Signature, prelude: str = "") -> Entry:
        """Never a shared one, whose arguments a launch on another thread might be setting."""
        name = signature.name
        with self._lock:
            if name not in self._together.kernels and name not in self._alone:
                self._alone[name] = self._part_with(name)
            part = self._alone.get(name, self._together)
            if refusal := part.refusal_of(name):
                raise BuildError(f"kernel {name!r} cannot run on this driver", refusal)
            program = part.program(device, prelude)
            if signature.uses_global_variables:
                self._with_variables = self._with_variables or program
                if program is not self._with_variables:
                    raise BuildError(f"kernel {name!r} cannot run on this driver", _OTHER_VARIABLES)
            return self.keep(Entry(program, name, part.kernels[name]))

    def new_lone_entry(self, name: str, prelude: str) -> Entry:
        """In a program that has no kernels but those that the front end sees it call."""
        compiled = _compiling.prepare(self._root, self._source, self._macros, frozenset({name}))
        program = _compiling.build(self._root, self._source, compiled, prelude)
        return self.keep(Entry(program, name, compiled.rewritten.kernels[name]))

    def keep(self, entry: Entry) -> Entry:
        """Until the module is released."""
        self._entries.append(entry)
        return entry
