"""The driver's images and samplers."""

import struct
from collections.abc import Callable
from functools import cache, partial
from math import prod
from weakref import WeakValueDictionary

import pyopencl as cl

from hetero.backend import (
    CType,
    FeatureNotSupportedError,
    ImageLayout,
    ImageType,
    Launcher,
    SamplerType,
    Signature,
)
from hetero_opencl import _api, _pocl_images, _symbols
from hetero_opencl._memory import host_bytes
from hetero_opencl._platform import Device, Queue
from hetero_opencl._pocl_images import Triple

_Finder = Callable[[Device, int], int]

_WORD = struct.Struct("P")
_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}
# By their CLK_ values, as a block has them.
_ADDRESSING = {0: "NONE", 2: "CLAMP_TO_EDGE", 4: "CLAMP", 6: "REPEAT", 8: "MIRRORED_REPEAT"}
_NORMALIZED, _ADDRESSING_BITS, _LINEAR = 1, 14, 0x20

_images: WeakValueDictionary[int, "Image"] = WeakValueDictionary()


def largest_sizes(device: cl.Device) -> dict[str, Triple]:
    width, height = device.image2d_max_width, device.image2d_max_height
    layers = device.image_max_array_size
    volume = (device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth)
    return {
        "image1d_t": (width, 1, 1),
        "image1d_array_t": (width, layers, 1),
        "image2d_t": (width, height, 1),
        "image2d_array_t": (width, height, layers),
        "image3d_t": volume,
    }


class _AnyImage(cl.Image):  # type: ignore[misc]
    type = cl.mem_object_type.IMAGE2D  # `enqueue_copy` would turn away those of one dimension


class Image:
    """A block names it by its id, since a slice with a context of its own needs its own object.

    Such objects then stand on the same memory of the host.
    """

    def __init__(self, root: Device, layout: ImageLayout) -> None:
        self._layout, self._memory = layout, root.platform.memory
        self._natives: dict[int, cl.Image] = {}
        self._address = self._on_host = 0
        if root.may_need_contexts:
            self._address, self._on_host = self._memory.allocate_on_host(root, layout.nbytes)
        try:
            self.native_on(root)
        except BaseException:
            self.destroy()
            raise
        self.argument = _WORD.pack(id(self))
        _images[id(self)] = self

    def native_on(self, device: Device) -> cl.Image:
        key = device.context.int_ptr
        if key not in self._natives:
            self._natives[key] = self._create(device)
        return self._natives[key]

    def _create(self, device: Device) -> cl.Image:
        layout, flags = self._layout, cl.mem_flags.READ_WRITE
        kind = getattr(cl.mem_object_type, layout.type_name.removesuffix("_t").upper())
        wanted = (_ORDERS[layout.channels], layout.channel_type)
        if wanted not in _formats(device.context, kind):
            raise FeatureNotSupportedError(
                f"this driver has no {layout.type_name} with {layout.channels} channels of "
                f"{'normalized ' * layout.normalized}{layout.dtype}"
            )
        description = cl.ImageDescriptor()
        description.image_type, description.shape = kind, layout.size[: layout.dimensions]
        description.array_size = layout.size[layout.dimensions] if layout.layered else 0
        description.pitches, description.buffer = (0, 0), None
        description.num_mip_levels = description.num_samples = 0
        texels = host_bytes(self._on_host, layout.nbytes) if self._on_host else None
        flags |= cl.mem_flags.USE_HOST_PTR if self._on_host else 0
        with _api.translated():
            format = cl.ImageFormat(*wanted)
            return _AnyImage(device.context, flags, format, desc=description, hostbuf=texels)

    def copy(self, queue: Queue, origin: Triple, size: Triple, address: int, writes: bool) -> None:
        device, image = queue.device, self.native_on(queue.device)
        if device.is_cpu and device.platform.is_fine_grained:  # any address is the host's
            transfer = _symbols.write_image if writes else _symbols.read_image
            box = (_symbols.Triple(*origin), _symbols.Triple(*size), 0, 0)
            status = transfer(queue.handle, image.int_ptr, False, *box, address, 0, None, None)
            _api.check(status, "a copy of an image")
            return
        with _api.translated():
            buffer, offset = self._memory.buffer_at(device, address)
            if device.is_nvidia and self._layout.type_name == "image1d_array_t":
                self._copy_by_way_of_host(queue, origin, size, buffer, offset, writes)
                return
            dst, src = (image, buffer) if writes else (buffer, image)
            cl.enqueue_copy(queue.native, dst, src, offset=offset, origin=origin, region=size)

    def _copy_by_way_of_host(
        self, queue: Queue, origin: Triple, size: Triple, buffer: cl.Buffer, at: int, writes: bool
    ) -> None:
        """NVIDIA's driver copies only the first layer to or from a buffer. This waits."""
        texels = bytearray(self._layout.nbytes // prod(self._layout.size) * prod(size))
        image, copy = self.native_on(queue.device), partial(cl.enqueue_copy, queue.native)
        if writes:
            copy(texels, buffer, src_offset=at)
            copy(image, texels, origin=origin, region=size)
        else:
            copy(texels, image, origin=origin, region=size)
            copy(buffer, texels, dst_offset=at)

    def destroy(self) -> None:
        self._natives.clear()
        if self._address:
            self._memory.free(self._address)


@cache
def _formats(context: cl.Context, kind: int) -> set[tuple[int, int]]:
    listed = cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, kind)
    return {(each.channel_order, each.channel_data_type) for each in listed}


@cache
def _sampler_on(device: Device, bits: int) -> int:
    addressing = getattr(cl.addressing_mode, _ADDRESSING[bits & _ADDRESSING_BITS])
    filtering = cl.filter_mode.LINEAR if bits & _LINEAR else cl.filter_mode.NEAREST
    with _api.translated():
        native = cl.Sampler(device.context, bool(bits & _NORMALIZED), addressing, filtering)
    return int(_api.keep(native).int_ptr)


def _image_on(device: Device, key: int) -> int:
    return int(_images[key].native_on(device).int_ptr)


def takes_images(signature: Signature) -> bool:
    return any(isinstance(parameter.type, ImageType) for parameter in signature.parameters)


def argument_size(device: Device, ctype: CType) -> int:
    """What the driver takes for a parameter, which for an image is less than a block has."""
    if not isinstance(ctype, ImageType):
        return ctype.size
    return _pocl_images.ARGUMENT.size if device.is_pocl_cpu else _WORD.size


def with_objects(enqueue: Launcher, signature: Signature, device: Device) -> Launcher:
    """A launcher that first puts the driver's handles in a block, if it takes any."""
    finders: dict[type, _Finder] = {SamplerType: _sampler_on}
    if not device.is_pocl_cpu:
        finders[ImageType] = _image_on
    places = [
        (offset, finders[type(parameter.type)])
        for parameter, (offset, _) in zip(signature.parameters, signature.layout, strict=True)
        if type(parameter.type) in finders
    ]
    return partial(_enqueue, enqueue, places, device) if places else enqueue


def _enqueue(
    enqueue: Launcher,
    places: list[tuple[int, _Finder]],
    device: Device,
    queue: int,
    block: bytearray,
) -> None:
    block = block[:]  # a graph replays the original
    for offset, find in places:
        _WORD.pack_into(block, offset, find(device, *_WORD.unpack_from(block, offset)))
    enqueue(queue, block)
