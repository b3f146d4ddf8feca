"""Shared libraries: loading one from bytes, and building that of the threads once."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from hetero.backend import BuildError
from hetero_host._compiler import Compiler

_SOURCES = [
    Path(__file__).with_name(name) for name in ("_threads.cpp", "_commands.hpp", "_workers.hpp")
]
_FLAGS = ["-O1", "-shared", "-pthread"]  # more optimising would only make the first run wait
_DIGEST_BYTES = 32


def load_library(image: bytes) -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(prefix="hetero-host-", suffix=".so") as file:
        file.write(image)
        file.flush()
        return ctypes.CDLL(file.name)


def load_threads(compiler: Compiler) -> ctypes.CDLL:
    """It is kept among the cached kernels, and named like one so that it is cleared with them."""
    inputs = [compiler.identity, _FLAGS, *(path.read_bytes() for path in _SOURCES)]
    folder = os.environ.get("HETERO_CACHE_DIR") or platformdirs.user_cache_dir("hetero")
    name = f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.hetero"
    path = Path(os.path.expanduser(folder), name)
    with suppress(OSError):
        stored = path.read_bytes()
        image = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] == _digest(path, image):
            with suppress(OSError):
                os.utime(path)  # the least recently used go first
            return load_library(image)
    image = _build_threads(compiler)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # A reader that finds only a part sees the wrong digest, and builds its own.
        with open(path, "wb", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
            file.write(_digest(path, image) + image)
    return load_library(image)


def _digest(path: Path, image: bytes) -> bytes:
    return hashlib.sha256(path.stem.encode() + image).digest()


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
