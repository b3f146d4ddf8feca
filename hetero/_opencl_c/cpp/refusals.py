"""How the translation of a function gives up."""

import re

from hetero._opencl_c.description import Describer
from hetero._opencl_c.diagnostics import Message, build_error
from hetero._opencl_c.tree import Node

# Errors that mean another dialect's feature, not a mistake.
_FOREIGN = re.compile(
    r"(identifier|function|type name|call to) '(__|CLK_|CL_|(sub|work)_group_|async_work_group_"
    r"|get_\w*(sub_group|linear|enqueued|image|pipe|kernel|fence|default_queue)"
    r"|atomic_(?!(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)')|ATOMIC_|memory_(order|scope)"
    r"|(intel|amd|arm|qcom|img)_|(read|write)_(image|pipe)|(reserve|commit)_(read|write|id)"
    r"|enqueue_|ndrange_|queue_t|clk_event_t|image[123]d_|clock_read|HALF_|M_\w+_H'"
    r"|bitfield_|bit_reverse|dot_(acc|4x8)|convert_half|to_(global|local|private)|ctz"
    r"|is_valid_(reserve_id|event))"
    r"|\basm\b|'(__private )?half\d*'|cl_khr_|base header|blocks support|generic"
    r"|variable length array|function scope cannot be declared static"
)


def excuse(describer: Describer, identity: int, errors: list[Message]) -> str:
    """Why a function in which clang found errors is refused alone. A mistake fails the build."""
    function = describer.unit.functions[identity]
    if _FOREIGN.search(errors[0].text):
        return f"{errors[0].place}: {errors[0].text}"
    if refusal := describer.refusal_of(function):
        return refusal
    # clang declares no built-ins for half here, so a call with one fits none, or several.
    if "call to" in errors[0].text and any(
        describer.types.of(node).innermost.name == "half" for node in function.walk()
    ):
        return f"{errors[0].place}: arithmetic on half is not supported ({errors[0].text})"
    raise build_error(describer.unit, errors)


class Unsupported(Exception):
    """A construct that has no faithful translation, worded to precede "is not supported"."""

    def __init__(self, construct: str, where: Node | None = None) -> None:
        self.construct = construct
        self.where = where


class located:
    """Gives a refusal from inside the block this node's place, unless it has a nearer one."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Unsupported) and error.where is None:
            error.where = self.node
