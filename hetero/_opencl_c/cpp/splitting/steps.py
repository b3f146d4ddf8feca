"""A kernel as a tree of few kinds of steps, with the functions that hold barriers inlined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from hetero._opencl_c.tree import Node
from hetero._opencl_c.types import Type


class CannotSplit(Exception):
    """The kernel is left to run one work-item at a time."""


class Level(IntEnum):
    """How many work-items share a value, or one execution of a step."""

    GROUP = 0
    RUN = 1
    """Neighbours along dimension 0."""
    ITEM = 2


@dataclass(eq=False)
class Variable:
    """A private variable. A function that is inlined twice has two of each."""

    name: str
    type: Type
    scope: "Block"
    alignment: str = ""
    level: Level = Level.GROUP
    escapes: bool = False
    """Whether a pointer to it is made."""
    formula: "Expression | None" = None
    """What it always equals. Such a variable is worked out where it is read, and never stored."""


@dataclass(eq=False)
class Term:
    """A part of an expression. `operator` is C's, a work-item id's function, or `convert`."""

    type: Type
    parts: Sequence["Term"] = ()
    operator: str = ""
    variable: Variable | None = None
    number: int | None = None
    """An integer constant's value."""
    least: Level = Level.GROUP
    is_arithmetic: bool = True
    """Whether it is quick, and safe to work out even where the program would not."""
    indexes: str | None = None
    """The address space of the pointer to which it is added."""


@dataclass(eq=False)
class Expression:
    """A whole expression, or a statement that is not looked into. A bare variable has no node."""

    node: Node | None
    root: Term
    terms: dict[Node, Term] = field(default_factory=dict)
    names: dict[int, Variable] = field(default_factory=dict)
    uses: set[Variable] = field(default_factory=set)
    writes: set[Variable] = field(default_factory=set)
    loads: list[Term] = field(default_factory=list)
    stores: list[Term] = field(default_factory=list)
    is_opaque: bool = False
    """Whether it may touch memory in ways that `loads` and `stores` do not show."""
    has_indirect_memory: bool = False
    """Whether it indexes a private array, or gives memory to a function."""
    communicates: bool = False
    """Whether it uses atomics or volatile memory, through which work-items can signal."""
    may_wait: bool = False
    needs_item: bool = False
    has_slow_maths: bool = False

    @classmethod
    def of(cls, variable: Variable) -> "Expression":
        return cls(None, Term(variable.type, variable=variable), uses={variable})

    @cached_property
    def inputs(self) -> set[Variable]:
        """The stored variables that it names, itself or through formulas, once those are known."""
        return {
            found
            for variable in self.uses
            for found in (variable.formula.inputs if variable.formula else [variable])
        }


@dataclass(eq=False, kw_only=True)
class Step:
    level: Level = Level.GROUP
    start: int = 0
    end: int = 0
    """Steps are numbered in order, and those inside this one go from `start` to `end`."""
    original: "Step | None" = None
    """What it is a copy of."""

    @property
    def inner(self) -> Sequence["Step"]:
        return ()

    @property
    def expression(self) -> Expression | None:
        return None

    @property
    def written(self) -> set[Variable]:
        return self.expression.writes if self.expression else set()

    @cached_property
    def has_barrier(self) -> bool:
        return isinstance(self, Barrier) or any(step.has_barrier for step in self.inner)

    def walk(self) -> Iterator["Step"]:
        pending = [self]
        while pending:
            step = pending.pop()
            yield step
            pending += reversed(step.inner)

    def number(self, start: int = 0) -> int:
        self.start = self.end = start
        for step in self.inner:
            self.end = step.number(self.end + 1)
        return self.end


@dataclass(eq=False)
class Barrier(Step):
    pass


@dataclass(eq=False)
class Evaluate(Step):
    value: Expression
    target: Variable | None = None

    @property
    def expression(self) -> Expression:
        return self.value

    @property
    def written(self) -> set[Variable]:
        return self.value.writes | ({self.target} if self.target else set())


@dataclass(eq=False)
class Block(Step):
    steps: list[Step] = field(default_factory=list)

    @property
    def inner(self) -> Sequence[Step]:
        return self.steps


@dataclass(eq=False)
class Leave(Step):
    """Goes to the end of a block around it: a `break`, `continue` or `return`."""

    block: Block


@dataclass(eq=False)
class Branch(Step):
    test: Expression
    then: Block
    otherwise: Block

    @property
    def inner(self) -> Sequence[Step]:
        return self.then, self.otherwise

    @property
    def expression(self) -> Expression:
        return self.test


@dataclass(eq=False)
class Loop(Step):
    """Repeats until a step leaves it."""

    body: Block

    @property
    def inner(self) -> Sequence[Step]:
        return (self.body,)


def expressions_in(steps: Sequence[Step]) -> list[Expression]:
    return [each.expression for step in steps for each in step.walk() if each.expression]
