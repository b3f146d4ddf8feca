"""Expressions that name memory: variables, fields, elements and a vector's components."""

from dataclasses import dataclass, replace
from typing import Protocol

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import initializers
from hetero._opencl_c.cpp.names import is_packed
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.rewriting.flow import assigns
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Field, Record, Type, vector

_LETTERS = dict(zip("xyzwrgba", (0, 1, 2, 3, 0, 1, 2, 3), strict=True))
_EFFECTS = (Kind.CALL, Kind.COMPOUND_LITERAL, Kind.STATEMENT_EXPRESSION)


@dataclass(frozen=True)
class Place:
    """An lvalue, or with `lanes` some components of a vector, each given by its index's text."""

    text: str
    type: Type
    lanes: tuple[str, ...] | None = None
    is_volatile: bool = False
    is_packed: bool = False
    """Whether it is in a packed struct, so that a pointer to it might be misaligned."""

    @property
    def value_type(self) -> Type:
        return vector(self.type.name, len(self.lanes)) if self.lanes else self.type

    def lane(self, index: str) -> "Place":
        return Place(f"{self.text}.s[{index}]", self.type.element, is_volatile=self.is_volatile)


class Memory(Protocol):
    """How expressions reach memory. This module is one way, and `checking.cells` the other."""

    def find(self, scope: Scope, node: Node) -> Place | None: ...
    def read(self, scope: Scope, place: Place) -> Value: ...
    def write(self, scope: Scope, place: Place, value: Value) -> Value: ...
    def pinned(self, scope: Scope, node: Node, place: Place) -> tuple[list[str], Place]: ...
    def address(self, scope: Scope, node: Node, pointer: Type) -> Value: ...


def find(scope: Scope, node: Node) -> Place | None:
    """The place that an expression names, if it is of a kind that can name one."""
    node = without_parentheses(node)
    if node.kind == Kind.NAME and node.target.kind in (Kind.VARIABLE, Kind.PARAMETER):
        return _whole(scope, node, initializers.variable(scope, node.target))
    if node.kind == Kind.UNARY and node.operator == "*":
        pointer = scope.value(node.children[0])
        if pointer.type.element.form == "void":
            raise Unsupported("dereferencing void *")
        return _whole(scope, node, f"(*{pointer.text})")
    if node.kind == Kind.MEMBER:
        base = _base(scope, node.operands[0])
        path = field_path(base.type.record, node.target.identity) if base.type.record else []
        scope.output.spell(base.type)
        names = [scope.output.name(each.node) for each in path]
        field = _whole(scope, node, ".".join([base.text, *names]))
        return with_packing(scope, node, field)
    if node.kind == Kind.SUBSCRIPT:
        left, right = node.children
        if scope.type_of(left).is_vector:
            return components(_base(scope, left), [scope.value(right).text])
        element = _whole(scope, node, f"{scope.value(left).text}[{scope.value(right).text}]")
        return with_packing(scope, node, element)
    if node.kind == Kind.COMPOUND_LITERAL:
        kind = scope.types.of(node)
        boxed = f"box<{scope.output.stored(kind)}>"
        name, contents = scope.temporary(boxed), initializers.braces(scope, node.operands[-1], kind)
        return _whole(scope, node, f"({name} = {boxed}{{{contents}}}).value")
    if internals.is_swizzle(node):
        return swizzled(_base(scope, node.children[0]), node)
    return None


def swizzled(base: Place, node: Node) -> Place:
    return components(base, _swizzle_lanes(internals.accessor(node), base.value_type.length))


def _whole(scope: Scope, node: Node, text: str) -> Place:
    # An array is not itself accessed: the pointer that it becomes is not volatile.
    kind = scope.type_of(node)
    scope.output.spell(kind)
    return Place(text, kind, is_volatile=kind.volatile)


def with_packing(scope: Scope, node: Node, place: Place) -> Place:
    """Follows a field or element outwards, through all the structs and arrays that hold it."""
    while node.kind in (Kind.MEMBER, Kind.SUBSCRIPT):
        holder = internals.without_conversions(node.operands[0])
        kind = scope.types.of(holder)
        if node.kind == Kind.MEMBER and (record := kind.innermost.record):
            anonymous = field_path(record, node.target.identity)[:-1]
            records = [record, *(field.type.record for field in anonymous)]
            if any(map(is_packed, filter(None, records))):
                if place.is_volatile:
                    raise Unsupported("a volatile field of a packed struct")
                return replace(place, is_packed=True)
        if kind.form == "pointer":
            break
        node = holder
    return place


