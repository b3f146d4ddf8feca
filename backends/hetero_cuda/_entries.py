"""The kernels that NVRTC's output holds, and the names that users know them by."""

import re
from collections import defaultdict
from dataclasses import dataclass

from hetero.backend import BuildError
from hetero_cuda._nvrtc import Compiled

_ENTRY = re.compile(r"^(?:\.\w+ )?\.entry ([\w$]+)\(([^)]*)\)([^{;]*)\{", re.MULTILINE)
_PARAMETER = re.compile(r"\.param (?:\.align (\d+) )?\.[a-z]+(\d+) [^\[,]*(?:\[(\d+)\])?")
_NAME_LENGTH = re.compile(rb"L?(\d+)")


@dataclass(frozen=True)
class Entry:
    """`extents` holds the (size, alignment) of each parameter."""

    symbol: str
    extents: tuple[tuple[int, int], ...]
    directives: str

    def triple(self, directive: str) -> tuple[int, int, int] | None:
        found = re.search(rf"\.{directive} (\d+), (\d+), (\d+)", self.directives)
        return (int(found[1]), int(found[2]), int(found[3])) if found else None


def _extent(alignment: str, bits: str, length: str) -> tuple[int, int]:
    element = int(bits) // 8
    return element * int(length or 1), int(alignment or element)


def qualified_name(symbol: str) -> str | None:
    """The C++ name in a mangled symbol, without anonymous namespaces; None for a template's."""
    if not symbol.startswith("_Z"):
        return symbol
    mangled = symbol.encode()
    nested = mangled.startswith(b"_ZN")
    parts: list[str] = []
    position = 3 if nested else 2
    while (nested or not parts) and (length := _NAME_LENGTH.match(mangled, position)):
        position = length.end() + int(length[1])
        parts.append(mangled[length.end() : position].decode())
    if not parts or mangled.startswith(b"I", position):
        return None
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))


def entries_by_name(compiled: Compiled) -> dict[str, list[Entry]]:
    """A name with several entries is overloaded. A template's instance is there if asked for."""
    by_symbol = {
        symbol: Entry(
            symbol, tuple(_extent(*found) for found in _PARAMETER.findall(parameters)), rest
        )
        for symbol, parameters, rest in _ENTRY.findall(compiled.ptx.decode(errors="replace"))
    }
    named: dict[str, list[Entry]] = defaultdict(list)
    for symbol, entry in by_symbol.items():
        if name := qualified_name(symbol):
            named[name].append(entry)
    for name, symbol in compiled.instances.items():
        if symbol not in by_symbol:
            raise BuildError(f"{name} is not a __global__ function that this program defines")
        named[name] = [by_symbol[symbol]]
    return dict(named)
