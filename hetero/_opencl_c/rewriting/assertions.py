"""Makes the driver check the typedefs and structs that kernels take, which it reports only by name.

A driver may predefine macros that we do not know of, and so give one of them another meaning.
"""

from collections.abc import Iterable, Iterator

from hetero._opencl_c import libclang
from hetero._opencl_c.description import Describer
from hetero._opencl_c.includes import line_directive
from hetero._opencl_c.parse import MAIN_FILE
from hetero._opencl_c.rewriting.tokens import Lexed
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Record, Type, TypeKind

_FILE = "<signature mismatch between hetero and the driver>"
_TAGS = {Kind.TYPEDEF: "", Kind.STRUCT: "struct ", Kind.UNION: "union ", Kind.ENUM: "enum "}
_FLOAT_CLASS = 8  # what __builtin_classify_type gives


class Assertions:
    """`before` and `after` go around the program."""

    def __init__(
        self, describer: Describer, kernels: Iterable[Node], declarations: Iterable[Node]
    ) -> None:
        self._members: set[str] = set()
        visible = {node.identity for node in declarations}
        named = {
            found.identity: found
            for kernel in kernels
            for parameter in kernel.parameters
            if (found := _declaration_of(parameter.clang_type)) and found.identity in visible
        }
        checks = "".join(self._checks(node, describer.types.of(node)) for node in named.values())
        self.before = self.after = ""
        if checks:
            # By the end, a member's name may be a macro. It cannot simply be undefined: a driver
            # that defines `length` has renamed the member too.
            unit = describer.unit
            paths = {MAIN_FILE, *(inclusion.path for inclusion in unit.inclusions)}
            files = (Lexed(unit, path) for path in paths if self._may_hide(unit.text_of(path)))
            hidden = sorted({name for file in files for name in self._members & file.macros.keys()})
            self.before = "".join(f'#pragma push_macro("{name}")\n' for name in hidden)
            restore = "".join(f'#pragma pop_macro("{name}")\n' for name in hidden)
            self.after = f"{line_directive(1, _FILE)}#ifdef __clang__\n{restore}{checks}#endif\n"

    def _may_hide(self, text: str) -> bool:
        return "define" in text and any(name in text for name in self._members)

    def _checks(self, declaration: Node, declared: Type) -> str:
        name = _TAGS[Kind(declaration.kind)] + declaration.name
        value = f"(*({name} *)0)"
        if declared.form == "pointer":
            declared, value = declared.element, f"(*{value})"
        lines = [
            f'_Static_assert({fact}, "signature mismatch in {name}");\n'
            for fact in self._facts(declared, value)
        ]
        # In a branch that only the driver takes, the name may be a macro instead.
        return f"#ifndef {declaration.name}\n{''.join(lines)}#endif\n" if lines else ""

    def _facts(self, known: Type, value: str) -> Iterator[str]:
        if known.form == "scalar" and not known.name.endswith("wide"):
            yield f"sizeof({value}) == {known.bits // 8}"
            if known.bits >= 32 and not known.is_atomic:  # narrower ones have no float twin
                relation = "==" if known.is_float else "!="
                yield f"__builtin_classify_type({value}) {relation} {_FLOAT_CLASS}"
        elif known.form in ("vector", "array") and known.length:
            length = 4 if known.is_vector and known.length == 3 else known.length
            yield f"sizeof({value}) == {length} * sizeof({value}[0])"
            yield from self._facts(known.element, f"{value}[0]")
        elif known.record and known.record.is_complete:
            yield f"sizeof({value}) == {known.record.size}"
            for name, member, offset in _members(known.record):
                self._members.add(name)
                yield f"__builtin_offsetof(__typeof__({value}), {name}) == {offset}"
                yield from self._facts(member, f"{value}.{name}")


def _declaration_of(written: libclang.Type) -> Node | None:
    """The typedef or tag by which a parameter names its type, or what it points to."""
    if written.kind == TypeKind.POINTER:
        written = libclang.pointee(written)
    while written.kind in (TypeKind.ARRAY, TypeKind.INCOMPLETE_ARRAY):
        written = libclang.element(written)
    found = Node(libclang.type_declaration(written))
    return found if found.kind in _TAGS and found.name.isidentifier() else None


def _members(record: Record, start: int = 0) -> Iterator[tuple[str, Type, int]]:
    """(name, type, offset), with the members of anonymous members."""
    for field in record.fields:
        inner = field.type.record
        if inner and inner.is_anonymous_member:
            yield from _members(inner, start + field.offset)
        elif field.node.name.isidentifier():
            yield field.node.name, field.type, start + field.offset
