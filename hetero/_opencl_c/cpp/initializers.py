"""Initialisers, by C's rules for designators and left-out braces, and __constant data."""

from dataclasses import dataclass, field

from hetero._opencl_c import internals, libclang
from hetero._opencl_c.cpp import literals, operators
from hetero._opencl_c.cpp.constants import constant_text
from hetero._opencl_c.cpp.names import layout_of
from hetero._opencl_c.cpp.output import Value
from hetero._opencl_c.cpp.refusals import Unsupported
from hetero._opencl_c.cpp.scope import Scope, without_parentheses
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import Type


@dataclass
class _Aggregate:
    """An array, struct or union being filled. `position` is the member that comes next."""

    type: Type
    members: dict[int, "_Aggregate | Node"] = field(default_factory=dict)
    position: int = 0

    @property
    def member_types(self) -> list[Type]:
        return [item.type for item in self.type.record.fields] if self.type.record else []

    @property
    def is_full(self) -> bool:
        return self.position >= (len(self.member_types) or self.type.length)

    def type_at(self, position: int) -> Type:
        return self.member_types[position] if self.type.record else self.type.element

    def put(self, member: "_Aggregate | Node") -> None:
        if self.type.record and self.type.record.is_union:
            self.members.clear()
        self.members[self.position] = member

    def advance(self) -> None:
        is_union = self.type.record and self.type.record.is_union
        self.position = len(self.member_types) if is_union else self.position + 1

    def enter(self) -> "_Aggregate":
        inner = self.members.get(self.position, _Aggregate(self.type_at(self.position)))
        if isinstance(inner, Node):
            raise Unsupported("overriding part of an earlier initialiser", inner)
        inner.position = 0
        self.put(inner)
        return inner


def braces(scope: Scope, node: Node, kind: Type, is_constant: bool = False) -> str:
    """The text that initialises an object of this type, as part of a C++ initialiser."""
    scope.output.spell(kind)
    return _render(scope, _read(scope, node, kind), kind, is_constant)


def _is_string_for(node: Node, kind: Type) -> bool:
    is_text = kind.form == "array" and kind.element.form == "scalar"
    return is_text and without_parentheses(node).kind == Kind.STRING


def _read(scope: Scope, node: Node, kind: Type) -> _Aggregate | Node:
    if node.kind != Kind.INITIALIZER_LIST or kind.is_vector:
        return node
    items, root = node.children, _Aggregate(kind)
    if items and (kind.form not in ("array", "record") or _is_string_for(items[0], kind)):
        return _read(scope, items[0], kind)
    open_members = [root]
    for item in items:
        if internals.is_designated(item):
            if internals.designates_range(item):
                raise Unsupported("a range designator", item)
            *designators, item = item.children
            open_members = _designate(root, designators)
        while open_members[-1].is_full and len(open_members) > 1:
            open_members.pop()
            open_members[-1].advance()
        if open_members[-1].is_full:
            continue  # clang warns of excess elements and drops them.
        while not _fills(scope, item, open_members[-1].type_at(open_members[-1].position)):
            open_members.append(open_members[-1].enter())
        current = open_members[-1]
        current.put(_read(scope, item, current.type_at(current.position)))
        current.advance()
    return root


def _designate(root: _Aggregate, designators: list[Node]) -> list[_Aggregate]:
    path = [root]
    for depth, designator in enumerate(designators):
        if depth:
            path.append(path[-1].enter())
        if record := path[-1].type.record:
            identities = [item.node.identity for item in record.fields]
            path[-1].position = identities.index(designator.target.identity)
        else:
            path[-1].position = int(designator.constant() or 0)
    return path


def _fills(scope: Scope, item: Node, kind: Type) -> bool:
    """Whether an item initialises a whole member, or only starts on it."""
    if item.kind == Kind.INITIALIZER_LIST or kind.form not in ("array", "record"):
        return True
    return _is_string_for(item, kind) or scope.type_of(item) == kind


