"""Shared libraries: loading one from bytes, and building that of the threads once."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

from hetero.backend import BuildError, cached_binary
from hetero_host._compiler import Compiler

_SOURCES = [
    Path(__file__).with_name(name) for name in ("_threads.cpp", "_commands.hpp", "_workers.hpp")
]
# More optimising would only make the first run wait. -Bsymbolic keeps the library's own calls from
# going to another one that has a function of the same name.
_FLAGS = ["-O1", "-shared", "-pthread", "-Wl,-Bsymbolic"]


def load_library(image: bytes) -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(prefix="hetero-host-", suffix=".so") as file:
        file.write(image)
        file.flush()
        return ctypes.CDLL(file.name)


def load_threads(compiler: Compiler) -> ctypes.CDLL:
    inputs = ["host threads", compiler.identity, _FLAGS, *(path.read_bytes() for path in _SOURCES)]
    return load_library(cached_binary(repr(inputs), lambda: _build_threads(compiler)))


def _build_threads(compiler: Compiler) -> bytes:
    # At exit, a TemporaryDirectory would vanish under a daemon thread's compiler.
    folder = Path(tempfile.mkdtemp(prefix="hetero-host-"))
    try:
        command = [*compiler.command, *_FLAGS, str(_SOURCES[0].absolute()), "-o", "threads.so"]
        result = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if result.returncode:
            message = f"{compiler.version} could not build the host backend's threads"
            raise BuildError(message, result.stderr)
        return (folder / "threads.so").read_bytes()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
