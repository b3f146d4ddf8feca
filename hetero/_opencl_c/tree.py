"""clang's syntax tree as Python objects."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

from hetero._opencl_c import libclang
from hetero._opencl_c.libclang import Cursor, Location, Place


class Kind(IntEnum):
    """Values of CXCursorKind."""

    STRUCT = 2
    UNION = 3
    ENUM = 5
    ENUM_CONSTANT = 7
    FUNCTION = 8
    VARIABLE = 9
    PARAMETER = 10
    TYPEDEF = 20
    TYPE_NAME = 43
    FIELD_DESIGNATOR = 47
    LABEL_NAME = 48
    UNEXPOSED_EXPRESSION = 100
    NAME = 101
    MEMBER = 102
    CALL = 103
    INTEGER = 106
    FLOAT = 107
    STRING = 109
    CHARACTER = 110
    PARENTHESES = 111
    UNARY = 112
    SUBSCRIPT = 113
    BINARY = 114
    COMPOUND_ASSIGNMENT = 115
    CONDITIONAL = 116
    CAST = 117
    COMPOUND_LITERAL = 118
    INITIALIZER_LIST = 119
    STATEMENT_EXPRESSION = 121
    BOOLEAN = 130
    SIZE_OF = 136
    UNEXPOSED_STATEMENT = 200
    LABEL = 201
    BLOCK = 202
    CASE = 203
    DEFAULT = 204
    IF = 205
    SWITCH = 206
    WHILE = 207
    DO = 208
    FOR = 209
    GOTO = 210
    CONTINUE = 212
    BREAK = 213
    RETURN = 214
    ASM = 215
    EMPTY = 230
    DECLARATIONS = 231
    FIRST_ATTRIBUTE = 400
    ALIGNED = 441
    INCLUDE = 503


_INTEGER_RESULT, _FLOAT_RESULT = 1, 2
_TERSE_OUTPUT = 17
# In the order of CXUnaryOperatorKind.
_UNARY_OPERATORS = (
    *("", "post++", "post--", "++", "--", "&", "*", "+", "-", "~", "!"),
    *("__real__", "__imag__", "__extension__"),
)


class Node:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.kind: int = cursor.kind

    @cached_property
    def children(self) -> list["Node"]:
        return [Node(child) for child in libclang.children(self.cursor)]

    @property
    def operands(self) -> list["Node"]:
        return [child for child in self.children if child.is_expression]

    @property
    def parameters(self) -> list["Node"]:
        return [child for child in self.children if child.kind == Kind.PARAMETER]

    @cached_property
    def initializer(self) -> "Node | None":
        found = Node(libclang.initializer(self.cursor))
        return found if found.is_expression else None

    @cached_property
    def operator(self) -> str:
        if self.kind == Kind.UNARY:
            return str(_UNARY_OPERATORS[libclang.unary_kind(self.cursor)])
        return str(libclang.binary_spelling(libclang.binary_kind(self.cursor)))

    @property
    def is_defined(self) -> bool:
        return bool(libclang.definition(self.cursor).kind == self.kind)

    @property
    def is_expression(self) -> bool:
        return Kind.UNEXPOSED_EXPRESSION <= self.kind < Kind.UNEXPOSED_STATEMENT

    @cached_property
    def name(self) -> str:
        return str(libclang.spelling(self.cursor))

    @cached_property
    def clang_type(self) -> libclang.Type:
        found: libclang.Type = libclang.cursor_type(self.cursor)
        return found

    @property
    def place(self) -> Place:
        return libclang.place(libclang.location(self.cursor))

    @cached_property
    def target(self) -> "Node":
        """The declaration that a name, member or call refers to."""
        return Node(libclang.referenced(self.cursor))

    @cached_property
    def identity(self) -> int:
        """The same number for every declaration of one thing."""
        return int(libclang.first_declaration(self.cursor).declaration or 0)

    @property
    def bounds(self) -> tuple[Location, Location]:
        span = libclang.extent(self.cursor)
        start = Location(span.sources, span.language, span.start)
        return start, Location(span.sources, span.language, span.end)

    @property
    def attributes(self) -> set[str]:
        """The attributes' names without underscores around them, `kernel` among them."""
        return {
            libclang.token_at(self.cursor.unit, libclang.location(child.cursor)).strip("_")
            for child in self.children
            if child.kind >= Kind.FIRST_ATTRIBUTE
        }

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in source order."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def constant(self) -> int | float | None:
        """The value, if clang can work it out. An unsigned long comes back as signed."""
        result = libclang.evaluate(self.cursor)
        if not result:
            return None
        value = None
        if libclang.result_kind(result) == _INTEGER_RESULT:
            value = libclang.result_integer(result)
        elif libclang.result_kind(result) == _FLOAT_RESULT:
            value = libclang.result_float(result)
        libclang.dispose_result(result)
        return value

    def printed(self, *, body: bool) -> str:
        """A declaration as clang prints it, with macros expanded and attributes evaluated."""
        policy = libclang.printing_policy(self.cursor)
        libclang.set_printing_property(policy, _TERSE_OUTPUT, not body)
        text: str = libclang.pretty_printed(self.cursor, policy)
        libclang.dispose_printing_policy(policy)
        return text
