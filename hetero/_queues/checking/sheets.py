"""Launches of checked translations. A sheet tells one of its memory, and takes its report."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from hetero._base.errors import KernelError
from hetero._base.warning import warn
from hetero._contract.records import Grid, Pointer
from hetero._contract.signature import ImageType, Parameter, PointerType
from hetero._launch.checks import Named, unit_of
from hetero._memory.addresses import live_allocations
from hetero._memory.allocation import allocation_of, whole
from hetero._memory.hook import hook
from hetero._queues.checking.errand import Errand, Verdict, merged
from hetero._queues.checking.reports import REPORT, explain
from hetero._queues.transfer import can_use

# These mirror the translation's pointers.hpp and sheets.hpp.
_SPACES = {"global": 0, "local": 1, "constant": 3}
_IS_READ_ONLY, _IS_UNCHANGING = 8, 16
View = tuple[int, int, int, int]
"""Its address, the bytes before that, its size and its flags."""

_serials = itertools.count(1)


def launch_with_sheet(errand: Errand) -> Verdict:
    binding, grid = errand.binding, errand.launch.grid()
    described = list(_views(errand, grid))
    named, views = [each[0] for each in described], [each[1] for each in described]
    live = _live(errand) if errand.uses_addresses else []
    counts = (len(binding.signature.parameters), len(views), len(live))
    words = [next(_serials), *counts, 0, *itertools.chain(*views, *live)]
    sheet, host = errand.send(bytes(REPORT.itemsize) + np.array(words, np.uint64).tobytes())
    offset, slab = binding.launched.layout[-1][0], allocation_of(sheet).slab
    errand.redirect(Pointer(offset, sheet.ptr, sheet.ptr, sheet.nbytes, True, slab.address))
    errand.run_kernel()
    errand.fetch(host, sheet, REPORT.itemsize)
    return partial(_verdict, host, binding.signature.name, named, grid.dimensions)


def _verdict(
    host: np.ndarray, kernel: str, arguments: list[Named], dimensions: int
) -> KernelError | None:
    report = host[: REPORT.itemsize].view(REPORT)[0]
    if report["is_partial"]:
        warn(f"a launch of kernel {kernel!r} was too large to be searched whole for races")
    return KernelError(explain(report, kernel, arguments, dimensions)) if report["rank"] else None


def _views(errand: Errand, grid: Grid) -> Iterator[tuple[Named, View]]:
    """One for each parameter, and then one for each pointer inside a struct."""
    signature, local_sizes = errand.binding.signature, iter(grid.local_arguments)
    by_offset = {pointer.offset: pointer for pointer in errand.pointers}
    for parameter, (offset, _) in zip(signature.parameters, signature.layout, strict=True):
        ctype = parameter.type
        if not isinstance(ctype, PointerType):
            yield Named(parameter.name, 1), (0, 0, 0, _image_flags(errand, parameter, offset))
            continue
        view = (0, 0, next(local_sizes) if parameter.is_local else 0, 0)
        if not parameter.is_local and offset in by_offset:
            view = _view_of(errand, by_offset.pop(offset))
        yield Named(parameter.name, unit_of(ctype)), (*view[:3], view[3] | _SPACES[ctype.space])
    for pointer in by_offset.values():
        yield errand.names[pointer.offset], _view_of(errand, pointer)


def _image_flags(errand: Errand, parameter: Parameter, offset: int) -> int:
    """A command does not list its images by offset, but each has bytes of its own in the block."""
    if not isinstance(parameter.type, ImageType):
        return 0
    given = errand.block[offset : offset + parameter.type.size]
    written = (region for region, writes in errand.command.accesses() if writes)
    is_written = any(getattr(region, "argument", None) == given for region in written)
    return 0 if is_written else _IS_READ_ONLY


def _view_of(errand: Errand, pointer: Pointer) -> View:
    start, end, flags = pointer.start, pointer.start + pointer.nbytes, 0
    if not pointer.writes:
        written = (each for each in errand.pointers if each.writes)
        may_change = errand.uses_addresses or any(
            each.start < end and start < each.start + each.nbytes for each in written
        )
        flags |= _IS_READ_ONLY | (0 if may_change else _IS_UNCHANGING)
    return pointer.address, pointer.address - start, pointer.nbytes, flags


def _live(errand: Errand) -> list[View]:
    """All the memory that the device can use, in order, and with no overlaps."""
    usable = (each for each in live_allocations() if can_use(errand.queue, whole(each)))
    spans = [(each.address, each.address + each.nbytes) for each in usable]
    spans = merged([*spans, *hook.interop.leased_spans()])
    return [(start, 0, end - start, 0) for start, end in spans]
