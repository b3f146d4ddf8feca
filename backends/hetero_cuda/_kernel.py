"""Binaries, and the kernels that are loaded from them."""

import json
from functools import partial
from typing import Any

from hetero.backend import (
    BuildError,
    InvalidValueError,
    KernelInfo,
    Signature,
    Source,
    Translation,
    translate_opencl_c,
)
from hetero_cuda import _opencl_c, _toolkit
from hetero_cuda._device import Gpu
from hetero_cuda._driver import Code, Triple, bindings, load_library
from hetero_cuda._entries import entries_by_name
from hetero_cuda._nvrtc import compile_source, may_include
from hetero_cuda._planning import MAX_BLOCKS, Planner

_SHARED_BYTES_WITHOUT_OPT_IN = 48 << 10
_PARAMETER_BASE_ALIGNMENT = 16
_PREFERRED_THREADS = 256


def build(source: Source, target: str) -> bytes:
    """A line of JSON that gives each kernel's symbol, then the code."""
    if source.language == "opencl":
        translation = translate_opencl_c(source, _opencl_c.MACROS, _opencl_c.target())
        options = _opencl_c.nvrtc_options(translation)
        compiled = compile_source(Source(translation.text, source.name, options=options), target)
        return translation.pack(compiled.cubin or compiled.ptx)
    compiled = compile_source(source, target)
    symbols = {name: found[0].symbol for name, found in entries_by_name(compiled).items()}
    header = json.dumps([symbols, _headers_stamp(source)])
    return header.encode() + b"\n" + (compiled.cubin or compiled.ptx)


def _headers_stamp(source: Source) -> str:
    return _toolkit.headers_stamp() if may_include(source) else ""


class Module:
    def __init__(self, gpu: Gpu, source: Source, binary: bytes) -> None:
        self.gpu = gpu
        self.is_translated = source.language == "opencl"
        if self.is_translated:
            self._translated, image = Translation.unpack(binary)
        else:
            header, _, image = binary.partition(b"\n")
            self._symbols, stamp = json.loads(header)
            if stamp != _headers_stamp(source):  # the core then compiles again
                raise BuildError(f"{source.name} was compiled with other CUDA headers")
        self.library, self._kernels = load_library(image, gpu.context.handle)
        gpu.context.prints |= b"vprintf" in image

    def find(self, name: str) -> Any:
        if self.is_translated:
            return self._kernels[self._translated[name].require().symbol]
        return self._kernels[self._symbols[name]]


def kernel_info(module: Module, signature: Signature) -> KernelInfo:
    gpu, kernel = module.gpu, module.find(signature.name)
    max_threads, static_bytes = (
        int(gpu.call("cuKernelGetAttribute", _attribute(name), kernel, gpu.device))
        for name in ("MAX_THREADS_PER_BLOCK", "SHARED_SIZE_BYTES")
    )
    ours = [offset for offset, size in signature.layout if size]
    # After those in the block, a translated kernel takes its range and its __local arguments.
    count = len(signature.parameters) + 1 if module.is_translated else len(ours)
    drivers = [tuple(gpu.call("cuKernelGetParamInfo", kernel, index)) for index in range(count)]
    layout, hidden = drivers[: len(ours)], drivers[len(ours) :]
    code = Code(
        kernel=int(kernel),
        nbytes=sum(drivers[-1]) if drivers else 0,
        moves=_moves(ours, layout),
        size_offset=signature.size_offset,
        record_offset=hidden[0][0] if hidden else -1,
        free_threads=min(max_threads, _PREFERRED_THREADS),
    )
    shared_limit = _SHARED_BYTES_WITHOUT_OPT_IN - static_bytes
    opt_in = partial(_allow_shared_memory, gpu, kernel, static_bytes)
    planner = Planner(code, shared_limit, opt_in)
    alignments = (parameter.type.alignment for parameter in signature.parameters)
    if max(alignments, default=1) > _PARAMETER_BASE_ALIGNMENT:
        # The driver's offsets then depend on where the GPU keeps parameters, so only the sizes
        # have to agree.
        layout = [(own, size) for own, (_, size) in zip(ours, layout, strict=True)]
    return KernelInfo(planner, max_threads, static_bytes, layout, resizable_up_to=MAX_BLOCKS)


def _moves(ours: list[int], drivers: list[tuple[int, ...]]) -> list[Triple]:
    """Where the block's parameters go, with neighbours that go together joined."""
    moves: list[Triple] = []
    for source, (target, size) in zip(ours, drivers, strict=True):
        if moves and source - moves[-1][0] == target - moves[-1][1]:
            first_source, first_target, _ = moves.pop()
            moves.append((first_source, first_target, source + size - first_source))
        else:
            moves.append((source, target, size))
    return moves


def _allow_shared_memory(gpu: Gpu, kernel: Any, static_bytes: int, nbytes: int) -> int:
    """Opts in to all there is, so that launches of other sizes need no further change."""
    limit = gpu.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - static_bytes
    if nbytes > limit:
        raise InvalidValueError(
            f"its local memory takes {nbytes} bytes once aligned, and {limit} are free"
        )
    attribute = _attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES")
    gpu.call("cuKernelSetAttribute", attribute, limit, kernel, gpu.device)
    return limit


def _attribute(name: str) -> Any:
    return getattr(bindings().CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
