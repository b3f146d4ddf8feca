"""Calls of OpenCL C's built-in functions. clang has chosen the overload and converted for it."""

import re
from collections.abc import Callable
from functools import partial

from hetero._opencl_c.cpp import atomics, collectives, halves, images, lanewise, literals, operators
from hetero._opencl_c.cpp.output import Output, Value, for_each_lane
from hetero._opencl_c.cpp.printf import printf
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope
from hetero._opencl_c.tree import Node
from hetero._opencl_c.types import Type

_SPECIAL_NUMBERS = ("__builtin_huge_val", "__builtin_inf", "__builtin_nan")
GLOBAL_FENCE = 2

Rule = Callable[[Output, re.Match[str], list[Value], Type], Value]


def call(scope: Scope, node: Node, name: str, result: Type) -> Value:
    output, operands = scope.output, node.children[1:]
    if name == "printf":
        return printf(scope, operands)
    if name.startswith("__builtin_"):
        if name == "__builtin_expect":
            return scope.value(operands[0])
        if name.startswith(_SPECIAL_NUMBERS) and (value := literals.folded(output, node, result)):
            return value
        raise Unsupported(f"the compiler's built-in {name}")
    arguments = [scope.value(operand) for operand in operands]
    return scope.call(node, arguments, result, partial(_apply, output, name, result))


def _apply(output: Output, name: str, result: Type, arguments: list[Value]) -> Value:
    for pattern, rule in (*_RULES, *_LATER_RULES):
        if match := pattern.fullmatch(name):
            return rule(output, match, arguments, result)
    return lanewise.call(output, name, arguments, result)


def exists(name: str) -> bool:
    """Whether OpenCL C 1.2 has it. A program may well supply a later built-in itself."""
    is_ruled = any(pattern.fullmatch(name) for pattern, _ in _RULES)
    return is_ruled or (lanewise.exists(name) and name != "ctz")


