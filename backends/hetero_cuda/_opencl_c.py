"""OpenCL C on CUDA: the target of the translation, and the launches that its kernels expect."""

import struct
from functools import cache, lru_cache
from itertools import product
from math import gcd, prod
from pathlib import Path
from typing import NamedTuple

from hetero.backend import CppEntry, CppTarget, FeatureNotSupportedError, Grid, Translation

Triple = tuple[int, int, int]

_LAUNCH = struct.Struct("15Q4I")  # hetero_launch
_AXES = range(3)
_MAX_BLOCKS = (2**31 - 1, 65535, 65535)
_MAX_THREADS = (1024, 1024, 64)
_MAX_ITEMS = 2**32 - 1
_MAX_PARTS = 4096
_PREFERRED_THREADS = 256
_LOCAL_ALIGNMENT = 128  # that of double16

_OVERRIDES = {
    **{name: f"::{name}" for name in ("rsqrt", "sinpi", "cospi", "cbrt", "exp10")},
    **{f"native_{name}(float)": f"__{name}f" for name in ("sin", "cos", "tan", "exp", "exp10")},
    **{f"native_{name}(float)": f"__{name}f" for name in ("log", "log2", "log10")},
    "native_powr(float)": "__powf",
    "native_divide(float)": "__fdividef",
    **{f"native_{name}(float)": f"hetero_{name}" for name in ("sqrt", "recip", "exp2")},
    **{name: f"::{name}" for name in ("fmin", "fmax")},
    **{f"{name}(float)": f"f{name}f" for name in ("min", "max")},
    **{f"narrow({name})": "hetero_narrow" for name in ("char", "uchar")},
    "clamp(float)": "hetero_clamp",
    "half_to_float": "hetero_half_to_float",
    "to_half_rte(float)": "hetero_float_to_half",
    **{f"clz({name})": "__clz" for name in ("int", "uint")},
    **{f"clz({name})": "__clzll" for name in ("long", "ulong")},
    **{f"popcount({name})": "__popc" for name in ("int", "uint")},
    **{f"popcount({name})": "__popcll" for name in ("long", "ulong")},
    "mul_hi(long)": "__mul64hi",
    "mul_hi(ulong)": "__umul64hi",
    **{f"atomic_add({name})": "atomicAdd" for name in ("int", "uint")},
    **{f"atomic_add({name})": "hetero_atomic_add_long" for name in ("long", "ulong")},
    **{f"atomic_xchg({name})": "atomicExch" for name in ("int", "uint", "ulong", "float")},
    **{f"atomic_{name}": f"atomic{name.title()}" for name in ("min", "max", "and", "or", "xor")},
}


class Part(NamedTuple):
    """One cuLaunchKernel. Each of `hidden` is a parameter, after those in the argument block."""

    blocks: Triple
    threads: Triple
    shared_bytes: int
    hidden: tuple[bytes, ...]


@cache
def target() -> CppTarget:
    return CppTarget(
        prelude=Path(__file__).with_suffix(".hpp").read_text(),
        write_entry=_write_entry,
        overrides=_OVERRIDES,
        max_static_local_bytes=48 << 10,
    )


def nvrtc_options(translation: Translation) -> tuple[str, ...]:
    options = ["-std=c++20", "-w", "--minimal", f"--ftz={str(translation.flush_denormals).lower()}"]
    if "__int128" in translation.text:
        options.append("--device-int128")
    if translation.relaxed_math:
        return (*options, "--fmad=true", "--prec-div=false", "--prec-sqrt=false")
    return (*options, "--fmad=false")


