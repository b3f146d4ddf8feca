"""Atomic operations: those of OpenCL C 1.2, and C11's, which are the same between fences."""

import re

from hetero._opencl_c.cpp import lanewise
from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.types import Type

RELAXED = re.compile("atom(?:ic)?_(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)")
ORDERED = re.compile(
    "atomic_(?:fetch_)?((?<=fetch_)(?:add|sub|min|max|and|or|xor)|init|load|store|exchange"
    "|flag_clear|flag_test_and_set|compare_exchange)(?:_strong|_weak)?(?:_explicit)?"
)
_OPERANDS = {"load": 1, "flag_clear": 1, "flag_test_and_set": 1, "compare_exchange": 3}


def relaxed(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    operands = [f"a{index}" for index in range(1, len(arguments))]
    body = f"return {_update(output, match[1], arguments[0].type.element, operands)};"
    return output.helper(result, arguments, body)


def _update(output: Output, operation: str, held: Type, operands: list[str]) -> str:
    """Changes what a0 points to, and gives its old value."""
    addends = {"inc": "1", "dec": "-1", "sub": "(0 - (ulong)a1)"}
    if operation in addends:
        operation, operands = "add", [addends[operation]]
    name = f"atomic_{operation}"
    function = output.target.overrides.get(f"{name}({held.space})")
    values = ", ".join(f"({output.spell(held)}){operand}" for operand in operands)
    return f"{function or lanewise.function(output, name, held)}(a0, {values})"


def ordered(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    operation, held = match[1], arguments[0].type.element
    if operation == "init":
        return output.helper(result, arguments, "*a0 = a1;")
    orders, scope = orders_and_scope(operation, len(arguments))
    if held.space == "local":
        scope = "scope_work_group"
    acquires = " || ".join(f"acquires({order})" for order in orders)
    releases = f"{orders[0]} == order_seq_cst" if operation == "load" else f"releases({orders[0]})"
    lines = [f"if ({releases}) fence_within(item, {scope});", *_access(output, operation, held)]
    if result.form != "void":
        lines += [f"if ({acquires}) fence_within(item, {scope});", "return result;"]
    output.headers["orders"] = None
    return output.helper(result, arguments, "\n    ".join(lines), with_item=True)


def orders_and_scope(operation: str, argument_count: int) -> tuple[list[str], str]:
    given = [f"a{index}" for index in range(_OPERANDS.get(operation, 2), argument_count)]
    count = 2 if operation == "compare_exchange" else 1
    orders = given[:count] or ["order_seq_cst"]
    return orders, given[count] if len(given) > count else "scope_device"


def _access(output: Output, operation: str, held: Type) -> list[str]:
    match operation:
        case "load":
            return ["auto result = load_volatile(a0);"]
        case "store":
            return ["store_volatile(a0, a1);"]
        case "flag_clear":
            return ["store_volatile(a0, 0);"]
        case "flag_test_and_set":
            return [f"bool result = {_update(output, 'xchg', held, ['1'])};"]
        case "compare_exchange":
            bits = f"as<bits_of<{output.spell(held)}>>"
            return [
                f"auto found = {_update(output, 'cmpxchg', held, ['*a1', 'a2'])};",
                f"bool result = {bits}(found) == {bits}(*a1);",
                "if (!result) *a1 = found;",
            ]
    name = "xchg" if operation == "exchange" else operation
    return [f"auto result = {_update(output, name, held, ['a1'])};"]


def fence(output: Output, match: re.Match[str], arguments: list[Value], result: Type) -> Value:
    output.headers["orders"] = None
    body = "if (a1 != order_relaxed) fence_within(item, a2, a0);"
    return output.helper(result, arguments, body, with_item=True)


def barrier(output: Output, arguments: list[Value], result: Type, meet: str) -> Value:
    """A second argument can widen the scope within which a barrier orders memory."""
    if len(arguments) > 1:
        output.headers["orders"] = None
        wider = "if (is_past_the_group(a1)) fence_within(item, a1, a0);"
        meet = f"{wider}\n    {meet}\n    {wider}"
    return output.helper(result, arguments, meet, with_item=True)
