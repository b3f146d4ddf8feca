"""The kernels' signatures and the structs' layouts."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from hetero._base.errors import BuildError
from hetero._contract.signature import Interface, Parameter, Signature, StructType
from hetero._opencl_c import images, libclang
from hetero._opencl_c.diagnostics import body_errors, own_warnings
from hetero._opencl_c.needs import Needs, is_global_variable
from hetero._opencl_c.parse import Unit
from hetero._opencl_c.public_types import public_type
from hetero._opencl_c.session import KEPT_UNITS
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import TypeKind, Types, decayed, holds_a_pointer

_DEEPEST_CALL = 1000
_SEES_GROUP = re.compile(r"group|local|barrier|linear|^__(?!builtin_(huge_val|inf|nan|expect))")
MEETS_OTHERS = re.compile(
    r"barrier|wait_group_events|work_group_\w+"
    r"|sub_group_(?!ballot_|inverse_ballot)\w+"
)
"""The built-ins in which a work-item waits for others."""


@dataclass
class Usage:
    """What a function does itself, apart from what its callees do."""

    calls: list[int] = field(default_factory=list)
    builtins: set[str] = field(default_factory=set)
    uses_group: bool = False
    uses_global_variables: bool = False
    local_bytes: int = 0
    refusal: str | None = None


class Describer:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.types = Types()
        self.needs = Needs(unit, self.types)
        self.errors = body_errors(unit, self.needs.explain)
        self._usage: dict[int, Usage] = {}

    @cached_property
    def interface(self) -> Interface:
        kernels = {kernel.name: self.signature(kernel) for kernel in self.unit.kernels}
        structs = {}
        for node in self.unit.top_level:
            is_type = node.kind in (Kind.STRUCT, Kind.UNION, Kind.TYPEDEF)
            if is_type and libclang.canonical(node.clang_type).kind == TypeKind.RECORD:
                laid_out = public_type(self.types.of(node), node.clang_type)
                if isinstance(laid_out, StructType) and node.name.isidentifier():
                    structs[node.name] = laid_out
        return Interface(kernels, structs, own_warnings(self.unit))

    def signature(self, kernel: Node) -> Signature:
        identities, functions = self.reachable(kernel), self.unit.functions
        # clang drops statements that it cannot read, so a part of the uses would mislead.
        read = [functions[each] for each in identities] if self._is_whole(identities) else []
        opaque = dict(images.parameter_types(kernel, read, functions, self.types))
        parameters = tuple(
            Parameter(
                node.name,
                opaque.get(node) or public_type(decayed(self.types.of(node)), node.clang_type),
            )
            for node in kernel.parameters
        )
        sizes = self.arguments_of("reqd_work_group_size", kernel)
        required = (sizes[0], sizes[1], sizes[2]) if sizes else None
        reached = [self._own_usage(identity) for identity in identities]
        builtins = self.builtins_of(kernel)
        return Signature(
            name=kernel.name,
            parameters=parameters,
            required_group=required,
            uses_group=required is not None or any(usage.uses_group for usage in reached),
            local_bytes=sum(usage.local_bytes for usage in reached),
            builtins=builtins | {"barrier" for name in builtins if MEETS_OTHERS.fullmatch(name)},
            refusal=self.refusal_of(kernel),
            uses_global_variables=self.uses_global_variables(kernel),
        )

    def _is_whole(self, identities: list[int]) -> bool:
        return self.errors.keys().isdisjoint(identities)

    def arguments_of(self, attribute: str, kernel: Node) -> list[int]:
        """The numbers that an attribute of a kernel is given, if it has that attribute."""
        if attribute not in kernel.attributes:
            return []
        # clang prints an attribute only on the declaration that has it, which may be a prototype.
        printed = [
            node.printed(body=False)
            for node in self.unit.top_level
            if node.kind == Kind.FUNCTION and node.identity == kernel.identity
        ]
        numbers = re.findall(rf"{attribute}\(([\d, ]+)\)", "".join(printed))[0]
        return [int(number) for number in numbers.split(",")]

    def refusal_of(self, declaration: Node) -> str | None:
        """Why no device like this one can have a function or a program-scope variable."""
        if declaration.kind == Kind.VARIABLE:
            return self.needs.of_node(declaration)
        if declaration.identity not in self.unit.functions:
            return None
        found = (self._own_usage(identity).refusal for identity in self.reachable(declaration))
        return next(filter(None, found), None)

    def builtins_of(self, function: Node) -> frozenset[str]:
        """The built-ins that a function calls, directly or not."""
        reached = map(self._own_usage, self.reachable(function))
        return frozenset(name for usage in reached for name in usage.builtins)

    def uses_global_variables(self, function: Node) -> bool:
        reached = self.reachable(function) if self.unit.version >= 200 else []
        return any(self._own_usage(identity).uses_global_variables for identity in reached)

    def reachable(self, function: Node) -> list[int]:
        """The identities of a function and of all that it calls, directly or not."""
        level = [function.identity]
        found = dict.fromkeys(level)
        for _ in range(_DEEPEST_CALL):
            calls = (call for identity in level for call in self._own_usage(identity).calls)
            level = list(dict.fromkeys(call for call in calls if call not in found))
            if not level:
                return list(found)
            found.update(dict.fromkeys(level))
        raise BuildError(
            f"{function.place}: the calls of {function.name} are nested too deeply, past the limit "
            f"of {_DEEPEST_CALL} levels"
        )

    def _own_usage(self, identity: int) -> Usage:
        if identity in self._usage:
            return self._usage[identity]
        # clang drops statements that it cannot read, and they might do anything.
        usage = self._usage[identity] = Usage(uses_group=identity in self.errors)
        usage.uses_global_variables = identity in self.errors and self._has_variables
        function = self.unit.functions[identity]
        usage.refusal = self.needs.of_function(function, self.errors.get(identity, ()))
        for node in function.walk():
            if node.kind == Kind.CALL:
                self._note_call(node.target, usage)
            elif node.kind == Kind.ASM:
                usage.uses_group = True
            elif node.kind in (Kind.VARIABLE, Kind.PARAMETER):
                declared = self.types.of(node)
                usage.uses_group |= "local" in (declared.space, decayed(declared).element.space)
                if node.kind == Kind.VARIABLE and declared.space == "local":
                    usage.local_bytes += max(libclang.size_of(node.clang_type), 0)
            elif node.kind == Kind.NAME and self.unit.version >= 200:
                usage.uses_global_variables |= self._leads_to_a_variable(node.target)
        return usage

    def _leads_to_a_variable(self, named: Node) -> bool:
        """Whether it is a global variable that can change, or data that may point to one."""
        if libclang.has_global_storage(named.cursor) != 1:
            return False
        kind = self.types.of(named)
        if is_global_variable(named, kind) and not kind.const:
            return True
        return holds_a_pointer(kind) and self._has_variables

    @cached_property
    def _has_variables(self) -> bool:
        variables = (node for node in self.unit.top_level if node.kind == Kind.VARIABLE)
        declared = ((node, self.types.of(node)) for node in variables)
        return any(is_global_variable(node, kind) and not kind.const for node, kind in declared)

    def _note_call(self, callee: Node, usage: Usage) -> None:
        if callee.kind != Kind.FUNCTION:
            usage.uses_group = True
        elif callee.identity in self.unit.functions:
            if callee.identity not in usage.calls:
                usage.calls.append(callee.identity)
        else:
            usage.builtins.add(callee.name)
            if _SEES_GROUP.search(callee.name) or not is_builtin(callee):
                usage.uses_group = True


describer_of = lru_cache(KEPT_UNITS)(Describer)


def is_builtin(function: Node) -> bool:
    """clang declares a built-in where it is first used, with no text of its own."""
    first_token = libclang.token_at(function.cursor.unit, function.bounds[0])
    return function.name in ("printf", first_token)
