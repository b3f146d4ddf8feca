"""The built-ins of sub-groups, and the work-group functions that are built on them.

A sub-group has 32 lanes on every target. collectives.hpp has the algorithms.
"""

import math
import re

from hetero._opencl_c.cpp import atomics, lanewise, literals, operators
from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.types import Type, scalar

SUB_GROUP_SIZE = 32
SCRATCH_BYTES = 8 * SUB_GROUP_SIZE
"""The local memory that a kernel's work-group functions share."""

AMONG_ACTIVE_LANES = re.compile(
    r"sub_group_(shuffle(_xor|_up|_down)?|non_uniform_broadcast|broadcast_first|ballot)"
)
"""Those that a part of a sub-group may call. They read `lanes`: see `active_lanes.py`."""
BUILTINS = re.compile(r"get_\w*sub_group\w*|(sub|work)_group_\w+")

_FOLD = re.compile(r"(sub|work)_group_(reduce|scan_inclusive|scan_exclusive)_(add|min|max)")
_UINT = scalar("uint")
_OWN = "(1u << hetero_lane(item))"
_BELOW, _UP_TO = f"({_OWN} - 1)", f"({_OWN} * 2 - 1)"
_FIRST_ACTIVE = "CTZ(hetero_ballot(item, a1, true))"
_MASKS = {"eq": _OWN, "lt": _BELOW, "le": _UP_TO, "gt": f"~{_UP_TO}", "ge": f"~{_BELOW}"}
_VALUES = {
    "get_sub_group_size": "sub_group_size(item)",
    "get_max_sub_group_size": "lane_count",
    "get_num_sub_groups": "sub_group_count(item)",
    "get_enqueued_num_sub_groups": "sub_group_count(item)",
    "get_sub_group_id": "sub_group_id(item)",
    "get_sub_group_local_id": "hetero_lane(item)",
    **{f"get_sub_group_{name}_mask": f"{{{{{mask}}}}}" for name, mask in _MASKS.items()},
    "sub_group_all": "!hetero_ballot(item, all_lanes, !a0)",
    "sub_group_any": "!!hetero_ballot(item, all_lanes, a0)",
    "sub_group_broadcast": "shuffled<from_lane>(item, all_lanes, a0, a1)",
    "sub_group_inverse_ballot": "a0.s[0] >> hetero_lane(item) & 1",
    "sub_group_ballot_bit_extract": "a0.s[a1 / 32 % 4] >> a1 % 32 & 1",
    "sub_group_ballot_bit_count": "POPCOUNT(a0.s[0])",
    "sub_group_ballot_inclusive_scan": f"POPCOUNT(a0.s[0] & {_UP_TO})",
    "sub_group_ballot_exclusive_scan": f"POPCOUNT(a0.s[0] & {_BELOW})",
    "sub_group_ballot_find_lsb": "CTZ(a0.s[0])",
    "sub_group_ballot_find_msb": "31 - CLZ(a0.s[0])",
    "work_group_all": "!work_group_any(item, !a0)",
    "work_group_any": "work_group_any(item, a0)",
    # The last operand of these is `lanes`.
    "sub_group_ballot": "{{hetero_ballot(item, a1, a0)}}",
    "sub_group_broadcast_first": f"shuffled<from_lane>(item, a1, a0, {_FIRST_ACTIVE})",
    "sub_group_non_uniform_broadcast": "shuffled<from_lane>(item, a2, a0, a1)",
    "sub_group_shuffle": "shuffled<from_lane>(item, a2, a0, a1)",
    "sub_group_shuffle_xor": "shuffled<by_xor>(item, a2, a0, a1)",
    "sub_group_shuffle_up": "shuffled<upwards>(item, a2, a0, a1)",
    "sub_group_shuffle_down": "shuffled<downwards>(item, a2, a0, a1)",
}


def call(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    name = match[0]
    output.require("sub_group", name)
    output.headers["collectives"] = None
    if name == "sub_group_barrier":
        return atomics.barrier(output, arguments, result, "hetero_sub_group_barrier(item);")
    if name == "work_group_broadcast":
        ids = ", ".join(f"a{index}" for index in range(1, len(arguments)))
        value = f"work_group_broadcast(item, a0, {ids})"
    elif fold := _FOLD.fullmatch(name):
        value = _fold(output, fold, result)
    elif name in _VALUES:
        value = re.sub(
            "POPCOUNT|C[LT]Z",
            lambda found: lanewise.function(output, found[0].lower(), _UINT),
            _VALUES[name],
        )
    else:
        return lanewise.call(output, name, arguments, result)
    if AMONG_ACTIVE_LANES.fullmatch(name):
        arguments = [*arguments, Value("lanes", _UINT)]
    return output.helper(result, arguments, f"return {value};", with_item=True)


def _fold(output: Output, match: re.Match[str], kind: Type) -> str:
    level, shape, operation = match.groups()
    operands, cpp_type = [Value("a", kind), Value("b", kind)], output.spell(kind)
    if operation == "add":
        combined = operators.binary(output, "+", operands[0], operands[1], kind)
    else:
        combined = lanewise.call(output, "f" * kind.is_float + operation, operands, kind)
    function = f"[]({cpp_type} a, {cpp_type} b) -> {cpp_type} {{ return {combined.text}; }}"
    identity = literals.number(output, _identity(operation, kind), kind).text
    fold = output.override(match[0], kind) or f"{level}_group_fold<{shape}, {cpp_type}>"
    return f"{fold}(item, a0, {identity}, {function})"


def _identity(operation: str, kind: Type) -> float:
    if kind.is_float:
        return {"add": 0.0, "min": math.inf, "max": -math.inf}[operation]
    lowest = -(1 << (kind.bits - 1)) if kind.is_signed else 0
    return {"add": 0, "min": lowest + (1 << kind.bits) - 1, "max": lowest}[operation]
