"""Expressions. clang has made every conversion explicit, so C++'s own rules never apply."""

from collections.abc import Callable

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import builtins, initializers, literals, operators, places
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.description import is_builtin
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, scalar

_LITERALS = (Kind.INTEGER, Kind.FLOAT, Kind.CHARACTER, Kind.BOOLEAN, Kind.SIZE_OF)
_JUMPS = (Kind.RETURN, Kind.GOTO, Kind.BREAK, Kind.CONTINUE, Kind.LABEL, Kind.CASE, Kind.DEFAULT)


def translate(scope: Scope, node: Node) -> Value:
    kind = scope.type_of(node)
    is_enumerator = node.kind == Kind.NAME and node.target.kind == Kind.ENUM_CONSTANT
    if node.kind in _LITERALS or is_enumerator or internals.is_offset_of(node):
        scope.output.spell(kind)
        if value := literals.folded(scope.output, node, kind):
            return value
    if node.kind == Kind.COMPOUND_LITERAL and kind.is_vector:
        return initializers.vector_literal(scope, node.operands[-1], kind)
    if node.kind == Kind.CAST or internals.is_conversion(node):
        return _cast(scope, node, kind)
    if place := scope.memory.find(scope, node):
        return scope.memory.read(scope, place)
    if node.kind in _RULES:
        return _RULES[node.kind](scope, node, kind)
    if internals.is_reinterpretation(node):
        return Value(f"as<{scope.output.spell(kind)}>({scope.value(node.operands[-1]).text})", kind)
    if internals.is_function_name(node):
        return scope.value(node.children[0])
    raise Unsupported("this extension of C's expressions")


def _cast(scope: Scope, node: Node, kind: Type) -> Value:
    operand = node.operands[-1]
    value = operators.convert(scope.output, scope.value(operand), kind)
    is_id = operand.kind == Kind.CALL and operand.name == "get_global_id" and not kind.is_vector
    if is_id and (narrow := scope.output.override("narrow_id", kind)):
        return Value(f"(({scope.output.spell(kind)}){narrow}({value.text}))", kind)
    if internals.makes_true_negative(node):
        return operators.unary(scope.output, "-", value, kind)
    return value


def _string(scope: Scope, node: Node, kind: Type) -> Value:
    return Value(f"((schar *){literals.string_text(literals.string_bytes(node))})", kind)


def _unary(scope: Scope, node: Node, kind: Type) -> Value:
    operator, operand = node.operator, node.children[0]
    if operator == "&":
        return scope.memory.address(scope, operand, kind)
    if operator == "__extension__":
        return scope.value(operand)
    if operator in ("+", "-", "~", "!"):
        return operators.unary(scope.output, operator, scope.value(operand), kind)
    if not operator.endswith(("++", "--")):
        raise Unsupported(f"the operator {operator}")
    working = operators.promoted(kind)
    step = scalar("int") if kind.form == "pointer" else working.element
    one = literals.number(scope.output, 1, step)

    def stepped(old: Value) -> Value:
        old = operators.convert(scope.output, old, working)
        return operators.binary(scope.output, operator[-1], old, one, working)

    return _update(scope, operand, stepped, gives_old=operator.startswith("post"))


def _update(
    scope: Scope, target: Node, change: Callable[[Value], Value], gives_old: bool = False
) -> Value:
    setup, place = scope.memory.pinned(scope, target, _place(scope, target))
    old = scope.memory.read(scope, place)
    if gives_old:
        copy = scope.temporary(scope.output.spell(old.type))
        setup.append(f"{copy} = {old.text}")
        old = Value(copy, old.type)
    new = operators.convert(scope.output, change(old), old.type)
    steps = [*setup, scope.memory.write(scope, place, new).text, *([old.text] if gives_old else [])]
    return Value(f"({', '.join(steps)})", old.type)


def _place(scope: Scope, node: Node) -> places.Place:
    place = scope.memory.find(scope, node)
    if place is None:
        raise Unsupported("assigning to this expression", node)
    return place


def _operand(scope: Scope, node: Node) -> Value:
    """An operand of a vector operator, as the scalar that it was if clang broadcast it."""
    if internals.is_conversion(node) and not scope.type_of(node.children[0]).is_vector:
        kind = scope.type_of(node)
        if kind.is_vector:
            return operators.convert(scope.output, scope.value(node.children[0]), kind.element)
    return scope.value(node)


def _factors(scope: Scope, node: Node, kind: Type) -> list[Value] | None:
    """The factors of a product that can be fused with the sum around it."""
    node = without_parentheses(node)
    if scope.contracts and kind.is_float and node.kind == Kind.BINARY and node.operator == "*":
        return [_operand(scope, factor) for factor in node.children]
    return None


