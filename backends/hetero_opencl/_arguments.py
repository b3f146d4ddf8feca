"""How the arguments in a block reach the parameters that the driver sees."""

from hetero.backend import (
    ArrayType,
    CType,
    FeatureNotSupportedError,
    PointerType,
    Signature,
    StructType,
)
from hetero_opencl import _images
from hetero_opencl._plain import BUFFER, LOCAL, OFFSET, POINTER, VALUE
from hetero_opencl._platform import Device


def for_driver(device: Device, signature: Signature) -> list[tuple[int, int, int]]:
    """The (kind, offset in the block, size) of each, with the offsets that the rewriter adds."""
    arguments, pointer = [], POINTER if device.platform.has_svm else BUFFER
    for parameter, (offset, _) in zip(signature.parameters, signature.layout, strict=True):
        kind = pointer if isinstance(parameter.type, PointerType) else VALUE
        size = _images.argument_size(device, parameter.type)
        arguments.append((LOCAL if parameter.is_local else kind, offset, size))
    offsets = [(OFFSET, offset, size) for kind, offset, size in arguments if kind == BUFFER]
    if not device.platform.has_svm:
        _check_for_buffers(device, signature, sum(size for *_, size in arguments + offsets))
    return arguments + offsets


def _check_for_buffers(device: Device, signature: Signature, nbytes: int) -> None:
    lacking = "this device lacks the aspect real_addresses"
    for parameter in signature.parameters:
        if isinstance(parameter.type, StructType) and _holds_a_pointer(parameter.type):
            raise FeatureNotSupportedError(
                f"kernel {signature.name!r} takes a pointer inside {parameter.name!r} "
                f"({parameter.type}), and {lacking}: make the pointer a parameter of its own"
            )
    if nbytes > (limit := device.native.max_parameter_size):
        raise FeatureNotSupportedError(
            f"kernel {signature.name!r} has {nbytes} bytes of arguments, past its limit {limit}: "
            f"each pointer takes 16, since {lacking}"
        )


def _holds_a_pointer(ctype: CType) -> bool:
    if isinstance(ctype, StructType):
        return any(_holds_a_pointer(field.type) for field in ctype.fields)
    if isinstance(ctype, ArrayType):
        return _holds_a_pointer(ctype.element)
    return isinstance(ctype, PointerType)
