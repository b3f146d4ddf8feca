"""Images: CUDA arrays, each with a surface to write and a texture for every kind of sampler."""

import struct
from contextlib import ExitStack
from typing import Any

from hetero.backend import ImageLayout
from hetero_cuda._device import Gpu
from hetero_cuda._driver import Triple, bindings, call, current
from hetero_cuda._native import Stream

_ARGUMENT = struct.Struct("13Q3i2H")  # hetero_image, in _images.hpp
_FORMATS = {
    **{f"uint{bits}": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"int{bits}": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    "float16": "HALF",
    "float32": "FLOAT",
}
_LAYERED, _SURFACE = 1, 2
_READ_AS_INTEGER, _NORMALIZED_COORDINATES = 1, 2
# The rows of hetero_image::textures.
_ADDRESSING = (
    *((mode, 0) for mode in ("CLAMP", "BORDER")),
    *((mode, _NORMALIZED_COORDINATES) for mode in ("CLAMP", "BORDER", "WRAP", "MIRROR")),
)
_FILTERS = ("POINT", "LINEAR")
_LIMITS = {
    "image1d_t": ("1D_WIDTH",),
    "image1d_array_t": ("1D_LAYERED_WIDTH", "1D_LAYERED_LAYERS"),
    "image2d_t": ("2D_WIDTH", "2D_HEIGHT"),
    "image2d_array_t": ("2D_LAYERED_WIDTH", "2D_LAYERED_HEIGHT", "2D_LAYERED_LAYERS"),
    "image3d_t": ("3D_WIDTH", "3D_HEIGHT", "3D_DEPTH"),
}


def largest_sizes(gpu: Gpu) -> dict[str, Triple]:
    def size(names: tuple[str, ...]) -> Triple:
        limits = [
            min(gpu.attribute(f"MAXIMUM_{use}{name}") for use in ("TEXTURE", "SURFACE"))
            for name in names
        ]
        x, y, z = (*limits, 1, 1)[:3]
        return x, y, z

    return {name: size(names) for name, names in _LIMITS.items()}


class Image:
    def __init__(self, gpu: Gpu, layout: ImageLayout) -> None:
        self._gpu, self._layout = gpu, layout
        with current(gpu.context.handle), ExitStack() as made:

            def create(kind: str, *arguments: object) -> Any:
                handle = call(f"cu{kind}Create", *arguments)
                made.callback(call, f"cu{kind.removesuffix('3D')}Destroy", handle)
                return handle

            self._array = create("Array3D", self._description())
            resource = bindings().CUDA_RESOURCE_DESC()
            resource.resType = bindings().CUresourcetype.CU_RESOURCE_TYPE_ARRAY
            resource.res.array.hArray = self._array
            handles = [create("SurfObject", resource)]
            can_filter = layout.normalized or layout.dtype.startswith("float")
            for mode, flags in _ADDRESSING:
                nearest, linear = (_sampling(layout, mode, flags, each) for each in _FILTERS)
                handles.append(texture := create("TexObject", resource, nearest, None))
                handles.append(
                    create("TexObject", resource, linear, None) if can_filter else texture
                )
            facts = (*layout.size, layout.channel_type, layout.channels)
            self.argument = _ARGUMENT.pack(*map(int, handles), *facts)
            self._made = made.pop_all()

    def _description(self) -> Any:
        layout, description = self._layout, bindings().CUDA_ARRAY3D_DESCRIPTOR()
        # CUDA marks a missing dimension with 0.
        used = layout.size[: layout.dimensions + layout.layered]
        width, height, depth = (*used, 0, 0)[:3]
        description.Width, description.Height, description.Depth = self._placed(
            width, height, depth
        )
        name = f"CU_AD_FORMAT_{_FORMATS[layout.dtype]}"
        description.Format = getattr(bindings().CUarray_format, name)
        description.NumChannels = layout.channels
        description.Flags = _SURFACE | (_LAYERED if layout.layered else 0)
        return description

    def _placed(self, x: int, y: int, z: int) -> Triple:
        """CUDA's layers are always the third dimension."""
        return (x, z, y) if self._layout.type_name == "image1d_array_t" else (x, y, z)

    def copy(self, queue: Stream, origin: Triple, size: Triple, address: int, writes: bool) -> None:
        copy, kinds = bindings().CUDA_MEMCPY3D(), bindings().CUmemorytype
        (x, y, z), (width, height, depth) = self._placed(*origin), self._placed(*size)
        row_bytes = width * self._layout.texel_bytes
        copy.WidthInBytes, copy.Height, copy.Depth = row_bytes, height, depth
        array = {"MemoryType": kinds.CU_MEMORYTYPE_ARRAY, "Array": self._array}
        array |= {"XInBytes": x * self._layout.texel_bytes, "Y": y, "Z": z}
        packed = {"MemoryType": kinds.CU_MEMORYTYPE_UNIFIED, "Device": address}
        packed |= {"Pitch": row_bytes, "Height": height}
        for side, fields in zip(
            ("dst", "src") if writes else ("src", "dst"), (array, packed), strict=True
        ):
            for name, value in fields.items():
                setattr(copy, side + name, value)
        self._gpu.call("cuMemcpy3DAsync", copy, queue.handle)

    def destroy(self) -> None:
        with current(self._gpu.context.handle):
            self._made.close()


def _sampling(layout: ImageLayout, mode: str, flags: int, filter: str) -> Any:
    sampling, modes = bindings().CUDA_TEXTURE_DESC(), bindings().CUaddress_mode
    # The hardware filters a row as a picture of height 1, and would blend in a border above it.
    names = [mode if axis < layout.dimensions else "CLAMP" for axis in range(3)]
    sampling.addressMode = [getattr(modes, f"CU_TR_ADDRESS_MODE_{name}") for name in names]
    sampling.filterMode = getattr(bindings().CUfilter_mode, f"CU_TR_FILTER_MODE_{filter}")
    sampling.flags = flags | (0 if layout.normalized else _READ_AS_INTEGER)
    return sampling
