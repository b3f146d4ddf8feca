"""OpenCL C on CUDA: the target of the translation."""

from functools import cache
from math import prod
from pathlib import Path

from hetero.backend import CppEntry, CppTarget, Translation, opencl_c_macros
from hetero_cuda._planning import MAX_THREADS

ASPECTS = frozenset(
    {"fp64", "fp16", "atomic64", "image", "generic_address_space", "global_variables"}
    | {"sub_group", "sub_group_shuffle", "sub_group_shuffle_relative", "sub_group_ballot"}
    | {"c11_atomics", "work_group_collectives"}
)
"""Those of the language."""
MACROS = opencl_c_macros(ASPECTS)

_CHECKED_REGISTERS = 48
"""Few enough for the largest group. Left alone, the code that reports a fault would take more."""
_ON_PAIRS = ("add", "subtract", "multiply", "fma", "negate", "fabs", "fmin", "fmax")
_ON_HALVES = (
    *(*_ON_PAIRS, "divide", "sqrt", "rsqrt", "exp", "exp2", "exp10", "log", "log2", "log10"),
    *("isequal", "isnotequal", "isless", "islessequal", "isgreater", "isgreaterequal"),
)
_SPACES = """
HETERO_FUNCTION bool hetero_is_local(hetero_item &, const void *at) { return __isShared(at); }
HETERO_FUNCTION bool hetero_is_private(hetero_item &, const void *at) { return __isLocal(at); }
"""
_OVERRIDES = {
    "sample_image": "hetero_texture_sampling",
    **{name: f"::{name}" for name in ("rsqrt", "sinpi", "cospi", "cbrt", "exp10")},
    **{f"native_{name}(float)": f"__{name}f" for name in ("sin", "cos", "tan", "exp", "exp10")},
    **{f"native_{name}(float)": f"__{name}f" for name in ("log", "log2", "log10")},
    "native_powr(float)": "__powf",
    "native_divide(float)": "__fdividef",
    **{f"native_{name}(float)": f"hetero_{name}" for name in ("sqrt", "recip", "exp2")},
    **{name: f"::{name}" for name in ("fmin", "fmax")},
    **{f"{name}(float)": f"f{name}f" for name in ("min", "max")},
    **{f"narrow({name})": "hetero_narrow" for name in ("char", "uchar")},
    "narrow_id(uint)": "hetero_narrow",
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
    # In shared memory it is a loop, after which NVRTC 13.0 can forget to bring the lanes together.
    "__hetero_atomic_add__global": "atomicAdd",
    **{f"ctz({name})": "hetero_ctz" for name in ("int", "uint")},
    **{f"{name}(half)": f"hetero_half_{name}" for name in _ON_HALVES},
    **{f"{name}(half2)": f"hetero_half_{name}" for name in _ON_PAIRS},
    **{f"{x}({kind})": f"hetero_half_f{x}" for x in ("min", "max") for kind in ("half", "half2")},
    **{
        f"sub_group_reduce_{name}({kind})": f"hetero_reduce_{name}"
        for name in ("add", "min", "max")
        for kind in ("int", "uint")
    },
}


@cache
def target() -> CppTarget:
    return CppTarget(
        prelude=Path(__file__).with_suffix(".hpp").read_text(),
        write_entry=_write_entry,
        overrides=_OVERRIDES,
        max_static_local_bytes=48 << 10,
        feature_preludes={
            "image": Path(__file__).with_name("_images.hpp").read_text(),
            "fp16": Path(__file__).with_name("_halves.hpp").read_text(),
            "sub_group": Path(__file__).with_name("_sub_groups.hpp").read_text(),
            "generic_address_space": _SPACES,
            "global_variables": "#define HETERO_GLOBAL static __device__",
            "bounds_checks": "#define HETERO_METHOD __device__",
        },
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
    parameters = ", ".join(
        [*declared, "const HETERO_IN_PLACE hetero_launch launch", *local_offsets]
    )
    bounds = ""
    if signature.required_group and prod(signature.required_group) <= MAX_THREADS[0]:
        bounds = f"__launch_bounds__({prod(signature.required_group)}) "
    elif entry.is_checked:
        bounds = f"__maxnreg__({_CHECKED_REGISTERS}) "
    guard = "" if signature.uses_group else "    if (item.is_padding()) return;\n"
    return (
        f'extern "C" __global__ void {bounds}{entry.symbol}({parameters}) {{\n'
        f"    hetero_item item{{launch}};\n{guard}"
        f"    {entry.function}({', '.join(['item', *arguments])});\n}}\n"
    )
