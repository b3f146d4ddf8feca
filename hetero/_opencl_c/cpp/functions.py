"""A function's declarations and statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hetero._opencl_c import internals
from hetero._opencl_c.cpp import initializers, literals, ordering
from hetero._opencl_c.cpp.evaluation import ExpressionScope
from hetero._opencl_c.cpp.names import layout_of
from hetero._opencl_c.cpp.refusals import Unsupported, located
from hetero._opencl_c.includes import line_directive
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type

_UNROLL = re.compile(r"#pragma (no)?unroll(?: ?\((\d+)\))?|opencl_unroll_hint\((\d*)\)")
_LONGEST_CASE_RANGE = 1024


@dataclass
class FunctionScope(ExpressionScope):
    local_bytes: int = 0
    has_jumps: bool = False
    last_parameter: str = ""
    """One that is added. Its default has all bits set."""
    _labels: dict[str, str] = field(default_factory=dict)
    _switch_types: list[Type] = field(default_factory=list)
    _loop_hints: Iterator[str] = field(default_factory=lambda: iter(()))

    def translate(self, function: Node, restricted: list[Node]) -> tuple[str, str]:
        """The prototype and the definition, with `restrict` on these parameters."""
        body = next(child for child in function.children if child.kind == Kind.BLOCK)
        nodes = list(body.walk())
        self.has_jumps = any(node.kind in (Kind.GOTO, Kind.SWITCH) for node in nodes)
        self.changing = ordering.changing_nodes(self, nodes)
        printed = ""
        if any(map(internals.is_attributed, nodes)):
            printed = function.printed(body=True)
        self._loop_hints = (_loop_hint(*found) for found in _UNROLL.findall(printed))

        parameters = [f"{self.output.item_type} &item"]
        for node in function.parameters:
            kind = self.type_of(node)
            with located(node):
                restrict = "__restrict__ " if node in restricted else ""
                parameters.append(f"{self.output.spell(kind)} {restrict}{self.output.name(node)}")
        result = self.output.spell(self.types.result(function))
        parameters += filter(None, [self.last_parameter])
        head = f"HETERO_FUNCTION {result} {self.output.name(function)}({', '.join(parameters)}"
        prototype = f"{head} = ~0u);" if self.last_parameter else f"{head});"
        lines = [line for child in body.children for line in self.statement(child)]
        if result != "void":
            lines.append("return {};")  # C may run off the end; C++ may not.
        lines = braced(f"{head})", [*self.hoisted, *lines])
        return prototype, "\n".join(self._from_line_of(function, lines))

    def statement(self, node: Node) -> list[str]:
        if node.is_expression:
            return self._from_line_of(node, [f"{self.value(node).text};"])
        with located(node):
            return self._from_line_of(node, self._statement(node, node.children))

    def _from_line_of(self, node: Node, lines: list[str]) -> list[str]:
        """For a debugger, gives the node's line to those that have none of an inner statement's."""
        if not self.output.is_for_debugging:
            return lines
        directive = line_directive(node.place.line, node.place.file)
        return [line if line.lstrip().startswith("#line") else directive + line for line in lines]

    def _statement(self, node: Node, parts: list[Node]) -> list[str]:
        match node.kind:
            case Kind.BLOCK:
                return self._braced("", node)
            case Kind.DECLARATIONS:
                variables = [part for part in parts if part.kind == Kind.VARIABLE]
                return [line for variable in variables for line in self._declare(variable)]
            case Kind.IF:
                return self._if(node)
            case Kind.FOR:
                return self._for(node, "")
            case Kind.WHILE:
                return self._braced(f"while ({self._loop_test(node, parts[0])})", parts[1])
            case Kind.DO:
                return [
                    *self._braced("do", parts[0]),
                    f"while ({self._loop_test(node, parts[1])});",
                ]
            case Kind.SWITCH:
                subject = self.value(parts[0])
                if subject.type.bits > 64:
                    raise Unsupported("a switch on long long")
                self._switch_types.append(subject.type)
                lines = self._braced(f"switch ({subject.text})", parts[1])
                self._switch_types.pop()
                return lines
            case Kind.CASE | Kind.DEFAULT | Kind.LABEL:
                lines = []
                while node.kind in (Kind.CASE, Kind.DEFAULT, Kind.LABEL):
                    lines += self._labels_of(node)
                    node = node.children[-1]
                return [*lines, *self.statement(node)]
            case Kind.GOTO:
                return [f"goto {self._label(parts[0])};"]
            case Kind.RETURN:
                return [f"return {self.value(parts[0]).text};" if parts else "return;"]
            case Kind.BREAK:
                return ["break;"]
            case Kind.CONTINUE:
                return ["continue;"]
            case Kind.EMPTY:
                return []
            case Kind.ASM:
                raise Unsupported("inline assembly")
        if not internals.is_attributed(node):
            raise Unsupported("this extension of C's statements")
        inner = parts[-1]
        hint = next(self._loop_hints, "") if inner.kind in (Kind.FOR, Kind.WHILE, Kind.DO) else ""
        return self._for(inner, hint) if inner.kind == Kind.FOR else [hint, *self.statement(inner)]

    def _braced(self, opening: str, body: Node) -> list[str]:
        statements = body.children if body.kind == Kind.BLOCK else [body]
        return braced(opening, [line for part in statements for line in self.statement(part)])

    def _if(self, node: Node) -> list[str]:
        lines, keyword = [], "if"
        while True:
            test, body, *otherwise = node.children
            lines += self._braced(f"{keyword} ({self.test(test)})", body)
            if not otherwise:
                return lines
            node, keyword = otherwise[0], "else if"
            if not self._continues_chain(node):
                return lines + self._braced("else", node)

    def _continues_chain(self, otherwise: Node) -> bool:
        return otherwise.kind == Kind.IF and not self.output.is_for_debugging

    def _for(self, node: Node, hint: str) -> list[str]:
        start, test, step, body = internals.for_parts(node)
        lines = self.statement(start) if start else []
        clauses = f"{self._loop_test(node, test)}; {self.value(step).text if step else ''}"
        loop = self._braced(f"for (; {clauses})", body)
        return braced("", [*lines, *self._with_hint(node, hint, loop)])

    def _with_hint(self, loop: Node, hint: str, lines: list[str]) -> list[str]:
        """`lines` are a `for` loop, without its start."""
        return hinted(hint, lines)

    def _loop_test(self, loop: Node, test: Node | None) -> str:
        return self.test(test) if test else ""

    def _label(self, node: Node) -> str:
        return self._labels.setdefault(node.name, f"label{len(self._labels)}")

    def _labels_of(self, node: Node) -> list[str]:
        if node.kind != Kind.CASE:
            return ["default:;" if node.kind == Kind.DEFAULT else f"{self._label(node)}:;"]
        ends = [int(end.constant() or 0) for end in node.children[:-1]]
        if ends[-1] - ends[0] > _LONGEST_CASE_RANGE:
            raise Unsupported(f"a case range of more than {_LONGEST_CASE_RANGE} values")
        kind, values = self._switch_types[-1], range(ends[0], ends[-1] + 1)
        return [f"case {literals.number(self.output, value, kind).text}:;" for value in values]

    def _declare(self, node: Node) -> list[str]:
        kind = self.types.of(node)
        if initializers.is_static(node, kind):
            return []
        with located(node):
            cpp_type, name = self.output.stored(kind), self.output.name(node)
            declared = f"{cpp_type} {name} {initializers.alignment(node, kind)}".rstrip()
            if kind.space == "local":
                size, alignment = layout_of(kind)
                self.local_bytes += size + -size % max(alignment, 16)
                self.hoisted.append(f"HETERO_LOCAL {declared};")
                return []
            if node.initializer is None:
                return [f"{declared};"]
            # libclang gives an initialiser as new nodes, which the function's walk has not met.
            self.changing |= ordering.changing_nodes(self, list(node.initializer.walk()))
            contents = initializers.braces(self, node.initializer, kind)
        if not self.has_jumps:
            return [f"{declared} = {contents};"]
        # C++ forbids jumping past an initialiser, but not past an assignment.
        return [f"{declared};", self.assignment(name, kind, contents)]

    def assignment(self, place: str, kind: Type, contents: str) -> str:
        """Stores what `initializers.braces` gave."""
        cpp_type = self.output.stored(kind)
        if kind.form == "array":
            return f"(box<{cpp_type}> &){place} = {{{contents}}};"
        return f"{place} = box<{cpp_type}>{{{contents}}}.value;"


def _loop_hint(never: str, count: str, attribute_count: str) -> str:
    count = "1" if never else count or attribute_count
    return f"HETERO_UNROLL(unroll {count})" if count.strip("0") else "HETERO_UNROLL(unroll)"


def braced(opening: str, lines: list[str]) -> list[str]:
    return [f"{opening} {{".lstrip(), *(f"    {line}" for line in lines), "}"]


def hinted(hint: str, loop: list[str]) -> list[str]:
    return [f"{hint} {loop[0]}".lstrip(), *loop[1:]]
