"""Has PoCL's wheel link the built-ins that suit the CPU it compiles for.

On Zen 4 it compiles for Zen 3, yet links the built-ins that are made for AVX-512. The two pass
vectors of 64 bytes in different ways, so results are wrong. PoCL has no setting for either choice.
It finds the built-ins from the name of its own library, so that is renamed into another folder.
The name stays, because PoCL loads them once, in whichever build first misses its cache.
"""

import ctypes
import hashlib
import os
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from hetero_opencl._pocl_cache import Cache

_DATA = "../../pocl_binary_distribution/.libs/share/pocl"  # from the library's folder
_BUILT_INS = "kernel-x86_64-unknown-linux-gnu-{}.bc"
_RTLD_DI_LINKMAP = 2


class _LinkMap(ctypes.Structure):
    """The start of `struct link_map`, in <link.h>."""

    _fields_ = (("address", ctypes.c_size_t), ("name", ctypes.c_char_p))


def choose_built_ins(cache: Cache, device: cl.Device) -> bytes:
    """Returns options to add, which keep a build apart from cached ones with other built-ins."""
    library = Path(cache.library._name)
    data = library.parent / _DATA
    if not (_is_mismatched(device) and data.is_dir()):
        return b""
    install = hashlib.sha256(os.fsencode(library)).hexdigest()[:32]
    folder = cache.folder / "hetero-built-ins" / install / "pyopencl" / ".libs"
    links = {
        folder / library.name: library,
        folder / _DATA / "include": data / "include",
        folder / _DATA / _BUILT_INS.format("avx512"): data / _BUILT_INS.format("avx2"),
    }
    for link, target in links.items():
        if not link.is_symlink():  # asked at each build, as the cache may have been cleared
            cache.require_room(link.parent)
            with suppress(FileExistsError):
                link.symlink_to(target)
    _rename(cache.library, folder / library.name)
    return b" -DHETERO_AVX2_BUILT_INS"


def _is_mismatched(device: cl.Device) -> bool:
    return bool(device.native_vector_width_float == 16 and device.version.endswith("znver3"))


def _rename(library: ctypes.CDLL, path: Path) -> None:
    """Changes what `dladdr` says. No name is freed, since another thread may be reading it."""
    libc, found, name = ctypes.CDLL(None), ctypes.POINTER(_LinkMap)(), os.fsencode(path)
    libc.dlinfo(ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(found))
    if found.contents.name != name:
        libc.strdup.restype = ctypes.c_void_p
        found.contents.name = libc.strdup(name)
