"""Calls of OpenCL C's built-in functions. clang has chosen the overload and converted for it."""

import re
from collections.abc import Callable

from hetero._opencl_c.cpp import images, literals, operators
from hetero._opencl_c.cpp.output import Output, Value, for_each_lane, library_headers
from hetero._opencl_c.cpp.printf import printf
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope, require_arithmetic
from hetero._opencl_c.tree import Node
from hetero._opencl_c.types import Type

# C's functions of these names meet OpenCL C's error bounds and special cases.
_AS_IN_C = re.compile(
    "a?(sin|cos|tan)h?|atan2|ceil|copysign|erfc?|exp|exp2|expm1|fabs|fdim|floor|fma|fmod|hypot"
    "|ldexp|lgamma|log|log2|log10|log1p|logb|nextafter|pow|remainder|rint|round|sqrt|tgamma|trunc"
)
_SPECIAL_NUMBERS = ("__builtin_huge_val", "__builtin_inf", "__builtin_nan")
_GLOBAL_FENCE = 2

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
    for kind in (result, *(argument.type for argument in arguments)):
        require_arithmetic(kind)
    for pattern, rule in _RULES:
        if match := pattern.fullmatch(name):
            return rule(output, match, arguments, result)
    return _lanewise(output, name, arguments, result)


def exists(name: str) -> bool:
    exact = re.sub("^(half|native)_", "", name)
    patterns = [_AS_IN_C, *(pattern for pattern, _ in _RULES)]
    return exact in library_headers() or any(pattern.fullmatch(exact) for pattern in patterns)


def _function(output: Output, name: str, operand: Type) -> str:
    """The half_ and native_ functions may be less exact, but need not be."""
    exact = re.sub("^(half|native)_", "", name)
    found = output.library(name, operand) or output.library(exact, operand)
    if found is None and not _AS_IN_C.fullmatch(exact):
        raise Unsupported(f"the built-in function {name}")
    return found or f"::{exact}"


def _lanewise(output: Output, name: str, arguments: list[Value], result: Type) -> Value:
    if not arguments:
        raise Unsupported(f"the built-in function {name}")
    function = _function(output, name, arguments[0].type)
    is_test = name.startswith("is") or name == "signbit"
    sign = "-" if is_test and result.is_vector else ""
    return output.lanewise(
        result, arguments, lambda *lanes: f"{sign}{function}({', '.join(lanes)})"
    )


def _work_item(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    if not arguments:
        return Value("((uint)item.work_dim())", result)
    query = match[1]
    beyond = int(query in ("global_size", "local_size", "num_groups"))
    body = f"return a0 < 3 ? item.{query}(a0) : {beyond};"
    return output.helper(result, arguments, body, with_item=True)


def _barrier(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return output.helper(result, arguments, "item.barrier();", with_item=True)


def _fence(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return output.helper(result, arguments, f"item.fence(a0 & {_GLOBAL_FENCE});", with_item=True)


def _prefetch(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    return output.helper(result, arguments, "")


def _copy(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    strides = "1, 1"
    if match[1]:
        strides = "1, a3" if arguments[0].type.element.space == "local" else "a3, 1"
    body = f"copy_in_group(item, a0, a1, a2, {strides});\n    return 1;"
    return output.helper(result, arguments, body, with_item=True)


def _convert(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    mode = match["mode"] or ("rte" if result.is_float else "rtz")
    settings = f"{output.spell(result.element)}, {int(bool(match['saturate']))}, {mode}"
    output.headers["conversions"] = None
    return output.lanewise(result, arguments, lambda lane: f"cl_convert<{settings}>({lane})")


def _element(match: re.Match[str]) -> tuple[int, str]:
    """The length of a vload or vstore, and the index of lane i when a0 is the offset."""
    length = int(match["length"] or 1)
    return length, f" * {4 if length == 3 and match['aligned'] else length} + i"


def _load(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    length, index = _element(match)
    loaded = f"a1[a0{index}]"
    if match["half"]:
        loaded = f"{_function(output, 'half_to_float', result)}({loaded}.bits)"
    lane = "result.s[i]" if result.is_vector else "result"
    loop = for_each_lane(length, f"{lane} = {loaded};")
    body = f"{output.spell(result)} result = {{}};\n    {loop}\n    return result;"
    return output.helper(result, arguments, body)


def _store(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    length, index = _element(match)
    stored = "a0.s[i]" if length > 1 else "a0"
    if match["half"]:
        function = _function(output, f"to_half_{match['mode'] or 'rte'}", arguments[0].type)
        stored = f"half{{{function}({stored})}}"
    return output.helper(result, arguments, for_each_lane(length, f"a2[a1{index}] = {stored};"))


def _atomic(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    operation, cpp_type = match[1], output.spell(result)
    operands = [f"a{index}" for index in range(len(arguments))]
    addends = {"inc": "1", "dec": "-1", "sub": "(0 - (ulong)a1)"}
    if operation in addends:
        operation, operands = "add", ["a0", f"({cpp_type}){addends[operation]}"]
    name, space = f"atomic_{operation}", arguments[0].type.element.space
    function = output.target.overrides.get(f"{name}({space})") or _function(output, name, result)
    return output.helper(result, arguments, f"return {function}({', '.join(operands)});")


def _geometric(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    kind = arguments[0].type
    texts = [argument.text for argument in arguments]
    if not kind.is_vector:
        texts = [f"vec<{kind.name}, 1>{{{{{text}}}}}" for text in texts]
    unwrap = ".s[0]" if match[0].endswith("normalize") and not kind.is_vector else ""
    return Value(f"{_function(output, match[0], kind)}({', '.join(texts)}){unwrap}", result)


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
_RULES: list[tuple[re.Pattern[str], Rule]] = [
    (re.compile(f"get_({_QUERIES})"), _work_item),
    (re.compile("barrier|wait_group_events"), _barrier),
    (re.compile("(read_|write_)?mem_fence"), _fence),
    (re.compile("prefetch"), _prefetch),
    (re.compile("async_work_group_(strided_)?copy"), _copy),
    (re.compile(rf"convert_[a-z]+\d*(?P<saturate>_sat)?{_MODE}"), _convert),
    (re.compile(f"vload{_SHAPE}"), _load),
    (re.compile(f"vstore{_SHAPE}{_MODE}"), _store),
    (re.compile("atom(?:ic)?_(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)"), _atomic),
    (re.compile("dot|cross|(fast_)?(distance|length|normalize)"), _geometric),
    (re.compile("any|all"), _any_all),
    (re.compile("select"), _select),
    (re.compile("shuffle2?"), _shuffle),
    (images.BUILTINS, images.call),
]
