"""Turns the types in NVRTC's debug information (DWARF) into hetero's."""

import math
import re
from dataclasses import replace
from typing import Any, TypeAlias

from hetero.backend import (
    ArrayType,
    CType,
    OpaqueType,
    PointerType,
    ScalarType,
    StructField,
    StructType,
    VectorType,
)
from hetero_cuda._demangling import plain_name
from hetero_cuda._driver import require
from hetero_cuda._entries import qualified_name

Node: TypeAlias = Any
"""One of pyelftools' debug information entries."""

_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_QUALIFIERS = ("DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_ENCODINGS = {2: "bool", 4: "float", 5: "int", 6: "int", 7: "uint", 8: "uint", 16: "uint"}
_UNFINISHED = "leads back to the struct that points to it"
_VECTOR = re.compile(r"(u?(char|short|int|long|longlong)|float|double)[1-4](_16a|_32a)?")
_PAIR = re.compile(r"__half2|complex<(float|double)>")


def attribute(node: Node, name: str, default: Any = None) -> Any:
    found = node.attributes.get(f"DW_AT_{name}")
    if found is None:
        return default
    return found.value.decode(errors="replace") if isinstance(found.value, bytes) else found.value


def name_of(node: Node) -> str:
    """Of a type. An enum's is left as it is, since its scopes are wanted."""
    name: str = attribute(node, "name", "")
    return name if node.tag == "DW_TAG_enumeration_type" else plain_name(name)


def type_of(node: Node) -> Node:
    return node.get_DIE_from_attribute("DW_AT_type")


def children(node: Node, *tags: str) -> list[Node]:
    return [child for child in node.iter_children() if child.tag.removeprefix("DW_TAG_") in tags]


def offset_of(member: Node) -> int:
    location = attribute(member, "data_member_location", 0)
    if isinstance(location, int):
        return location
    parser = require("elftools.dwarf.dwarf_expr").DWARFExprParser(member.cu.structs)
    return int(parser.parse_expr(location)[0].args[0])


def bare(node: Node) -> Node:
    """A type without its typedefs and qualifiers."""
    while node.tag in (*_QUALIFIERS, "DW_TAG_typedef"):
        node = type_of(node)
    return node


def _is_const(node: Node) -> bool:
    while node.tag in (*_QUALIFIERS, "DW_TAG_typedef", "DW_TAG_array_type"):
        if node.tag == "DW_TAG_const_type":
            return True
        node = type_of(node)
    return False


class TypeReader:
    """DWARF gives neither alignments nor an enum's integer type, so probes supply them by node.

    Without a probe they are inferred, and the type's name goes into `unprobed`.
    """

    def __init__(self) -> None:
        self.alignments: dict[int, int] = {}
        self.enum_bases: dict[int, Node] = {}
        self.unprobed: set[str] = set()
        self._records: dict[int, CType] = {}

    def read(self, node: Node) -> CType:
        name, size = name_of(node), attribute(node, "byte_size", 0)
        if node.tag in _QUALIFIERS:
            return self.read(type_of(node))
        if node.tag == "DW_TAG_typedef":
            return replace(self.read(type_of(node)), spelling=name)
        if node.tag in _POINTERS:
            return self._pointer(node)
        if node.tag == "DW_TAG_array_type":
            return self._array(node)
        if node.tag == "DW_TAG_enumeration_type":
            return self._enum(node, qualified_name(name) or name, size)
        if node.tag in _RECORDS:
            return self._records.get(node.offset) or self._remember(node, name, size)
        kind = _ENCODINGS.get(attribute(node, "encoding"))
        if kind is None or size > 8:
            name = {"int": "__int128", "uint": "unsigned __int128"}.get(kind or "", name)
            return OpaqueType(name or "function", size, max(size, 1), "has no NumPy type")
        return ScalarType(name, size, size, kind if kind == "bool" else f"{kind}{8 * size}")

    def has_read(self, node: Node) -> bool:
        """Whether this is a struct that `read` has met, or a typedef of one."""
        return bare(node).offset in self._records

    def _remember(self, node: Node, name: str, size: int) -> CType:
        # What a pointer inside the struct sees, should it lead back here.
        self._records[node.offset] = OpaqueType(name, size, 1, _UNFINISHED)
        result = self._records[node.offset] = self._record(node, name, size)
        if isinstance(result, OpaqueType) and result.reason.endswith(_UNFINISHED):
            del self._records[node.offset]
        return result

    def _pointer(self, node: Node) -> CType:
        target = type_of(node)
        pointee, read_only = self.read(target), _is_const(target)
        mark = "*" if node.tag == "DW_TAG_pointer_type" else "&"
        spelling = f"{'const ' * read_only}{pointee} {mark}"
        if isinstance(pointee, PointerType):
            spelling = f"{pointee}{'const ' * read_only}{mark}"
        if bare(target).tag == "DW_TAG_subroutine_type":
            return OpaqueType(spelling, 8, 8, "points to a function")
        is_void = bare(target).tag == "DW_TAG_unspecified_type"
        return PointerType(spelling, 8, 8, None if is_void else pointee, read_only=read_only)

    def _array(self, node: Node) -> CType:
        result = element = self.read(type_of(node))
        bounds = ""
        for dimension in reversed(children(node, "subrange_type")):
            length = attribute(dimension, "count", 0)
            bounds = f"[{length}]{bounds}"
            size = length * result.size
            result = ArrayType(f"{element}{bounds}", size, element.alignment, result, length)
        if isinstance(element, OpaqueType):
            return OpaqueType(result.spelling, result.size, result.alignment, element.reason)
        return result

    def _enum(self, node: Node, name: str, size: int) -> CType:
        if node.offset in self.enum_bases:
            return replace(self.read(self.enum_bases[node.offset]), spelling=name)
        self.unprobed.add(name)
        values = [attribute(child, "const_value") for child in children(node, "enumerator")]
        fits_signed = max(values, default=0) < 1 << (8 * size - 1)
        signed = min(values, default=0) < 0 or (size >= 4 and fits_signed)
        return ScalarType(name, size, size, f"{'int' if signed else 'uint'}{8 * size}")

    def _record(self, node: Node, name: str, size: int) -> CType:
        if name == "__half":
            return ScalarType(name, 2, 2, "float16")
        if name.startswith("__nv_"):  # bfloat16 and the small floats
            return OpaqueType(name, size, max(size & -size, 1), "has no NumPy type")
        fields, problem = self._fields(node)
        if vector := _as_vector(name, size, fields):
            return vector
        alignment = self.alignments.get(node.offset)
        if alignment is None:
            self.unprobed.add(name)
            alignment = _inferred_alignment(size, fields)
        if problem or not size:
            return OpaqueType(name, size, alignment, problem or "is incomplete")
        return StructType(name, size, alignment, tuple(fields), node.tag == "DW_TAG_union_type")

    def _fields(self, node: Node) -> tuple[list[StructField], str | None]:
        """A record's fields, with those of its bases, and why it cannot be packed, if so."""
        fields: list[StructField] = []
        problem = None
        for member in children(node, "member", "inheritance"):
            name = attribute(member, "name", "")
            if name.startswith(("__vptr", "__v_")) or attribute(member, "virtuality"):
                problem = "has virtual functions or bases"
                continue
            # NVRTC 13.0 writes a base as a member with a special name; later ones use the tag.
            is_base = name.startswith("__b_") or member.tag == "DW_TAG_inheritance"
            offset = offset_of(member)
            target = bare(type_of(member))
            # An anonymous struct's fields are its parent's, unless they would overlap there.
            merges = not name and node.tag == target.tag == "DW_TAG_structure_type"
            if attribute(member, "bit_size") is not None:
                problem = "has bit-fields"
            elif is_base or merges:
                inner, inner_problem = self._fields(target)
                fields += [replace(field, offset=offset + field.offset) for field in inner]
                problem = problem or inner_problem
            elif not name.startswith("__nv_no_debug"):  # padding that the compiler added
                kind = self.read(type_of(member))
                fields.append(StructField(name or f"anonymous{len(fields)}", kind, offset))
                if isinstance(kind, OpaqueType):
                    problem = f"has a field, {name}, that {kind.reason}"
        if len({field.name for field in fields}) < len(fields):
            problem = "has a field with the name of a base's field"
        return fields, problem


def _as_vector(name: str, size: int, fields: list[StructField]) -> VectorType | None:
    elements = {field.type for field in fields}
    if not (_VECTOR.fullmatch(name) or _PAIR.fullmatch(name)) or len(elements) != 1:
        return None
    (element,) = elements
    if not isinstance(element, ScalarType):
        return None
    alignment = math.gcd(size, 32 if name.endswith("_32a") else 16)
    return VectorType(name, size, alignment, element, len(fields))


def _inferred_alignment(size: int, fields: list[StructField]) -> int:
    """Right unless the struct has `alignas`, or is packed without that moving anything."""
    if any(field.offset % field.type.alignment for field in fields):
        return 1
    return math.gcd(size, max((field.type.alignment for field in fields), default=1))
