"""Keeps a program's names apart from those of a driver's built-ins."""

from collections.abc import Iterable

from hetero._opencl_c import internals
from hetero._opencl_c.description import Describer
from hetero._opencl_c.rewriting.request import PREFIX
from hetero._opencl_c.tree import Kind, Node
from hetero._opencl_c.types import decayed

_KEPT_OF_NAME = 31  # enough to know a kernel by in a profiler


def plain_symbol(program: int, index: int, name: str) -> str:
    """`program` is a checksum. Where PoCL 7 fails to load a kernel, it runs any of that symbol."""
    plain = "".join(filter(str.isascii, name[:_KEPT_OF_NAME])).replace("$", "")
    return f"{PREFIX}{index}_{plain}_{program:08x}"


def own_names(describer: Describer, declarations: Iterable[Node]) -> list[str]:
    """The typedefs and helpers whose names can never mean a built-in in this program."""
    unit = describer.unit
    if describer.errors:  # one may be a call that the driver gives to a built-in
        return []
    names = {node.name for node in declarations if node.kind == Kind.TYPEDEF}
    helpers = {
        identity: function.name
        for identity, function in unit.functions.items()
        if function.attributes.isdisjoint(("kernel", "overloadable"))
    }
    names.update(helpers.values())
    for function in unit.functions.values() if names else ():
        for call in function.walk():
            if call.kind != Kind.CALL or call.target.name not in names:
                continue
            # It may call a built-in that a later declaration hides, or one may fit better.
            if call.target.identity not in helpers or not _fits_exactly(describer, call):
                names.remove(call.target.name)
    return sorted(names - {"defined"})  # which no macro can be called


def _fits_exactly(describer: Describer, call: Node) -> bool:
    types = describer.types
    given = (decayed(types.of(internals.without_conversions(each))) for each in call.operands[1:])
    return list(given) == types.parameters(describer.unit.functions[call.target.identity])
