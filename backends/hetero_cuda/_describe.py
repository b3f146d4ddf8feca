"""Reads a CUDA C++ program's signatures from a debug build of it."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace

from hetero.backend import (
    BuildError,
    CType,
    Interface,
    OpaqueType,
    Parameter,
    Signature,
    Source,
    StructType,
)
from hetero_cuda._driver import require
from hetero_cuda._entries import Entry, entries_by_name
from hetero_cuda._nvrtc import Compiled, compile_source
from hetero_cuda._types import (
    Node,
    TypeReader,
    attribute,
    bare,
    children,
    name_of,
    offset_of,
    type_of,
)
from hetero_cuda._warnings import own_warnings

# A probe is a kernel that makes the compiler describe a type that the program may never use. The
# offset of the box's second field is the type's alignment, and its third is an enum's integer type.
_PROBE = "__hetero_probe_"
_PROBE_FILE, _BOX_FILE = "<hetero probes>", "<hetero box>"
_BOX = """
template <class _T, bool = __is_enum(_T)> struct __hetero_base { typedef char _Type; };
template <class _T> struct __hetero_base<_T, true> { typedef __underlying_type(_T) _Type; };
template <class _T> struct __hetero_box {
    char _First; _T _Second; typename __hetero_base<_T>::_Type _Third;
};
"""
_PROBE_KERNEL = (
    'extern "C" __global__ void __hetero_probe_{name}(__hetero_box<{name}> *_B)'
    "{{ _B->_First = 0; }}"
)
# Only guesses at which names are types: the compiler rejects the wrong ones.
_LIKELY_TYPE = re.compile(
    r"\b(?:struct|class|union|enum)\s+(?:\w+\(+[\w()]{1,40}\s+)?(\w+)\s*[:{]|\}\s*(\w+)\s*;"
)
_MAX_GUESSES = 64
_NOT_FOR_DEBUGGING = re.compile(
    r"-G$|--?(device-debug|dopt|Ofc|Ofast-compile|Xptxas|ptxas-options)"
)
_VIRTUAL_ARCHITECTURE = re.compile(r"\bcompute_(?=\d)")


def _guess_type_names(text: str) -> list[str]:
    """Those outside all braces, since each wrong guess costs a build."""
    names = []
    depth = counted = 0
    for match in _LIKELY_TYPE.finditer(text):
        position = match.start(1 if match[1] else 2)
        depth += text.count("{", counted, position) - text.count("}", counted, position)
        counted = position
        if depth <= 0:
            names.append(match[1] or match[2])
    return list(dict.fromkeys(names))[:_MAX_GUESSES]


def _debug_build(source: Source, target: str, names: Sequence[str]) -> Compiled:
    """A build with a probe for as many of the names as are types."""
    # Debug information comes only with machine code.
    target = _VIRTUAL_ARCHITECTURE.sub("sm_", target)
    options = [
        _VIRTUAL_ARCHITECTURE.sub("sm_", option)
        for option in source.options
        if not _NOT_FOR_DEBUGGING.match(option)
    ]
    debug = replace(source, options=(*options, "-G"))
    while names:
        probes = "\n".join(_PROBE_KERNEL.format(name=name) for name in names)
        text = f'{source.text}\n#line 1 "{_BOX_FILE}"\n{_BOX}#line 1 "{_PROBE_FILE}"\n{probes}\n'
        try:
            return compile_source(replace(debug, text=text), target)
        except BuildError as error:
            pattern = rf"{_PROBE_FILE}\((\d+)\): error|line (\d+) of {_PROBE_FILE}"
            wrong = {int(first or second) for first, second in re.findall(pattern, error.log)}
            rest = [name for line, name in enumerate(names, 1) if line not in wrong]
            names = rest if len(rest) < len(names) else []
    return compile_source(debug, target)


def _top_level_nodes(compiled: Compiled) -> list[Node]:
    if not compiled.cubin:
        raise BuildError("with these options NVRTC makes no machine code, which hetero needs")
    elf = require("elftools.elf.elffile").ELFFile(io.BytesIO(compiled.cubin))
    units = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False).iter_CUs()
    return [node for unit in units for node in unit.get_top_DIE().iter_children()]


def _parameter_type(declared: CType, size: int, alignment: int) -> CType:
    """The PTX has the last word on how an argument is passed."""
    if declared.size != size:
        return OpaqueType(declared.spelling, size, alignment, "is not passed as its own bytes")
    return replace(declared, alignment=alignment)


def _signature(name: str, entry: Entry, function: Node, reader: TypeReader) -> Signature:
    nodes = children(function, "formal_parameter")
    if len(nodes) != len(entry.extents):
        return Signature(name, (), refusal="NVRTC did not describe all its parameters")
    names = [attribute(node, "name", "") for node in nodes]
    parameters = tuple(
        Parameter(
            # Parameters may have no name, and those of a pack all have the same.
            given if given and names.count(given) == 1 else f"{given or 'arg'}{index}",
            _parameter_type(reader.read(type_of(node)), *extent),
        )
        for index, (given, node, extent) in enumerate(zip(names, nodes, entry.extents, strict=True))
    )
    refusal = None
    if ".blocksareclusters" in entry.directives and entry.triple("reqnctapercluster") != (1, 1, 1):
        refusal = "__block_size__ sets its cluster size: use __cluster_dims__ for that"
    return Signature(name, parameters, required_group=entry.triple("reqntid"), refusal=refusal)


def _read_probes(functions: dict[str, Node], reader: TypeReader) -> dict[str, Node]:
    """Gives the reader what the probes found, and returns their types by name."""
    probed = {}
    for symbol, function in functions.items():
        if symbol.startswith(_PROBE):
            box = bare(type_of(type_of(children(function, "formal_parameter")[0])))
            members = {attribute(member, "name"): member for member in children(box, "member")}
            node = probed[symbol.removeprefix(_PROBE)] = bare(type_of(members["_Second"]))
            reader.alignments[node.offset] = offset_of(members["_Second"])
            reader.enum_bases[node.offset] = type_of(members["_Third"])
    return probed


def _structs(
    nodes: list[Node], probed: dict[str, Node], reader: TypeReader
) -> dict[str, StructType]:
    """The probed structs and those the kernels take, but not the rest of a library's."""
    types = {name: reader.read(node) for name, node in probed.items()}
    for node in nodes:
        name = name_of(node)
        if name and not name.startswith("__") and reader.has_read(node):
            types.setdefault(name, reader.read(node))
    return {name: kind for name, kind in types.items() if isinstance(kind, StructType)}


