"""OpenCL C's printf, whose format is a literal, as calls of C's."""

import re

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import halves, literals
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, scalar

_CONVERSION = re.compile(
    r"%(?P<layout>[-+ #0]*\d*(?:\.\d*)?)(?:v(?P<length>\d+))?(?P<size>hh|hl|h|l)?(?P<letter>.?)",
    re.DOTALL,
)
_INTEGERS = {
    "hh": ("schar", "uchar"),
    "h": ("short", "ushort"),
    "hl": ("int", "uint"),
    None: ("int", "uint"),
    "l": ("slong", "ulong"),
}
_MOST_ARGUMENTS = 32  # CUDA's limit for one call


def printf(scope: Scope, operands: list[Node]) -> Value:
    literal = internals.without_conversions(operands[0])
    if literal.kind != Kind.STRING:
        raise Unsupported("a printf format that is not a string literal")
    text = literals.string_bytes(literal).partition(b"\0")[0].decode("latin-1")
    arguments = [halves.widened(scope.output, scope.value(operand)) for operand in operands[1:]]
    formats, values = [""], list[list[str]]([[]])
    used = done = 0
    for match in _CONVERSION.finditer(text):
        formats[-1] += text[done : match.start()]
        done = match.end()
        if match[0] == "%%":
            formats[-1] += "%%"
            continue
        if used == len(arguments):
            raise Unsupported(f"printf's {match[0]} without an argument")
        specifier, lanes = _conversion(match, f"a{used}", arguments[used].type)
        used += 1
        if len(values[-1]) + len(lanes) > _MOST_ARGUMENTS:
            formats.append("")
            values.append([])
        formats[-1] += ",".join([specifier] * len(lanes))
        values[-1] += lanes
    formats[-1] += text[done:]
    function = scope.output.target.overrides.get("printf", "::printf")
    calls = [
        f"{function}({', '.join([literals.string_text(piece.encode('latin-1')), *printed])});"
        for piece, printed in zip(formats, values, strict=True)
    ]
    return scope.output.helper(scalar("int"), arguments, "\n    ".join([*calls, "return 0;"]))


def _conversion(match: re.Match[str], name: str, kind: Type) -> tuple[str, list[str]]:
    """C's specifier for one lane, and each lane as the type that it expects."""
    letter, is_number = match["letter"], kind.form in ("scalar", "vector")
    size, cast = "", None
    if letter in set("diouxX") and is_number and not kind.is_float:
        cast = f"(slong)({_INTEGERS[match['size']][letter not in 'di']})"
        size = "ll"
    elif letter in set("aAeEfFgG") and is_number and kind.is_float:
        cast = "(double)"
    elif letter == "c" and kind.form == "scalar" and not kind.is_float:
        cast = "(int)"
    elif letter in ("s", "p") and kind.form == "pointer":
        cast = "(const char *)"
    if cast is None or int(match["length"] or 1) != kind.length:
        raise Unsupported(f"printf's {match[0]} with this argument")
    lanes = [f"{name}.s[{lane}]" for lane in range(kind.length)] if kind.is_vector else [name]
    return f"%{match['layout']}{size}{letter}", [cast + lane for lane in lanes]
