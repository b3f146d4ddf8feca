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
    r"|bitfield_|bit_reverse|dot_(acc|4x8)|to_(global|local|private)|ctz"
    r"|is_valid_(reserve_id|event))"
    r"|\basm\b|cl_khr_|base header|blocks support|generic"
    r"|variable length array|function scope cannot be declared static"
)
_LATER = re.compile(
    r"'(work_group_|get_(\w+_linear_id|enqueued_|fence)|to_(global|local|private)'|ctz'|memory_"
    r"|atomic_(u?int|u?long|float|double|flag|init|load|store|exchange|compare_|fetch_|work_item))"
)


def excuse(describer: Describer, identity: int, errors: list[Message]) -> str:
    """Why a function in which clang found errors is refused alone. A mistake fails the build."""
    if refusal := describer.refusal_of(describer.unit.functions[identity]):
        return refusal
    if _FOREIGN.search(errors[0].text) or describer.needs.leaves_to_driver(errors[0]):
        is_later = describer.unit.version < 200 and _LATER.search(errors[0].text)
        advice = ", which needs the option -cl-std=CL2.0 or -cl-std=CL3.0" if is_later else ""
        return f"{errors[0].place}: {errors[0].text}{advice}"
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
