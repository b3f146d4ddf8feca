"""The state of translating one function, shared by the modules that each handle a part of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from hetero._opencl_c.cpp import halves
from hetero._opencl_c.cpp.output import Output, Value
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type, Types, decayed, scalar

if TYPE_CHECKING:
    from hetero._opencl_c.cpp.places import Memory

# OpenCL C reserves long long, and clang gives it 128 bits. Programs reach it by writing 1ULL, so
# expressions may have it. Whoever stores one most likely meant 64 bits, and is refused.
_WIDE = {"long long": "wide", "unsigned long long": "uwide"}

Emit = Callable[[list[Value]], Value]
"""Writes a call, given its arguments."""


@dataclass
class Scope(ABC):
    memory: ClassVar["Memory"]
    output: Output
    types: Types
    contracts: bool
    """Whether `a * b + c` may be rounded once."""
    hoisted: list[str] = field(default_factory=list)
    """Declarations for the top of the function."""
    callees: list[tuple[Node, Node]] = field(default_factory=list)
    """Each function that is called, with the call."""

    @abstractmethod
    def value(self, node: Node) -> Value:
        """An expression's value."""

    @abstractmethod
    def statement(self, node: Node) -> list[str]:
        """A statement's lines."""

    def test(self, node: Node) -> str:
        """An expression as a condition."""
        return halves.widened(self.output, self.value(node)).text

    def as_stored(self, value: Value) -> str:
        """A value as part of an initialiser."""
        return value.text

    def call(self, node: Node, arguments: list[Value], result: Type, emit: Emit) -> Value:
        """Any call but one of printf."""
        return emit(arguments)

    def extra_arguments(self, callee: Node) -> list[str]:
        """What a call of one of the program's functions ends with."""
        return []

    def type_of(self, node: Node) -> Type:
        """An expression's type, with an array as a pointer.

        libclang cannot be asked which it is: it reports a parameter `int a[]` as an array, and
        `a + 1` too.
        """
        kind = decayed(self.types.of(node))
        if kind.name in _WIDE and _is_computed(node):
            return scalar(_WIDE[kind.name])
        return kind

    def name_of(self, declaration: Node) -> str:
        """A variable that is not static, as an lvalue."""
        return self.output.name(declaration)

    def temporary(self, cpp_type: str) -> str:
        """A variable that lives as long as the call, which is enough since nothing recurses."""
        name = f"t{len(self.hoisted)}"
        self.hoisted.append(f"{cpp_type} {name};")
        return name


def _is_computed(node: Node) -> bool:
    if node.kind == Kind.UNARY:
        return node.operator != "*"
    return node.kind not in (Kind.NAME, Kind.PARAMETER, Kind.MEMBER, Kind.SUBSCRIPT, Kind.CALL)


def without_parentheses(node: Node) -> Node:
    while node.kind == Kind.PARENTHESES:
        node = node.children[0]
    return node
