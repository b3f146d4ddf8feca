"""What a backend gives to the translation into C++, and what it gets back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field

from hetero._base.errors import BuildError
from hetero._contract.signature import Signature


@dataclass(frozen=True)
class CppEntry:
    """A kernel that needs an entry point named `symbol`, with C linkage.

    `function` runs one work-item. It takes a `hetero_item &` and then one argument for each of the
    signature's parameters, the __local ones too, of the C++ types in `parameter_types`.
    """

    signature: Signature
    symbol: str
    function: str
    parameter_types: tuple[str, ...]
    group_function: str | None = None
    """If the kernel was split, this runs a whole work-group and never calls `barrier()`.

    It takes the group's first `hetero_item`, its three sizes, and then the same arguments.
    """
    is_checked: bool = False
    """If so, the signature has one more pointer, and the code needs many more registers."""


@dataclass(frozen=True, kw_only=True)
class CppTarget:
    """A dialect of C++. See docs/opencl-c.md for what `prelude` has to define."""

    prelude: str
    write_entry: Callable[[CppEntry], str]
    overrides: Mapping[str, str] = field(default_factory=dict)
    """Faster C++ functions for built-ins, by name ("clz") or by name and type ("clz(uint)")."""
    max_static_local_bytes: int | None = None
    """A kernel whose __local variables take more is refused."""
    split_groups_up_to: int | None = None
    """Asks for each kernel's `group_function`, for groups of at most this many work-items."""
    feature_preludes: Mapping[str, str] = field(default_factory=dict)
    """By aspect, what follows `prelude` in those programs that use the feature."""


@dataclass(frozen=True)
class TranslatedKernel:
    """`local_bytes` is the size of its __local variables. A refused kernel has no entry point."""

    symbol: str
    local_bytes: int = 0
    refusal: str | None = None
    is_split: bool = False
    """Whether its entry point was given a `group_function`."""

    def require(self) -> "TranslatedKernel":
        """Returns this kernel, or raises its refusal."""
        if self.refusal:
            raise BuildError("the kernel cannot be translated for this device", self.refusal)
        return self


@dataclass(frozen=True)
class Translation:
    """A program as C++20. Unless `relaxed_math`, the compiler must not fuse `a * b + c` itself."""

    text: str
    kernels: Mapping[str, TranslatedKernel]
    relaxed_math: bool = False
    flush_denormals: bool = False

    def pack(self, binary: bytes) -> bytes:
        """The compiled text together with `kernels`, for `Backend.compile` to return."""
        table = {name: asdict(kernel) for name, kernel in self.kernels.items()}
        return json.dumps(table).encode() + b"\n" + binary

    @staticmethod
    def unpack(packed: bytes) -> tuple[dict[str, TranslatedKernel], bytes]:
        """The kernels and the binary again, without loading libclang."""
        table, _, binary = packed.partition(b"\n")
        kernels = {name: TranslatedKernel(**item) for name, item in json.loads(table).items()}
        return kernels, binary
