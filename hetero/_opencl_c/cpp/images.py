"""Calls of the built-ins that take an image. images.hpp has the arithmetic."""

import re

from hetero._opencl_c.cpp import operators
from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.images import DIMENSIONS
from hetero._opencl_c.types import SAMPLER, Type, scalar

BUILTINS = re.compile(
    "(?P<action>read|write)_image(?P<element>f|h|i|ui)"
    "|get_image_(?P<query>width|height|depth|dim|array_size|channel_data_type|channel_order)"
)
_ELEMENTS = {"f": "float", "h": "float", "i": "int", "ui": "uint"}
_QUERIES = {
    "width": "a0.size[0]",
    "height": "a0.size[1]",
    "depth": "a0.size[2]",
    "channel_data_type": "a0.channel_type",
    "channel_order": "channel_order(a0)",
}


def call(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    output.headers.update(conversions=None, images=None)
    image = arguments[0].type
    dimensions = DIMENSIONS[image.name]
    if match["query"]:
        return output.helper(result, arguments, f"return {_query(match['query'], dimensions)};")
    element, operands = _ELEMENTS[match["element"]], list(arguments)
    shape = f"{dimensions}, {int('array' in image.name)}"
    has_sampler = operands[1].type == SAMPLER
    if len(operands) > 2 + (has_sampler or match["action"] == "write"):
        raise Unsupported("a level of detail (cl_khr_mipmap_image)")
    if match["action"] == "write":
        operands[2] = _converted(output, operands[2], element)
        return output.helper(result, operands, f"write_image<{shape}>(a0, a1, a2);")
    if not has_sampler:
        operands.insert(1, Value("plain_sampler", SAMPLER))
    # Sampling hardware has a cache of its own, which misses the kernel's writes.
    sampling = output.target.overrides.get("sample_image") if image.access == "read_only" else None
    body = f"return read_image<{element}, {shape}, {sampling or 'software_sampling'}>(a0, a1, a2);"
    return _converted(output, output.helper(result.of(element), operands, body), result.name)


def _query(query: str, dimensions: int) -> str:
    if query == "array_size":
        return f"a0.size[{dimensions}]"
    if query == "dim":
        return f"{{{{a0.size[0], a0.size[1]{', a0.size[2], 0' * (dimensions == 3)}}}}}"
    return _QUERIES[query]


def _converted(output: Output, colour: Value, element: str) -> Value:
    if colour.type.name == element:
        return colour

    def lane(text: str) -> str:
        return operators.convert(output, Value(text, colour.type.element), scalar(element)).text

    return output.lanewise(colour.type.of(element), [colour], lane)
