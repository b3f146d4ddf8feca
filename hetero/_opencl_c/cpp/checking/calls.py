"""Checks around the calls of built-ins, which themselves stay as they are."""

import os
import re
from collections.abc import Iterator

from hetero._opencl_c.cpp import atomics, builtins, collectives, images
from hetero._opencl_c.cpp.checking.output import CheckedOutput
from hetero._opencl_c.cpp.names import layout_of
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.scope import Emit
from hetero._opencl_c.images import DIMENSIONS
from hetero._opencl_c.tree import Node
from hetero._opencl_c.types import Type

_OWN_HEADER = os.path.join("include", "hetero", "atomic.h")
_ONLY_LOOK = re.compile("prefetch|wait_group_events|to_(global|local|private)|get_fence")
_MEETS_GROUP = re.compile(r"barrier|wait_group_events|work_group_\w+")
_MEETS_SUB_GROUP = re.compile(r"sub_group_(all|any|broadcast|reduce_\w+|scan_\w+)")
_READS, _WRITES = "check::reads", "check::writes"
_UPDATES = f"{_READS} | {_WRITES} | check::is_atomic"
_ORDERED_ACCESSES = {
    "init": _WRITES,
    "load": f"{_READS} | check::is_atomic",
    **dict.fromkeys(("store", "flag_clear"), f"{_WRITES} | check::is_atomic"),
}


def is_own(function: Node) -> bool:
    """Whether it is from hetero's header, and so is treated as a built-in."""
    return function.place.file.endswith(_OWN_HEADER)


def call(
    output: CheckedOutput, node: Node, arguments: list[Value], result: Type, emit: Emit
) -> Value:
    callee, name = node.target, node.target.name
    if callee.is_defined and not is_own(callee):
        return emit(arguments)
    if match := builtins.GROUP_COPY.fullmatch(name):
        strides = builtins.copy_strides(match, arguments)
        copy = f"check::copy_in_group(item, a0, a1, a2, {strides}, {output.site(node)});"
        return _in_lambda(output, arguments, result, [copy, "return 1;"])
    refused = "return;" if result.form == "void" else "return {};"
    lines = [*_fences(node, arguments)] if output.sees_races else []
    if output.sees_races and (refusal := _refuses_meeting(output, node)):
        lines.append(f"if ({refusal}) {refused}")
    for index, access in enumerate(_accesses(output, node, arguments)):
        lines.append(f"const auto guard{index} = {access}; if (!guard{index}) {refused}")
    if not lines and all(each.type.form != "pointer" for each in arguments):
        return emit(arguments)
    plain = [
        Value(f"a{index}.address()" if each.type.form == "pointer" else f"a{index}", each.type)
        for index, each in enumerate(arguments)
    ]
    with output.plain():
        text = emit(plain).text
    if result.form == "pointer":  # its argument, or null
        text = f"{text} ? {output.spell(result)}(a0) : {output.spell(result)}{{}}"
    return _in_lambda(output, arguments, result, [*lines, f"return {text};"])


def _in_lambda(
    output: CheckedOutput, arguments: list[Value], result: Type, lines: list[str]
) -> Value:
    """A helper would come before the functions that it may call."""
    parameters = ", ".join(f"{output.spell(each.type)} a{at}" for at, each in enumerate(arguments))
    function = f"[&]({parameters}) -> {output.spell(result)} {{ {' '.join(lines)} }}"
    return Value(f"({function}({', '.join(each.text for each in arguments)}))", result)


def _accesses(output: CheckedOutput, node: Node, arguments: list[Value]) -> Iterator[str]:
    """Expressions that allow what the call does through its arguments."""
    name = node.target.name

    def access(index: int, how: str, length: int = 1, aligned: int = 1, offset: str = "") -> str:
        size, alignment = layout_of(arguments[index].type.element)
        kind = f"check::access<{how}, {size * length}, {alignment * aligned}>"
        return f"{kind}(item, a{index}{offset}, {output.site(node)})"

    pointers = [index for index, each in enumerate(arguments) if each.type.form == "pointer"]
    if match := builtins.LOAD.fullmatch(name) or builtins.STORE.fullmatch(name):
        (length, step), index = builtins.length_and_step(match), len(arguments) - 1
        how, aligned = _READS if index == 1 else _WRITES, step if match["aligned"] else 1
        yield access(index, how, length, aligned, f" + a{index - 1} * {step}")
    elif match := atomics.ORDERED.fullmatch(name):
        yield access(0, _ORDERED_ACCESSES.get(match[1], _UPDATES))
        yield from (access(index, f"{_READS} | {_WRITES}") for index in pointers[1:])
    elif atomics.RELAXED.fullmatch(name) or node.target.is_defined:
        yield from (access(index, _UPDATES) for index in pointers)
    elif (match := images.BUILTINS.fullmatch(name)) and match["action"] == "write":
        image = arguments[0].type.name
        axes = DIMENSIONS[image] + ("array" in image)
        yield f"check::may_write<{axes}>(item, a0, a1, {output.site(node)})"
    elif not _ONLY_LOOK.fullmatch(name):  # such as sincos, which has a second result
        known = (index for index in pointers if arguments[index].type.element.form != "void")
        yield from (access(index, _WRITES) for index in known)


def _refuses_meeting(output: CheckedOutput, node: Node) -> str | None:
    """For a call that waits for others, a test that tells the search for races of it."""
    name, refusal = node.target.name, "!item.may_meet({}, {}, {})".format
    if _MEETS_GROUP.fullmatch(name):
        return refusal("item.races.group->whole", "true", output.site(node))
    if name == "sub_group_barrier":
        return refusal("*item.races.part", "true", output.site(node))
    if _MEETS_SUB_GROUP.fullmatch(name):
        return refusal("*item.races.part", "false", output.site(node))
    if collectives.AMONG_ACTIVE_LANES.fullmatch(name):
        return f"lanes == all_lanes && {refusal('*item.races.part', 'false', output.site(node))}"
    return None


def _fences(node: Node, arguments: list[Value]) -> Iterator[str]:
    """Statements that tell the search for races how the call orders memory."""
    name = node.target.name
    if name.endswith("barrier"):
        yield f"if (a0 & {builtins.GLOBAL_FENCE}) item.races.fence();"
    elif name in ("mem_fence", "write_mem_fence"):
        yield "item.races.fence();"
    elif name == "atomic_work_item_fence":
        yield "if (releases(a1)) item.races.fence();"
    elif (match := atomics.ORDERED.fullmatch(name)) and match[1] not in ("init", "load"):
        orders, _ = atomics.orders_and_scope(match[1], len(arguments))
        yield f"if (releases({orders[0]})) item.races.fence();"
