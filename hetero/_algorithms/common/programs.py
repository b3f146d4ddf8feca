"""Puts an algorithm's program together: the user's functions, then macros, then its own source."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from hetero import BuildError, Device, FeatureNotSupportedError, Kernel, Program
from hetero._algorithms.common.elements import needs_fp64
from hetero._algorithms.common.expressions import Function

KEPT_PLANS = 256
"""Of each algorithm, since programs may write any number of expressions."""

_FOLDER = Path(__file__).parents[1]
_NO_WARNINGS = '#pragma clang diagnostic ignored "-Weverything"\n'


def source_for(dtypes: Iterable[np.dtype]) -> tuple[str, list[str]]:
    """What a program of these types starts with, and its options."""
    used = set(dtypes)
    has_doubles, has_floats = any(map(needs_fp64, used)), any(each.kind in "fc" for each in used)
    text = _NO_WARNINGS
    text += "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
    if any(each.kind == "c" for each in used):
        text += (
            "#define PYOPENCL_DEFINE_CDOUBLE\n" * has_doubles + "#include <pyopencl-complex.h>\n"
        )
    text += '#include "common/expressions.h"\n'
    # As in NumPy, a literal such as 0.1 does not make floats into doubles.
    narrow = ["-cl-single-precision-constant"] * (has_floats and not has_doubles)
    return text, ["-Werror", "-I", str(_FOLDER), *narrow]


def build(
    device: Device,
    file: str,
    names: Iterable[str],
    macros: Mapping[str, object],
    dtypes: Iterable[np.dtype] = (),
    functions: Iterable[Function] = (),
) -> list[Kernel]:
    """The named kernels of a file. No macro is defined yet where the user's `functions` are."""
    dtypes, functions = list(dtypes), list(functions)
    doubles = next(filter(needs_fp64, dtypes), None)
    if doubles is not None and "fp64" not in device.aspects:
        raise FeatureNotSupportedError(
            f"cannot compute in {doubles}: {device.id} lacks the aspect fp64"
        )
    text, options = source_for(dtypes)
    text += "".join(function.definition for function in functions)
    text += _NO_WARNINGS
    defined = {"WIDEST_FLOAT": "float" if doubles is None else "double", **macros}
    for name, value in defined.items():
        text += f"#define {name} {int(value) if isinstance(value, bool) else value}\n"
    text += f'#include "common/basics.h"\n#include "{file}"\n'
    program = Program(text, options=options)
    try:
        kernels = [program.kernel(name) for name in names]
        for kernel in kernels:
            kernel.max_group_size(device)  # a mistake shows now, before anything is enqueued
    except BuildError as error:
        blamed = [function for function in functions if function.file in error.log]
        raise blamed[0].error(error) if blamed else error from None
    return kernels