def _base(scope: Scope, node: Node) -> Place:
    """What stands before `.` or `->`. It need not be an lvalue."""
    kind = scope.type_of(node)
    if kind.form == "pointer":
        target = kind.element
        return Place(f"(*{scope.value(node).text})", target, is_volatile=target.volatile)
    return find(scope, node) or Place(scope.value(node).text, kind)


def field_path(record: Record, identity: int) -> list[Field]:
    """The fields that lead to one, through any anonymous structs and unions."""
    for field in record.fields:
        if field.node.identity == identity:
            return [field]
    for field in record.fields:
        inner = field.type.record
        if inner and inner.is_anonymous_member and (path := field_path(inner, identity)):
            return [field, *path]
    return []


def _swizzle_lanes(accessor: str, length: int) -> list[str]:
    padded = length + length % 2
    halves = {
        "lo": range(padded // 2),
        "hi": range(padded // 2, padded),
        "even": range(0, padded, 2),
        "odd": range(1, padded, 2),
    }
    if accessor in halves:
        return [str(lane) for lane in halves[accessor]]
    if accessor[0] in "sS":
        return [str(int(digit, 16)) for digit in accessor[1:]]
    return [str(_LETTERS[letter]) for letter in accessor]


def components(base: Place, lanes: list[str]) -> Place:
    if base.lanes:
        if not all(lane.isdigit() for lane in lanes):
            raise Unsupported("a variable index into a swizzle")
        # .hi and .odd of three components reach an undefined fourth.
        lanes = [(*base.lanes, "")[int(lane)] for lane in lanes]
    return replace(base, lanes=tuple(lanes))


def read(scope: Scope, place: Place) -> Value:
    kind = place.value_type
    if place.lanes and len(place.lanes) == 1:
        return read(scope, place.lane(place.lanes[0] or "0"))
    whole = f"load_volatile(&{place.text})" if place.is_volatile else place.text
    if not place.lanes:
        return Value(whole, kind)
    picked = ", ".join(f"a0.s[{lane or 0}]" for lane in place.lanes)
    return scope.output.helper(kind, [Value(whole, place.type)], f"return {{{{{picked}}}}};")


def write(scope: Scope, place: Place, value: Value) -> Value:
    """Stores a value of the place's type. A swizzle's place must have been through `pinned`."""
    if not place.lanes:
        if place.is_volatile:
            cpp_type = scope.output.spell(place.type)
            return Value(f"store_volatile<{cpp_type}>(&{place.text}, {value.text})", value.type)
        return Value(f"({place.text} = {value.text})", value.type)
    store = scope.memory.write
    if len(place.lanes) == 1:
        return store(scope, place.lane(place.lanes[0]), value) if place.lanes[0] else value
    # Only the named lanes are stored: other work-items may be writing the rest.
    copy = scope.temporary(scope.output.spell(value.type))
    stores = [
        store(scope, place.lane(lane), Value(f"{copy}.s[{index}]", place.type.element)).text
        for index, lane in enumerate(place.lanes)
        if lane
    ]
    return Value(f"({copy} = {value.text}, {', '.join(stores)}, {copy})", value.type)


def pinned(scope: Scope, node: Node, place: Place) -> tuple[list[str], Place]:
    """Expressions to evaluate first, after which the place's text can be repeated."""
    if not has_effects(node) and not _may_move(place):
        return [], place
    cpp_type = scope.output.spell(place.type)
    held = f"unaligned<{cpp_type}>" if place.is_packed else cpp_type
    pointer = scope.temporary(f"{held} *")
    setup, lanes = [f"{pointer} = ({held} *)&{place.text}"], place.lanes
    if lanes and len(lanes) == 1 and lanes[0] and not lanes[0].isdigit():
        index = scope.temporary("ulong")
        setup.append(f"{index} = {lanes[0]}")
        lanes = (index,)
    text = f"{pointer}->value" if place.is_packed else f"(*{pointer})"
    return setup, replace(place, text=text, lanes=lanes)


def _may_move(place: Place) -> bool:
    """In `a[a[0].x].xy = v`, storing the first lane would change where the second goes."""
    reads_volatile = "load_volatile" in " ".join([place.text, *(place.lanes or ())])
    return reads_volatile or (len(place.lanes or ()) > 1 and "[" in place.text)


def has_effects(node: Node) -> bool:
    return any(each.kind in _EFFECTS or assigns(each) for each in node.walk())


def address(scope: Scope, node: Node, pointer: Type) -> Value:
    inner = without_parentheses(node)
    if inner.kind == Kind.UNARY and inner.operator == "*":
        text = scope.value(inner.children[0]).text
    elif (place := find(scope, node)) and not place.lanes:
        text = f"&{place.text}"
    else:
        raise Unsupported("taking this address")
    return Value(f"(({scope.output.spell(pointer)}){text})", pointer)
