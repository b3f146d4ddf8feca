"""What a backend asks of the rewriter, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

PREFIX = "__hetero_"
"""Starts every name that is added. C reserves it, so no program's names or macros can clash."""


@dataclass(frozen=True, kw_only=True)
class Rewrites:
    """What to do to a program, besides making it one text without the kernels that are refused."""

    assert_types: bool = False
    """Fail to compile if a typedef or struct that a kernel takes differs from the signature's."""
    plain_symbols: bool = False
    """Give kernels short symbols that no built-in has, and undefine any macro by which the compiler
    would turn the name of a typedef or helper into a built-in's. The source keeps its names."""
    share_locals: bool = False
    """Keep __local variables shared in a group, for a compiler that takes them for C's statics."""
    share_restricted: bool = False
    """Let a barrier show what other work-items wrote through a `restrict` parameter."""
    even_barriers: bool = False
    """Move barriers out of loops and branches through which work-items go different ways, and
    keep the branches around other barriers apart with `join`."""
    join: str = '__asm__ volatile("");'
    """A statement of one line that does nothing, and that the compiler cannot remove or merge."""
    offset_pointers: bool = False
    """After a kernel's own parameters, add a `ulong` for each pointer that is not __local, in their
    order. The kernel starts by moving that pointer on by so many bytes."""
    offset_as_integers: bool = False
    """Move pointers to structs and arrays as integers, for a compiler that mistakes a cast to
    `char *` for their first member. Its optimiser then knows less about them."""
    portable_only: bool = False
    """Leave out what needs recursion, a vendor's extension, or a type that the device lacks."""
    only: frozenset[str] | None = None
    """Keep these kernels with all that they need, and otherwise only portable helpers."""


@dataclass(frozen=True)
class RewrittenKernel:
    """If `local_bytes` is not 0, the kernel has gained a last __local parameter of that size.

    `refusal` says why a cure that the kernel needs cannot be made. `recursion` names a recursive
    call that it reaches, which the language forbids, and which a compiler may turn into a loop.
    """

    symbol: str
    local_bytes: int = 0
    refusal: str | None = None
    recursion: str | None = None


@dataclass(frozen=True)
class Rewritten:
    """`text` needs no -D or -I, and has the user's file names and lines. It holds `kernels`.

    `has_mistake` says that the front end found an error which no extension explains, or a warning
    under -Werror. Nothing is then left out for being unportable, so that the driver can judge.
    `mistake` is the front end's log of it.
    """

    text: str
    kernels: Mapping[str, RewrittenKernel] = field(default_factory=dict)
    has_mistake: bool = False
    mistake: str = ""
