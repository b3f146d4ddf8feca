"""Runs clang on a program."""

import ctypes
import os
import weakref
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from hetero._base.errors import BuildError
from hetero._contract.source import Source
from hetero._opencl_c import libclang
from hetero._opencl_c.includes import preamble
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import SIZES

# These exist only in memory.
MAIN_FILE = os.path.abspath("/<hetero>/program.cl")
PREDEFINED_FILE = os.path.abspath("/<hetero>/predefined.h")

_ARGUMENTS = (
    *("-x", "cl", "-target", "spir64", "-cl-std=CL1.2", "-cl-no-stdinc", "-nostdinc"),
    *("-Xclang", "-fdeclare-opencl-builtins", "-ferror-limit=10000", "-fno-spell-checking"),
    *("-U__SPIR__", "-U__SPIR64__", "-U__SPIR", "-U__SPIR64", "-U__IMAGE_SUPPORT__"),
    "-fasm",  # NVIDIA's driver takes `asm` as a keyword.
    # Older compilers, and so most drivers, only warn about these.
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-function-pointer-types",
    *("-include", PREDEFINED_FILE),
)
_LANGUAGE_OPTIONS = (
    "-cl-std=",
    "-cl-single-precision-constant",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
)
# Their types parse on every device, so that only the kernels that use them are refused.
_ALWAYS_PARSED = (
    *("cl_khr_fp64", "cl_khr_fp16", "cl_khr_3d_image_writes"),
    *("__opencl_c_fp64", "__opencl_c_images", "__opencl_c_3d_image_writes"),
)
_RECORD_DIRECTIVES = 1


class Inclusion(NamedTuple):
    """A file that was entered, by way of directives at these (file, byte), outermost first."""

    path: str
    route: tuple[tuple[str, int], ...]


def _collect_inclusion(
    file: int, stack: "ctypes._Pointer[libclang.Location]", depth: int, found: list[Inclusion]
) -> None:
    route = tuple(libclang.file_offset(stack[level]) for level in reversed(range(depth)))
    if route and route[0][0] == MAIN_FILE:
        found.append(Inclusion(libclang.file_name(file), route))


class Unit:
    """A parsed program. libclang is not thread-safe: use one only through `examine`."""

    def __init__(self, source: Source, macros: Mapping[str, str], headers: dict[str, str]) -> None:
        self.source, self.macros, self.headers = source, macros, headers
        self.main_text = preamble(source) + source.text
        self.handle = self._parse()
        weakref.finalize(self, libclang.dispose_unit, self.handle).atexit = False
        self.inclusions: list[Inclusion] = []
        libclang.inclusions(
            self.handle, libclang.InclusionVisitor(_collect_inclusion), self.inclusions
        )

    def _parse(self) -> int:
        texts = {
            MAIN_FILE: self.main_text,
            PREDEFINED_FILE: _predefined(self.macros),
            **self.headers,
        }
        encoded = [(os.fsencode(name), text.encode()) for name, text in texts.items()]
        files = (libclang.UnsavedFile * len(encoded))(
            *(libclang.UnsavedFile(name, text, len(text)) for name, text in encoded)
        )
        arguments = [os.fsencode(argument) for argument in self._arguments()]
        array = (ctypes.c_char_p * len(arguments))(*arguments)
        flags = _RECORD_DIRECTIVES if self.headers else 0
        index, name = _index(), os.fsencode(MAIN_FILE)
        # Crash recovery replaces the process's signal handlers, so it is on only meanwhile.
        libclang.toggle_crash_recovery(True)
        try:
            handle: int = libclang.parse(index, name, array, len(array), files, len(files), flags)
        finally:
            libclang.toggle_crash_recovery(False)
        if not handle:
            raise BuildError(f"clang cannot read {self.source.name} with {self.source.options}")
        return handle

    def _arguments(self) -> list[str]:
        extensions = set(_ALWAYS_PARSED)
        extensions.update(name for name in self.macros if name.startswith(("cl_", "__opencl_c_")))
        arguments = [*_ARGUMENTS, "-Xclang", "-cl-ext=-all,+" + ",+".join(sorted(extensions))]
        if "-Werror" not in self.source.options:
            arguments.append("-w")
        if "cl_khr_fp64" not in self.macros:
            arguments.append("-cl-single-precision-constant")
        arguments += [
            option for option in self.source.options if option.startswith(_LANGUAGE_OPTIONS)
        ]
        return arguments + [f"-I{folder}" for folder in self.source.include_dirs]

    def text_of(self, path: str) -> str:
        return self.main_text if path == MAIN_FILE else self.headers[os.path.realpath(path)]

    @cached_property
    def top_level(self) -> list[Node]:
        return Node(libclang.unit_cursor(self.handle)).children

    @cached_property
    def functions(self) -> dict[int, Node]:
        """The functions that have a body, by identity, in source order."""
        return {
            node.identity: node
            for node in self.top_level
            if node.kind == Kind.FUNCTION and libclang.is_definition(node.cursor)
        }

    @cached_property
    def kernels(self) -> list[Node]:
        return [node for node in self.functions.values() if "kernel" in node.attributes]


@cache
def _index() -> int:
    return int(libclang.create_index(False, False))


@cache
def _fixed_definitions() -> str:
    scalars = [name for name in SIZES if name != "bool"]
    types = [scalar + length for scalar in scalars for length in ("", "2", "3", "4", "8", "16")]
    types += ["size_t", "ptrdiff_t", "intptr_t", "uintptr_t"]
    reinterpretations = [f"#define as_{name}(x) __builtin_astype((x), {name})\n" for name in types]
    return Path(__file__).with_name("predefined.h").read_text() + "".join(reinterpretations)


def _predefined(macros: Mapping[str, str]) -> str:
    defined = {"__OPENCL_VERSION__": "120", **macros}
    lines = [f"#undef {name}" for name in _ALWAYS_PARSED]
    lines += [f"#undef {name}\n#define {name} {value}" for name, value in defined.items()]
    return _fixed_definitions() + "\n".join(lines) + "\n"
