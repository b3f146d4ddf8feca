"""The plugin contract: all that a backend imports from hetero. See docs/writing-a-backend.md."""

import hashlib
from collections.abc import Callable

import pluggy

from hetero._base.errors import (
    BackendError,
    BackendUnavailableError,
    BuildError,
    DeviceLostError,
    FeatureNotSupportedError,
    HeteroError,
    InvalidValueError,
    OutOfMemoryError,
)
from hetero._base.pickling import publish as _publish
from hetero._contract.backend import API_VERSION, Backend
from hetero._contract.capabilities import Capability
from hetero._contract.plugins import register
from hetero._contract.records import (
    DeviceInfo,
    ForeignMemory,
    Grid,
    Handle,
    ImageInfo,
    ImageLayout,
    KernelInfo,
    Launcher,
    PlatformInfo,
    Pointer,
)
from hetero._contract.signature import (
    ArrayType,
    CType,
    ImageType,
    Interface,
    OpaqueType,
    Parameter,
    PointerType,
    SamplerType,
    ScalarType,
    Signature,
    StructField,
    StructType,
    VectorType,
)
from hetero._contract.source import Source
from hetero._opencl_c import describe as describe_opencl_c
from hetero._opencl_c import flatten as flatten_opencl_c
from hetero._opencl_c import rewrite as rewrite_opencl_c
from hetero._opencl_c import translate as translate_opencl_c
from hetero._opencl_c.features import PORTABLE_MACROS as OPENCL_C_MACROS
from hetero._opencl_c.features import opencl_c_aspects, opencl_c_macros
from hetero._opencl_c.rewriting.request import Rewrites, Rewritten, RewrittenKernel
from hetero._opencl_c.target import CppEntry, CppTarget, TranslatedKernel, Translation
from hetero._programs import disk_cache as _disk_cache

hookimpl = pluggy.HookimplMarker("hetero")
"""Marks a plugin's hooks: `hetero_backends()`, and the optional `hetero_driver_is_running()`."""


def cached_binary(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, kept in the kernel cache. For a backend's own libraries, not programs.

    `key` must name the backend and all that the result depends on. The cache is disposable, so
    `build` may run again at any time.
    """
    name = hashlib.sha256(ascii(("cached_binary", key)).encode()).hexdigest()
    binary = _disk_cache.load(name)
    if binary is None:
        binary = build()
        _disk_cache.store(name, binary)
    return binary


__all__ = [
    "API_VERSION",
    "OPENCL_C_MACROS",
    "ArrayType",
    "Backend",
    "BackendError",
    "BackendUnavailableError",
    "BuildError",
    "CType",
    "Capability",
    "CppEntry",
    "CppTarget",
    "DeviceInfo",
    "DeviceLostError",
    "FeatureNotSupportedError",
    "ForeignMemory",
    "Grid",
    "Handle",
    "HeteroError",
    "ImageInfo",
    "ImageLayout",
    "ImageType",
    "Interface",
    "InvalidValueError",
    "KernelInfo",
    "Launcher",
    "OpaqueType",
    "OutOfMemoryError",
    "Parameter",
    "PlatformInfo",
    "Pointer",
    "PointerType",
    "Rewrites",
    "Rewritten",
    "RewrittenKernel",
    "SamplerType",
    "ScalarType",
    "Signature",
    "Source",
    "StructField",
    "StructType",
    "TranslatedKernel",
    "Translation",
    "VectorType",
    "cached_binary",
    "describe_opencl_c",
    "flatten_opencl_c",
    "hookimpl",
    "opencl_c_aspects",
    "opencl_c_macros",
    "register",
    "rewrite_opencl_c",
    "translate_opencl_c",
]

_publish(globals())
