"""Conversions and operators on values, where OpenCL C and C++ disagree."""

from hetero._opencl_c.cpp import halves
from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.types import Type, scalar

_TESTS = ("<", ">", "<=", ">=", "==", "!=", "&&", "||")
_NAMES = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "==": "isequal",
    "!=": "isnotequal", "<": "isless", "<=": "islessequal", ">": "isgreater",
    ">=": "isgreaterequal",
}  # fmt: skip
"""By which a target overrides them for half."""
_BYTE_POINTER = Type("pointer", inner=scalar("char"))


def convert(output: Output, value: Value, to: Type) -> Value:
    source = value.type
    if source == to:
        return Value(value.text, to)
    cpp_type = output.spell(to)
    if to.form == "void":
        return Value(f"((void){value.text})", to)
    if to.is_vector and source.form == "scalar":
        return output.lanewise(to, [convert(output, value, to.element)], lambda lane: lane)
    if {source.form, to.form} & {"vector", "record"}:
        raise Unsupported("a cast of a vector or to a union (use convert_T or as_T)")
    if halves.is_among(to):
        return halves.rounded(output, value)
    if (source.form == "pointer") != (to.form == "pointer") and to.name != "bool":
        return Value(f"(({cpp_type})(ulong){value.text})", to)
    text = output.cast(halves.widened(output, value).text, to)
    return Value(f"truncated({text})" if source.is_float and to.is_signed else text, to)


def promoted(kind: Type) -> Type:
    return scalar("int") if kind.form == "scalar" and not kind.is_float and kind.bits < 32 else kind


def unary(output: Output, operator: str, operand: Value, result: Type) -> Value:
    if halves.is_among(result):
        is_same = operator == "+"
        return operand if is_same else halves.apply(output, "negate", [operand], result, str)
    operand = halves.widened(output, operand)
    negation = "-" if operator == "!" and result.is_vector else ""
    return output.lanewise(result, [operand], lambda lane: f"({negation}{operator}{lane})")


def binary(output: Output, operator: str, left: Value, right: Value, result: Type) -> Value:
    """The operands have had the usual conversions, except that a vector's may be a scalar."""
    negation = "-" if operator in _TESTS and result.is_vector else ""
    if halves.is_among(left.type, right.type):
        name, on_floats = _NAMES.get(operator, operator), f"({{}} {operator} {{}})".format
        return halves.apply(output, name, [left, right], result, on_floats, negation)
    if operator in _TESTS:
        return output.lanewise(
            result, [left, right], lambda a, b: f"{negation}({a} {operator} {b})"
        )
    if "pointer" in (left.type.form, right.type.form):
        a, b = (_steppable(output, operand).text for operand in (left, right))
        return Value(f"(({output.spell(result)})({a} {operator} {b}))", result)
    element = output.spell(result.element)

    def lane(a: str, b: str) -> str:
        if operator in ("<<", ">>"):
            return f"({a} {operator} ({b} & {result.bits - 1}))"
        if operator in ("/", "%") and not result.is_float:
            return f"{'quotient' if operator == '/' else 'modulo'}<{element}>({a}, {b})"
        if result.is_vector and not result.is_float and result.bits < 32:
            # C++ would promote these to int, where the product of two ushorts can overflow.
            return f"((uint){a} {operator} (uint){b})"
        return f"({a} {operator} {b})"

    if result.is_vector:
        return output.lanewise(result, [left, right], lane)
    return Value(lane(left.text, right.text), result)


def _steppable(output: Output, operand: Value) -> Value:
    is_void = operand.type.form == "pointer" and operand.type.element.form == "void"
    return convert(output, operand, _BYTE_POINTER) if is_void else operand


def multiply_add(
    output: Output, operands: list[Value], signs: tuple[str, str], result: Type
) -> Value:
    """The product of the first two operands plus the third, each with its sign."""
    if halves.is_among(result):
        a, b, c = operands
        a, c = (
            unary(output, sign or "+", x, x.type) for sign, x in zip(signs, (a, c), strict=True)
        )
        return halves.apply(output, "fma", [a, b, c], result, str)
    return output.lanewise(
        result, operands, lambda a, b, c: f"cl_mad({signs[0]}{a}, {b}, {signs[1]}{c})"
    )


def select(output: Output, mask: Value, chosen: Value, other: Value, result: Type) -> Value:
    """A vector's lanes choose by their top bit, and a scalar by being other than zero."""
    operands = [mask, chosen, other]
    if not result.is_vector:
        return output.helper(result, operands, "return a0 ? a1 : a2;")
    return output.lanewise(result, operands, lambda m, a, b: f"(top_bit({m}) ? {a} : {b})")
