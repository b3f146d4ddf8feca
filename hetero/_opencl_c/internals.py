"""The few facts about the syntax tree that libclang's interface leaves out.

It reports an implicit conversion, a swizzle and as_T alike as "unexposed", and does not say which
clauses a `for` has. Inside a macro the source text cannot tell either, so they are read from
clang's nodes. Their layout is fixed within the release that pyproject.toml pins, and is checked
against a known program before the first read.
"""

import sys
from collections.abc import Iterator
from ctypes import c_uint8, c_uint16, c_uint32, c_void_p
from functools import cache
from typing import Any

from hetero._base.errors import FeatureNotSupportedError
from hetero._contract.source import Source
from hetero._opencl_c import libclang
from hetero._opencl_c.parse import Unit
from hetero._opencl_c.tree import Kind, Node

# Values of clang::Stmt::StmtClass, which is a node's first byte.
_PREDEFINED_NAME, _OFFSET_OF, _VECTOR_ELEMENT, _DESIGNATED = 19, 26, 63, 66
_IMPLICIT_CAST, _AS_TYPE, _ATTRIBUTED = 77, 119, 127

_CAST_KIND_SHIFT, _CAST_KIND_MASK, _BOOLEAN_TO_SIGNED = 18, 0x7F, 38
_ACCESSOR_LOCATION = 32  # in ExtVectorElementExpr
_FOR_CLAUSES = (8, 24, 32)  # in ForStmt: start, test and step
_DESIGNATOR_COUNT = 20  # in DesignatedInitExpr, after one bit
# In AlignedAttr. Microsoft's compiler does not put a class's fields in its base's padding.
_ALIGNMENT_BITS, _HAS_ALIGNMENT = (56, 60) if sys.platform == "win32" else (48, 52)
_LARGEST_ALIGNMENT = 128  # what `aligned` alone asks for: that of double16
_LARGEST_NODE = 64

# Each function's last statement shows one fact.
_KNOWN_PROGRAM = """
void conversion(int i) { (void)i; }
void swizzle(int4 v) { v   .xy; }
void reinterpretation(void) { as_int(1.0f); }
void offset_of(void) { __builtin_offsetof(struct { int a, b; }, b); }
void function_name(void) { __func__; }
void attributed(void) { _Pragma("unroll") for (;;); }
void negative(void) { (int4)true; }
void loop(int i) { for (i++; i--; ++i); }
void designators(void) { int a[3][3][3] = {[0] = {1}, [1][2][1] = 2, [2][0 ... 1] = {3}}; }
void alignment(void) {
    int a __attribute__((aligned(32))), b __attribute__((aligned(512))), c __attribute__((aligned));
}
"""


def _peek(node: Node, offset: int, kind: Any) -> int:
    """-1, which no fact has, for a place that cannot be inside the node."""
    if not node.cursor.statement or not 0 <= offset < _LARGEST_NODE:
        return -1
    return int(kind.from_address(node.cursor.statement + offset).value or 0)


def _known_facts() -> Iterator[tuple[str, object, object]]:
    """(fact, as read, as expected). What is read is only compared, never followed."""
    unit = Unit(Source(_KNOWN_PROGRAM), {}, {})
    last = {node.name: node.children[-1].children[-1] for node in unit.functions.values()}
    conversion, loop = last["conversion"].children[0], last["loop"]
    swizzle, function_name = last["swizzle"].children[0], last["function_name"].children[0]
    items = last["designators"].children[0].operands[-1].children
    for name, node, expected in (
        ("an implicit conversion", conversion, _IMPLICIT_CAST),
        ("a swizzle", swizzle, _VECTOR_ELEMENT),
        ("as_T", last["reinterpretation"], _AS_TYPE),
        ("offsetof", last["offset_of"], _OFFSET_OF),
        ("__func__", function_name, _PREDEFINED_NAME),
        ("an attributed statement", last["attributed"], _ATTRIBUTED),
        ("a designated initialiser", items[0], _DESIGNATED),
    ):
        yield f"the class of {name}", _peek(node, 0, c_uint8), expected
    casts = (conversion, last["negative"].operands[0])
    negations = [_is_negation(_peek(cast, 0, c_uint32)) for cast in casts]
    yield "a conversion's kind", negations, [False, True]
    accessor_at = swizzle.bounds[0].raw + len("v   .")
    yield "a swizzle's place", _peek(swizzle, _ACCESSOR_LOCATION, c_uint32), accessor_at
    clauses = [child.cursor.statement for child in loop.children[:3]]
    yield "a loop's clauses", [_peek(loop, at, c_void_p) for at in _FOR_CLAUSES], clauses
    counts = [_peek(item, _DESIGNATOR_COUNT, c_uint16) >> 1 for item in items]
    yield "the number of designators", counts, [1, 3, 2]
    asked = [variable.children[0] for variable in last["alignment"].children]
    given = [_peek(attribute, _HAS_ALIGNMENT, c_uint8) for attribute in asked]
    yield "whether an alignment is given", given, [1, 1, 0]
    bits = [_peek(attribute, _ALIGNMENT_BITS, c_uint32) for attribute in asked[:2]]
    yield "an alignment", bits, [32 * 8, 512 * 8]


@cache
def require_known_layout() -> None:
    try:
        wrong = [fact for fact, found, expected in _known_facts() if found != expected]
    except LookupError:
        wrong = ["the parts of a known program"]
    if wrong:
        raise FeatureNotSupportedError(
            f"hetero cannot read the syntax tree of this libclang ({libclang.version()}): its "
            f"self-test misread {', '.join(wrong)}. Install the 64-bit wheel libclang==18.1.1"
        )


def _read(node: Node, offset: int, kind: Any) -> int:
    require_known_layout()
    return _peek(node, offset, kind)


def _is_negation(cast_bits: int) -> bool:
    return cast_bits >> _CAST_KIND_SHIFT & _CAST_KIND_MASK == _BOOLEAN_TO_SIGNED


def _class_of(node: Node) -> int | None:
    if node.kind not in (Kind.UNEXPOSED_EXPRESSION, Kind.UNEXPOSED_STATEMENT):
        return None
    return _read(node, 0, c_uint8)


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
    return is_conversion(node) and _is_negation(_read(node, 0, c_uint32))


def accessor(swizzle: Node) -> str:
    """What follows the dot, such as "xy" or "hi"."""
    start = swizzle.bounds[0]
    raw = _read(swizzle, _ACCESSOR_LOCATION, c_uint32)
    return libclang.token_at(
        swizzle.cursor.unit, libclang.Location(start.sources, start.language, raw)
    )


def designates_range(item: Node) -> bool:
    """Tells `[1 ... 3] = x` from `[1][3] = x`, which has the same children."""
    count = _read(item, _DESIGNATOR_COUNT, c_uint16) >> 1
    return count != len(item.children) - 1


def for_parts(loop: Node) -> tuple[Node | None, Node | None, Node | None, Node]:
    present = iter(loop.children)
    start, test, step = (
        next(present) if _read(loop, at, c_void_p) else None for at in _FOR_CLAUSES
    )
    return start, test, step, next(present)


def requested_alignment(declaration: Node) -> int:
    """What a variable's `aligned` attributes ask for, in bytes."""
    wanted = [1]
    for child in declaration.children:
        if child.kind == Kind.ALIGNED:
            is_given = _read(child, _HAS_ALIGNMENT, c_uint8)
            bits = _read(child, _ALIGNMENT_BITS, c_uint32)
            wanted.append(bits // 8 if is_given else _LARGEST_ALIGNMENT)
    return max(wanted)
