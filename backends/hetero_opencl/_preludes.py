"""Text that goes before a program, so that a part of a launch sees the range that was asked for."""

from hetero.backend import Grid
from hetero_opencl._ranges import MAX_OFFSET, TAG_SHIFT, Range

SMALL_GRID = 65535
"""PoCL compiles a second binary for ranges narrower than this. It looks at x and y only."""

SEE_THE_RANGE = frozenset(
    {"get_global_size", "get_global_offset", "get_global_linear_id"}
    | {"get_group_id", "get_num_groups"}
)
"""The built-ins that tell a part of a launch from the whole."""


def replacing(tag: str, **bodies: str) -> str:
    """The bodies, over the axis `d`, still call the built-ins as they were.

    They give constant axes to those in `_pocl_compiler._BEYOND`. OpenCL C 1.1 has no `static`.
    """
    text = ""
    for name, body in bodies.items():
        text += f"__attribute__((always_inline)) size_t hetero_{tag}_{name}(uint d) {{ {body} }}\n"
    for name in bodies:
        text += f"#undef {name}\n#define {name} hetero_{tag}_{name}\n"
    return text


def disguise(grid: Grid, axis: int) -> str:
    """For both parts of a split launch, to which `_ranges.disguised` passes the whole range."""
    size, offset = (axis + 1) % 3, (axis + 2) % 3
    excess = grid.size[axis] - grid.size[axis] % MAX_OFFSET
    is_cut = f"return d == {axis} ?"
    carried = " + ".join(f"(d == {other}) * get_global_offset({other})" for other in (size, offset))
    return replacing(
        "split",
        get_global_id=f"return get_global_id(d) - ({carried});",
        get_global_size=f"{is_cut} get_global_offset({size}) + {excess}UL : get_global_size(d);",
        get_global_offset=f"{is_cut} get_global_offset({offset}) : 0;",
    ) + (f"#define get_work_dim() {grid.dimensions}u\n")


def _tagged() -> str:
    offset = " + ".join(f"get_global_offset({axis}) * (d == {axis})" for axis in range(3))
    tag = f"size_t offset = {offset}, tag = offset >> {TAG_SHIFT}, high = tag << {TAG_SHIFT};"
    return replacing(
        "tagged",
        get_global_id=f"{tag} return get_global_id(d) - high;",
        get_global_size=f"{tag} return get_global_size(d) + (tag >> 1);",
        get_global_offset=f"{tag} return offset - high - (tag & 1) * (tag >> 1);",
    )


TAGGED = _tagged()
"""For ranges from `_ranges.tagged`, in any number of dimensions, whether split or not."""


def fixed_range(grid: Grid) -> str:
    """For the pieces of a launch so large that a build for its size alone costs little."""

    def by_axis(values: tuple[int, ...], beyond: int) -> str:
        return "(d == 0 ? {}UL : d == 1 ? {}UL : d == 2 ? {}UL : {})".format(*values, beyond)

    size, offset = by_axis(grid.size, 1), by_axis(grid.offset, 0)
    x, y, z = (f"(get_global_id({axis}) - {grid.offset[axis]}UL)" for axis in range(3))
    return replacing(
        "piece",
        get_global_size=f"return {size};",
        get_global_offset=f"return {offset};",
        get_num_groups=f"return d > 2 ? 1 : {size} / get_local_size(d);",
        get_group_id=f"return d > 2 ? 0 : (get_global_id(d) - {offset}) / get_local_size(d);",
    ) + (f"#define get_global_linear_id() (({z} * {grid.size[1]} + {y}) * {grid.size[0]} + {x})\n")


def _hidden(*names: str) -> str:
    # The last term is 0, though the optimiser cannot tell. PoCL 7 drops `volatile`, and an empty
    # `asm` crashes PoCL 5.
    body = (
        "return {0}(0) * (d == 0) + {0}(1) * (d == 1) + {0}(2) * (d == 2) + {1} * (d > 2)"
        " + (get_group_id(0) >> 32) * get_group_id(0);"
    )
    bodies = {name: body.format(name, int(name != "get_global_offset")) for name in names}
    return replacing("wide", **bodies)


_WIDE_OFFSETS = _hidden("get_global_offset")
_WIDE_SIZES = _hidden("get_global_size", "get_num_groups")


def wide_values(each: Range, builtins: frozenset[str]) -> str:
    """Hides from PoCL's optimiser the values that it would wrongly take to fit in 16 bits.

    In the binary for small grids it assumes that of the offsets and of z, which it never checked.
    """
    text = ""
    if each.size[0] < SMALL_GRID and each.size[1] < SMALL_GRID:
        if "get_global_offset" in builtins and max(each.offset) >= SMALL_GRID:
            text += _WIDE_OFFSETS
        if each.size[2] >= SMALL_GRID and builtins & {"get_global_size", "get_num_groups"}:
            text += _WIDE_SIZES
    return text


def lone_barriers(each: Range, builtins: frozenset[str]) -> str:
    """In a group of one, PoCL 7 can run both sides of a branch that holds a barrier."""
    names = sorted(builtins & {"barrier", "work_group_barrier"}) if each.group == (1, 1, 1) else ()
    return "".join(f"#undef {name}\n#define {name}(...) ((void)0)\n" for name in names)


def copy_number(number: int) -> str:
    """Makes a program differ from the other copies of its text, even once it is preprocessed."""
    return f"typedef int hetero_copy_{number};\n"
