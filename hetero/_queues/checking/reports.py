"""Puts a checked translation's report into words."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from hetero._launch.checks import Named

# These mirror the translation's sheets.hpp.
_ACT = np.dtype([("how", "u8"), ("item", "u8", 3), ("site", "S480")])
REPORT = np.dtype(
    [
        *(("rank", "u8"), ("counts", "u8", 5), ("is_cut_short", "u8"), ("is_partial", "u8")),
        *((name, "u8") for name in ("fault", "name", "start", "size")),
        *((name, "i8") for name in ("offset", "bytes", "alignment")),
        *(("texel", "i8", 3), ("image_size", "u8", 3)),
        *(("act", _ACT), ("other_act", _ACT), ("variable", "S128")),
    ]
)
_WRITES, _IS_ATOMIC = 2, 4
_OF_ARGUMENT = 1 << 31


class _Fault(IntEnum):
    UNWRITTEN = 1
    RACE = 2
    LONE_BARRIER = 3
    OTHER_BARRIER = 4
    OUT_OF_BOUNDS = 5
    NULL = 6
    MISALIGNED = 7
    READ_ONLY = 8
    NOT_LIVE = 9
    OUTSIDE_IMAGE = 10


_HEADLINES = {
    _Fault.UNWRITTEN: "read __local memory that nothing had written",
    _Fault.RACE: "has a race",
    _Fault.LONE_BARRIER: "has a barrier that only some work-items reach",
    _Fault.OTHER_BARRIER: "has a barrier that only some work-items reach",
    _Fault.OUT_OF_BOUNDS: "{did} out of bounds",
    _Fault.NULL: "{did} through a null pointer",
    _Fault.MISALIGNED: "{did} at a misaligned address",
    _Fault.READ_ONLY: "wrote to read-only memory",
    _Fault.NOT_LIVE: "{did} outside all live memory",
    _Fault.OUTSIDE_IMAGE: "wrote out of bounds",
}


def explain(report: Any, kernel: str, arguments: Sequence[Named], dimensions: int) -> str:
    fault, own = _Fault(report["fault"]), _Act(report["act"], dimensions)
    other = _Act(report["other_act"], dimensions)
    lines = [f"kernel {kernel!r} {_HEADLINES[fault].format(did=own.did)}, at {own.site}"]
    if fault is _Fault.LONE_BARRIER:
        lines.append(f"Work-item {own.item} reached it, and work-item {other.item} ended without.")
    elif fault is _Fault.OTHER_BARRIER:
        lines.append(f"Work-item {own.item} reached it while {other.item} waited at {other.site}")
    else:
        what = _access(report, fault, _named(report, arguments))
        rival = f", with no barrier since work-item {other.item} {other.did} it at {other.site}"
        ending = rival if fault is _Fault.RACE else "."
        lines.append(f"Work-item {own.item} {own.did} {what}{ending}")
    return "\n".join([*lines, *_count(report, fault)])


class _Act:
    """What one work-item did, and where."""

    def __init__(self, filed: Any, dimensions: int) -> None:
        how, ids = int(filed["how"]), filed["item"][:dimensions].tolist()
        is_atomic = how & _IS_ATOMIC and how & _WRITES
        self.did = "atomically changed" if is_atomic else "wrote" if how & _WRITES else "read"
        self.item = str(ids[0] if dimensions == 1 else tuple(ids))
        place, _, line = _text(filed["site"]).rpartition("\n")
        self.site = f"{place}:\n    {line}" if line else place


def _text(filed: bytes) -> str:
    return filed.partition(b"\0")[0].decode(errors="replace")


def _named(report: Any, arguments: Sequence[Named]) -> Named | None:
    if (number := int(report["name"])) >= _OF_ARGUMENT:
        return arguments[number - _OF_ARGUMENT]
    unit, _, name = _text(report["variable"]).partition(" ")
    return Named(name, int(unit)) if name else None


def _access(report: Any, fault: _Fault, named: Named | None) -> str:
    offset, nbytes, size = (int(report[field]) for field in ("offset", "bytes", "size"))
    if named is None:
        what = f"{counted(nbytes, 'byte')} at {(int(report['start']) + offset) % 2**64:#x}"
    elif report["image_size"].any():  # `bytes` is then its number of axes
        texel, extents = (tuple(report[each][:nbytes].tolist()) for each in ("texel", "image_size"))
        what = f"texel {texel} of {named.name}"
        if fault is _Fault.OUTSIDE_IMAGE:
            return f"{what}, whose size is {extents}"
    else:
        what = element(named, offset, nbytes)
    if fault is _Fault.MISALIGNED:
        return f"{what}, whose address is not a multiple of {report['alignment']}"
    if fault is _Fault.READ_ONLY:
        return f"{what}, which is const or was passed as ReadOnly"
    if named and fault is _Fault.NULL:
        return f"{what}, and {named.name} is null or empty"
    return f"{what}, and {bounds(named, size)}" if named and fault is _Fault.OUT_OF_BOUNDS else what


def element(named: Named, offset: int, nbytes: int) -> str:
    if not named.unit:
        return f"{counted(nbytes, 'byte')} at byte {offset} of {named.name}"
    index, within = divmod(offset, named.unit)
    if not within and nbytes == named.unit:
        return f"{named.name}[{index}]"
    where = f"byte {within} of " if within else ""
    return f"{counted(nbytes, 'byte')} at {where}{named.name}[{index}]"


def bounds(named: Named, nbytes: int) -> str:
    count, noun = (nbytes // named.unit, "element") if named.unit else (nbytes, "byte")
    return f"{named.name} has {counted(count, noun)}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _count(report: Any, fault: _Fault) -> list[str]:
    count = int(report["counts"][report["rank"]])
    if fault < _Fault.OUT_OF_BOUNDS:
        return [f"It happened {count:,} times in this launch."] if count > 1 else []
    if report["is_cut_short"]:
        return [f"After {count:,} bad accesses, none of which was made, its loops were cut short."]
    if count == 1:
        return ["The access was not made."]
    return [f"The launch had {count:,} bad accesses, and none was made."]
