"""Types as signatures give them, with the source's spelling and the compiler's layout."""

from functools import partial
from typing import Literal

from hetero._base.errors import BuildError
from hetero._contract.signature import (
    ArrayType,
    CType,
    OpaqueType,
    PointerType,
    ScalarType,
    StructField,
    StructType,
    VectorType,
)
from hetero._opencl_c import libclang
from hetero._opencl_c.types import SIZES, Record, Type, TypeKind, written

_DEEPEST_TYPE = 64  # Python recurses through a type to compare, pickle or pack it
_SPACES: dict[str, Literal["global", "constant", "local"]] = {
    "constant": "constant",
    "local": "local",
}


def public_type(
    internal: Type, clang_type: libclang.Type, in_struct: bool = False, depth: int = 0
) -> CType:
    spelling = written(clang_type)
    if depth > _DEEPEST_TYPE:
        raise BuildError(f"a type is nested too deeply, past {_DEEPEST_TYPE} levels, at {spelling}")
    inside = partial(public_type, depth=depth + 1)
    size, alignment = libclang.size_of(clang_type), libclang.align_of(clang_type)
    match internal.form:
        case "scalar":
            return ScalarType(spelling, size, alignment, _dtype(internal))
        case "vector":
            nbytes = SIZES[internal.name]
            element = ScalarType(internal.name, nbytes, nbytes, _dtype(internal))
            return VectorType(spelling, size, alignment, element, internal.length)
        case "pointer":
            target = internal.element
            # A field's pointer is not followed: it may lead back to the struct that holds it.
            is_opaque = target.form == "void" or in_struct
            pointee = None if is_opaque else inside(target, _inner(clang_type))
            space = _SPACES.get(target.space, "global")
            return PointerType(spelling, 8, 8, pointee, space, target.const)
        case "array" if internal.length:
            item = inside(internal.element, _inner(clang_type), in_struct)
            return ArrayType(spelling, size, alignment, item, internal.length)
        case "record" if internal.record and internal.record.is_complete:
            fields = _fields(internal.record, depth + 1)
            return StructType(spelling, size, alignment, fields, internal.record.is_union)
    reason = "is incomplete" if size < 0 else "has no counterpart on the host"
    return OpaqueType(spelling, max(size, 0), max(alignment, 1), reason)


def _inner(outer: libclang.Type) -> libclang.Type:
    """A pointer's or array's element, under its typedef name where that can be had."""
    if outer.kind not in (TypeKind.POINTER, TypeKind.ARRAY, TypeKind.INCOMPLETE_ARRAY):
        outer = libclang.canonical(outer)
    look_inside = libclang.pointee if outer.kind == TypeKind.POINTER else libclang.element
    inner: libclang.Type = look_inside(outer)
    return inner


def _fields(record: Record, depth: int) -> tuple[StructField, ...]:
    return tuple(
        StructField(
            field.node.name if field.node.name.isidentifier() else f"_anonymous{index}",
            public_type(field.type, field.node.clang_type, in_struct=True, depth=depth),
            field.offset,
        )
        for index, field in enumerate(record.fields)
    )


def _dtype(number: Type) -> str:
    if number.name == "bool":
        return "bool"
    family = "float" if number.is_float else "int" if number.is_signed else "uint"
    return f"{family}{number.bits}"
