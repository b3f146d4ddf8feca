"""Has PoCL's wheel link the built-ins that suit the CPU it compiles for.

On Zen 4 it compiles for Zen 3, yet links the built-ins that are made for AVX-512. The two pass
vectors of 64 bytes in different ways, so results are wrong. PoCL has no setting for either choice.
It finds the built-ins from the name of its own library, so that is renamed into another folder.
The name stays, because PoCL loads them once, in whichever build first misses its cache.
"""

import ctypes
import hashlib
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from hetero.backend import BackendUnavailableError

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
    name = os.fsencode(_stand_in_for(original))  # at each build: systems clear out temporary files
    libc, found = ctypes.CDLL(None), ctypes.POINTER(_LinkMap)()
    libc.dlinfo(ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(found))
    if found.contents.name != name:  # which `dladdr` gives
        # No name is freed, since another thread may be reading it.
        libc.strdup.restype = ctypes.c_void_p
        found.contents.name = libc.strdup(name)
    return b" -DHETERO_AVX2_BUILT_INS"


def _is_mismatched(device: cl.Device) -> bool:
    return bool(device.native_vector_width_float == 16 and device.version.endswith("znver3"))


def _stand_in_for(library: Path) -> Path:
    """Links that all of a user's processes share, so that none has to clean up as it ends."""
    data = library.parent / _DATA
    links = {
        library.name: library,
        f"{_DATA}/include": data / "include",
        f"{_DATA}/{_BUILT_INS.format('avx512')}": data / _BUILT_INS.format("avx2"),
    }
    digest = hashlib.sha256(repr(links).encode()).hexdigest()[:32]
    try:
        folder = _private_folder() / digest / "pyopencl" / ".libs"
        for name, target in links.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (folder / name).symlink_to(target)
    except OSError as error:
        reason = f"cannot link PoCL's built-ins: {error}"
        raise BackendUnavailableError(reason, "set TMPDIR to a folder of your own") from error
    return folder / library.name


def _private_folder() -> Path:
    """PoCL runs the code that it finds there, so nobody else may write to it."""
    folder = Path(tempfile.gettempdir(), f"hetero-built-ins-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"other users can write to {folder}")
    return folder
