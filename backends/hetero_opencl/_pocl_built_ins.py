"""Has PoCL's wheel link the built-ins that suit the CPU it compiles for.

On Zen 4 it compiles for Zen 3, yet links the built-ins that are made for AVX-512. The two pass
vectors of 64 bytes in different ways, so results are wrong. PoCL has no setting for either choice.
It finds the built-ins from the name of its own library, so that is renamed into another folder.
The name stays, because PoCL loads them once, in whichever build first misses its cache.
"""

import atexit
import ctypes
import os
import shutil
import tempfile
from pathlib import Path

import pyopencl as cl

_DATA = "../../pocl_binary_distribution/.libs/share/pocl"  # from the library's folder
_BUILT_INS = "kernel-x86_64-unknown-linux-gnu-{}.bc"
_RTLD_DI_LINKMAP = 2


class _LinkMap(ctypes.Structure):
    """The start of `struct link_map`, in <link.h>."""

    _fields_ = (("address", ctypes.c_size_t), ("name", ctypes.c_char_p))


def choose_built_ins(library: ctypes.CDLL, device: cl.Device) -> bytes:
    """Returns options to add, which keep a build apart from cached ones with other built-ins."""
    original = Path(library._name)
    if not (_is_mismatched(device) and (original.parent / _DATA).is_dir()):
        return b""
    libc, found = ctypes.CDLL(None), ctypes.POINTER(_LinkMap)()
    libc.dlinfo(ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(found))
    current = Path(os.fsdecode(found.contents.name))  # which `dladdr` gives
    if current == original or not current.exists():  # systems clear out old temporary files
        # No name is freed, since another thread may be reading it.
        libc.strdup.restype = ctypes.c_void_p
        found.contents.name = libc.strdup(os.fsencode(_stand_in_for(original)))
    return b" -DHETERO_AVX2_BUILT_INS"


def _is_mismatched(device: cl.Device) -> bool:
    return bool(device.native_vector_width_float == 16 and device.version.endswith("znver3"))


def _stand_in_for(library: Path) -> Path:
    scratch = tempfile.mkdtemp(prefix="hetero-")
    atexit.register(_remove, scratch, os.getpid())
    folder, data = Path(scratch, "pyopencl", ".libs"), library.parent / _DATA
    for each in (folder, folder / _DATA):
        each.mkdir(parents=True)
    (folder / _DATA / "include").symlink_to(data / "include")
    (folder / _DATA / _BUILT_INS.format("avx512")).symlink_to(data / _BUILT_INS.format("avx2"))
    (folder / library.name).symlink_to(library)
    return folder / library.name


def _remove(scratch: str, owner: int) -> None:
    if os.getpid() == owner:  # not a forked child
        shutil.rmtree(scratch, ignore_errors=True)