def _interface(compiled: Compiled) -> tuple[Interface, set[str]]:
    """The interface, and the names of the kernels' types that no probe covered."""
    nodes = _top_level_nodes(compiled)
    functions = {
        attribute(node, "MIPS_linkage_name", ""): node
        for node in nodes
        if node.tag == "DW_TAG_subprogram"
    }
    reader = TypeReader()
    probed = _read_probes(functions, reader)
    entries = entries_by_name(compiled)
    kernels = {}
    lines = {
        name: attribute(functions[entries[name][0].symbol], "decl_line", 0) for name in entries
    }
    for name in sorted(entries, key=lines.__getitem__):
        entry, *others = entries[name]
        if others:
            refusal = f"it has {len(others) + 1} overloads: rename them, or make it a template"
            kernels[name] = Signature(name, (), refusal=refusal)
        elif not name.startswith(_PROBE):
            kernels[name] = _signature(name, entry, functions[entry.symbol], reader)
    unprobed = {name for name in reader.unprobed if name.isidentifier() and name[:2] != "__"}
    warnings = own_warnings(compiled.log, (_PROBE_FILE, _BOX_FILE))
    return Interface(kernels, _structs(nodes, probed, reader), warnings), unprobed


def describe(source: Source, target: str) -> Interface:
    guesses = _guess_type_names(source.text)
    interface, unprobed = _interface(_debug_build(source, target, guesses))
    if missed := sorted(unprobed.difference(guesses)):  # types from headers or macros
        interface, _ = _interface(_debug_build(source, target, [*guesses, *missed]))
    return interface
