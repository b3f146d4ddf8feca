"""Loads kernels."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import pyopencl as cl

from hetero.backend import KernelInfo, PointerType, Signature
from hetero_opencl import _agreement, _api, _memory, _native
from hetero_opencl._modules import Entry, Module
from hetero_opencl._platform import Device
from hetero_opencl._pocl_cache import Binaries, cache_of


class Variant:
    """A kernel in a program that was built with some prelude."""

    def __init__(self, device: Device, entry: Entry) -> None:
        self.entry = entry
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        self.max_group_size = int(entry.native.get_work_group_info(query, device.built_for))
        cache = cache_of(device.platform.native) if device.is_cpu else None
        self.binaries = cache and Binaries(cache, entry.native)


@dataclass
class Kernel:
    device: Device
    module: Module
    signature: Signature
    arguments: list[tuple[int, int, int]] = field(default_factory=list)
    is_told_of_memory: bool = False
    """Whether the driver must hear of the allocations that it could reach through its arguments."""
    identity: str = ""
    """Equal for all kernels that a driver could take for the same one."""
    _variants: dict[str, Variant] = field(default_factory=dict)

    def variant(self, prelude: str = "") -> Variant:
        if prelude not in self._variants:
            with _api.translated():
                entry = self.module.new_entry(self.device, self.signature.name, prelude)
                self._variants.setdefault(prelude, Variant(self.device, entry))
        return self._variants[prelude]

    @cached_property
    def can_be_disguised(self) -> bool:
        """Not with OpenCL C 2.0's global variables, of which a variant would have its own."""
        with _api.translated():
            ask = partial(self.variant().entry.native.program.get_build_info, self.device.built_for)
            query = cl.program_build_info
            is_later = "-cl-std=CL1" not in ask(query.OPTIONS)
            return not (is_later and ask(query.GLOBAL_VARIABLE_TOTAL_SIZE))


def load_kernel(device: Device, module: Module, signature: Signature) -> KernelInfo:
    kernel = Kernel(device, module, signature, identity=f"{signature.name} {signature.layout}")
    kernel.is_told_of_memory = not device.reaches_all_memory and _memory.follows_pointers(signature)
    native = kernel.variant().entry.native
    for parameter, (offset, size) in zip(signature.parameters, signature.layout, strict=True):
        kind = _native.POINTER if isinstance(parameter.type, PointerType) else _native.VALUE
        kernel.arguments.append((_native.LOCAL if parameter.is_local else kind, offset, size))
    static = native.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.built_for)
    _agreement.compare(native, signature)
    return KernelInfo(kernel, kernel.variant().max_group_size, static)
