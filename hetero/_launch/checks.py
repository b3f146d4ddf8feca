"""What a checked queue has to know of a kernel."""

from collections.abc import Iterator
from typing import NamedTuple

from hetero._contract.signature import ArrayType, CType, PointerType, Signature, StructType


class Named(NamedTuple):
    """What a report calls some memory, and the bytes in each of its elements, or 0 if unknown."""

    name: str
    unit: int


class Checks(NamedTuple):
    has_sheet: bool
    """Whether it is a checked translation."""
    pointers: dict[int, Named]
    """Those in its argument block, by offset."""
    uses_addresses: bool
    """Whether it may use memory that it was not given, or keep an argument's address."""
    compares_addresses: bool


def named_pointers(signature: Signature) -> dict[int, Named]:
    places = zip(signature.parameters, signature.layout, strict=True)
    return {
        at: Named(path, unit_of(pointer))
        for number, (parameter, (offset, size)) in enumerate(places, 1)
        if size
        for at, path, pointer in pointers_in(
            parameter.type, offset, parameter.name or f"argument{number}"
        )
    }


def pointers_in(
    ctype: CType | None, offset: int = 0, path: str = ""
) -> Iterator[tuple[int, str, PointerType]]:
    if isinstance(ctype, PointerType):
        yield offset, path, ctype
    elif isinstance(ctype, StructType):
        for field in ctype.fields:
            yield from pointers_in(field.type, offset + field.offset, f"{path}.{field.name}")
    elif isinstance(ctype, ArrayType) and any(pointers_in(ctype.element)):
        for index in range(ctype.length):
            at = offset + index * ctype.element.size
            yield from pointers_in(ctype.element, at, f"{path}[{index}]")


def unit_of(pointer: PointerType) -> int:
    return pointer.pointee.size if pointer.pointee else 0
