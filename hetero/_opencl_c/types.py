"""OpenCL C's types, with typedefs resolved."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Literal

from hetero._opencl_c import libclang
from hetero._opencl_c.tree import Kind, Node

Form = Literal["void", "scalar", "vector", "pointer", "array", "record", "image", "other"]

SIZES = {
    "bool": 1,
    "char": 1,
    "uchar": 1,
    "short": 2,
    "ushort": 2,
    "int": 4,
    "uint": 4,
    "long": 8,
    "ulong": 8,
    "half": 2,
    "float": 4,
    "double": 8,
}
_SCALARS = {
    3: "bool",
    4: "uchar",
    5: "uchar",
    8: "ushort",
    9: "uint",
    10: "ulong",
    13: "char",
    14: "char",
    16: "short",
    17: "int",
    18: "long",
    21: "float",
    22: "double",
    31: "half",
}
_SPACES = {1: "global", 2: "local", 3: "constant", 5: "generic"}


class TypeKind(IntEnum):
    """Values of CXTypeKind."""

    VOID = 2
    POINTER = 101
    RECORD = 105
    ENUM = 106
    TYPEDEF = 107
    ARRAY = 112
    INCOMPLETE_ARRAY = 114
    ELABORATED = 119
    FIRST_IMAGE = 121
    SAMPLER = 157
    EVENT = 158
    VECTOR = 176
    ATOMIC = 177


@dataclass(frozen=True)
class Type:
    """`name` is a scalar's, a vector's element's, or the spelling of a type with no other form."""

    form: Form
    name: str = ""
    length: int = 1
    inner: "Type | None" = None
    record: "Record | None" = None
    space: str = field(default="private", compare=False)
    const: bool = field(default=False, compare=False)
    volatile: bool = field(default=False, compare=False)
    restrict: bool = field(default=False, compare=False)
    is_underaligned: bool = field(default=False, compare=False)
    is_atomic: bool = field(default=False, compare=False)
    access: str = ""
    """An image's qualifier, such as "read_only"."""

    @property
    def element(self) -> "Type":
        """What a pointer points to or an array or vector holds; a scalar is its own element."""
        return self.inner or scalar(self.name)

    @property
    def is_vector(self) -> bool:
        return self.form == "vector"

    @property
    def is_float(self) -> bool:
        return self.name in ("half", "float", "double")

    @property
    def is_signed(self) -> bool:
        return self.name in ("char", "short", "int", "long", "wide")

    @property
    def bits(self) -> int:
        """The width of a scalar, or of a vector's element."""
        return 128 if self.name.endswith("wide") else 8 * SIZES[self.name]

    @property
    def innermost(self) -> "Type":
        """The type without its pointers and arrays."""
        return self.inner.innermost if self.inner else self

    @property
    def without_arrays(self) -> "Type":
        """What an array of any number of dimensions holds. Any other type is itself."""
        return self.element.without_arrays if self.form == "array" else self

    def of(self, name: str) -> "Type":
        """A scalar or vector of this length with another element."""
        return Type(self.form, name, self.length)


SAMPLER = Type("other", "sampler_t")


def scalar(name: str) -> Type:
    return Type("scalar", name)


def vector(name: str, length: int) -> Type:
    return Type("vector" if length > 1 else "scalar", name, length)


@dataclass(frozen=True)
class Field:
    node: Node
    type: Type
    offset: int


