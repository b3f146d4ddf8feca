"""A user's expression as a function of OpenCL C. It cannot reach past its own brackets."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hetero import BuildError, InvalidValueError
from hetero._base.checks import brief

_TOKEN = re.compile(
    r"\.?\d(?:[eEpP][-+]|[\w.])*|\.\s*\w+|(?P<name>\w+)"
    # Comments, and C's other spellings of braces and of #.
    r"|(?P<foreign>//|/\*|<%|%>|<:|:>|%:|\?\?|[^-+*/%&|^~!<>=?:,()\[\] \t\n])"
    r"|(?P<bracket>[][()])|(?P<comma>,)",
    re.ASCII,
)
_OF_WORK_ITEMS = re.compile(r"(get_\w+|(sub|work)_group_\w+|barrier)\s*\(")
_CLOSING = {"(": ")", "[": "]"}


def names_in(expression: object, what: str) -> set[str]:
    """Also checks that it is one expression. The compiler checks the rest."""
    if not isinstance(expression, str) or not expression.strip():
        raise InvalidValueError(f"{what} is OpenCL C in a string, not {brief(expression)}")

    def mistake(start: int, problem: str) -> InvalidValueError:
        before = expression[:start].rpartition("\n")[2][-60:].replace("\t", " ")
        after = expression[start:].partition("\n")[0][:60]
        return InvalidValueError(
            f"{what} {problem}:\n    {before}{after}\n    {' ' * len(before)}^"
        )

    names: set[str] = set()
    opened: list[re.Match[str]] = []
    for token in _TOKEN.finditer(expression):
        text = token[0]
        if token["name"]:
            if _OF_WORK_ITEMS.match(expression, token.start()):
                raise mistake(token.start(), "cannot see its position or its group: write a kernel")
            names.add(text)
        elif token["foreign"] or (token["comma"] and not opened):
            advice = " (in C, / of integers truncates, and // starts a comment)" * (text == "//")
            raise mistake(token.start(), f"must be one expression, which has no {text!r}{advice}")
        elif text in _CLOSING:
            opened.append(token)
        elif token["bracket"] and (not opened or _CLOSING[opened.pop()[0]] != text):
            raise mistake(token.start(), f"has a {text!r} that closes nothing")
    if opened:
        raise mistake(opened[-1].start(), f"never closes this {opened[-1][0]!r}")
    return names


class Function(NamedTuple):
    """`hetero_{what}`, of the `parameters`, which give each name's type."""

    what: str
    expression: str
    parameters: Mapping[str, str]
    result: str

    @property
    def file(self) -> str:
        """What the compiler's messages call the user's text."""
        return f"<{self.what}"

    @property
    def bracketed(self) -> str:
        return f'(\n#line 1 "{self.file}>"\n{self.expression}\n)\n#line 1 "<generated>"\n'

    @property
    def definition(self) -> str:
        """Its first parameter is unused, so that each of the others follows a comma."""
        head = f"static inline __attribute__((always_inline)) {self.result} hetero_{self.what}"
        # Each has a line of its own, since its name may be one that C has taken.
        lines = "".join(f", const {type} {name}\n" for name, type in self.parameters.items())
        parameters = f'\n#line 1 "{self.file}\'s operands>"\n{lines}'
        cast = "" if self.result.endswith("_t") else f"({self.result})"  # a struct cannot be cast
        return f"{head}(int hetero_first{parameters}) {{ return {cast}{self.bracketed}; }}\n"

    def call(self, *arguments: str) -> str:
        return f"hetero_{self.what}({', '.join(['0', *arguments])})"

    def error(self, cause: BuildError) -> BuildError:
        given = ", ".join(f"{type} {name}" for name, type in self.parameters.items()) or "none"
        return BuildError(
            f"the {self.what} {brief(self.expression)} did not compile (its operands: {given})",
            cause.log,
        )
