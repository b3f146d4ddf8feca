"""Runs clang on a program."""

import ctypes
import os
import re
import weakref
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from hetero._base.errors import BuildError
from hetero._contract.source import Source
from hetero._opencl_c import libclang, stack
from hetero._opencl_c.features import FEATURES, opencl_c_aspects
from hetero._opencl_c.includes import may_include, preamble, unspliced
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import SIZES

# These exist only in memory.
MAIN_FILE = os.path.abspath("/<hetero>/program.cl")
PREDEFINED_FILE = os.path.abspath("/<hetero>/predefined.h")

HOW_TO_FLATTEN = "split its longest expression or chain into several statements, or use a loop"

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
    *("cl_khr_fp64", "cl_khr_fp16", "cl_khr_3d_image_writes", "cl_khr_gl_msaa_sharing"),
    *("__opencl_c_fp64", "__opencl_c_images", "__opencl_c_3d_image_writes"),
    *("__opencl_c_read_write_images", "__opencl_c_program_scope_global_variables"),
)
_PARSED_IF_GENERIC = ("__opencl_c_pipes", "__opencl_c_device_enqueue")
# OpenCL C 2.0 has no way to leave these out.
_PART_OF_2_0 = (*FEATURES["generic_address_space"].macros, *FEATURES["c11_atomics"].macros)
_VERSION = re.compile(r"-cl-std=CL(\d)\.(\d)", re.IGNORECASE)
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


def run_clang(name: str, texts: Mapping[str, str], arguments: Sequence[str], flags: int) -> int:
    """The handle of MAIN_FILE's syntax tree. `texts` stand in for the files at their paths."""
    encoded = [(os.fsencode(path), text.encode()) for path, text in texts.items()]
    files = (libclang.UnsavedFile * len(encoded))(
        *(libclang.UnsavedFile(path, text, len(text)) for path, text in encoded)
    )
    array = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
    index, main = _index(), os.fsencode(MAIN_FILE)
    parse = partial(libclang.parse, index, main, array, len(array), files, len(files), flags)
    handle, is_deep = stack.measured(parse)
    if is_deep:
        libclang.dispose_unit(handle)
        raise BuildError(f"{name} is nested too deeply for a compiler: {HOW_TO_FLATTEN}")
    if not handle:
        raise BuildError(f"clang cannot read {name}")
    return handle


def version_of(source: Source) -> int:
    """The value of `__OPENCL_C_VERSION__`."""
    asked = [found for found in map(_VERSION.fullmatch, source.options) if found]
    return int(f"{asked[-1][1]}{asked[-1][2]}0") if asked else 120


def may_use(aspect: str, text: str) -> bool:
    """False only if no use of an extension can come of this text, which has no spliced lines."""
    return "##" in text or bool(re.search(FEATURES[aspect].words, text))


class Unit:
    """A parsed program. libclang is not thread-safe: use one only through `examine`."""

    def __init__(
        self,
        source: Source,
        macros: Mapping[str, str],
        headers: dict[str, str],
        own_names: Collection[str] = (),
    ) -> None:
        """`own_names` are left for the program to define, though they are standard."""
        self.source, self.macros, self.version = source, macros, version_of(source)
        self.headers = {os.path.realpath(path): text for path, text in headers.items()}
        self.main_text = preamble(source) + source.text
        predefined = _predefined(macros, self.version, own_names)
        texts = {MAIN_FILE: self.main_text, PREDEFINED_FILE: predefined, **headers}
        name = f"{source.name} with {source.options}" if source.options else source.name
        # The rewriter asks which files were included, and which lines were skipped.
        has_directives = may_include(self.main_text) or "endif" in unspliced(self.main_text)
        flags = _RECORD_DIRECTIVES if has_directives else 0
        self.handle = run_clang(name, texts, self._arguments(), flags)
        weakref.finalize(self, libclang.dispose_unit, self.handle).atexit = False
        self.inclusions: list[Inclusion] = []
        libclang.inclusions(
            self.handle, libclang.InclusionVisitor(_collect_inclusion), self.inclusions
        )

    def _arguments(self) -> list[str]:
        extensions = set(_ALWAYS_PARSED)
        extensions.update(name for name in self.macros if name.startswith(("cl_", "__opencl_c_")))
        if "__opencl_c_generic_address_space" in extensions:
            extensions.update(_PARSED_IF_GENERIC)
        arguments = [*_ARGUMENTS, "-Xclang", "-cl-ext=-all,+" + ",+".join(sorted(extensions))]
        if "-w" in self.source.options:
            arguments.append("-w")
        if "cl_khr_fp64" not in self.macros:
            arguments.append("-cl-single-precision-constant")
        arguments += [
            option for option in self.source.options if option.startswith(_LANGUAGE_OPTIONS)
        ]
        return arguments + [f"-I{folder}" for folder in self.source.include_dirs]

    def may_use(self, aspect: str) -> bool:
        texts = (self.main_text, *self.headers.values())
        return any(may_use(aspect, unspliced(text)) for text in texts)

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


def _predefined(macros: Mapping[str, str], version: int, own_names: Collection[str]) -> str:
    defined = {"__OPENCL_VERSION__": str(max(version, 120)), **macros}
    if version == 200:
        defined |= dict.fromkeys(_PART_OF_2_0, "1")
    elif version < 200:
        defined = {name: defined[name] for name in defined if not name.startswith("__opencl_c_")}
    if "sub_group" in opencl_c_aspects(macros):
        defined["__opencl_subgroup_builtins"] = "1"  # by which clang declares them
    lines = [f"#undef {name}" for name in (*_ALWAYS_PARSED, *_PARSED_IF_GENERIC)]
    lines += [f"#undef {name}\n#define {name} {value}" for name, value in defined.items()]
    lines.append(_fixed_definitions())
    for name in own_names:  # a macro, or a function that clang would declare
        lines.append(f"#undef {name}" if name.isupper() else f"#define {name} own_{name}")
    return "\n".join(lines)
