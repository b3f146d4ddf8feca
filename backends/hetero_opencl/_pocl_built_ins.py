"""Has PoCL's wheel link the built-ins that suit the CPU it compiles for.

On Zen 4 it compiles for Zen 3, yet links the built-ins that are made for AVX-512. The two pass
vectors of 64 bytes in different ways, so results are wrong. PoCL has no setting for either choice.
It finds the built-ins from the name of its own library, so a build sees that in another folder.
"""

import ctypes
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyopencl as cl

_DATA = "../../pocl_binary_distribution/.libs/share/pocl"  # from the library's folder
_BUILT_INS = "kernel-x86_64-unknown-linux-gnu-{}.bc"
_RTLD_DI_LINKMAP = 2
_renaming = threading.Lock()


class _LinkMap(ctypes.Structure):
    """The start of `struct link_map`, in <link.h>."""

    _fields_ = (("address", ctypes.c_size_t), ("name", ctypes.c_void_p))


@contextmanager
def suitable_built_ins(library: ctypes.CDLL, device: cl.Device) -> Iterator[None]:
    has_avx512 = device.native_vector_width_float == 16
    data = Path(library._name).parent / _DATA
    if not (has_avx512 and device.version.endswith("znver3") and data.is_dir()):
        yield
        return
    with _renaming, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "pyopencl", ".libs")
        for each in (folder, folder / _DATA):
            each.mkdir(parents=True)
        (folder / _DATA / "include").symlink_to(data / "include")
        (folder / _DATA / _BUILT_INS.format("avx512")).symlink_to(data / _BUILT_INS.format("avx2"))
        with _named(library, folder / "libpocl.so"):
            yield


@contextmanager
def _named(library: ctypes.CDLL, path: Path) -> Iterator[None]:
    """Changes what `dladdr` says."""
    found = ctypes.POINTER(_LinkMap)()
    ctypes.CDLL(None).dlinfo(
        ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(found)
    )
    link_map, name = found.contents, ctypes.create_string_buffer(os.fsencode(path))
    original = link_map.name
    try:
        link_map.name = ctypes.addressof(name)
        yield
    finally:
        link_map.name = original
