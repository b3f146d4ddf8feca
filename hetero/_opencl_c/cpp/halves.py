"""Arithmetic on half, which C++ lacks: by the target's instructions, or else by way of float.

A float has more than twice the digits, so rounding twice gives the same sums, products, quotients
and square roots as rounding once.
"""

from collections.abc import Callable, Sequence

from hetero._opencl_c.cpp.output import Output, Value, for_each_lane
from hetero._opencl_c.types import Type, scalar

HALF, FLOAT = scalar("half"), scalar("float")


def is_among(*kinds: Type) -> bool:
    return any(kind.name == "half" for kind in kinds)


def widened(output: Output, value: Value) -> Value:
    """A half or a vector of them as floats, and anything else as it is."""
    if not is_among(value.type):
        return value
    return output.lanewise(value.type.of("float"), [value], lambda lane: _float(output, lane))


def _float(output: Output, lane: str) -> str:
    return f"{output.library('half_to_float', FLOAT)}({lane}.bits)"


def rounded(output: Output, value: Value, mode: str = "rte") -> Value:
    """A number or a vector as halves."""
    source = value.type
    return output.lanewise(source.of("half"), [value], lambda at: _half(output, at, source, mode))


def _half(output: Output, lane: str, source: Type, mode: str = "rte") -> str:
    if source.name == "half":
        return lane
    # Any integer that a float does not hold exactly is far past the largest half.
    exact = source.element if source.is_float else FLOAT
    return f"half{{{output.library(f'to_half_{mode}', exact)}(({exact.name})({lane}))}}"


def apply(
    output: Output,
    name: str,
    operands: Sequence[Value],
    result: Type,
    on_floats: Callable[..., str],
    sign: str = "",
) -> Value:
    """An operation, lane by lane. `sign` precedes each lane of the result."""
    overrides, gives_half = output.target.overrides, is_among(result)
    if result.is_vector and (paired := overrides.get(f"{name}(half2)")):
        output.note_use("fp16")
        return _in_pairs(output, paired, operands, result)

    def lane(*lanes: str) -> str:
        if native := overrides.get(f"{name}(half)"):
            output.note_use("fp16")
            text = f"{native}({', '.join(f'{each}.bits' for each in lanes)})"
            return f"half{{{text}}}" if gives_half else sign + text
        output.headers["conversions"] = None
        if own := output.library(f"fp16_{name}", HALF):
            return f"{sign}{own}({', '.join(lanes)})"
        pairs = zip(lanes, operands, strict=True)
        text = on_floats(*(_float(output, at) if is_among(of.type) else at for at, of in pairs))
        return _half(output, text, FLOAT) if gives_half else sign + text

    return output.lanewise(result, operands, lane)


def _in_pairs(output: Output, function: str, operands: Sequence[Value], result: Type) -> Value:
    """A vector of three has room for a fourth lane."""
    count = (result.length + 1) // 2
    pairs = [
        f"as<vec<uint, {count}>>(a{index}).s[i]" if each.type.is_vector else f"both(a{index})"
        for index, each in enumerate(operands)
    ]
    output.headers.update(conversions=None, halves=None)
    loop = for_each_lane(count, f"pairs.s[i] = {function}({', '.join(pairs)});")
    body = f"vec<uint, {count}> pairs;\n    {loop}\n    return as<{output.spell(result)}>(pairs);"
    return output.helper(result, operands, body)
