"""A checked program as it grows: its types, and the texts that its reports quote."""

from collections.abc import Iterator
from contextlib import contextmanager

from hetero._opencl_c import libclang
from hetero._opencl_c.cpp import literals
from hetero._opencl_c.cpp.output import Output
from hetero._opencl_c.diagnostics import line_around
from hetero._opencl_c.parse import Unit
from hetero._opencl_c.target import CppTarget
from hetero._opencl_c.tree import Node
from hetero._opencl_c.types import Type

_LONGEST_PLACE = 260  # so that a long path leaves room in the report for the line


class CheckedOutput(Output):
    item_type = "check::worker"

    def __init__(self, target: CppTarget, unit: Unit) -> None:
        super().__init__(target)
        self.sees_races = "race_checks" in target.feature_preludes
        self._unit = unit
        self._is_plain = False
        self._texts, self._text_bytes = {b"": 0}, 1
        self._sites: dict[tuple[str, int], int] = {}
        self.note_use("bounds_checks")
        self.note_use("race_checks")
        names = ("pointers", "sheets", *["races"] * self.sees_races, "accesses")
        self.headers.update({f"checking/{name}": None for name in names})

    def spell(self, kind: Type) -> str:
        stored = self.stored(kind)
        if self._is_plain or kind.form not in ("pointer", "image"):
            return stored
        if kind.form == "image":
            return f"check::named<{stored}>"
        return f"check::pointer<{self.stored(kind.element)}>"

    @contextmanager
    def plain(self) -> Iterator[None]:
        """For unchecked code, in which a pointer is only an address."""
        before, self._is_plain = self._is_plain, True
        try:
            yield
        finally:
            self._is_plain = before

    def text(self, text: str) -> int:
        """The number by which the program refers to a text."""
        data = text.encode(errors="replace").replace(b"\0", b" ")
        if data not in self._texts:
            self._texts[data] = self._text_bytes
            self._text_bytes += len(data) + 1
        return self._texts[data]

    def site(self, node: Node) -> int:
        """The text of a node's file and line, and of what stands there."""
        place = node.place
        if place[:2] not in self._sites:
            position = libclang.file_offset(libclang.location(node.cursor))
            line = "".join(line_around(self._unit, *position) or ()).strip()
            self._sites[place[:2]] = self.text(f"{str(place)[-_LONGEST_PLACE:]}\n{line}")
        return self._sites[place[:2]]

    def declarations(self) -> list[str]:
        texts = "\n".join(literals.string_text(data + b"\0") for data in self._texts)
        statics = [
            f"holds(ulong(&{name}), sizeof {name}, address, bytes) || "
            for name in map(self._names.get, self.constant_states)
        ]
        return [
            *super().declarations(),
            "namespace check {",
            f"HETERO_CONSTANT char texts[] =\n{texts};",
            "HETERO_FUNCTION const char *text_at(uint offset) { return texts + offset; }",
            "HETERO_FUNCTION bool is_in_statics(ulong address, ulong bytes) {",
            f"    return {''.join(statics)}false;\n}}\n}}",
        ]
