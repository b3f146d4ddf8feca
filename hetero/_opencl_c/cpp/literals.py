"""Numbers and strings as C++ text."""

import math
import re
import struct

from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type

_ESCAPE = re.compile(r"\\([0-7]{3}|.)")
_PAST_HALF = 65520  # the least that rounds to infinity
_LETTERS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def number(output: Output, value: int | float, kind: Type) -> Value:
    if kind.name == "half":
        in_range = math.copysign(math.inf, value) if abs(value) >= _PAST_HALF else value
        return Value(f"half{{{int.from_bytes(struct.pack('>e', in_range)):#x}}}", kind)
    if kind.is_float:
        is_single = kind.name == "float"
        if math.isfinite(value):
            return Value(f"({float(value).hex()}{'f' if is_single else ''})", kind)
        bits = int.from_bytes(struct.pack(">f" if is_single else ">d", value))
        return Value(
            f"__builtin_bit_cast({kind.name}, {bits:#x}{'u' if is_single else 'ull'})", kind
        )
    if kind.name == "int" and 0 <= value < 2**31:
        return Value(str(value), kind)
    return Value(f"(({output.spell(kind)}){int(value) % 2**64}ull)", kind)


def folded(output: Output, node: Node, kind: Type) -> Value | None:
    """A scalar expression as a literal, if clang can evaluate it."""
    # libclang hands over 64 bits, which hold any literal but not every long long.
    is_exact = kind.form == "scalar" and (kind.bits <= 64 or node.kind == Kind.INTEGER)
    value = node.constant() if is_exact else None
    return None if value is None else number(output, value, kind)


def string_bytes(node: Node) -> bytes:
    """A string literal's contents, from clang's spelling of it, which is ASCII."""
    if not node.name.startswith('"'):
        raise Unsupported("a wide or Unicode string literal", node)

    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code, 8)) if len(code) == 3 else _LETTERS.get(code, code)

    return _ESCAPE.sub(unescape, node.name[1:-1]).encode("latin-1")


def string_text(data: bytes) -> str:
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in data
    )
    return f'"{"".join(plain)}"'
