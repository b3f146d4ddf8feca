"""Checks that the driver sees a kernel's parameters as hetero does.

A driver may predefine macros that we do not know of, and so give a parameter another type.
It reports typedefs and structs only by name, so the rewriter makes its compiler check those.
"""

import re

import pyopencl as cl

from hetero.backend import (
    BuildError,
    CType,
    ImageType,
    Parameter,
    PointerType,
    SamplerType,
    ScalarType,
    Signature,
    VectorType,
)
from hetero_opencl import _api
from hetero_opencl._compiling import UNSEEN_BRANCHES

_SCALARS = {
    "int8": "char", "int16": "short", "int32": "int", "int64": "long",
    "uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong",
    "float16": "half", "float32": "float", "float64": "double",
}  # fmt: skip
_BUILT_IN_TYPE = re.compile(rf"({'|'.join(_SCALARS.values())})\d*\*?")


def _element_or_value(parameter: Parameter) -> CType | None:
    return parameter.type.pointee if isinstance(parameter.type, PointerType) else parameter.type


def compare(native: cl.Kernel, signature: Signature, offsets: int, has_storage: bool) -> None:
    """The last two say what the rewriter added. No launch may be using the kernel."""
    mismatch = f"kernel {signature.name!r} has a signature mismatch: the driver"
    added = offsets + has_storage
    if native.num_args != len(signature.parameters) + added:
        ours = f", of which hetero should have added {added} ({UNSEEN_BRANCHES})" if offsets else ""
        raise BuildError(f"{mismatch} sees {native.num_args} parameters{ours}")
    for index, parameter in enumerate(signature.parameters):
        size = parameter.type.size
        by_value = not isinstance(parameter.type, PointerType | ImageType | SamplerType)
        if by_value and _api.set_value(native.int_ptr, index, size, bytes(size)):
            raise BuildError(f"{mismatch} refuses {size} bytes for {parameter.name!r}")
        try:
            reported = native.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME).replace(" ", "")
        except cl.Error:  # some drivers keep no names in a binary
            continue
        expected = _built_in_name(parameter)
        if expected and _BUILT_IN_TYPE.fullmatch(reported) and reported != expected:
            raise BuildError(f"{mismatch} sees {parameter.name!r} as {reported}, not {expected}")


def _built_in_name(parameter: Parameter) -> str | None:
    ctype = _element_or_value(parameter)
    lanes = ctype.length if isinstance(ctype, VectorType) else ""
    scalar = ctype.element if isinstance(ctype, VectorType) else ctype
    if not isinstance(scalar, ScalarType) or scalar.dtype not in _SCALARS:
        return None
    return f"{_SCALARS[scalar.dtype]}{lanes}{'*' * isinstance(parameter.type, PointerType)}"
