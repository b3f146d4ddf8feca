"""A whole program: its options, which kernels can be translated, and the final text."""

import ctypes
import re
from dataclasses import dataclass, field, replace

from hetero._base.errors import BuildError
from hetero._opencl_c import internals
from hetero._opencl_c.cpp.active_lanes import LaneScope, needs_lanes
from hetero._opencl_c.cpp.checking.calls import is_own
from hetero._opencl_c.cpp.checking.entries import checked_entry
from hetero._opencl_c.cpp.checking.output import CheckedOutput
from hetero._opencl_c.cpp.checking.scope import CheckedLaneScope, CheckedScope
from hetero._opencl_c.cpp.collectives import SCRATCH_BYTES, SUB_GROUP_SIZE
from hetero._opencl_c.cpp.functions import FunctionScope
from hetero._opencl_c.cpp.output import Output
from hetero._opencl_c.cpp.refusals import Unsupported, excuse, located
from hetero._opencl_c.cpp.splitting.writing import group_function
from hetero._opencl_c.description import describer_of
from hetero._opencl_c.diagnostics import build_error, messages
from hetero._opencl_c.features import FEATURES
from hetero._opencl_c.includes import line_directive
from hetero._opencl_c.parse import Unit
from hetero._opencl_c.target import CppEntry, CppTarget, TranslatedKernel, Translation
from hetero._opencl_c.tree import Node