def _work_item(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    if not arguments:
        return Value("((uint)item.work_dim())", result)
    query = match[1].removeprefix("enqueued_")
    beyond = int(query in ("global_size", "local_size", "num_groups"))
    body = f"return a0 < 3 ? item.{query}(a0) : {beyond};"
    return output.helper(result, arguments, body, with_item=True)


def _linear_id(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return Value(f"((ulong){match[1]}(item))", result)


def _barrier(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return output.helper(result, arguments, "item.barrier();", with_item=True)


def _meeting(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return atomics.barrier(output, arguments, result, "item.barrier();")


def _fence(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return output.helper(result, arguments, f"item.fence(a0 & {GLOBAL_FENCE});", with_item=True)


def _prefetch(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return output.helper(result, arguments, "")


def copy_strides(match: re.Match[str], arguments: list[Value]) -> str:
    """Those of the destination and of the source."""
    if not match[1]:
        return "1, 1"
    return "1, a3" if arguments[0].type.element.space == "local" else "a3, 1"


def _copy(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    body = f"copy_in_group(item, a0, a1, a2, {copy_strides(match, arguments)});\n    return 1;"
    return output.helper(result, arguments, body, with_item=True)


def _convert(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    mode = match["mode"] or ("rte" if result.is_float else "rtz")
    if halves.is_among(result):
        return halves.rounded(output, arguments[0], mode)
    arguments = [halves.widened(output, arguments[0])]
    settings = f"{output.spell(result.element)}, {int(bool(match['saturate']))}, {mode}"
    output.headers["conversions"] = None
    return output.lanewise(result, arguments, lambda lane: f"cl_convert<{settings}>({lane})")


def length_and_step(match: re.Match[str]) -> tuple[int, int]:
    """The elements that a vload or vstore moves, and those in one step of its offset."""
    length = int(match["length"] or 1)
    return length, 4 if length == 3 and match["aligned"] else length


def _load(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    length, step = length_and_step(match)
    loaded = f"a1[a0 * {step} + i]"
    if match["half"]:
        loaded = f"{lanewise.function(output, 'half_to_float', result)}({loaded}.bits)"
    lane = "result.s[i]" if result.is_vector else "result"
    loop = for_each_lane(length, f"{lane} = {loaded};")
    body = f"{output.spell(result)} result = {{}};\n    {loop}\n    return result;"
    return output.helper(result, arguments, body)


def _store(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    length, step = length_and_step(match)
    stored = "a0.s[i]" if length > 1 else "a0"
    if match["half"]:
        lane = Value(stored, arguments[0].type.element)
        stored = halves.rounded(output, lane, match["mode"] or "rte").text
    loop = for_each_lane(length, f"a2[a1 * {step} + i] = {stored};")
    return output.helper(result, arguments, loop)


def _geometric(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    if halves.is_among(result):
        floats = [halves.widened(output, argument) for argument in arguments]
        return halves.rounded(output, _geometric(output, match, floats, result.of("float")))
    kind = arguments[0].type
    texts = [argument.text for argument in arguments]
    if not kind.is_vector:
        texts = [f"vec<{kind.name}, 1>{{{{{text}}}}}" for text in texts]
    unwrap = ".s[0]" if match[0].endswith("normalize") and not kind.is_vector else ""
    return Value(f"{lanewise.function(output, match[0], kind)}({', '.join(texts)}){unwrap}", result)


def _space(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    output.require("generic_address_space", match[0])
    is_local, is_private = "hetero_is_local(item, a0)", "hetero_is_private(item, a0)"
    tests = {"local": is_local, "private": is_private, "global": f"!{is_local} && !{is_private}"}
    value = f"{tests[match[1]]} ? a0 : nullptr" if match[1] else f"{is_local} ? 1 : {GLOBAL_FENCE}"
    return output.helper(result, arguments, f"return {value};", with_item=True)


def _any_all(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    kind = arguments[0].type
    lanes = [f"a0.s[{lane}]" for lane in range(kind.length)] if kind.is_vector else ["a0"]
    combined = (" | " if match[0] == "any" else " & ").join(lanes)
    return output.helper(result, arguments, f"return ({combined}) < 0;")


def _select(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    other, chosen, mask = arguments
    return operators.select(output, mask, chosen, other, result)


def _shuffle(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    length, mask = arguments[0].type.length, f"a{len(arguments) - 1}.s[i]"
    picked = f"a0.s[{mask} & {length - 1}]"
    if match[0] == "shuffle2":
        picked = f"{mask} & {length} ? a1.s[{mask} & {length - 1}] : {picked}"
    loop = for_each_lane(result.length, f"result.s[i] = {picked};")
    body = f"{output.spell(result)} result;\n    {loop}\n    return result;"
    return output.helper(result, arguments, body)


_QUERIES = "work_dim|global_(?:id|size|offset)|local_(?:id|size)|group_id|num_groups"
_MODE = "(?:_(?P<mode>rt[ezpn]))?"
_SHAPE = r"(?P<aligned>a)?(?P<half>_half)?(?P<length>\d*)"
GROUP_COPY = re.compile("async_work_group_(strided_)?copy")
LOAD, STORE = re.compile(f"vload{_SHAPE}"), re.compile(f"vstore{_SHAPE}{_MODE}")
_RULES: list[tuple[re.Pattern[str], Rule]] = [
    (re.compile(f"get_({_QUERIES})"), _work_item),
    (re.compile("barrier|wait_group_events"), _barrier),
    (re.compile("(read_|write_)?mem_fence"), _fence),
    (re.compile("prefetch"), _prefetch),
    (GROUP_COPY, _copy),
    (re.compile(rf"convert_[a-z]+\d*(?P<saturate>_sat)?{_MODE}"), _convert),
    (LOAD, _load),
    (STORE, _store),
    (atomics.RELAXED, atomics.relaxed),
    (re.compile("dot|cross|(fast_)?(distance|length|normalize)"), _geometric),
    (re.compile("any|all"), _any_all),
    (re.compile("select"), _select),
    (re.compile("shuffle2?"), _shuffle),
    (images.BUILTINS, images.call),
]
_LATER_RULES: list[tuple[re.Pattern[str], Rule]] = [
    (re.compile("get_(enqueued_local_size)"), _work_item),
    (re.compile("get_((?:local|global)_linear_id)"), _linear_id),
    (re.compile("work_group_barrier"), _meeting),
    (re.compile("to_(global|local|private)|get_fence"), _space),
    (re.compile("atomic_work_item_fence"), atomics.fence),
    (atomics.ORDERED, atomics.ordered),
    (collectives.BUILTINS, collectives.call),
]
