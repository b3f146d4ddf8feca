"""The records that a backend and the core exchange."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

Handle: TypeAlias = Any
"""Any object. The core only hands it back to the backend that made it."""

Launcher: TypeAlias = Callable[..., None]
"""Enqueues a kernel, given a queue and an argument block laid out as `Signature.layout` says.

The block may be longer than the arguments and is reused after the call: copy what is needed later.
With `KernelInfo.wants_pointers`, a third argument lists a `Pointer` for each that is not null.
"""

DLPACK_CUDA = 2

KEPT_ALIGNMENT = 256
"""A guarded copy keeps its address modulo this, which is all that a kernel may rely on."""

CHANNEL_TYPES = {
    ("int8", True): 0x10D0,
    ("int16", True): 0x10D1,
    ("uint8", True): 0x10D2,
    ("uint16", True): 0x10D3,
    ("int8", False): 0x10D7,
    ("int16", False): 0x10D8,
    ("int32", False): 0x10D9,
    ("uint8", False): 0x10DA,
    ("uint16", False): 0x10DB,
    ("uint32", False): 0x10DC,
    ("float16", False): 0x10DD,
    ("float32", False): 0x10DE,
}
"""OpenCL's number for each dtype that an image can have, normalised or not."""


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """A root device."""

    handle: Handle
    name: str
    type: Literal["gpu", "cpu", "accelerator"]
    compute_units: int
    memory_bytes: int
    max_group_size: int
    local_memory_bytes: int
    compiler: str
    """Names the compiler, its version and its target: binaries are cached under it."""
    aspects: frozenset[str] = frozenset()
    partition_granularity: int = 1
    """With the aspect `partition`, slices start and end at multiples of this."""
    max_group_shape: tuple[int, int, int] | None = None
    """The limit in each dimension, where it is below `max_group_size`."""
    max_argument_bytes: int = 4096
    macros: Mapping[str, str] = field(default_factory=dict)
    """What the device's OpenCL C compiler predefines, such as {"cl_khr_fp64": "1"}."""
    uses_host_memory: bool = False
    """Whether kernels and the host can use each other's memory in place, as on a CPU."""
    dlpack_device: tuple[int, int] | None = None
    """The DLPack (type, id) of its memory, if other libraries share that and it is not the CPU's.

    The backend then needs `FOREIGN_MEMORY`, `native_handle`, `foreign_queue` and `wait_for_device`.
    """
    cuda_ordinal: int | None = None
    """Where `dlpack_device` is None, this stands for `(2, cuda_ordinal)`."""
    max_allocation_bytes: int | None = None
    """The most that one allocation may take, where the driver has such a limit."""
    max_image_sizes: Mapping[str, tuple[int, int, int]] = field(default_factory=dict)
    """With the aspect `image`, the largest `ImageLayout.size` for each `type_name`."""
    has_real_addresses: bool = True
    """Whether a kernel sees the addresses that `allocate` gives: the aspect `real_addresses`.

    If not, they only name memory to the backend, and there is no `shared` or `host` memory.
    """
    is_synchronous: bool = False
    """Whether each command has run by the time that the call which enqueues it returns."""


@dataclass(frozen=True)
class PlatformInfo:
    """Roots that can use each other's events and `shared` and `host` memory."""

    name: str
    devices: Sequence[DeviceInfo]
    version: str = ""


@dataclass(frozen=True)
class KernelInfo:
    """A loaded kernel. `local_bytes` is its static use of local memory."""

    handle: Handle
    max_group_size: int
    local_bytes: int = 0
    layout: Sequence[tuple[int, int]] | None = None
    """The driver's (offset, size) of each parameter that is not local, for the core to check."""
    wants_pointers: bool = False
    """Whether its launchers take a third argument, the list of `Pointer`s. That costs time."""
    resizable_up_to: tuple[int, int, int] | None = None
    """A launcher made for one size within this serves them all, so a new size costs little.

    It must then read the size from each block, at `Signature.size_offset`.
    """


class Grid(NamedTuple):
    """A launch's shape, already checked. Triples are padded past `dimensions`; no size is 0.

    `group` divides `size`. It is None only when the kernel cannot tell how it is grouped; the
    backend may then pad or split the range, as long as exactly `size` work-items run.
    """

    dimensions: int
    size: tuple[int, int, int]
    group: tuple[int, int, int] | None
    offset: tuple[int, int, int]
    local_arguments: tuple[int, ...]
    """The bytes for each `__local` parameter, in order."""
    local_bytes: int
    """Dynamic local memory, for languages other than OpenCL C."""


class ImageLayout(NamedTuple):
    """An image's size and format, already checked.

    `size` is the width, height and depth, padded with ones. The layers of a `layered` image come
    after its last dimension, and do not count among `dimensions`.
    """

    dimensions: int
    layered: bool
    size: tuple[int, int, int]
    channels: int
    dtype: str
    """NumPy's name for one channel, such as "uint8"."""
    normalized: bool
    texel_bytes: int

    @property
    def type_name(self) -> str:
        """Its type in OpenCL C, such as "image2d_array_t"."""
        return f"image{self.dimensions}d{'_array' * self.layered}_t"

    @property
    def channel_type(self) -> int:
        """What `get_image_channel_data_type` gives."""
        return CHANNEL_TYPES[self.dtype, self.normalized]

    @property
    def nbytes(self) -> int:
        return self.bytes_of((0, 0, 0), self.size)[1]

    def bytes_of(self, origin: tuple[int, int, int], size: tuple[int, int, int]) -> tuple[int, int]:
        """The start and length of a box that `write_image` is given, with texels in C order."""
        (x, y, z), (width, height, _) = origin, self.size
        first, count = (z * height + y) * width + x, size[0] * size[1] * size[2]
        return first * self.texel_bytes, count * self.texel_bytes


class ImageInfo(NamedTuple):
    """A new image. `argument` is what a block holds for it: at most 128 bytes, aligned to 8."""

    handle: Handle
    argument: bytes


class ForeignMemory(NamedTuple):
    """The whole of another library's allocation, on the root with the handle `device`."""

    device: Handle
    kind: str
    address: int
    nbytes: int


class Pointer(NamedTuple):
    """A pointer in an argument block, and the memory behind it."""

    offset: int
    """Where it is in the block. That may be inside a struct."""
    address: int
    start: int
    """With `nbytes`, what the kernel may use: an Array's own bytes, or an address's allocation."""
    nbytes: int
    writes: bool
    base: int | None
    """What `Backend.allocate` returned for these bytes; None if another library owns them."""
