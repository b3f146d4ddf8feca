"""What kernels do with addresses, apart from following their arguments."""

from typing import NamedTuple

from hetero._contract.records import KEPT_ALIGNMENT
from hetero._opencl_c import internals
from hetero._opencl_c.description import Describer
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Types, decayed, holds_a_pointer

_COMPARING = ("-", "<", "<=", ">", ">=", "==", "!=")


class AddressUses(NamedTuple):
    as_data: bool
    """Whether pointers leave private memory, become numbers, or are made from numbers."""
    compared: bool


def address_uses(describer: Describer) -> dict[str, AddressUses]:
    """By kernel."""
    functions = describer.unit.functions
    own = {
        identity: _uses(describer.types, list(node.walk())) for identity, node in functions.items()
    }
    own.update(dict.fromkeys(describer.errors, AddressUses(True, True)))
    return {
        kernel.name: AddressUses(
            *map(any, zip(*map(own.get, describer.reachable(kernel)), strict=True))
        )
        for kernel in describer.unit.kernels
    }


def _uses(types: Types, nodes: list[Node]) -> AddressUses:
    operations = [node for node in nodes if node.kind == Kind.BINARY]
    only_aligned = {
        internals.without_conversions(node.children[0])
        for node in operations
        if _keeps_only_alignment(node)
    }
    as_data = any(
        node.kind == Kind.ASM
        or (node.is_expression and _keeps_one(types, node))
        or (node not in only_aligned and _hides_or_makes_one(types, node))
        for node in nodes
    )
    return AddressUses(as_data, any(_compares(types, node) for node in operations))


def _compares(types: Types, operation: Node) -> bool:
    return operation.operator in _COMPARING and all(
        decayed(types.of(each)).form == "pointer" and not _is_null(each)
        for each in operation.children
    )


def _is_null(node: Node) -> bool:
    while node.kind in (Kind.CAST, Kind.PARENTHESES) or internals.is_conversion(node):
        node = node.operands[-1]
    return node.constant() == 0


def _keeps_only_alignment(operation: Node) -> bool:
    if operation.operator not in ("&", "%"):
        return False
    operand = operation.children[1].constant()
    if not isinstance(operand, int) or operand <= 0:
        return False
    if operation.operator == "&":
        return operand < KEPT_ALIGNMENT
    return KEPT_ALIGNMENT % operand == 0


def _keeps_one(types: Types, expression: Node) -> bool:
    """Whether it leads to a pointer that is not a work-item's own, or is also a number."""
    kind = types.of(expression)
    if kind.record and kind.record.is_union:
        return holds_a_pointer(kind)
    held = [kind, kind.element] if kind.form == "pointer" else [kind]
    return any(each.space != "private" and holds_a_pointer(each) for each in held)


def _hides_or_makes_one(types: Types, node: Node) -> bool:
    is_cast = node.kind == Kind.CAST or internals.is_conversion(node)
    if not (is_cast or internals.is_reinterpretation(node)):
        return False
    operand = node.operands[-1]
    before, after = decayed(types.of(operand)), decayed(types.of(node))
    if before.form == after.form == "pointer":
        return before != after and any(holds_a_pointer(each.element) for each in (before, after))
    is_mixed = {before.form, after.form} in ({"pointer", "scalar"}, {"pointer", "vector"})
    return is_mixed and after.name != "bool" and not _is_null(operand)
