"""Plans the launch of strided.cl that copies or fills a window."""

import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hetero._programs.program import Kernel, Program

_WORDS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}
_TILE_BYTES = 32 << 10
_GPU_TILE_ROWS = 8


class Plan(NamedTuple):
    kernel: Kernel
    arguments: tuple[Any, ...]
    """Those after the destination and the source."""
    size: tuple[int, int, int]
    group: tuple[int, int, int] | None
    word_bytes: int


class _Axis(NamedTuple):
    extent: int
    dst_step: int
    src_step: int


def make_plan(
    shape: tuple[int, ...],
    itemsize: int,
    dst_strides: tuple[int, ...] | None,
    src_strides: tuple[int, ...] | None,
    low_address_bits: int,
    is_cpu: bool,
    fills: bool,
) -> Plan:
    """Strides of None are C order."""
    packed = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    given = list(map(_Axis, shape, dst_strides or packed, src_strides or packed))
    run, *others = _merged([_Axis(itemsize, 1, 1), *reversed(given)])
    steps = [step for axis in others for step in axis[1:]]
    # A CPU's compiler widens the words itself, and a fill's value is an integer.
    word = math.gcd(8 if is_cpu or fills else 16, low_address_bits, run.extent, *steps)
    axes = [_Axis(run.extent // word, 1, 1)] if run.extent > word else []
    axes += [_Axis(extent, dst // word, src // word) for extent, dst, src in others]
    x, y, z, *outer = axes + [_Axis(1, 0, 0)] * (3 - len(axes))
    arguments: list[Any] = [*x[1:], *y[1:], *z[1:]]
    size = (x.extent, y.extent, math.prod(axis.extent for axis in (z, *outer)))
    # One narrow word is too little work for a GPU's work-item.
    is_tiled = is_cpu or (word < 4 and y.extent >= _GPU_TILE_ROWS**2)
    if is_tiled:
        width = min(x.extent, _TILE_BYTES // word) if is_cpu else 1
        height = _TILE_BYTES // word // width if is_cpu else _GPU_TILE_ROWS
        arguments += [x.extent, y.extent, width, height]
        size = (-(-x.extent // width), -(-y.extent // height), size[2])
    if outer:
        arguments += [z.extent, ([tuple(axis) for axis in outer],)]
    kernel = _kernel(word, fills, is_tiled, len(outer))
    return Plan(kernel, tuple(arguments), size, (1, 1, 1) if is_cpu else None, word)


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Joins each axis to the one inside it, where both sides step evenly from one to the other."""
    merged = axes[:1]
    for axis in axes[1:]:
        extent, dst_step, src_step = merged[-1]
        if axis[1:] == (extent * dst_step, extent * src_step):
            merged[-1] = _Axis(extent * axis.extent, dst_step, src_step)
        elif axis.extent > 1:
            merged.append(axis)
    return merged


@cache
def _kernel(word_bytes: int, fills: bool, is_tiled: bool, outer_axes: int) -> Kernel:
    defines = {
        "WORD": _WORDS[word_bytes],
        "FILLS": fills,
        "TILED": is_tiled,
        "OUTER_AXES": outer_axes,
    }
    program = Program(Path(__file__).with_name("strided.cl").read_text(), defines=defines)
    return program.kernel("fill_window" if fills else "copy_window")
