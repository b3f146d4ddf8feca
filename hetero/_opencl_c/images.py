"""Images and samplers: their types in a signature, and what a kernel does with each."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from hetero._contract.signature import IMAGE_ARGUMENT_BYTES, ImageType, SamplerType
from hetero._opencl_c.features import lacking
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import SAMPLER, Type, Types, written

DIMENSIONS = {
    "image1d_t": 1,
    "image1d_array_t": 1,
    "image2d_t": 2,
    "image2d_array_t": 2,
    "image3d_t": 3,
}
"""Those of each type that hetero has. An array's layers do not count."""

_ACCESSES: dict[str, Literal["read_only", "write_only", "read_write"]] = {
    "read_only": "read_only",
    "write_only": "write_only",
    "read_write": "read_write",
}
_FILTERING_READS = ("read_imagef", "read_imageh")


class _Use(NamedTuple):
    function: str
    has_float_coordinates: bool


def refusal(used: Type, macros: Mapping[str, str]) -> str | None:
    """Why a device cannot have this type."""
    if used.form != "image":
        return None
    if used.name not in DIMENSIONS:
        return f"{used.name} is not supported: the images are {', '.join(DIMENSIONS)}"
    if "__IMAGE_SUPPORT__" not in macros:
        return lacking(used.name, "image")
    writes_volume = used.name == "image3d_t" and used.access != "read_only"
    if writes_volume and "cl_khr_3d_image_writes" not in macros:
        return "writing to an image3d_t needs cl_khr_3d_image_writes, which this device lacks"
    return None


def parameter_types(
    kernel: Node, reached: Iterable[Node], functions: Mapping[int, Node], types: Types
) -> Iterator[tuple[Node, ImageType | SamplerType]]:
    """Each image and sampler that a kernel takes, from the uses in the functions `reached`."""
    wanted = [node for node in kernel.parameters if _is_opaque(types.of(node))]
    flows = _flows(reached, functions, types) if wanted else {}
    for node in wanted:
        kind, spelling, uses = types.of(node), written(node.clang_type), _uses(node, flows)
        if kind == SAMPLER:
            sampled = [use for use in uses if use.has_float_coordinates]
            filters = not uses or any(use.function in _FILTERING_READS for use in sampled)
            scales = not uses or bool(sampled)
            yield node, SamplerType(spelling, 8, 8, "is a sampler", filters, scales)
        elif kind.name in DIMENSIONS:
            size, access = IMAGE_ARGUMENT_BYTES, _ACCESSES[kind.access]
            builtins = frozenset(use.function for use in uses)
            yield node, ImageType(spelling, size, 8, "is an image", kind.name, access, builtins)


def _is_opaque(kind: Type) -> bool:
    return kind.form == "image" or kind == SAMPLER


def _flows(
    reached: Iterable[Node], functions: Mapping[int, Node], types: Types
) -> dict[int, set[int | _Use]]:
    """The parameters, variables and built-ins that each parameter or variable is handed to."""
    flows: dict[int, set[int | _Use]] = {}

    def hand(value: Node, goal: int | _Use) -> None:
        for name in _running(value):
            if name.kind == Kind.NAME and types.of(name) == types.of(value):
                flows.setdefault(name.target.identity, set()).add(goal)

    for node in (node for function in reached for node in _running(function)):
        if node.kind == Kind.VARIABLE and types.of(node) == SAMPLER and node.initializer:
            hand(node.initializer, node.identity)
        elif node.kind == Kind.CALL:
            arguments, callee = node.children[1:], functions.get(node.target.identity)
            for index, argument in enumerate(arguments):
                if _is_opaque(types.of(argument)):
                    use = _Use(node.target.name, types.of(arguments[-1]).is_float)
                    hand(argument, callee.parameters[index].identity if callee else use)
    return flows


def _running(root: Node) -> Iterator[Node]:
    """As `walk`, less the branches that a constant rules out, such as a macro's choice of type."""
    pending = [root]
    for node in pending:
        yield node
        parts = node.children
        test = parts[0].constant() if node.kind in (Kind.IF, Kind.CONDITIONAL) else None
        pending += parts if test is None else parts[1:2] if test else parts[2:]


def _uses(parameter: Node, flows: dict[int, set[int | _Use]]) -> set[_Use]:
    found: set[int | _Use] = set()
    pending: list[int | _Use] = [parameter.identity]
    for each in pending:
        if each not in found:
            found.add(each)
            pending += flows.get(each, ()) if isinstance(each, int) else ()
    return {each for each in found if isinstance(each, _Use)}
