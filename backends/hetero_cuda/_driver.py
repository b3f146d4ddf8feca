"""Calls into the CUDA driver, and the one table of its errors."""

import ctypes
import importlib
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from hetero.backend import (
    BackendError,
    BackendUnavailableError,
    DeviceLostError,
    FeatureNotSupportedError,
    HeteroError,
    InvalidValueError,
    OutOfMemoryError,
)
from hetero_cuda._versions import INSTALL_A_DRIVER, Version, install_extra

Triple = tuple[int, int, int]

INSTALL_EXTRA = f"{install_extra(13)}; with a driver older than 580, use `cuda12` instead"
NOT_READY = 600

# Looking for the driver's library searches the disk, so it takes one of these to prompt it.
_CUDA_USERS = ("torch", "cupy", "jax", "numba", "cuda", "tensorflow", "warp", "pycuda")

# After any of these the driver refuses all further work on the GPU, in this process.
_FAULTS = (
    "ASSERT",
    "CONTAINED",
    "CONTEXT_IS_DESTROYED",
    "ECC_UNCORRECTABLE",
    "EXTERNAL_DEVICE",
    "HARDWARE_STACK_ERROR",
    "ILLEGAL_ADDRESS",
    "ILLEGAL_INSTRUCTION",
    "INVALID_ADDRESS_SPACE",
    "INVALID_PC",
    "LAUNCH_FAILED",
    "LAUNCH_TIMEOUT",
    "MISALIGNED_ADDRESS",
    "MPS_CLIENT_TERMINATED",
    "NVLINK_UNCORRECTABLE",
    "TENSOR_MEMORY_LEAK",
)
_ERRORS: dict[str, type[HeteroError]] = {
    **dict.fromkeys(_FAULTS, DeviceLostError),
    "INVALID_CLUSTER_SIZE": InvalidValueError,
    "LAUNCH_OUT_OF_RESOURCES": InvalidValueError,
    "NO_BINARY_FOR_GPU": FeatureNotSupportedError,
    "NOT_SUPPORTED": FeatureNotSupportedError,
    "OUT_OF_MEMORY": OutOfMemoryError,
}


class Code(NamedTuple):
    """A kernel, and how the `nbytes` of parameters that the driver takes are put together."""

    kernel: int
    nbytes: int
    moves: list[Triple]
    """Each is a start in the argument block, a start among the parameters, and a length."""
    size_offset: int
    """Where the argument block has the launch's size."""
    record_offset: int = -1
    """Where a translated kernel takes its `hetero_launch`, and then its __local offsets."""
    free_threads: int = 0
    """The most threads in a block, when the launch gives no group."""


@cache
def require(module: str) -> ModuleType:
    """A module that comes with the `cuda` extra. The backend must be importable without them."""
    is_musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    if is_musl or sys.platform == "darwin":
        reason = f"NVIDIA makes no CUDA for {'musl' if is_musl else 'macOS'}"
        raise BackendUnavailableError(reason, "use an OpenCL device")
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BackendUnavailableError(f"cannot import {module}: {error}", INSTALL_EXTRA) from None


def bindings() -> ModuleType:
    return require("cuda.bindings.driver")


def error_for(status: int, function: str) -> HeteroError:
    try:
        result = bindings().CUresult(status)  # cuda-bindings 12 takes no plain number
    except ValueError:
        return BackendError(f"{function} failed with CUDA error {status}")
    name = result.name
    meaning = (bindings().cuGetErrorString(result)[1] or b"an error").decode()
    kind = _ERRORS.get(name.removeprefix("CUDA_ERROR_"), BackendError)
    return kind(f"{meaning} ({name} from {function})")


def call(function: str, *args: object) -> Any:
    """What a driver function returns after its status: one value, or a list of several."""
    status, *values = getattr(bindings(), function)(*args)
    if status != 0:
        raise error_for(status, function)
    return values[0] if len(values) == 1 else values


@contextmanager
def current(context: int) -> Iterator[None]:
    """Makes a context current, then puts back the caller's."""
    call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        bindings().cuCtxPopCurrent()


def load_library(image: bytes, context: int) -> tuple[Any, dict[str, Any]]:
    """A cubin's or PTX's library and its kernels by symbol, loaded into a context.

    Left alone, the driver loads each kernel at its first launch, which may then wait for the GPU.
    """
    library = call("cuLibraryLoadData", image, None, None, 0, None, None, 0)
    try:
        count = call("cuLibraryGetKernelCount", library)
        kernels = call("cuLibraryEnumerateKernels", count, library) if count else []
        with current(context):
            for kernel in kernels:
                call("cuFuncLoad", call("cuKernelGetFunction", kernel))
        return library, {call("cuKernelGetName", kernel).decode(): kernel for kernel in kernels}
    except HeteroError:
        bindings().cuLibraryUnload(library)
        raise


def function_address(function: str) -> int:
    """Where a function is, in the form that CUDA 12.0 gave it, so that no header is needed."""
    legacy_streams = bindings().CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM
    return int(call("cuGetProcAddress", function.encode(), 12000, legacy_streams)[0])


def is_running() -> bool:
    """Whether the driver has been started. Starting it here would forbid a later fork."""
    if sys.modules.keys().isdisjoint(_CUDA_USERS) or not hasattr(os, "RTLD_NOLOAD"):
        return False
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return not driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int()))


def start() -> Version:
    """Starts the driver and returns the CUDA version it supports, or says why it cannot."""
    driver = bindings()
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:  # cuda-bindings raises when the driver's library is missing
        raise BackendUnavailableError(
            "no NVIDIA driver was found",
            f"{INSTALL_A_DRIVER}; give a container the GPU with `--gpus all`",
        ) from None
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        raise BackendUnavailableError(
            "the NVIDIA driver sees no GPU", "check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        )
    if status != 0:
        raise BackendUnavailableError(
            f"the NVIDIA driver did not start ({status.name})",
            "check `nvidia-smi`; restart the machine if the driver was updated",
        )
    major, rest = divmod(call("cuDriverGetVersion"), 1000)
    return major, rest // 10
