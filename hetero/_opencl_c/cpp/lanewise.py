"""Calls of the built-ins that work on each lane of a vector alone."""

import re

from hetero._opencl_c.cpp import halves
from hetero._opencl_c.cpp.output import Output, Value, library_headers
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.types import Type

# C's functions of these names meet OpenCL C's error bounds and special cases.
_AS_IN_C = re.compile(
    "a?(sin|cos|tan)h?|atan2|ceil|copysign|erfc?|exp|exp2|expm1|fabs|fdim|floor|fma|fmod|hypot"
    "|ldexp|lgamma|log|log2|log10|log1p|logb|nextafter|pow|remainder|rint|round|sqrt|tgamma|trunc"
)


def exists(name: str) -> bool:
    return _exact(name) in library_headers() or bool(_AS_IN_C.fullmatch(_exact(name)))


def _exact(name: str) -> str:
    """The half_ and native_ functions may be less exact, but need not be."""
    return re.sub("^(half|native)_", "", name)


def function(output: Output, name: str, operand: Type) -> str:
    """The C++ function for one lane."""
    found = output.library(name, operand) or output.library(_exact(name), operand)
    if found is None and not _AS_IN_C.fullmatch(_exact(name)):
        raise Unsupported(f"the built-in function {name}")
    return found or f"::{_exact(name)}"


def call(output: Output, name: str, arguments: list[Value], result: Type) -> Value:
    if not arguments:
        raise Unsupported(f"the built-in function {name}")
    is_test = name.startswith("is") or name == "signbit"
    sign = "-" if is_test and result.is_vector else ""
    has_half = halves.is_among(result, arguments[0].type)
    operand = halves.FLOAT if has_half else arguments[0].type

    def lane(*lanes: str) -> str:
        return f"{function(output, name, operand)}({', '.join(lanes)})"

    if has_half:
        return halves.apply(output, "fma" if name == "mad" else name, arguments, result, lane, sign)
    return output.lanewise(result, arguments, lambda *lanes: sign + lane(*lanes))
