"""C types and kernel signatures, as a compiler laid them out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

IMAGE_ARGUMENT_BYTES = 128


@dataclass(frozen=True)
class CType:
    """`spelling` is the type as the source writes it; `size` and `alignment` are in bytes."""

    spelling: str
    size: int
    alignment: int

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True)
class ScalarType(CType):
    """A number, bool or enum. `dtype` is NumPy's name for it, such as "int32" or "float16"."""

    dtype: str


@dataclass(frozen=True)
class VectorType(CType):
    """`size` includes any padding: OpenCL's float3 has 16 bytes and CUDA's has 12."""

    element: ScalarType
    length: int


@dataclass(frozen=True)
class ArrayType(CType):
    """A struct's field of fixed length."""

    element: CType
    length: int


@dataclass(frozen=True)
class StructField:
    name: str
    type: CType
    offset: int


@dataclass(frozen=True)
class StructType(CType):
    fields: tuple[StructField, ...]
    is_union: bool = False


@dataclass(frozen=True)
class PointerType(CType):
    """`pointee` is None for `void *`. `read_only` holds for const and for __constant."""

    pointee: CType | None
    space: Literal["global", "constant", "local"] = "global"
    read_only: bool = False


@dataclass(frozen=True)
class OpaqueType(CType):
    """A type that Python values cannot be packed into; `reason` says why, as in "is incomplete".

    A pointer to one takes memory of any dtype. The size of an incomplete type is 0.
    """

    reason: str


@dataclass(frozen=True)
class ImageType(OpaqueType):
    """A parameter that takes an Image. The block has its `ImageInfo.argument` there.

    `name` is the bare type, such as "image2d_t". `builtins` are those that the kernel calls on it.
    """

    name: str
    access: Literal["read_only", "write_only", "read_write"]
    builtins: frozenset[str]


@dataclass(frozen=True)
class SamplerType(OpaqueType):
    """A parameter that takes a Sampler. The block has the sum of its CLK_ values, in 64 bits.

    The kernel may use it only in reads that are not defined for a linear filter, or only in
    those that are not for normalised coordinates.
    """

    can_filter: bool
    can_normalize: bool


@dataclass(frozen=True, repr=False)
class Parameter:
    name: str
    type: CType

    def __str__(self) -> str:
        return f"{self.type} {self.name}".replace("* ", "*").rstrip()

    def __repr__(self) -> str:
        return f"<Parameter {self}>"

    @property
    def is_local(self) -> bool:
        """Whether this is a `__local T *`, which takes no room in the argument block."""
        return isinstance(self.type, PointerType) and self.type.space == "local"


@dataclass(frozen=True)
class Signature:
    """What a kernel takes, and what it asks of a launch.

    `uses_group` is false only if nothing the kernel can reach could tell one grouping from
    another. `builtins` names the built-in functions it can reach. `refusal`, if set, says why it
    cannot run, with the construct, file and line; its neighbours still can. `local_bytes` is the
    size of its `__local` variables, where the source tells. Wherever work-items wait for one
    another, as in `sub_group_reduce_add`, `builtins` has "barrier" too.
    """

    name: str
    parameters: tuple[Parameter, ...]
    required_group: tuple[int, int, int] | None = None
    uses_group: bool = True
    builtins: frozenset[str] = frozenset()
    refusal: str | None = None
    local_bytes: int = 0
    uses_global_variables: bool = False
    """Whether it can reach variables that keep their values from one launch to the next."""

    @cached_property
    def layout(self) -> tuple[tuple[int, int], ...]:
        """Each parameter's (offset, size) in the argument block; the size of a local one is 0."""
        places, end = [], 0
        for parameter in self.parameters:
            if parameter.is_local:
                places.append((end, 0))
                continue
            offset = end + -end % max(parameter.type.alignment, 1)
            places.append((offset, parameter.type.size))
            end = offset + parameter.type.size
        return tuple(places)

    @property
    def block_size(self) -> int:
        """The bytes in the argument block, without tail padding."""
        return sum(self.layout[-1]) if self.layout else 0

    @property
    def size_offset(self) -> int:
        """Where the block has the launch's size after the arguments, as three 64-bit integers."""
        return self.block_size + -self.block_size % 8


def with_sheet(signature: Signature) -> Signature:
    """That of the checked kernel, whose last parameter points to the memory for its report."""
    sheet = Parameter("", PointerType("__global void *", 8, 8, None))
    return replace(signature, parameters=(*signature.parameters, sheet))


@dataclass(frozen=True)
class Interface:
    """A program's kernels in source order, and its structs by tag and by typedef name.

    Each of `warnings` is one of the compiler's messages about the user's own lines.
    """

    kernels: Mapping[str, Signature]
    structs: Mapping[str, StructType] = field(default_factory=dict)
    warnings: tuple[str, ...] = field(default=(), compare=False)