def _render(scope: Scope, member: _Aggregate | Node, kind: Type, is_constant: bool) -> str:
    if isinstance(member, Node):
        return _leaf(scope, member, kind, is_constant)
    texts = {
        position: _render(scope, inner, member.type_at(position), is_constant)
        for position, inner in sorted(member.members.items())
    }
    if kind.record:
        fields = kind.record.fields
        items = [f".{scope.output.name(fields[at].node)} = {text}" for at, text in texts.items()]
    else:
        items = [texts.get(position, "{}") for position in range(max(texts, default=-1) + 1)]
    return f"{{{', '.join(items)}}}"


def _leaf(scope: Scope, node: Node, kind: Type, is_constant: bool) -> str:
    if _is_string_for(node, kind):
        data = literals.string_bytes(without_parentheses(node))[: kind.length]
        characters = [literals.number(scope.output, byte, kind.element).text for byte in data]
        return f"{{{', '.join(characters)}}}"
    if kind.form == "array" or (is_constant and kind.record):
        literal = internals.without_conversions(node)
        if literal.kind != Kind.COMPOUND_LITERAL:
            raise Unsupported("this initialiser", node)
        return braces(scope, literal.operands[-1], kind, is_constant)
    if is_constant:
        return constant_text(scope, node, kind)
    return scope.as_stored(operators.convert(scope.output, scope.value(node), kind))


def vector_literal(scope: Scope, items: Node, kind: Type) -> Value:
    output, parts, lanes = scope.output, [], []
    for index, item in enumerate(items.children):
        part = scope.value(item)
        if part.type.is_vector:
            lanes += [f"a{index}.s[{lane}]" for lane in range(part.type.length)]
        else:
            part = operators.convert(output, part, kind.element)
            lanes.append(f"a{index}")
        parts.append(part)
    if len(lanes) not in (0, kind.length):
        raise Unsupported("a vector literal of another length", items)
    return output.helper(kind, parts, f"return {{{{{', '.join(lanes)}}}}};")


def variable(scope: Scope, declaration: Node) -> str:
    """A variable as an lvalue. A static one is defined on its first use."""
    output, kind = scope.output, scope.types.of(declaration)
    name = output.name(declaration)
    if declaration.kind == Kind.PARAMETER or not is_static(declaration, kind):
        return scope.name_of(declaration)
    if kind.space not in ("constant", "global"):
        raise Unsupported(f"{declaration.name}, a static variable that is not __constant,")
    definition = definition_of(declaration)
    is_zeroed = kind.space == "global" and not libclang.is_extern(definition.cursor)
    if definition.initializer is None and not is_zeroed:
        raise Unsupported(f"{declaration.name}, which is declared but not defined,")
    kind, states = scope.types.of(definition), output.constant_states
    if declaration.identity not in states:
        states[declaration.identity] = False
        try:
            output.constants.append(_static_definition(scope, definition, kind))
        finally:
            del states[declaration.identity]
        states[declaration.identity] = True
    elif not states[declaration.identity]:
        raise Unsupported(f"{declaration.name}, which points to itself,")
    return f"const_cast<{output.spell(kind)} &>({name})"


def definition_of(declaration: Node) -> Node:
    """With no initialiser anywhere, a declaration is at most a tentative definition."""
    definition = Node(libclang.definition(declaration.cursor))
    return definition if definition.kind == Kind.VARIABLE else declaration


def _static_definition(scope: Scope, definition: Node, kind: Type) -> str:
    output, start = scope.output, definition.initializer
    if not kind.const:
        output.require("global_variables", f"the global variable {definition.name}")
    contents = braces(scope, start, kind, is_constant=True) if start else "{}"
    declared = f"{output.spell(kind)} {output.name(definition)} {alignment(definition, kind)}"
    return f"{'HETERO_CONSTANT' if kind.const else 'HETERO_GLOBAL'} {declared} = {contents};"


def is_static(declaration: Node, kind: Type) -> bool:
    if kind.space == "local":
        return False
    return kind.space == "constant" or libclang.has_global_storage(declaration.cursor) == 1


def alignment(declaration: Node, kind: Type) -> str:
    """What follows a variable's name. Arrays get 16 bytes, since programs read them as vectors."""
    wanted = max(
        internals.requested_alignment(declaration), libclang.align_of(declaration.clang_type)
    )
    if kind.form == "array":
        wanted = max(wanted, 16)
    return f"alignas({wanted})" if wanted > layout_of(kind)[1] else ""