_RELAXING = {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"}
_OPTIONS = {
    *_RELAXING,
    *("-cl-single-precision-constant", "-cl-denorms-are-zero", "-cl-opt-disable"),
    *("-cl-fp32-correctly-rounded-divide-sqrt", "-cl-no-signed-zeros", "-cl-finite-math-only"),
    *("-cl-strict-aliasing", "-cl-kernel-arg-info", "-cl-uniform-work-group-size"),
    *("-cl-mad-enable", "-w", "-Werror", "-g"),
    *(f"-cl-std=CL{version}" for version in ("1.0", "1.1", "1.2", "2.0", "3.0")),
}
# Whatever is not plainly on may be off, by way of a macro, a comment or a continued line.
_NO_CONTRACTION = re.compile(r"FP_CONTRACT(?![ \t]+(ON|DEFAULT)\b)|fp\s+contract\s*\(\s*off")
_USES_SCRATCH = re.compile(FEATURES["work_group_collectives"].builtins)
_SYNCHRONISING = re.compile("barrier|fence|wait_group_events|^atom")


@dataclass
class _Function:
    prototype: str = ""
    definition: str = ""
    callees: list[tuple[Node, Node]] = field(default_factory=list)
    local_bytes: int = 0
    refusal: str | None = None


def translate_unit(unit: Unit, target: CppTarget, is_checked: bool) -> Translation:
    internals.require_known_layout()
    options = set(unit.source.options)
    if unknown := sorted(options - _OPTIONS):
        raise BuildError(f"{unknown[0]} is not a standard OpenCL C option")
    if "-Werror" in options and "-w" not in options and (warnings := messages(unit)):
        raise build_error(unit, warnings)
    output = CheckedOutput(target, unit) if is_checked else Output(target)
    output.is_for_debugging = "-g" in options
    translator = _Translator(unit, output)
    kernels = {kernel.name: translator.kernel(kernel) for kernel in unit.kernels}
    return Translation(
        text=translator.text(),
        kernels=kernels,
        relaxed_math=bool(options & _RELAXING) and translator.contracts,
        flush_denormals="-cl-denorms-are-zero" in options,
    )


class _Translator:
    def __init__(self, unit: Unit, output: Output) -> None:
        self.unit, self.output, self.target = unit, output, output.target
        self.describer = describer_of(unit)
        # Fusing is never required, so one pragma anywhere may turn it off everywhere.
        texts = (unit.main_text, *unit.headers.values())
        self.contracts = not any(_NO_CONTRACTION.search(text) for text in texts)
        self.has_sub_groups = unit.may_use("sub_group")
        self.functions: dict[int, _Function] = {}
        self.needed: dict[int, _Function] = {}
        self.entries: list[str] = []
        for identity, errors in self.describer.errors.items():
            self.functions[identity] = _Function(refusal=excuse(self.describer, identity, errors))

    def kernel(self, kernel: Node) -> TranslatedKernel:
        signature = self.describer.interface.kernels[kernel.name]
        symbol = f"cl_kernel_{kernel.name.encode('punycode').decode().strip('-')}"
        symbol = re.sub(r"\W", lambda match: f"_{ord(match[0]):x}_", symbol)
        reached: dict[int, _Function] = {}
        refusal = signature.refusal or self._other_size(kernel) or self._reach(kernel, reached)
        local_bytes = sum(function.local_bytes for function in reached.values())
        if any(map(_USES_SCRATCH.fullmatch, signature.builtins)):
            local_bytes += SCRATCH_BYTES
        limit = self.target.max_static_local_bytes
        if not refusal and limit is not None and local_bytes > limit:
            refusal = (
                f"{kernel.place}: its __local variables take {local_bytes} bytes, and the limit is "
                f"{limit} (a __local parameter may take more)"
            )
        if refusal:
            return TranslatedKernel(symbol, refusal=f"{refusal} (kernel {kernel.name})")
        self.needed.update(reached)
        kinds = self.describer.types.parameters(kernel)
        types = tuple(map(self.output.stored, kinds))
        entry = CppEntry(signature, symbol, self.output.name(kernel), types)
        if isinstance(self.output, CheckedOutput):
            text, entry = checked_entry(self.output, entry, kinds)
            self.entries.append(text)
        elif not self.output.is_for_debugging:
            entry = replace(entry, group_function=self._split(kernel))
        self.entries.append(self.target.write_entry(entry))
        return TranslatedKernel(symbol, local_bytes, is_split=bool(entry.group_function))

    def _other_size(self, kernel: Node) -> str | None:
        """Refuses a kernel that counts on sub-groups of a size that they do not have."""
        sizes = self.describer.arguments_of("intel_reqd_sub_group_size", kernel)
        can_tell = any("sub_group" in name for name in self.describer.builtins_of(kernel))
        if not can_tell or sizes in ([], [SUB_GROUP_SIZE]):
            return None
        return (
            f"{kernel.place}: intel_reqd_sub_group_size({sizes[0]}) is not supported: a sub-group "
            f"has {SUB_GROUP_SIZE} work-items"
        )

    def _split(self, kernel: Node) -> str | None:
        """Adds a function that runs a whole group, if that is wanted and possible, and names it."""
        name, most = f"group_of_{self.output.name(kernel)}", self.target.split_groups_up_to
        if most is None:
            return None
        text = group_function(self.describer, self.output, kernel, name, self.contracts, most)
        if text is None:
            return None
        self.entries.append(text)
        return name

    def _reach(self, kernel: Node, reached: dict[int, _Function]) -> str | None:
        """Translates a kernel and all that it calls, and returns the first refusal."""
        function = reached[kernel.identity] = self._function(kernel.identity)
        callers = {kernel.identity: iter(function.callees)}
        while callers and not function.refusal:
            found = next(callers[next(reversed(callers))], None)
            if found is None:
                callers.popitem()
                continue
            callee, call = found
            if callee.identity in callers:
                return f"{call.place}: recursion, through {callee.name}, is not supported"
            if callee.identity not in self.unit.functions:
                return f"{call.place}: {callee.name} is declared but not defined"
            if callee.identity not in reached:
                function = reached[callee.identity] = self._function(callee.identity)
                callers[callee.identity] = iter(function.callees)
        return function.refusal

    def _function(self, identity: int) -> _Function:
        if identity not in self.functions:
            node = self.unit.functions[identity]
            try:
                with located(node):
                    function = self._translated(node)
            except Unsupported as error:
                place = (error.where or node).place
                function = _Function(refusal=f"{place}: {error.construct} is not supported")
            except (RecursionError, ctypes.ArgumentError):  # ctypes wraps the one in the other
                function = _Function(refusal=f"{node.place}: {node.name} is nested too deeply")
            self.functions[identity] = function
        return self.functions[identity]

    def _translated(self, function: Node) -> _Function:
        if not isinstance(self.output, CheckedOutput):
            return self._translated_in(function, FunctionScope, LaneScope)
        if not is_own(function):
            return self._translated_in(function, CheckedScope, CheckedLaneScope)
        with self.output.plain():
            return self._translated_in(function, FunctionScope, LaneScope)

    def _translated_in(
        self, function: Node, usual: type[FunctionScope], with_lanes: type[LaneScope]
    ) -> _Function:
        has_lanes = self.has_sub_groups and needs_lanes(self.describer, function)
        scope = (with_lanes if has_lanes else usual)(
            self.output, self.describer.types, self.contracts
        )
        if isinstance(scope, LaneScope):
            scope.plan(self.describer, function)
        prototype, definition = scope.translate(function, self._restricted(function))
        return _Function(prototype, definition, scope.callees, scope.local_bytes)

    def _restricted(self, function: Node) -> list[Node]:
        """The parameters whose `restrict` is safe to pass on.

        C++ takes it to exclude other work-items too, and so keeps old values across a barrier.
        """
        types = self.describer.types
        marked = [node for node in function.parameters if types.of(node).restrict]
        if not marked or not any(map(_SYNCHRONISING.search, self.describer.builtins_of(function))):
            return marked
        if function not in self.unit.kernels:
            return []
        return [node for node in marked if types.of(node).element.const]

    def text(self) -> str:
        functions = self.needed.values()
        preludes = self.target.feature_preludes
        parts = [self.target.prelude, *(preludes.get(each, "") for each in self.output.features)]
        parts += ["namespace hetero_cl {", *self.output.declarations()]
        parts += [function.prototype for function in functions]
        parts += [function.definition for function in functions]
        if self.output.is_for_debugging:
            parts.append(line_directive(1, "<entry points>"))
        return "\n".join([*parts, *self.entries, "}\n"])