def _write_entry(entry: CppEntry) -> str:
    signature = entry.signature
    declared, local_offsets, arguments = [], [], []
    for index, parameter in enumerate(signature.parameters):
        name, cpp_type = f"argument{index}", entry.parameter_types[index]
        if parameter.is_local:
            local_offsets.append(f"unsigned {name}")
            arguments.append(f"({cpp_type})(hetero_local_arguments + {name})")
        else:
            declared.append(f"{cpp_type} {name}")
            arguments.append(name)
    # Once a process has made a debug build for sm_100 or later, NVRTC would copy it to the stack.
    launch = "const __grid_constant__ hetero_launch launch"
    parameters = ", ".join([*declared, launch, *local_offsets])
    bounds = ""
    if signature.required_group and prod(signature.required_group) <= _MAX_THREADS[0]:
        bounds = f"__launch_bounds__({prod(signature.required_group)}) "
    guard = "" if signature.uses_group else "    if (item.is_padding()) return;\n"
    return (
        f'extern "C" __global__ void {bounds}{entry.symbol}({parameters}) {{\n'
        f"    hetero_item item{{launch}};\n{guard}"
        f"    {entry.function}({', '.join(['item', *arguments])});\n}}\n"
    )


def plan(grid: Grid, max_group_size: int) -> list[Part]:
    """The launches that cover a grid: just one, unless it is past CUDA's limits.

    The usual case is written without loops, since a launch of each new size pays for it.
    """
    x, y, z = size = grid.size
    most = min(max_group_size, _PREFERRED_THREADS)
    threads = grid.group or _choose_threads((min(x, most), min(y, most), min(z, most)), most)
    groups = (-(-x // threads[0]), -(-y // threads[1]), -(-z // threads[2]))
    steps = _most_blocks(threads)
    local_offsets, shared_bytes = _place_locals(grid.local_arguments)
    shape = (*size, *groups, *grid.offset)
    if groups[0] <= steps[0] and groups[1] <= steps[1] and groups[2] <= steps[2]:
        launch = _LAUNCH.pack(*grid.offset, 0, 0, 0, *shape, *size, grid.dimensions)
        return [Part(groups, threads, shared_bytes, (launch, *local_offsets))]

    if prod(-(-groups[axis] // steps[axis]) for axis in _AXES) > _MAX_PARTS:
        raise FeatureNotSupportedError(
            f"size {size} in groups of {threads} takes more than {_MAX_PARTS} CUDA grids"
        )
    parts = []
    for first_group in product(*(range(0, groups[axis], steps[axis]) for axis in _AXES)):
        x, y, z = (min(steps[axis], groups[axis] - first_group[axis]) for axis in _AXES)
        first = [first_group[axis] * threads[axis] for axis in _AXES]
        counts = [min(steps[axis] * threads[axis], size[axis] - first[axis]) for axis in _AXES]
        first_id = [first[axis] + grid.offset[axis] for axis in _AXES]
        launch = _LAUNCH.pack(*first_id, *first_group, *shape, *counts, grid.dimensions)
        parts.append(Part((x, y, z), threads, shared_bytes, (launch, *local_offsets)))
    return parts


@lru_cache(256)
def _most_blocks(threads: Triple) -> list[int]:
    return [min(_MAX_BLOCKS[axis], _MAX_ITEMS // threads[axis]) for axis in _AXES]


@lru_cache(256)
def _place_locals(sizes: tuple[int, ...]) -> tuple[list[bytes], int]:
    """Where each __local argument starts, and where the last ends."""
    offsets, end = [], 0
    for size in sizes:
        # The element's alignment divides the size. Programs also read arrays as 16-byte vectors.
        end += -end % max(gcd(size, _LOCAL_ALIGNMENT), 16)
        offsets.append(struct.pack("I", end))
        end += size
    return offsets, end


@lru_cache(256)
def _choose_threads(size: Triple, limit: int) -> Triple:
    """Powers of two that pad little. Rows of a warp or more keep neighbours in y in one block."""
    shape = [1, 1, 1]
    for axis, most in ((0, 64), (1, 4), (0, limit), (1, limit), (2, _MAX_THREADS[2])):
        while shape[axis] < min(size[axis], most) and 2 * prod(shape) <= limit:
            shape[axis] *= 2
    return shape[0], shape[1], shape[2]
