"""The optional parts of OpenCL C. Each has an aspect, and standard macros that announce it."""

import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

PORTABLE_MACROS: Mapping[str, str] = MappingProxyType(
    {
        "cl_khr_fp64": "1",
        "cl_khr_byte_addressable_store": "1",
        "cl_khr_global_int32_base_atomics": "1",
        "cl_khr_global_int32_extended_atomics": "1",
        "cl_khr_local_int32_base_atomics": "1",
        "cl_khr_local_int32_extended_atomics": "1",
        "cl_khr_int64_base_atomics": "1",
        "cl_khr_int64_extended_atomics": "1",
    }
)
"""The extensions that the translation covers for any target."""


class Feature(NamedTuple):
    """A device has it if it defines one of `signs`. The translation defines `others` too."""

    signs: tuple[str, ...]
    others: tuple[str, ...] = ()
    builtins: str = "(?!)"
    """A pattern for the names of its functions."""
    words: str = "(?!)"
    """A pattern that the text of any other use matches, besides those of OpenCL C 2.0 and later."""

    @property
    def macros(self) -> tuple[str, ...]:
        return self.signs + self.others


_COLLECTIVES = r"(all|any|broadcast|(reduce|scan_(in|ex)clusive)_(add|min|max))"
FEATURES = {
    "fp64": Feature(("cl_khr_fp64",), ("__opencl_c_fp64",), words=""),
    "fp16": Feature(("cl_khr_fp16",), builtins=r"convert_half\w*", words=r"half|imageh|\d\.?[hH]"),
    "atomic64": Feature(
        ("cl_khr_int64_extended_atomics",), ("cl_khr_int64_base_atomics",), words="atom"
    ),
    "image": Feature(
        ("__IMAGE_SUPPORT__",),
        (
            *("cl_khr_3d_image_writes", "__opencl_c_images", "__opencl_c_3d_image_writes"),
            "__opencl_c_read_write_images",
        ),
        words="image|sampler_t",
    ),
    "sub_group": Feature(
        ("cl_khr_subgroups", "__opencl_c_subgroups"),
        builtins=rf"sub_group_(barrier|{_COLLECTIVES})|get_(max_)?sub_group_size"
        r"|get_(enqueued_)?num_sub_groups|get_sub_group_(local_)?id",
        words="sub_group",
    ),
    "sub_group_shuffle": Feature(
        ("cl_khr_subgroup_shuffle",), builtins="sub_group_shuffle(_xor)?", words="sub_group"
    ),
    "sub_group_shuffle_relative": Feature(
        ("cl_khr_subgroup_shuffle_relative",),
        builtins="sub_group_shuffle_(up|down)",
        words="sub_group",
    ),
    "sub_group_ballot": Feature(
        ("cl_khr_subgroup_ballot",),
        builtins=r"sub_group_((inverse_)?ballot\w*|broadcast_first|non_uniform_broadcast)"
        r"|get_sub_group_(eq|[gl][et])_mask",
        words="sub_group",
    ),
    "generic_address_space": Feature(
        ("__opencl_c_generic_address_space",), builtins="to_(global|local|private)|get_fence"
    ),
    "work_group_collectives": Feature(
        ("__opencl_c_work_group_collective_functions",), builtins=f"work_group_{_COLLECTIVES}"
    ),
    "c11_atomics": Feature(
        ("__opencl_c_atomic_order_seq_cst",),
        (
            *("__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_scope_device"),
            "__opencl_c_atomic_scope_all_devices",
        ),
        builtins=r"atomic_(load|store|exchange|compare_exchange_|fetch_|flag_)\w*",
    ),
    "global_variables": Feature(("__opencl_c_program_scope_global_variables",)),
}

UNANNOUNCED = "__hetero_compiles_"
"""With an aspect after it, the macro of a driver that compiles a feature unreported."""
_LACKING = re.compile(r"needs the aspect (\w+) \(\w+\), which this device lacks")


def opencl_c_macros(aspects: Iterable[str]) -> dict[str, str]:
    """`OPENCL_C_MACROS`, and the macros that announce any of these aspects."""
    chosen = (FEATURES[aspect] for aspect in sorted(aspects) if aspect in FEATURES)
    added = (name for feature in chosen for name in feature.macros)
    return {**PORTABLE_MACROS, "__opencl_c_int64": "1", **dict.fromkeys(added, "1")}


def opencl_c_aspects(macros: Iterable[str]) -> frozenset[str]:
    """The aspects that these macros announce."""
    defined = set(macros)
    return frozenset(
        aspect for aspect, feature in FEATURES.items() if not defined.isdisjoint(feature.signs)
    )


def unannounced_aspects(macros: Iterable[str]) -> frozenset[str]:
    defined = set(macros)
    return frozenset(aspect for aspect in FEATURES if UNANNOUNCED + aspect in defined)


def lacking(construct: str, aspect: str) -> str:
    macro = FEATURES[aspect].signs[0]
    return f"{construct} needs the aspect {aspect} ({macro}), which this device lacks"


def lacked_aspect(message: str) -> str | None:
    """The aspect that `lacking` wrote into a message, which may have come through any backend."""
    found = _LACKING.search(message)
    return found[1] if found else None
