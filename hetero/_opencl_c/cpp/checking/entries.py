"""The function that starts a checked work-item from plain arguments and the sheet."""

from hetero._contract.signature import with_sheet
from hetero._opencl_c.cpp import lanewise
from hetero._opencl_c.cpp.checking.output import CheckedOutput
from hetero._opencl_c.cpp.functions import braced
from hetero._opencl_c.target import CppEntry
from hetero._opencl_c.types import Type, holds_a_pointer, scalar

_MAKERS = {"pointer": "argument", "image": "image_argument"}


def checked_entry(
    output: CheckedOutput, entry: CppEntry, kinds: list[Type]
) -> tuple[str, CppEntry]:
    """The function's text, and the entry that calls it in the kernel's place."""
    name, types = f"checked_{entry.function}", (*entry.parameter_types, "check::sheet *")
    parameters = "".join(f", {cpp_type} a{index}" for index, cpp_type in enumerate(types))
    arguments = "".join(
        f", item.{_MAKERS[kind.form]}({at}, a{at})" if kind.form in _MAKERS else f", a{at}"
        for at, kind in enumerate(kinds)
    )
    has_structs = any(kind.record and holds_a_pointer(kind) for kind in kinds)
    add = lanewise.function(output, "atomic_add", scalar("ulong"))
    lines = [
        "check::origins stored;",
        "check::refusal first;",
        f"check::worker item{{unchecked, a{len(kinds)}, &stored, &first}};",
        "item.start();",
        *["item.remember_pointers_in_structs();"] * has_structs,
        f"{entry.function}(item{arguments});",
        "item.finish();",
        f"if (item.faults) {add}(&item.given->found.counts[check::of_access], item.faults);",
    ]
    text = "\n".join(
        braced(f"HETERO_FUNCTION void {name}(hetero_item &unchecked{parameters})", lines)
    )
    return text, CppEntry(with_sheet(entry.signature), entry.symbol, name, types, is_checked=True)
