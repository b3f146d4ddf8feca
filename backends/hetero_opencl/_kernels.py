"""Loads kernels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyopencl as cl

from hetero.backend import HeteroError, KernelInfo, RewrittenKernel, Signature
from hetero_opencl import _agreement, _api, _arguments, _constants, _pocl, _preludes
from hetero_opencl._modules import Entry, Module
from hetero_opencl._platform import Device
from hetero_opencl._pocl_cache import Binaries, Cache, cache_of
from hetero_opencl._pocl_generic import Generic, Library, NoGenericError, generic_of
from hetero_opencl._ranges import Range
from hetero_opencl._svm import follows_pointers

_MAX_EXACT_BINARIES = 2  # enough for any one size, which has a body and a tail


class Variant:
    """A kernel in one build of its program. `files` are those that PoCL loads it from."""

    def __init__(self, device: Device, entry: Entry, files: Binaries | Library | None) -> None:
        self.entry, self.files = entry, files
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        self.max_group_size = int(entry.native.get_work_group_info(query, device.built_for))
        self.limits = (device.group_limits, device.units, device.is_cpu, self.max_group_size)
        """What `_ranges` needs to choose a group."""


@dataclass
class Kernel:
    device: Device
    module: Module
    signature: Signature
    arguments: list[tuple[int, int, int]] = field(default_factory=list)
    constants: frozenset[int] = frozenset()
    """The places in a block of the pointers that `_constants` looks after."""
    is_told_of_memory: bool = False
    """Whether the driver must hear of the allocations that it could reach through its arguments."""
    identity: str = ""
    """Equal for all kernels that a driver could take for the same one."""
    _variants: dict[tuple[str, int], Variant] = field(default_factory=dict)
    _generic_variants: dict[tuple[str, int], Variant] = field(default_factory=dict)
    _generics: dict[str, Generic] = field(default_factory=dict)

    def variant(self, prelude: str = "", copy: int = 0) -> Variant:
        key = (prelude, copy)
        if key not in self._variants:
            text = _preludes.copy_number(copy) + prelude if copy else prelude
            with _api.translated():
                entry = self.module.new_entry(self.device, self.signature, text)
                files = Binaries(self._cache, entry.native) if self._cache else None
                self._variants.setdefault(key, Variant(self.device, entry, files))
        return self._variants[key]

    def generic_variant(self, prelude: str, copy: int = 0) -> Variant:
        """One that PoCL compiles once for all shapes. Further copies need no build."""
        key = (prelude, copy)
        if key not in self._generic_variants:
            try:
                self._generic_variants.setdefault(key, self._load_generic(prelude, copy))
            except (HeteroError, cl.Error, OSError) as error:
                self.can_be_generic = False
                raise NoGenericError(f"cannot load {self.signature.name}: {error}") from error
        return self._generic_variants[key]

    def _load_generic(self, prelude: str, copy: int) -> Variant:
        assert self._cache
        generic = self._generic(self._cache, prelude)
        options = self._build_info(cl.program_build_info.OPTIONS)
        program, library = generic.load(self.device, self._cache, options, copy)
        entry = Entry(program, generic.symbol, RewrittenKernel(generic.symbol))
        return Variant(self.device, self.module.keep(entry), library)

    def _generic(self, cache: Cache, prelude: str) -> Generic:
        def build() -> cl.Kernel:
            # The mark gives it a folder with no other binaries, which PoCL would pack as well.
            text = _preludes.copy_number(0) + prelude
            return self.module.new_lone_entry(self.signature.name, text).native

        if prelude not in self._generics:
            native = self.variant().entry.native
            self._generics[prelude] = generic_of(self.device, cache, native, prelude, build)
        return self._generics[prelude]

    def reserve_binaries(self, ranges: list[Range]) -> bool:
        """Whether PoCL may compile it for exactly these ranges, or has done so."""
        if self._generics:
            return False
        files = self.variant().files
        return isinstance(files, Binaries) and files.reserve(ranges, _MAX_EXACT_BINARIES)

    @cached_property
    def _cache(self) -> Cache | None:
        return cache_of(self.device.platform.native) if self.device.is_cpu else None

    @cached_property
    def can_be_generic(self) -> bool:
        is_known = self._cache and _pocl.has_known_binaries(self.device.platform.native)
        return bool(is_known) and self.can_be_rebuilt

    @property
    def can_be_rebuilt(self) -> bool:
        """Not with OpenCL C 2.0's global variables, of which a variant would have its own."""
        return not self.signature.uses_global_variables

    def _build_info(self, query: int) -> Any:
        with _api.translated():
            return self.variant().entry.native.program.get_build_info(self.device.built_for, query)


def load_kernel(device: Device, module: Module, signature: Signature) -> KernelInfo:
    kernel = Kernel(device, module, signature, identity=f"{signature.name} {signature.layout}")
    kernel.arguments = _arguments.for_driver(device, signature)
    if device.platform.has_svm:
        kernel.is_told_of_memory = not device.reaches_all_memory and follows_pointers(signature)
    else:
        kernel.constants = _constants.places_in(device, signature)
    entry, query = kernel.variant().entry, cl.kernel_work_group_info.LOCAL_MEM_SIZE
    static = entry.native.get_work_group_info(query, device.built_for)
    offsets = len(kernel.arguments) - len(signature.parameters)
    _agreement.compare(entry.native, signature, offsets, bool(entry.local_bytes))
    most = kernel.variant().max_group_size
    return KernelInfo(kernel, most, static, wants_pointers=bool(kernel.constants))
