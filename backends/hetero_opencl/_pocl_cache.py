"""Looks after PoCL's cache folder, through which every build and every new launch passes.

PoCL ends the process when it reads a file there that was cut short, as by a crash, and when it
cannot write a launch's binary. So damaged files are removed first, and room is asked for.
"""

import ctypes
import functools
import hashlib
import os
import struct
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from hetero.backend import BackendUnavailableError
from hetero_opencl._preludes import SMALL_GRID
from hetero_opencl._ranges import Range

_FIX = "make room there, or set POCL_CACHE_DIR to a folder that can be written"
_ROOM_BYTES = 1 << 20  # a binary usually takes 20 KiB
_PATH_BYTES = 8192

_Kind = tuple[tuple[int, ...], bool, bool]
_reserving = threading.RLock()


class Cache:
    """OpenCL has no query for these paths, so two functions that PoCL exports give them."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        self._bitcode_path = library.pocl_cache_program_bc_path
        path = ctypes.create_string_buffer(_PATH_BYTES)
        if library.pocl_cache_tempname(path, None, None) == 0:
            with suppress(OSError):
                os.unlink(path.value)
        self.folder = Path(os.fsdecode(path.value)).parent

    def bitcode_of(self, program: cl.Program) -> Path:
        """The program must have been built, for one device."""
        path = ctypes.create_string_buffer(_PATH_BYTES)
        self._bitcode_path(path, ctypes.c_void_p(program.int_ptr), 0)
        return Path(os.fsdecode(path.value))

    def require_room(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)  # the cache may have been cleared
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(_ROOM_BYTES))
        except OSError as error:
            raise BackendUnavailableError(
                f"PoCL cannot write to its cache folder {self.folder} ({error.strerror})", _FIX
            ) from None

    def build(
        self, program: cl.Program, device: cl.Device, options: bytes, run: Callable[[], int]
    ) -> int:
        """Only a build reveals its file, so a link to that is left for the next one to check."""
        text = program.get_info(cl.program_info.SOURCE)
        key = repr((device.platform.version, device.name, options, text))
        link = self.folder / "hetero" / hashlib.sha256(key.encode()).hexdigest()[:32]
        self.require_room(self.folder)
        with suppress(OSError):
            _remove_unless(_is_whole_bitcode, link.parent / link.readlink())
        status = run()
        if status == 0 and _remove_unless(_is_whole_bitcode, self.bitcode_of(program)):
            status = run()  # an empty file had built, as a program with no kernels
        if status == 0:
            target = Path(os.path.relpath(self.bitcode_of(program), link.parent))
            with suppress(OSError):
                link.parent.mkdir(exist_ok=True)
                if not link.is_symlink() or link.readlink() != target:
                    link.unlink(missing_ok=True)
                    link.symlink_to(target)
        return status


class Binaries:
    """Those that PoCL keeps for one kernel, each in a folder that names its kind of range."""

    def __init__(self, cache: Cache, kernel: cl.Kernel) -> None:
        self.cache = cache
        self._name = kernel.function_name
        self._folder = cache.bitcode_of(kernel.program).parent / self._name
        self._checked: set[_Kind] = set()

    def check(self, each: Range) -> None:
        kind = _kind_of(each)
        if kind not in self._checked:
            path = self._folder / _folder_name(kind) / f"{self._name}.so"
            _remove_unless(_is_whole_library, path)
            if not os.access(path, os.F_OK):
                self.cache.require_room(path.parent)  # which makes the folder that `reserve` counts
            self._checked.add(kind)

    def reserve(self, ranges: list[Range], most: int) -> bool:
        """False if the ranges' binaries would make more than `most`, with those of earlier runs."""
        kinds = set(map(_kind_of, ranges))
        if kinds <= self._checked:
            return True
        with _reserving:
            wanted, present = set(map(_folder_name, kinds)), set[str]()
            with suppress(OSError):
                present.update(os.listdir(self._folder))
            if not wanted <= present and len(wanted | present) > most:
                return False
            for each in ranges:
                self.check(each)
        return True


def _kind_of(each: Range) -> _Kind:
    offset, (x, y, _), group = each
    # PoCL squares the group's z where it means the range's.
    is_small = x < SMALL_GRID and y < SMALL_GRID and group[2] ** 2 < SMALL_GRID
    return group, offset == (0, 0, 0), is_small


def _folder_name(kind: _Kind) -> str:
    group, starts_at_zero, is_small = kind
    return "-".join(map(str, group)) + "-goffs0" * starts_at_zero + "-smallgrid" * is_small


def remove_damaged_libraries(program_folder: Path) -> None:
    for path in program_folder.glob("*/*/*.so"):
        _remove_unless(_is_whole_library, path)


def _remove_unless(is_whole: Callable[[bytes], bool], path: Path) -> bool:
    """Whether the file was damaged. PoCL makes a missing one again."""
    try:
        if is_whole(path.read_bytes()):
            return False
    except PermissionError:
        pass
    except OSError:
        return False
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise BackendUnavailableError(
            f"{path} in PoCL's cache is damaged, and cannot be removed ({error.strerror})", _FIX
        ) from None
    return True


def _is_whole_library(data: bytes) -> bool:
    """An ELF file ends in its table of sections, of which only the first is blank."""
    if len(data) < 64 or not data.startswith(b"\x7fELF"):
        return False
    layout = "=40xQ10xHH" if data[4] == 2 else "=32xI10xHH"
    start, size, count = struct.unpack_from(layout, data)
    end = start + size * count
    return end <= len(data) and any(data[end - size : end])


def _is_whole_bitcode(data: bytes) -> bool:
    """LLVM's blocks each open with a kind and a length in words. The last holds the names."""
    position, kind = 4, 0
    while position + 8 <= len(data):
        header, words = struct.unpack_from("<II", data, position)
        position, kind = position + 8 + 4 * words, header >> 2 & 0xFF
    string_table = 23
    return data.startswith(b"BC\xc0\xde") and position == len(data) and kind == string_table


@functools.cache
def cache_of(platform: cl.Platform) -> Cache | None:
    """None for any other driver."""
    if sys.platform != "linux":
        return None
    # PoCL's platform is a variable of its library, so the address names that library.
    place = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file's name
    try:
        if not ctypes.CDLL(None).dladdr(ctypes.c_void_p(platform.int_ptr), place):
            return None
        return Cache(ctypes.CDLL(os.fsdecode(place[0] or b""), os.RTLD_NOLOAD))
    except (AttributeError, OSError):
        return None
