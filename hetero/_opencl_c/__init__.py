"""The OpenCL C front end. libclang is loaded on the first call, never on import.

`macros` is always what the device predefines: `DeviceInfo.macros`.
"""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING

from hetero._contract.signature import Interface
from hetero._contract.source import Source
from hetero._opencl_c.features import FEATURES, opencl_c_macros
from hetero._opencl_c.worker import fork_lock, on_worker

if TYPE_CHECKING:
    from hetero._opencl_c.rewriting.request import Rewrites, Rewritten
    from hetero._opencl_c.target import CppTarget, Translation

MACROS: Mapping[str, str] = MappingProxyType(opencl_c_macros(FEATURES))
"""These describe a program that has no device."""


def find_headers(source: Source, macros: Mapping[str, str]) -> tuple[Source, bool]:
    """The source with its `headers`, and whether no device or compiler could need others.

    It serves every language that has C's preprocessor.
    """

    def work() -> tuple[Source, bool]:
        from hetero._opencl_c.session import headers_of

        headers = headers_of(source, macros)
        return replace(source, headers=tuple(sorted(headers.seen.items()))), headers.is_exact

    return on_worker(work)


def find_quoted_names(source: Source) -> tuple[list[str], bool]:
    """The files that a program itself names in quotes, and whether a macro may name others."""

    def work() -> tuple[list[str], bool]:
        from hetero._opencl_c.headers import quoted_names

        return quoted_names(source)

    return on_worker(work)


def describe(source: Source, macros: Mapping[str, str]) -> Interface:
    """A program's kernels and structs, or `BuildError`.

    Errors in function bodies are left to the device's compiler, which may know more than clang.
    """
    with fork_lock:
        from hetero._opencl_c.description import describer_of
        from hetero._opencl_c.session import examine

    return examine(source, macros, lambda unit: describer_of(unit).interface)


def find_address_uses(source: Source, macros: Mapping[str, str]) -> Mapping[str, tuple[bool, bool]]:
    """For each kernel, whether it uses addresses as data, and whether it compares them."""
    with fork_lock:
        from hetero._opencl_c.addresses import address_uses
        from hetero._opencl_c.description import describer_of
        from hetero._opencl_c.session import examine

    return examine(source, macros, lambda unit: address_uses(describer_of(unit)))


def flatten(source: Source, macros: Mapping[str, str]) -> str:
    """The program as one text that needs no -D or -I, with the user's file names and lines.

    The kernels that `describe` refuses are left out.
    """
    from hetero._opencl_c.rewriting.request import Rewrites

    return rewrite(source, macros, Rewrites()).text


def rewrite(source: Source, macros: Mapping[str, str], wanted: "Rewrites") -> "Rewritten":
    """As `flatten`, with the changes that a driver needs."""
    from hetero._opencl_c.rewriting import pipeline

    return pipeline.rewrite(source, macros, wanted)


def translate(source: Source, macros: Mapping[str, str], target: "CppTarget") -> "Translation":
    """The program as C++, or `BuildError`. A kernel that cannot be translated is refused alone."""
    from hetero._opencl_c.cpp.program import translate_unit
    from hetero._opencl_c.session import examine

    return examine(source, macros, lambda unit: translate_unit(unit, target, source.checked))