def _combine(scope: Scope, operator: str, left: Value, right: Node, kind: Type) -> Value:
    if operator in ("+", "-") and (factors := _factors(scope, right, kind)):
        signs = (operator.strip("+"), "")
        return operators.multiply_add(scope.output, [*factors, left], signs, kind)
    return operators.binary(scope.output, operator, left, _operand(scope, right), kind)


def _binary(scope: Scope, node: Node, kind: Type) -> Value:
    operator, (left, right) = node.operator, node.children
    if operator == "=":
        setup: list[str] = []
        place = _place(scope, left)
        if len(place.lanes or ()) > 1:
            setup, place = scope.memory.pinned(scope, left, place)
        stored = scope.memory.write(scope, place, scope.value(right))
        return Value(f"({', '.join([*setup, stored.text])})", kind) if setup else stored
    if operator == ",":
        return Value(f"({scope.value(left).text}, {scope.value(right).text})", kind)
    if operator in ("+", "-") and (factors := _factors(scope, left, kind)):
        operands = [*factors, _operand(scope, right)]
        return operators.multiply_add(scope.output, operands, ("", operator.strip("+")), kind)
    return _combine(scope, operator, _operand(scope, left), right, kind)


def _compound_assignment(scope: Scope, node: Node, kind: Type) -> Value:
    operator, (target, right) = node.operator.removesuffix("="), node.children
    # clang has converted the right side to the type in which the operation is done.
    keeps_type = operator in ("<<", ">>") or kind.form != "scalar"
    working = operators.promoted(kind) if keeps_type else scope.type_of(right)

    def combined(old: Value) -> Value:
        old = operators.convert(scope.output, old, working)
        return _combine(scope, operator, old, right, working)

    return _update(scope, target, combined)


def _conditional(scope: Scope, node: Node, kind: Type) -> Value:
    test, chosen, other = (scope.value(child) for child in node.children)
    if test.type.is_vector:
        return operators.select(scope.output, test, chosen, other, kind)
    chosen, other = (operators.convert(scope.output, value, kind) for value in (chosen, other))
    return Value(f"({test.text} ? {chosen.text} : {other.text})", kind)


def _call(scope: Scope, node: Node, kind: Type) -> Value:
    function, arguments = internals.without_conversions(node.children[0]), node.children[1:]
    if function.kind != Kind.NAME or function.target.kind != Kind.FUNCTION:
        raise Unsupported("a call through a pointer or block")
    callee = function.target
    if not callee.is_defined and is_builtin(callee):
        return builtins.call(scope, node, callee.name, kind)
    if builtins.exists(callee.name) and "overloadable" in callee.attributes:
        _require_exact_overload(scope, callee.name, arguments)

    def emit(values: list[Value]) -> Value:
        texts = [value.text for value in values]
        if callee.name.startswith(PREFIX) and (native := scope.output.override(callee.name, kind)):
            return Value(f"{native}({', '.join(texts)})", kind)  # for one of hetero's own headers
        scope.callees.append((callee, node))
        texts = ["item", *texts, *scope.extra_arguments(callee)]
        return Value(f"{scope.output.name(callee)}({', '.join(texts)})", kind)

    return scope.call(node, [scope.value(argument) for argument in arguments], kind, emit)


def _require_exact_overload(scope: Scope, name: str, arguments: list[Node]) -> None:
    """A program's overload hides the built-in from clang, which might have fitted better."""
    for argument in arguments:
        if scope.type_of(argument) != scope.type_of(internals.without_conversions(argument)):
            raise Unsupported(f"converting an argument for an overload of the built-in {name}")


def _statement_expression(scope: Scope, node: Node, kind: Type) -> Value:
    if any(part.kind in _JUMPS for part in node.walk()):
        raise Unsupported("a jump inside a statement expression")
    statements, last = list(node.children[0].children), None
    if kind.form != "void":
        last = statements.pop()
    lines = [line for statement in statements for line in scope.statement(statement)]
    if last:
        lines.append(f"return {scope.value(last).text};")
    body = "\n".join(lines)
    return Value(f"([&]() -> {scope.output.spell(kind)} {{\n{body}\n}}())", kind)


_RULES: dict[int, Callable[[Scope, Node, Type], Value]] = {
    Kind.STRING: _string,
    Kind.INITIALIZER_LIST: initializers.vector_literal,
    Kind.UNARY: _unary,
    Kind.BINARY: _binary,
    Kind.COMPOUND_ASSIGNMENT: _compound_assignment,
    Kind.CONDITIONAL: _conditional,
    Kind.CALL: _call,
    Kind.STATEMENT_EXPRESSION: _statement_expression,
}
