"""Finds where a program uses an optional part of the language that its device lacks."""

import re
from collections.abc import Iterable
from functools import cached_property

from hetero._opencl_c import images, internals, libclang
from hetero._opencl_c.diagnostics import Message
from hetero._opencl_c.features import (
    FEATURES,
    lacked_aspect,
    lacking,
    opencl_c_aspects,
    unannounced_aspects,
)
from hetero._opencl_c.libclang import Place
from hetero._opencl_c.parse import Unit
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import SAMPLER, Type, Types

# Where a source can ask for double; a literal without a suffix is a float on such a device.
_TYPED = (Kind.CAST, Kind.CALL, Kind.MEMBER, Kind.COMPOUND_LITERAL)
_NAMED = (Kind.VARIABLE, Kind.PARAMETER, Kind.NAME)
_PARTS = (Kind.PARENTHESES, Kind.MEMBER, Kind.SUBSCRIPT)
_UNKNOWN_FUNCTION = re.compile(r"(?:identifier|function|call to) '(\w+)'")
_ABOUT_HALF = re.compile(r"\bhalf\d*\b|cl_khr_fp16|'(HALF_\w+|M_\w+_H|(read|write)_imageh)'")
_ABOUT_GENERIC = re.compile(r"'__private .*changes address space|'(__)?generic'")
_NO_ENQUEUE = "enqueue_kernel is not supported"


class Needs:
    """Each method gives the reason for a refusal, with its place, or None."""

    def __init__(self, unit: Unit, types: Types) -> None:
        self._unit, self._types = unit, types
        self._lacked = FEATURES.keys() - opencl_c_aspects(unit.macros)
        self._left_to_driver = unannounced_aspects(unit.macros)
        self._may_lack_half = "fp16" in self._lacked and unit.may_use("fp16")
        self._can_enqueue = unit.version >= 200 and "__opencl_c_device_enqueue" in unit.macros

    def of_function(self, function: Node, errors: Iterable[Message]) -> str | None:
        """Apart from the functions that it calls."""
        found = next(filter(None, map(self.of_node, function.walk())), None)
        # Any device can hand a sampler to a helper, but only one with images can be given one.
        if not found and "image" in self._lacked and function in self._unit.kernels:
            for node in function.parameters:
                if self._types.of(node) == SAMPLER:
                    return f"{node.place}: {lacking('a sampler_t parameter', 'image')}"
        return found or next(filter(None, (self._of_error(function, one) for one in errors)), None)

    def of_node(self, node: Node) -> str | None:
        reason = None
        if node.kind in _NAMED or (node.kind in _TYPED and "fp64" in self._lacked):
            reason = self._of_type(node, self._types.of(node))
        if not reason and self._may_lack_half and self._computes_with_half(node):
            reason = lacking("arithmetic on half", "fp16")
        # hetero makes no queue on a device, so even a driver that has this would enqueue nothing.
        if self._can_enqueue and node.kind == Kind.CALL and node.name == "enqueue_kernel":
            reason = _NO_ENQUEUE
        return self._at(node.place, reason)

    def _at(self, place: Place, reason: str | None) -> str | None:
        is_refused = reason and lacked_aspect(reason) not in self._left_to_driver
        return f"{place}: {reason}" if is_refused else None

    def _of_type(self, node: Node, kind: Type) -> str | None:
        if kind.innermost.name == "double" and "fp64" in self._lacked:
            return lacking("double", "fp64")
        # Every compiler of OpenCL C 2.0 has these variables, but some lose what is stored in them.
        if "global_variables" in self._lacked and is_global_variable(node, kind):
            variable = node.target if node.kind == Kind.NAME else node
            if self._unit.version != 200 or (not kind.const and variable.identity in self._changed):
                return lacking(f"the global variable {node.name}", "global_variables")
        return images.refusal(kind.innermost, self._unit.macros)

    @cached_property
    def _changed(self) -> set[int]:
        """The variables that the program names anywhere but to read them."""
        nodes = [node for each in self._unit.top_level for node in each.walk()]
        loads = (node for node in nodes if internals.is_conversion(node) and not self._decays(node))
        read = {self._whole(load.operands[-1]) for load in loads}
        names = (node for node in nodes if node.kind == Kind.NAME)
        return {name.target.identity for name in names if name not in read}

    def _decays(self, node: Node) -> bool:
        return internals.is_conversion(node) and self._types.of(node.operands[-1]).form == "array"

    def _whole(self, part: Node) -> Node:
        while part.kind in _PARTS or internals.is_swizzle(part) or self._decays(part):
            part = part.operands[0]
        return part

    def _computes_with_half(self, node: Node) -> bool:
        """Any device can point to a half, and the translation can copy one."""
        if node.kind in (Kind.UNARY, Kind.BINARY):
            is_copy = node.operator in (("*", "&") if node.kind == Kind.UNARY else ("=", ","))
        elif node.kind == Kind.CAST or internals.is_conversion(node):
            is_copy = self._types.of(node) == self._types.of(node.operands[-1])
        else:
            is_copy = node.kind not in (Kind.COMPOUND_ASSIGNMENT, Kind.CALL, Kind.FLOAT)
        return not is_copy and any(map(self._is_half, (node, *node.operands)))

    def _is_half(self, node: Node) -> bool:
        return self._types.of(node).name == "half"

    def _of_error(self, function: Node, error: Message) -> str | None:
        reason = self.explain(error)
        # With no built-ins for half, a call with one fits none, or several.
        is_call = self._may_lack_half and "call to" in error.text
        if not reason and is_call and any(map(self._is_half, function.walk())):
            reason = lacking(f"arithmetic on half ({error.text})", "fp16")
        if reason and lacked_aspect(reason) == "fp16":  # no driver has its built-ins unannounced
            return f"{error.place}: {reason}"
        return self._at(error.place, reason)

    def leaves_to_driver(self, error: Message) -> bool:
        return lacked_aspect(self.explain(error) or "") in self._left_to_driver

    def explain(self, error: Message) -> str | None:
        """What the device lacks, if that is the cause of an error."""
        if self._may_lack_half and _ABOUT_HALF.search(error.text):
            return lacking("arithmetic on half", "fp16")
        is_optional = self._unit.version == 300 and "generic_address_space" in self._lacked
        if is_optional and _ABOUT_GENERIC.search(error.text):
            return lacking("a generic pointer", "generic_address_space")
        called = _UNKNOWN_FUNCTION.search(error.text)
        if called and called[1] == "enqueue_kernel" and self._unit.version >= 200:
            return _NO_ENQUEUE
        for aspect, feature in FEATURES.items() if called else ():
            is_core = feature.signs[0].startswith("__opencl_c_")
            is_lacked = aspect in self._lacked and (self._unit.version >= 200 or not is_core)
            if is_lacked and called and re.fullmatch(feature.builtins, called[1]):
                return lacking(called[1], aspect)
        return None


def is_global_variable(node: Node, kind: Type) -> bool:
    """Whether this declares or names one of OpenCL C 2.0's variables that outlive a launch."""
    declaration = node.target if node.kind == Kind.NAME else node
    return kind.space == "global" and libclang.has_global_storage(declaration.cursor) == 1
