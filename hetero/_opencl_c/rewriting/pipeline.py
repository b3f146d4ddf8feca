"""The steps of a rewrite.

1. `flattening` makes the program one text, in which every place has one meaning.
2. A `_Plan` finds what must change. Most programs need nothing, and are not parsed again.
3. The plan edits a `Draft`. If a macro is in the way, `unfolding` removes it, and we plan again.
"""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hetero._base.errors import BuildError
from hetero._contract.source import Source
from hetero._opencl_c.cpp.refusals import excuse
from hetero._opencl_c.description import describer_of
from hetero._opencl_c.parse import Unit
from hetero._opencl_c.rewriting import barriers, divergence, names
from hetero._opencl_c.rewriting.assertions import Assertions
from hetero._opencl_c.rewriting.draft import Draft
from hetero._opencl_c.rewriting.flattening import flatten
from hetero._opencl_c.rewriting.joins import Joins
from hetero._opencl_c.rewriting.offsets import Offsets
from hetero._opencl_c.rewriting.pruning import Pruning
from hetero._opencl_c.rewriting.request import Rewrites, Rewritten, RewrittenKernel
from hetero._opencl_c.rewriting.sharing import Sharing
from hetero._opencl_c.rewriting.unfolding import Unfolding, expansions
from hetero._opencl_c.session import examine

Result = TypeVar("Result")


def rewrite(source: Source, macros: Mapping[str, str], wanted: Rewrites) -> Rewritten:
    def reread(text: str, ask: Callable[[Unit], Result]) -> Result:
        # The user's warnings have been judged by now, and ours are of no interest.
        options = tuple(option for option in source.options if option != "-Werror")
        return examine(Source(text, source.name, options=options), macros, ask)

    wanted, mistake, outcome = examine(source, macros, partial(_begin, wanted))
    if isinstance(outcome, str):
        outcome = reread(outcome, lambda unit: _Plan(unit, wanted).edited(is_final=False))
    if isinstance(outcome, Unfolding):
        unfolded = outcome.text(lambda probe: reread(probe, expansions))
        outcome = reread(unfolded, lambda unit: _Plan(unit, wanted).edited(is_final=True))
    assert isinstance(outcome, Rewritten)
    return replace(outcome, has_mistake=bool(mistake), mistake=mistake)


def _begin(wanted: Rewrites, unit: Unit) -> tuple[Rewrites, str, "Rewritten | Unfolding | str"]:
    """Goes as far as it can with the parse that the signatures came from."""
    if mistake := _mistake_in(unit) if wanted != Rewrites() else "":
        wanted = replace(wanted, portable_only=False)
    plan, flat = _Plan(unit, wanted), flatten(unit)
    if not plan.has_edits:
        return wanted, mistake, plan.finished(flat)
    return wanted, mistake, plan.edited(is_final=False) if flat == unit.main_text else flat


def _mistake_in(unit: Unit) -> str:
    """Why the translation would fail the whole build, if it would, so that all backends agree."""
    describer = describer_of(unit)
    try:
        for identity, errors in describer.errors.items():
            excuse(describer, identity, errors)
    except BuildError as error:
        return error.log
    return "\n".join(describer.interface.warnings) if "-Werror" in unit.source.options else ""


class _Plan:
    def __init__(self, unit: Unit, wanted: Rewrites) -> None:
        self.unit, self.wanted = unit, wanted
        self.describer = describer = describer_of(unit)
        self.pruning = Pruning(describer, wanted)
        removed = self.pruning.removed
        self.kernels = [node for node in unit.kernels if node.identity not in removed]
        kept = [node for identity, node in unit.functions.items() if identity not in removed]
        self.offsets = Offsets(describer, self.kernels, kept, wanted)
        self.sharing = Sharing(describer, kept, wanted)
        self.uneven = divergence.find(describer, kept) if wanted.even_barriers else []
        self.joins = Joins(describer, kept if wanted.even_barriers else [])
        self.refusals: dict[int, str] = {}
        cures = (self.offsets, self.sharing, self.joins)
        self.has_edits = bool(removed or self.uneven or any(each.has_edits for each in cures))

    def edited(self, *, is_final: bool) -> Rewritten | Unfolding:
        draft = Draft(self.unit, is_final=is_final)
        self.pruning.edit(draft)
        self.offsets.edit(draft)  # first, since the others' parameters and statements follow these
        self.joins.edit(draft, self.wanted.join)
        for statement in self.uneven:
            barriers.move_out(draft, statement)
        self.sharing.edit(draft)
        self.refusals = draft.refusals
        return Unfolding(draft) if draft.folded else self.finished(draft.text())

    def finished(self, text: str) -> Rewritten:
        # Two line feeds, in case the last line ends in a backslash.
        text += "\n\n"
        if self.wanted.assert_types:
            assertions = Assertions(self.describer, self.kernels, self.pruning.declarations)
            text = assertions.before + text + assertions.after
        kernels, renaming = {}, ""
        if self.wanted.plain_symbols:
            checksum = zlib.crc32(ascii((text, self.unit.source.options)).encode())
            own = names.own_names(self.describer, self.pruning.declarations)
            renaming = "".join(f"#undef {name}\n" for name in own)
        for index, kernel in enumerate(self.kernels):
            symbol = kernel.name
            if self.wanted.plain_symbols:
                symbol = names.plain_symbol(checksum, index, kernel.name)
                renaming += f"#pragma redefine_extname {kernel.name} {symbol}\n"
            reached = self.describer.reachable(kernel)
            refusal = next(filter(None, map(self.refusals.get, reached)), None)
            recursion = next(filter(None, map(self.pruning.recursion.get, reached)), None)
            local_bytes = self.sharing.parameter_bytes(kernel)
            kernels[kernel.name] = RewrittenKernel(symbol, local_bytes, refusal, recursion)
        return Rewritten(renaming + text, kernels)
