"""Loaded programs."""

import ctypes
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from hetero.backend import Source, TranslatedKernel, Translation
from hetero_host._compiler import LIBRARY, Compiler
from hetero_host._libraries import load_library

libc = ctypes.CDLL("msvcrt" if os.name == "nt" else None)  # Windows only imports this module


class Module:
    def __init__(
        self,
        kernels: Mapping[str, TranslatedKernel],
        stack_bytes: Mapping[str, int],
        library: ctypes.CDLL,
    ) -> None:
        self.kernels, self.stack_bytes, self.library = kernels, stack_bytes, library
        self.takes_turns = hasattr(library, "hetero_host_run_checked")
        run = library.hetero_host_run_checked if self.takes_turns else library.hetero_host_run
        self.run = ctypes.cast(run, ctypes.c_void_p)
        weakref.finalize(self, libc.dlclose, ctypes.c_void_p(library._handle)).atexit = False


def load(binary: bytes) -> Module:
    kernels, rest = Translation.unpack(binary)
    stacks, _, library = rest.partition(b"\n")
    return Module(kernels, json.loads(stacks), load_library(library))


def build_for_debugging(compiler: Compiler, source: Source) -> Module:
    """A debugger reads the library and the source from files, so those last as long as it does."""
    translation, folder = compiler.translate(source), Path(tempfile.mkdtemp(prefix="hetero-host-"))
    try:
        (folder / "<source>").write_text(source.text, encoding="utf-8")
        stacks = compiler.build(source, translation, folder)
        module = Module(translation.kernels, stacks, ctypes.CDLL(str(folder / LIBRARY)))
    except BaseException:
        _remove(folder, os.getpid())
        raise
    weakref.finalize(module, _remove, folder, os.getpid())
    return module


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)
