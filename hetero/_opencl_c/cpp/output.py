"""The C++ program as it grows: the library and the helper functions that expressions need."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hetero._opencl_c.cpp.names import Names
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.target import CppTarget
from hetero._opencl_c.types import Type

_HEADERS = (
    *("core", "integer", "maths", "relational", "geometric", "conversions", "halves", "atomics"),
)
_DEFINITION = re.compile(r"HETERO_FUNCTION [^(]*\bcl_(\w+)\(")


class Value(NamedTuple):
    """C++ text that binds as tightly as a name does, and its OpenCL C type."""

    text: str
    type: Type


@cache
def header(name: str) -> str:
    return (Path(__file__).parent / f"{name}.hpp").read_text()


@cache
def library_headers() -> dict[str, str]:
    """The header that defines each built-in."""
    return {function: name for name in _HEADERS for function in _DEFINITION.findall(header(name))}


class Output(Names):
    item_type = "hetero_item"
    is_for_debugging = False

    def __init__(self, target: CppTarget) -> None:
        super().__init__()
        self.target = target
        self.headers = {"core": None}
        self.constants: list[str] = []
        self.constant_states: dict[int, bool] = {}
        """For each constant that has been met, whether its definition is complete."""
        self._helpers: dict[str, str] = {}

    def require(self, aspect: str, construct: str) -> None:
        """Notes a use of a feature that has no translation without its prelude."""
        if aspect not in self.target.feature_preludes:
            raise Unsupported(f"{construct}, on this backend,")
        self.note_use(aspect)

    def override(self, name: str, operand: Type) -> str | None:
        overrides = self.target.overrides
        return overrides.get(f"{name}({operand.name})") or overrides.get(name)

    def library(self, name: str, operand: Type) -> str | None:
        """The C++ function for one lane of a built-in: the target's, or else the portable one."""
        if override := self.override(name, operand):
            return override
        if name not in library_headers():
            return None
        self.headers[library_headers()[name]] = None
        return f"cl_{name}"

    def cast(self, text: str, to: Type) -> str:
        """A number as a scalar type, by way of the target's "narrow" for that type, if any."""
        narrow = self.override("narrow", to)
        return f"(({self.spell(to)}){f'{narrow}({text})' if narrow else text})"

    def helper(
        self, result: Type, operands: Sequence[Value], body: str, with_item: bool = False
    ) -> Value:
        """Calls a function of a0, a1 and so on, so that each operand is evaluated once."""
        parameters = [f"{self.spell(item.type)} a{index}" for index, item in enumerate(operands)]
        arguments = [operand.text for operand in operands]
        if with_item:
            parameters, arguments = [f"{self.item_type} &item", *parameters], ["item", *arguments]
        definition = f"({', '.join(parameters)}) -> {self.spell(result)} {{\n    {body}\n}}"
        name = self._helpers.setdefault(definition, f"helper{len(self._helpers)}")
        return Value(f"{name}({', '.join(arguments)})", result)

    def lanewise(self, result: Type, operands: Sequence[Value], lane: Callable[..., str]) -> Value:
        """Applies `lane` to the text of each operand's lanes. A scalar goes to every lane."""
        if not result.is_vector:
            return Value(self.cast(lane(*(operand.text for operand in operands)), result), result)
        lanes = []
        for index, operand in enumerate(operands):
            if operand.type.form == "pointer" and operand.type.element.is_vector:
                lanes.append(f"(a{index}->s + i)")
            else:
                lanes.append(f"a{index}.s[i]" if operand.type.is_vector else f"a{index}")
        loop = for_each_lane(
            result.length, f"result.s[i] = {self.cast(lane(*lanes), result.element)};"
        )
        body = f"{self.spell(result)} result = {{}};\n    {loop}\n    return result;"
        return self.helper(result, operands, body)

    def declarations(self) -> list[str]:
        helpers = [f"HETERO_FUNCTION auto {name}{text}" for text, name in self._helpers.items()]
        return [*map(header, self.headers), *self.records, *helpers, *self.constants]


def for_each_lane(length: int, statement: str) -> str:
    return f"HETERO_UNROLL(unroll) for (int i = 0; i < {length}; ++i) {statement}"
