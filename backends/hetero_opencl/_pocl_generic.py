"""A kernel that PoCL runs in groups of any shape, without compiling it again.

PoCL compiles a kernel for each shape of launch from the program's bitcode. A program's binary also
holds a generic library for each kernel, which reads the shape as it runs. PoCL uses that only
where it has no bitcode, so here a binary is changed to unpack into a folder that gets none.
"""

import hashlib
import os
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyopencl as cl

from hetero.backend import BackendError
from hetero_opencl import _api
from hetero_opencl._platform import Device
from hetero_opencl._pocl_cache import Cache, remove_damaged_libraries
from hetero_opencl._ranges import Range

_FOLDER_BYTES = 41  # the field in a binary's header that says where it unpacks
_CHECKSUM_BYTES = 32
_BITCODE = struct.pack("<I", 11) + b"/program.bc"  # a file's name follows its length
_NO_BITCODE = struct.pack("<I", 11) + b"/not-needed"
_LAYOUTS = {8: (32, 73), 9: (36, 85), 11: (36, 93)}
"""For each version of the format: where the folder's name is, and where the bitcode's is."""


class NoGenericError(BackendError):
    """The kernel has to be compiled for each shape after all."""


class Generic(NamedTuple):
    """A binary that has no bitcode, cut in two where the name of its folder starts."""

    symbol: str
    head: bytes
    rest: bytes

    def load(
        self, device: Device, cache: Cache, options: str, copy: int
    ) -> tuple[cl.Program, "Library"]:
        """PoCL knows a program by its folder, so a copy needs only another name.

        It needs the `options` again, to know whether to flush denormals as the kernel runs.
        """
        digest = hashlib.sha256(self.rest + str(copy).encode()).hexdigest()
        folder = f"hetero-generic/{digest[:24]}"
        cache.require_room(cache.folder)
        remove_damaged_libraries(cache.folder / folder)
        binary = self.head + folder.encode().ljust(_FOLDER_BYTES, b"\0") + self.rest[_FOLDER_BYTES:]
        program = cl.Program(device.context, [device.built_for], [binary])
        status = _api.build_directly(program, device.built_for, options.encode())
        _api.check(status, "clBuildProgram")
        bitcode = cache.bitcode_of(program)
        if bitcode.parent != cache.folder / folder or bitcode.exists():
            raise NoGenericError(f"PoCL did not unpack a binary as expected, in {bitcode.parent}")
        library = bitcode.parent / self.symbol / "0-0-0" / f"{self.symbol}.so"
        return program, Library(cache, library)


class Library:
    """PoCL opens it anew for each shape, and ends the process if the cache has been cleared."""

    def __init__(self, cache: Cache, path: Path) -> None:
        self._cache, self._path, self._data = cache, os.fsencode(path), path.read_bytes()

    def check(self, each: Range) -> None:
        if not os.access(self._path, os.F_OK):
            path = Path(os.fsdecode(self._path))
            self._cache.require_room(path.parent)
            _write(path, self._data)


def generic_of(
    device: Device, cache: Cache, kernel: cl.Kernel, prelude: str, build: Callable[[], cl.Kernel]
) -> Generic:
    """It is kept beside the kernel's own binaries, so that later processes build nothing.

    `build` gives the kernel in a program of its own, since PoCL compiles all that a binary holds.
    """
    # This file is in the key, as PoCL would crash on a binary that another version had laid out.
    facts = f"{kernel.function_name} {prelude}".encode() + Path(__file__).read_bytes()
    key = hashlib.sha256(facts).hexdigest()
    path = cache.bitcode_of(kernel.program).with_name(f"hetero-{key[:32]}")
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() == checksum:
            symbol, head, rest = content.split(b" ", 2)
            return Generic(symbol.decode(), bytes.fromhex(head.decode()), rest)
    generic = _compile(device, cache, build())
    content = f"{generic.symbol} {generic.head.hex()} ".encode() + generic.rest
    with suppress(OSError):
        _write(path, hashlib.sha256(content).digest() + content)
    return generic


def _compile(device: Device, cache: Cache, kernel: cl.Kernel) -> Generic:
    folder = cache.bitcode_of(kernel.program).parent
    remove_damaged_libraries(folder)
    binary = _api.binary_of(kernel.program, device.built_for)
    version = int.from_bytes(binary[16:20], "little")
    start, bitcode_at = _LAYOUTS.get(version, (0, 0))
    name = os.fsencode(os.path.relpath(folder, cache.folder)) + b"\0"
    if not (binary.startswith(name, start) and binary.startswith(_BITCODE, bitcode_at)):
        raise NoGenericError(f"PoCL's binary, of version {version}, is not laid out as expected")
    rest = binary[start:bitcode_at] + _NO_BITCODE + binary[bitcode_at + len(_BITCODE) :]
    return Generic(kernel.function_name, binary[:start], rest)


def _write(path: Path, data: bytes) -> None:
    """Other processes see all of it or none."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        whole = Path(folder, "whole")
        whole.write_bytes(data)
        whole.replace(path)
