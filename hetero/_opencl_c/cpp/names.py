"""The C++ names of declarations and types, and the definitions of structs."""

import re

from hetero._contract.signature import IMAGE_ARGUMENT_BYTES
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.tree import Node
from hetero._opencl_c.types import SAMPLER, SIZES, Record, Type

_SCALARS = {"char": "schar", "long": "slong", "wide": "__int128", "uwide": "unsigned __int128"}


def layout_of(kind: Type) -> tuple[int, int]:
    """The size and alignment that a type has in the C++ program."""
    if kind.record:
        return kind.record.size, kind.record.alignment
    if kind.form == "array":
        size, alignment = layout_of(kind.element)
        return size * kind.length, alignment
    if kind.form == "image":
        return IMAGE_ARGUMENT_BYTES, 8
    size = SIZES.get(kind.name, 8) * (4 if kind.length == 3 else kind.length)
    return size, size


def is_packed(record: Record) -> bool:
    """Whether some field may be misaligned."""
    alignments = [(field.offset, layout_of(field.type)[1]) for field in record.fields]
    return any(offset % needed or needed > record.alignment for offset, needed in alignments)


class Names:
    def __init__(self) -> None:
        self.records: list[str] = []
        self.features: dict[str, None] = {}
        """The aspects whose preludes the program needs."""
        self._names: dict[int, str] = {}
        self._declared: set[Record] = set()
        self._defined: set[Record] = set()

    def note_use(self, aspect: str) -> None:
        self.features[aspect] = None

    def name(self, declaration: Node) -> str:
        """A name of its own for each declaration, so that none means anything else in C++."""
        if declaration.identity not in self._names:
            readable = re.sub(r"\W.*", "", declaration.name, flags=re.ASCII)
            self._names[declaration.identity] = f"u{len(self._names)}_{readable}"
        return self._names[declaration.identity]

    def spell(self, kind: Type) -> str:
        """A value's C++ type, without qualifiers: they matter to accesses, which honour them."""
        return self.stored(kind)

    def stored(self, kind: Type) -> str:
        """The C++ type that it has in memory."""
        if kind.is_underaligned:
            raise Unsupported("a typedef that lowers a type's alignment")
        match kind.form:
            case "void":
                return "void"
            case "scalar":
                return _SCALARS.get(kind.name, kind.name)
            case "vector":
                return f"vec<{self.stored(kind.element)}, {kind.length}>"
            case "pointer":
                return f"{self.stored(kind.element)} *"
            case "array" if kind.length:
                return f"array<{self.stored(kind.element)}, {kind.length}>"
            case "array":
                raise Unsupported("an array without a fixed length")
            case "record" if kind.record:
                return self._spell_record(kind.record)
            case "image":
                self.note_use("image")
                return "hetero_image"
        if kind.name == "event_t" or kind == SAMPLER:
            return "ulong"
        if "long long" in kind.name:
            raise Unsupported("storing long long, which OpenCL C reserves (long has 64 bits),")
        raise Unsupported(f"the type {kind.name}")

    def _spell_record(self, record: Record) -> str:
        name = self.name(record.node)
        if record not in self._declared:
            self._declared.add(record)
            self.records.append(f"{'union' if record.is_union else 'struct'} {name};")
            try:
                self._define(record)
            except Unsupported:
                self._declared.remove(record)
                raise
        return name

    def _define(self, record: Record) -> None:
        if record in self._defined or not record.is_complete:
            return
        if not record.size:
            raise Unsupported("a struct without fields", record.node)
        for field in record.fields:
            self.stored(field.type)
            held = field.type.without_arrays
            # Spelling it did not define it if it is further out, and led here by a pointer.
            if held.record:
                self._define(held.record)
        if record not in self._defined:
            self._defined.add(record)
            self.records += self._definition(record)

    def _definition(self, record: Record) -> list[str]:
        """Places each field where clang has it, and has the C++ compiler confirm that."""
        name, packed = self.name(record.node), is_packed(record)
        lines = [
            f"{'union' if record.is_union else 'struct'} alignas({record.alignment}) {name} {{"
        ]
        checks = [f"sizeof({name}) == {record.size}", f"alignof({name}) == {record.alignment}"]
        end = 0
        for index, field in enumerate(record.fields):
            size, alignment = layout_of(field.type)
            if field.offset > end + (0 if packed else -end % alignment):
                lines.append(f"    char padding{index}[{field.offset - end}];")
            lines.append(f"    {self.stored(field.type)} {self.name(field.node)};")
            checks.append(f"offsetof({name}, {self.name(field.node)}) == {field.offset}")
            end = field.offset + size
        lines.append("};")
        if packed:
            lines = ["#pragma pack(push, 1)", *lines, "#pragma pack(pop)"]
        return [*lines, *(f"static_assert({check});" for check in checks)]
