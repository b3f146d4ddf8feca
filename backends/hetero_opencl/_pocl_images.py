"""Images on PoCL's CPU device, whose own give wrong colours and have no format of two channels."""

import struct
from functools import cache
from pathlib import Path

from hetero.backend import ImageLayout
from hetero_opencl._platform import Device, Queue

Triple = tuple[int, int, int]

ARGUMENT = struct.Struct("P3i2H")  # hetero_image, in _pocl_images.cl

_ACCESSES = [
    prefix + word for prefix in ("", "__") for word in ("read_only", "write_only", "read_write")
]
_REPLACED = [
    *(f"image{shape}_t" for shape in ("1d", "1d_array", "2d", "2d_array", "3d")),
    *(
        f"{action}_image{suffix}"
        for action in ("read", "write")
        for suffix in ("f", "h", "i", "ui")
    ),
    *(f"get_image_{fact}" for fact in ("width", "height", "depth", "dim", "array_size")),
    *("get_image_channel_data_type", "get_image_channel_order"),
]


@cache
def prelude() -> str:
    """For a program whose kernels take images."""
    lines = [Path(__file__).with_suffix(".cl").read_text()]
    lines += [f"#undef {name}\n#define {name} hetero_{name}" for name in _REPLACED]
    lines += [f"#undef {word}\n#define {word}" for word in _ACCESSES]
    return "\n".join([*lines, ""])


class PlainImage:
    """Texels in C order, in ordinary memory."""

    def __init__(self, root: Device, layout: ImageLayout) -> None:
        self._layout, self._memory = layout, root.platform.memory
        self._address, on_host = self._memory.allocate_on_host(root, layout.nbytes)
        facts = (*layout.size, layout.channel_type, layout.channels)
        self.argument = ARGUMENT.pack(on_host, *facts)

    def copy(self, queue: Queue, origin: Triple, size: Triple, address: int, writes: bool) -> None:
        start, nbytes = self._layout.bytes_of(origin, size)
        own = self._address + start
        dst, src = (own, address) if writes else (address, own)
        self._memory.copy(queue, dst, src, nbytes)

    def destroy(self) -> None:
        self._memory.free(self._address)
