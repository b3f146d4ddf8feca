"""What kernels do with addresses, apart from following their arguments."""

from collections.abc import Iterable
from typing import NamedTuple

from hetero._opencl_c import internals
from hetero._opencl_c.description import Describer
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Types, decayed, holds_a_pointer

_KEPT_ALIGNMENT = 256
_COMPARING = ("-", "<", "<=", ">", ">=", "==", "!=")


class AddressUses(NamedTuple):
    as_data: bool
    """Whether pointers are kept in memory, or turned into numbers or made from them."""
    compared: bool


def address_uses(describer: Describer) -> dict[str, AddressUses]:
    """By kernel."""
    functions = describer.unit.functions
    own = {identity: _uses(describer.types, node.walk()) for identity, node in functions.items()}
    own.update(dict.fromkeys(describer.errors, AddressUses(True, True)))
    return {
        kernel.name: AddressUses(
            *map(any, zip(*map(own.get, describer.reachable(kernel)), strict=True))
        )
        for kernel in describer.unit.kernels
    }


def _uses(types: Types, nodes: Iterable[Node]) -> AddressUses:
    as_data = compared = False
    only_aligned: set[Node] = set()
    for node in nodes:
        if node.kind == Kind.BINARY:
            left, right = node.children
            forms = {decayed(types.of(each)).form for each in (left, right)}
            is_null = _is_null(left) or _is_null(right)
            compared |= node.operator in _COMPARING and forms == {"pointer"} and not is_null
            if _keeps_only_alignment(node.operator, right.constant()):
                only_aligned.add(internals.without_conversions(left))
        elif node.kind == Kind.NAME and node.target.kind in (Kind.VARIABLE, Kind.PARAMETER):
            as_data |= holds_a_pointer(types.of(node.target)) and _is_memory(types, node.target)
        elif node.kind == Kind.ASM:
            as_data = True
        is_cast = node.kind == Kind.CAST or internals.is_conversion(node)
        if (is_cast or internals.is_reinterpretation(node)) and node not in only_aligned:
            as_data |= _hides_or_makes_one(types, node)
        if node.is_expression and (kind := decayed(types.of(node))).form == "pointer":
            as_data |= holds_a_pointer(kind.element)
    return AddressUses(as_data, compared)


def _is_null(node: Node) -> bool:
    while node.kind in (Kind.CAST, Kind.PARENTHESES) or internals.is_conversion(node):
        node = node.operands[-1]
    return node.constant() == 0


def _keeps_only_alignment(operator: str, operand: float | None) -> bool:
    if not isinstance(operand, int) or operand <= 0:
        return False
    return (
        operand < _KEPT_ALIGNMENT
        if operator == "&"
        else operator == "%" and not _KEPT_ALIGNMENT % operand
    )


def _is_memory(types: Types, declared: Node) -> bool:
    kind = types.of(declared)
    return kind.form != "pointer" or kind.space != "private" or kind.volatile


def _hides_or_makes_one(types: Types, cast: Node) -> bool:
    operand = cast.operands[-1]
    before, after = decayed(types.of(operand)), decayed(types.of(cast))
    if {before.form, after.form} not in ({"pointer", "scalar"}, {"pointer", "vector"}):
        return False
    return after.name != "bool" and not _is_null(operand)