class Record:
    """A struct or union. Its fields are read late, since they may point back to it."""

    def __init__(self, clang_type: libclang.Type, types: "Types") -> None:
        self._clang_type, self._types = clang_type, types
        self.node = Node(libclang.type_declaration(clang_type))
        self.is_union = self.node.kind == Kind.UNION
        self.is_anonymous_member = bool(libclang.is_anonymous_member(self.node.cursor))
        self.is_complete = bool(libclang.size_of(clang_type) >= 0)
        self.size: int = max(libclang.size_of(clang_type), 0)
        self.alignment: int = max(libclang.align_of(clang_type), 1)

    @cached_property
    def fields(self) -> list[Field]:
        nodes = [Node(cursor) for cursor in libclang.fields(self._clang_type)]
        return [
            Field(node, self._types.of(node), libclang.field_bit_offset(node.cursor) // 8)
            for node in nodes
        ]


class Types:
    """Converts the types of one parsed program."""

    def __init__(self) -> None:
        self._known: dict[int, Type] = {}
        self._records: dict[int, Record] = {}

    def of(self, node: Node) -> Type:
        return self.convert(node.clang_type)

    def parameters(self, function: Node) -> list[Type]:
        """Arrays are given as the pointers that they are, which `of` a parameter does not do."""
        return [decayed(self.of(parameter)) for parameter in function.parameters]

    def result(self, function: Node) -> Type:
        return self.convert(libclang.result_type(function.clang_type))

    def convert(self, clang_type: libclang.Type) -> Type:
        known = self._known.get(clang_type.identity)
        if known is None:
            known = self._known[clang_type.identity] = self._qualified(clang_type)
        return known

    def _qualified(self, clang_type: libclang.Type) -> Type:
        if not clang_type.kind:
            return Type("other", "no type")
        is_named, named = clang_type.kind in (TypeKind.TYPEDEF, TypeKind.ELABORATED), clang_type
        clang_type = libclang.canonical(clang_type)
        space = _SPACES.get(libclang.address_space(clang_type), "private")
        const = bool(libclang.is_const(clang_type)) or space == "constant"
        volatile = bool(libclang.is_volatile(clang_type))
        restrict = bool(libclang.is_restrict(clang_type))
        # libclang crashes if asked for the alignment of a compiler built-in's type.
        lowered = is_named and 0 < libclang.align_of(named) < libclang.align_of(clang_type)
        bare = replace(self._unqualified(clang_type), restrict=restrict, is_underaligned=lowered)
        return qualified(bare, space, const, volatile)

    def _unqualified(self, clang_type: libclang.Type) -> Type:
        match clang_type.kind:
            case kind if kind in _SCALARS:
                return scalar(_SCALARS[kind])
            case TypeKind.VOID:
                return Type("void")
            case TypeKind.EVENT:
                return Type("other", "event_t")
            case TypeKind.SAMPLER:
                return SAMPLER
            case kind if TypeKind.FIRST_IMAGE <= kind < TypeKind.SAMPLER:
                *_, access, name = written(clang_type).split()
                return Type("image", name, access=access.removeprefix("__"))
            case TypeKind.ENUM:
                declaration = libclang.type_declaration(clang_type)
                return self.convert(libclang.enum_integer_type(declaration))
            case TypeKind.ATOMIC:  # only built-ins can touch one
                return replace(self.convert(libclang.atomic_value(clang_type)), is_atomic=True)
            case TypeKind.POINTER:
                return Type("pointer", inner=self.convert(libclang.pointee(clang_type)))
            case TypeKind.ARRAY | TypeKind.INCOMPLETE_ARRAY:
                length = max(libclang.element_count(clang_type), 0)
                return Type("array", "", length, self.convert(libclang.element(clang_type)))
            case TypeKind.VECTOR:
                element = self.convert(libclang.element(clang_type))
                length = libclang.element_count(clang_type)
                if element.form == "scalar" and length in (2, 3, 4, 8, 16):
                    return vector(element.name, length)
            case TypeKind.RECORD:
                identity = Node(libclang.type_declaration(clang_type)).identity
                if identity not in self._records:
                    self._records[identity] = Record(clang_type, self)
                return Type("record", record=self._records[identity])
        return Type("other", written(clang_type))


def qualified(base: Type, space: str, const: bool, volatile: bool) -> Type:
    """An array's qualifiers are its elements' too."""
    if base.form == "array":
        base = replace(base, inner=qualified(base.element, space, const, volatile))
    return replace(base, space=space, const=const, volatile=volatile)


def decayed(original: Type) -> Type:
    return Type("pointer", inner=original.inner) if original.form == "array" else original


def holds_a_pointer(kind: Type) -> bool:
    held = kind.without_arrays
    if held.record:
        return any(holds_a_pointer(field.type) for field in held.record.fields)
    return held.form == "pointer"


def written(clang_type: libclang.Type) -> str:
    """A type's spelling, without the __private that clang adds to every variable."""
    spelling: str = libclang.type_spelling(clang_type)
    return spelling.replace("__private ", "").replace("__private", "").strip()
