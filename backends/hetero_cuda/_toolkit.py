"""Finds an NVRTC and headers that belong together, since CUDA 12 and 13 may both be installed."""

import ctypes
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from hetero.backend import BackendUnavailableError
from hetero_cuda._driver import INSTALL_EXTRA, require
from hetero_cuda._versions import Version, check_nvrtc, dotted

_NVRTC_12 = "libnvrtc.so.12"
_BLOCK_SIZE_SINCE = (12, 9)


@cache
def nvrtc_version() -> Version:
    """Loads NVRTC, or says why the one that this process gets cannot serve."""
    nvrtc = require("cuda.bindings.nvrtc")
    major, minor = map(int, require("cuda.bindings").__version__.split(".")[:2])
    # cuda-bindings takes one that is already loaded, and otherwise the newest that is installed.
    if major == 12 and (folder := _cuda_12_folder("nvrtc", _NVRTC_12)):
        with suppress(OSError):
            ctypes.CDLL(os.path.join(folder, _NVRTC_12))
    try:
        _, *found = nvrtc.nvrtcVersion()
    except RuntimeError:  # cuda-bindings raises when the library is missing
        raise BackendUnavailableError("NVRTC's library was not found", INSTALL_EXTRA) from None
    version = found[0], found[1]
    check_nvrtc(version, (major, minor), _nvrtc_path)
    return version


def _nvrtc_path() -> str:
    return str(require("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc").abs_path)


def _cuda_12_folder(component: str, holding: str) -> str | None:
    """The folder that has a file in one of NVIDIA's packages for CUDA 12, if that is installed."""
    from importlib import metadata  # slow to import

    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files(f"nvidia-cuda-{component}-cu12") or ():
            if file.match(holding):
                return str(Path(str(file.locate())).absolute().parents[holding.count("/")])
    return None


@cache
def _headers() -> tuple[tuple[str, ...], str | None]:
    """The folders to use, and the one that was left out because it is for a later CUDA."""
    find = require("cuda.pathfinder").find_nvidia_header_directory
    major = nvrtc_version()[0]
    runtime = cccl = too_new = None
    if major == 12:
        runtime = _cuda_12_folder("runtime", "cuda_runtime_api.h")
        cccl = _cuda_12_folder("cccl", "nv/target")
    runtime, cccl = runtime or find("cudart"), cccl or find("cccl")
    if runtime and _major_of(runtime) > major:
        runtime, too_new = None, runtime
    return tuple(filter(None, (runtime, cccl))), too_new


def _major_of(folder: str) -> int:
    with suppress(OSError):
        text = Path(folder, "cuda_runtime_api.h").read_bytes()
        if found := re.search(rb"#define\s+CUDART_VERSION\s+(\d+)", text):
            return int(found[1]) // 1000
    return 0


def include_dirs() -> tuple[str, ...]:
    """The folders of cuda_fp16.h, CUB and their like, where they are installed."""
    return _headers()[0]


def headers_stamp() -> str:
    """Changes when the toolkit's headers do, which the core's cache cannot see."""
    return ascii([(folder, os.stat(folder).st_mtime_ns) for folder in include_dirs()])


def advice_for(log: str) -> str:
    """What to add to a failed build's message, where the version of NVRTC may be the cause."""
    version = nvrtc_version()
    if version < _BLOCK_SIZE_SINCE and "__block_size__" in log:
        return (
            f": __block_size__ needs NVRTC {dotted(_BLOCK_SIZE_SINCE)}, "
            f"and this is {dotted(version)}"
        )
    if re.search("(cannot|could not) open source file", log) and (too_new := _headers()[1]):
        return (
            f": the headers in {too_new} are too new for NVRTC {dotted(version)}, so they were not "
            "searched. If it needs them, install nvidia-cuda-runtime-cu12 and nvidia-cuda-cccl-cu12"
        )
    return ""
