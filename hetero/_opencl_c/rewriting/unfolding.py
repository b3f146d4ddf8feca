"""Replaces uses of macros by what they write, so that it can be edited.

libclang does not show the preprocessor's output. So clang is given a probe: the program's
directives, with each use turned into a string where it stood.
"""

import re
from collections.abc import Callable, Iterator

from hetero._opencl_c import libclang
from hetero._opencl_c.diagnostics import messages
from hetero._opencl_c.includes import line_directive
from hetero._opencl_c.parse import MAIN_FILE, Unit
from hetero._opencl_c.rewriting import bindings
from hetero._opencl_c.rewriting.draft import Draft, Span
from hetero._opencl_c.rewriting.graphs import closure
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.rewriting.tokens import Lexed
from hetero._opencl_c.tree import Kind

_QUOTING = f"""\
#define {PREFIX}quote(...) #__VA_ARGS__
#define {PREFIX}expand(...) {PREFIX}quote(__VA_ARGS__)
typedef __constant char *__constant {PREFIX}text;
"""
_USE = f"{PREFIX}use_"
_DRIVERS_OWN = ("CLK_", "FP_ILOGB")  # constants whose values the specification leaves open
_LITERAL = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")


class Unfolding:
    def __init__(self, draft: Draft) -> None:
        self.file = file = draft.file
        starts = set(draft.folded)
        if b"__COUNTER__" in file.text:  # it counts right only if all its uses are seen
            counting = {*file.macros, "__COUNTER__"}
            starts.update(token.start for token in file.code if token.text in counting)
        self.uses = {
            use: libclang.place(bindings.location_in(draft.unit.handle, MAIN_FILE, use[0]))
            for use in _outermost_uses(file, starts)
        }

    def text(self, read: Callable[[str], dict[int, str]]) -> str:
        """The program without those uses. `read(probe)` parses one, and gives its `expansions`."""
        # Quoting runs tokens together, as in a-b where b is -1, unless spaces part them all.
        written = read(self._probe(b" "))
        if any('"' in text for text in written.values()):
            # Those spaces must not reach the strings that the program's own macros make.
            for start, exact in read(self._probe(b"")).items():
                written[start] = _with_literals_of(exact, written[start])
        pieces, done = [], 0
        for (start, end), place in self.uses.items():
            if start in written:
                new = self._shielded(written[start], place).encode()
                pieces += [self.file.text[done:start], new, self.file.blanked(start, end)]
                done = end
        return b"".join([*pieces, self.file.text[done:]]).decode()

    def _probe(self, separator: bytes) -> str:
        file = self.file
        # (offset, order, text): what goes before the byte there.
        additions = []
        text = bytearray(file.blanked(0, len(file.text)))
        spaced = []
        for directive in file.directives:
            if directive.begins("define"):
                spaced += directive.tokens[4:]  # a parenthesis after the name must stay there
        own = {word for word in closure(file.macros, file.macros) if _is_drivers(word)}
        for start, end in self.uses:
            text[start:end] = file.text[start:end]
            tokens = file.between(start, end)
            spaced += tokens
            hidden = own.union(token.text for token in tokens if _is_drivers(token.text))
            opening = f" {PREFIX}text {_USE}{start} = {PREFIX}expand("
            hide, restore = _hiding(hidden - file.macros.keys(), self.uses[start, end])
            lines = file.text.count(b"\n", start, end)
            additions += [(start, 1, (hide + opening).encode())]
            additions += [(end, 0, f");{restore}".encode() + b"\n" * lines * bool(restore))]
        additions += [(token.start, 2, separator) for token in spaced]
        pieces, done = [_QUOTING.encode()], 0
        for offset, _, addition in sorted(additions):
            pieces += [bytes(text[done:offset]), addition]
            done = offset
        return b"".join([*pieces, text[done:]]).decode()

    def _shielded(self, written: str, place: libclang.Place) -> str:
        """A macro that names itself is not expanded again inside itself, nor may it be now."""
        macros = self.file.macros
        words = macros.keys() & set(written.split())
        recursive = {word for word in words if word in closure(macros[word], macros)}
        hide, restore = _hiding(recursive, place)
        return f"{hide} {written} {restore}"


def expansions(probe: Unit) -> dict[int, str]:
    """By where the use starts. There are none if a macro leaves a parenthesis open."""
    if any(message.is_error for message in messages(probe)):
        return {}
    return {
        int(node.name.removeprefix(_USE)): bindings.string_value(node)
        for node in probe.top_level
        if node.kind == Kind.VARIABLE and node.name.startswith(_USE)
    }


def _outermost_uses(file: Lexed, starts: set[int]) -> Iterator[Span]:
    """Each takes in the parentheses that follow, since what it writes may name another macro."""
    end = 0
    for start in sorted(starts):
        if start >= end:
            end = file.code[file.index(start)].end
            while file.word(following := file.index(end)) == "(":
                end = file.closing(following).end
            yield start, end


def _is_drivers(word: str) -> bool:
    return word.startswith(_DRIVERS_OWN)


def _hiding(names: set[str], place: libclang.Place) -> tuple[str, str]:
    """What goes before and after some code on one line, for these macros not to act there."""
    if not names:
        return "", ""
    line = line_directive(place.line, place.file)
    hide = "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in sorted(names))
    restore = "".join(f'#pragma pop_macro("{name}")\n' for name in sorted(names))
    return f"\n{hide}{line}", f"\n{restore}{line}"


def _with_literals_of(exact: str, spaced: str) -> str:
    literals = iter(_LITERAL.findall(exact))
    return _LITERAL.sub(lambda found: next(literals, found[0]), spaced)
