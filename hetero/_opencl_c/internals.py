"""The few facts about the syntax tree that libclang's interface leaves out.

It reports an implicit conversion, a swizzle and as_T alike as "unexposed", and does not say which
clauses a `for` has. Inside a macro the source text cannot tell either, so they are read from
clang's nodes. Their layout is fixed within one release, which is checked, and pyproject.toml pins.
"""

import ctypes
import re

from hetero._base.errors import FeatureNotSupportedError
from hetero._opencl_c import libclang
from hetero._opencl_c.tree import Kind, Node

_RELEASE = "18.1"

# Values of clang::Stmt::StmtClass, which is a node's first byte.
_PREDEFINED_NAME, _OFFSET_OF, _VECTOR_ELEMENT, _DESIGNATED = 19, 26, 63, 66
_IMPLICIT_CAST, _AS_TYPE, _ATTRIBUTED = 77, 119, 127

_CAST_KIND_SHIFT, _CAST_KIND_MASK, _BOOLEAN_TO_SIGNED = 18, 0x7F, 38
_ACCESSOR_LOCATION = 32  # in ExtVectorElementExpr
_FOR_CLAUSES = (8, 24, 32)  # in ForStmt: start, test and step
_DESIGNATOR_COUNT = 20  # in DesignatedInitExpr, after one bit
_ALIGNMENT_BITS, _HAS_ALIGNMENT = 48, 52  # in AlignedAttr
_LARGEST_ALIGNMENT = 128  # what `aligned` alone asks for: that of double16


def require_known_layout() -> None:
    found = libclang.version()
    if not re.search(rf"\b{re.escape(_RELEASE)}\.", found) or ctypes.sizeof(ctypes.c_void_p) != 8:
        raise FeatureNotSupportedError(
            f"translating OpenCL C needs a 64-bit libclang {_RELEASE}, not {found}"
        )


def _class_of(node: Node) -> int | None:
    if node.kind not in (Kind.UNEXPOSED_EXPRESSION, Kind.UNEXPOSED_STATEMENT):
        return None
    return ctypes.c_uint8.from_address(node.cursor.statement).value


def is_conversion(node: Node) -> bool:
    return _class_of(node) == _IMPLICIT_CAST


def is_swizzle(node: Node) -> bool:
    return _class_of(node) == _VECTOR_ELEMENT


def is_reinterpretation(node: Node) -> bool:
    return _class_of(node) == _AS_TYPE


def is_designated(node: Node) -> bool:
    return _class_of(node) == _DESIGNATED


def is_offset_of(node: Node) -> bool:
    return _class_of(node) == _OFFSET_OF


def is_function_name(node: Node) -> bool:
    """Whether this is __func__, whose child is the string."""
    return _class_of(node) == _PREDEFINED_NAME


def is_attributed(node: Node) -> bool:
    """Whether this is a statement under a pragma or attribute."""
    return _class_of(node) == _ATTRIBUTED


def without_conversions(node: Node) -> Node:
    while node.kind == Kind.PARENTHESES or is_conversion(node):
        node = node.children[0]
    return node


def makes_true_negative(node: Node) -> bool:
    """Whether this converts a bool on its way into every lane of a vector, as `(int4)true`."""
    if not is_conversion(node):
        return False
    bits = ctypes.c_uint32.from_address(node.cursor.statement).value
    return bits >> _CAST_KIND_SHIFT & _CAST_KIND_MASK == _BOOLEAN_TO_SIGNED


def accessor(swizzle: Node) -> str:
    """What follows the dot, such as "xy" or "hi"."""
    start = swizzle.bounds[0]
    raw = ctypes.c_uint32.from_address(swizzle.cursor.statement + _ACCESSOR_LOCATION).value
    return libclang.token_at(
        swizzle.cursor.unit, libclang.Location(start.sources, start.language, raw)
    )


def designates_range(item: Node) -> bool:
    """Tells `[1 ... 3] = x` from `[1][3] = x`, which has the same children."""
    count = ctypes.c_uint16.from_address(item.cursor.statement + _DESIGNATOR_COUNT).value >> 1
    return count != len(item.children) - 1


def for_parts(loop: Node) -> tuple[Node | None, Node | None, Node | None, Node]:
    present = iter(loop.children)
    start, test, step = (
        next(present) if ctypes.c_void_p.from_address(loop.cursor.statement + at).value else None
        for at in _FOR_CLAUSES
    )
    return start, test, step, next(present)


def requested_alignment(declaration: Node) -> int:
    """What a variable's `aligned` attributes ask for, in bytes."""
    wanted = [1]
    for child in declaration.children:
        if child.kind == Kind.ALIGNED:
            address = child.cursor.statement
            is_given = ctypes.c_bool.from_address(address + _HAS_ALIGNMENT).value
            bits = ctypes.c_uint32.from_address(address + _ALIGNMENT_BITS).value
            wanted.append(bits // 8 if is_given else _LARGEST_ALIGNMENT)
    return max(wanted)
