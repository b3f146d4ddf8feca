"""The driver's images and samplers."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache, partial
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
from hetero_opencl import _api, _pocl_images
from hetero_opencl._memory import Memory
from hetero_opencl._platform import Device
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


class Image:
    """A block names it by its id, since a slice with a context of its own needs its own object.

    Such objects then stand on the same memory of the host.
    """

    def __init__(self, root: Device, layout: ImageLayout, memory: Memory) -> None:
        self._layout, self._memory = layout, memory
        self._natives: dict[int, cl.Image] = {}
        self._address = memory.allocate(root, layout.nbytes, "device") if root.is_intel_cpu else 0
        try:
            self.native_on(root)
        except BaseException:
            self.destroy()
            raise
        self.argument = _WORD.pack(id(self))
        _images[id(self)] = self

    def native_on(self, device: Device) -> int:
        key = device.context.int_ptr
        if key not in self._natives:
            self._natives[key] = self._create(device)
        return int(self._natives[key].int_ptr)

    def _create(self, device: Device) -> cl.Image:
        layout, flags = self._layout, cl.mem_flags.READ_WRITE
        kind = getattr(cl.mem_object_type, layout.type_name.removesuffix("_t").upper())
        extents = (*layout.size[: layout.dimensions], 0, 0)[:3]
        layers = layout.size[layout.dimensions] if layout.layered else 0
        description = _api.ImageDescription(kind, *extents, layers)
        wanted = (_ORDERS[layout.channels], layout.channel_type)
        if wanted not in _formats(device.context, kind):
            raise FeatureNotSupportedError(
                f"this driver has no {layout.type_name} with {layout.channels} channels of "
                f"{'normalized ' * layout.normalized}{layout.dtype}"
            )
        flags |= cl.mem_flags.USE_HOST_PTR if self._address else 0
        status, format = ctypes.c_int(), (ctypes.c_uint * 2)(*wanted)
        places = (format, ctypes.byref(description), self._address, ctypes.byref(status))
        handle = _api.create_image(device.context.int_ptr, flags, *places)
        _api.check(status.value, "clCreateImage")
        return cl.Image.from_int_ptr(handle, retain=False)

    def copy(
        self, queue: int, device: Device, origin: Triple, size: Triple, address: int, writes: bool
    ) -> None:
        image, events = self.native_on(device), (0, None, None)
        box = ((ctypes.c_size_t * 3)(*origin), (ctypes.c_size_t * 3)(*size))
        if device.is_cpu and device.platform.is_fine_grained:  # any address is the host's
            transfer = _api.write_image if writes else _api.read_image
            status = transfer(queue, image, False, *box, 0, 0, address, *events)
        else:
            buffer, offset = self._memory.buffer_at(address)
            if writes:
                status = _api.buffer_to_image(queue, buffer, image, offset, *box, *events)
            else:
                status = _api.image_to_buffer(queue, image, buffer, *box, offset, *events)
        _api.check(status, "a copy of an image")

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
    return _images[key].native_on(device)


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
