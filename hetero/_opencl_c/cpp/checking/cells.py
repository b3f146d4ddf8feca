"""The checked way to reach memory. Only a variable that is named directly needs no check."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import initializers, literals, places
from hetero._opencl_c.cpp.names import layout_of
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.places import Place
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, decayed, holds_a_pointer, scalar

if TYPE_CHECKING:
    from hetero._opencl_c.cpp.checking.scope import CheckedScope


@dataclass(frozen=True)
class Cell(Place):
    """Its text is a checked pointer to it, and its type may be an array."""

    site: int = 0

    def lane(self, index: str) -> "Cell":
        text = f"(check::to_lane({self.text}) + {index})"
        return replace(self, text=text, type=self.type.element, lanes=None)


def find(scope: Scope, node: Node) -> Place | None:
    own, node = cast("CheckedScope", scope), without_parentheses(node)
    if node.kind == Kind.NAME and node.target.kind in (Kind.VARIABLE, Kind.PARAMETER):
        return _variable(own, node) if own.is_in_memory(node.target) else places.find(own, node)
    if node.kind == Kind.UNARY and node.operator == "*":
        pointer = own.value(node.children[0])
        if pointer.type.element.form == "void":
            raise Unsupported("dereferencing void *")
        return _cell(own, node, pointer.text, pointer.type.element)
    if node.kind == Kind.MEMBER:
        return places.with_packing(own, node, _field(own, node))
    if node.kind == Kind.SUBSCRIPT:
        return _element(own, node)
    if node.kind == Kind.COMPOUND_LITERAL and (literal := places.find(own, node)):
        kind = own.types.of(node)
        return _cell(own, node, _to_variable(own, f"&{literal.text}", "a literal", kind), kind)
    if internals.is_swizzle(node):
        return places.swizzled(_base(own, node.children[0]), node)
    return None


def _cell(scope: "CheckedScope", node: Node, text: str, kind: Type) -> Cell:
    is_volatile = scope.type_of(node).volatile
    return Cell(text, kind, is_volatile=is_volatile, site=scope.output.site(node))


def _to_variable(scope: "CheckedScope", address: str, name: str, kind: Type, size: str = "") -> str:
    named = scope.output.text(f"{layout_of(kind.without_arrays)[0]} {name}")
    flags = f"check::in_{kind.space}{' | check::is_read_only' * kind.const}"
    return f"check::to_variable({', '.join(filter(None, [address, str(named), flags, size]))})"


def to_string(scope: "CheckedScope", node: Node) -> str:
    data = literals.string_bytes(node)
    kind = replace(scalar("char"), space="constant", const=True)
    start = f"(schar *){literals.string_text(data)}"
    return _to_variable(scope, start, "a string", kind, str(len(data) + 1))


def _variable(scope: "CheckedScope", node: Node) -> Cell:
    declared, kind = node.target, scope.types.of(node.target)
    if declared.kind == Kind.PARAMETER:
        kind = decayed(kind)
    elif initializers.is_static(declared, kind):
        kind = scope.types.of(initializers.definition_of(declared))
    address = f"&{scope.lvalue_of(declared)}"
    return _cell(scope, node, _to_variable(scope, address, declared.name, kind), kind)


def _base(scope: "CheckedScope", node: Node) -> Place:
    """What stands before `.` or `->`. It need not be an lvalue."""
    kind = scope.type_of(node)
    if kind.form == "pointer":
        cell = _cell(scope, node, scope.value(node).text, kind.element)
        return replace(cell, is_volatile=kind.element.volatile)
    return find(scope, node) or Place(scope.value(node).text, kind)


def _in_memory(scope: "CheckedScope", node: Node, place: Place) -> Cell:
    if isinstance(place, Cell):
        return place
    if (inner := without_parentheses(node)).kind == Kind.NAME:
        return _variable(scope, inner)
    copy = scope.temporary(scope.output.stored(place.type))
    pointer = _to_variable(scope, f"&{copy}", "a value", replace(place.type, space="private"))
    return _cell(scope, node, f"({copy} = {place.text}, {pointer})", place.type)


def _field(scope: "CheckedScope", node: Node) -> Cell:
    base = _in_memory(scope, node.operands[0], _base(scope, node.operands[0]))
    scope.output.stored(base.type)
    path = places.field_path(base.type.record, node.target.identity) if base.type.record else []
    if not path:
        raise Unsupported("this member")
    kind, offset = path[-1].type, sum(each.offset for each in path)
    text = f"check::to_field<{scope.output.stored(kind)}>({base.text}, {offset})"
    return _cell(scope, node, text, kind)


def _element(scope: "CheckedScope", node: Node) -> Place:
    left, right = node.children
    if scope.type_of(left).is_vector:
        base, index = _base(scope, left), scope.value(right).text
        if base.lanes:
            return places.components(base, [index])
        return _in_memory(scope, left, base).lane(index)
    a, b = scope.value(left), scope.value(right)
    kind = (a if a.type.form == "pointer" else b).type.element
    return places.with_packing(scope, node, _cell(scope, node, f"({a.text} + {b.text})", kind))


def _how(place: Cell, *others: str) -> str:
    flags = [*["is_volatile"] * place.is_volatile, *["is_packed"] * place.is_packed, *others]
    return " | ".join(f"check::{flag}" for flag in flags) or "0"


def read(scope: Scope, place: Place) -> Value:
    if not isinstance(place, Cell):
        return places.read(scope, place)
    own, kind = cast("CheckedScope", scope), place.value_type
    if place.lanes:
        return _read_lanes(own, place, [lane or "0" for lane in place.lanes])
    if kind.form == "array":
        return Value(f"(({own.output.spell(decayed(kind))}){place.text})", decayed(kind))
    others = ["is_atomic"] * own.retries_atomically
    if kind.record and holds_a_pointer(kind):
        others.append("holds_pointers")
    load = f"check::load<{_how(place, *others)}>(item, {{}}, {place.site})".format
    if kind.form != "pointer":
        return Value(load(place.text), kind)
    setup, held = _pinned(own, place)
    loaded = own.unknown_pointer(f"(ulong){load(held.text)}", kind)
    return Value(f"({setup}, check::with_origin(item, {held.text}, {loaded}))", kind)


def _read_lanes(scope: "CheckedScope", place: Cell, lanes: list[str]) -> Value:
    """Only those that are named: other work-items may be writing the rest."""
    if len(lanes) == 1:
        return read(scope, place.lane(lanes[0]))
    setup, held = _pinned(scope, place)
    parts = ", ".join(read(scope, held.lane(lane)).text for lane in lanes)
    vector = scope.output.spell(place.value_type)
    return Value(f"({setup}, {vector}{{{{{parts}}}}})", place.value_type)


def write(scope: Scope, place: Place, value: Value) -> Value:
    if not isinstance(place, Cell) or place.lanes:
        return places.write(scope, place, value)
    # The value comes first, as it does in an assignment.
    copy = scope.temporary(scope.output.spell(place.type))
    store = "store_pointer" if place.type.form == "pointer" else "store"
    stored = f"check::{store}<{_how(place)}>(item, {place.text}, {copy}, {place.site})"
    return Value(f"({copy} = {value.text}, {stored}, {copy})", value.type)


def _pinned(scope: Scope, place: Cell) -> tuple[str, Cell]:
    pointer = scope.temporary(f"check::pointer<{scope.output.stored(place.type)}>")
    return f"{pointer} = {place.text}", replace(place, text=pointer)


def pinned(scope: Scope, node: Node, place: Place) -> tuple[list[str], Place]:
    if not isinstance(place, Cell):
        return places.pinned(scope, node, place)
    setup, held = _pinned(scope, place)
    return [setup], held


def address(scope: Scope, node: Node, pointer: Type) -> Value:
    own, inner = cast("CheckedScope", scope), without_parentheses(node)
    if inner.kind == Kind.UNARY and inner.operator == "*":
        text = own.value(inner.children[0]).text
    elif (place := find(own, node)) and not place.lanes:
        text = _in_memory(own, node, place).text
    else:
        raise Unsupported("taking this address")
    return Value(f"(({own.output.spell(pointer)}){text})", pointer)
