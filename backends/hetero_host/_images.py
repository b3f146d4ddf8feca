"""Images, which here are their texels in C order."""

import struct
from typing import NamedTuple

from hetero.backend import ImageLayout

Triple = tuple[int, int, int]

_ARGUMENT = struct.Struct("P3i2H")  # hetero_image, in _images.hpp


class Image(NamedTuple):
    device: tuple[int, ...]
    address: int
    layout: ImageLayout

    @property
    def argument(self) -> bytes:
        layout = self.layout
        return _ARGUMENT.pack(self.address, *layout.size, layout.channel_type, layout.channels)

    def bytes_of(self, origin: Triple, size: Triple) -> tuple[int, int]:
        """The address and length of a box that has no gaps."""
        start, nbytes = self.layout.bytes_of(origin, size)
        return self.address + start, nbytes


def largest_sizes() -> dict[str, Triple]:
    """Single precision can name every texel of these."""
    most = 1 << 22
    return {
        "image1d_t": (most, 1, 1),
        **dict.fromkeys(("image1d_array_t", "image2d_t"), (most, most, 1)),
        **dict.fromkeys(("image2d_array_t", "image3d_t"), (most, most, most)),
    }
