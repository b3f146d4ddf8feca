"""Images: texels that a device keeps in its own order, and that kernels read through samplers."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hetero._base.checks import as_dtype, as_integer, as_layout, brief, check_flag
from hetero._base.errors import FeatureNotSupportedError, InvalidValueError
from hetero._base.pickling import Reduced, reduced
from hetero._contract.records import CHANNEL_TYPES, ImageLayout
from hetero._driver.hardware import Hardware
from hetero._memory import values
from hetero._memory.allocation import allocation_of
from hetero._memory.hook import hook
from hetero._memory.image_store import Texels

if TYPE_CHECKING:
    from hetero._devices.context import Context
    from hetero._devices.device import Device

_DTYPES = list(dict.fromkeys(dtype for dtype, _ in CHANNEL_TYPES))


class Image:
    """The argument for an image parameter. Make one with `Queue.to_image` or `empty_image`."""

    _texels: Texels

    def __init__(self) -> None:
        raise InvalidValueError("make an Image with Queue.to_image or empty_image")

    @property
    def shape(self) -> tuple[int, ...]:
        """As in NumPy: the width is last, but for an axis of 2 or 4 channels."""
        return _shape_of(self._texels.layout)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self._texels.layout.dtype)

    @property
    def channels(self) -> int:
        return self._texels.layout.channels

    @property
    def normalized(self) -> bool:
        return self._texels.layout.normalized

    @property
    def layered(self) -> bool:
        return self._texels.layout.layered

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of values, counting each channel."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self._texels.layout.nbytes

    @property
    def device(self) -> "Device":
        return allocation_of(self._texels).device

    @property
    def context(self) -> "Context":
        return allocation_of(self._texels).context  # type: ignore[no-any-return]

    def numpy(self) -> np.ndarray:
        """A copy of the texels as they are stored, once their writers have finished."""
        return hook.read(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if not copy:
            raise InvalidValueError("NumPy cannot view an Image: use image.numpy() for a copy")
        return np.asarray(self.numpy(), dtype)

    def __eq__(self, other: object) -> Any:
        return values.refuse_comparison(self, other)

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __reduce__(self) -> Reduced:
        settings = (self.channels, self.normalized, self.layered)
        return reduced("Image", self.numpy(), *settings, self.device.id)

    def __copy__(self) -> Any:
        return hook.duplicate(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return hook.duplicate(self)

    def __repr__(self) -> str:
        kind = f"{self._texels.layout.type_name} of {'normalized ' * self.normalized}{self.dtype}"
        return f"<Image {kind}{list(self.shape)} on {self.device.id}>"


def new_image(texels: Texels) -> Image:
    image = Image.__new__(Image)
    image._texels = texels
    return image


def texels_of(image: Image) -> Texels:
    return image._texels


def image_layout(
    hardware: Hardware, shape: Any, dtype: Any, channels: Any, normalized: Any, layered: Any
) -> ImageLayout:
    """Checks what a user asks for."""
    if "image" not in hardware.aspects:
        raise FeatureNotSupportedError(f"{hardware.device_id} lacks the aspect image")
    check_flag(normalized, "normalized")
    check_flag(layered, "layered")
    channels, channel = as_integer(channels, "channels"), _channel_dtype(dtype, bool(normalized))
    extents = _without_channels(as_layout(shape, channel)[0], channels)
    if len(extents) not in ((2, 3) if layered else (1, 2, 3)) or 0 in extents:
        axes = "layers and 1 or 2 more axes" if layered else "1 to 3 axes"
        raise InvalidValueError(
            f"an image has {axes}, none of them empty, and one more for 2 or 4 channels: "
            f"the shape {brief(shape)} with channels={channels} does not fit"
        )
    width, height, depth = (*reversed(extents), 1, 1)[:3]
    layout = ImageLayout(
        dimensions=len(extents) - bool(layered),
        layered=bool(layered),
        size=(width, height, depth),
        channels=channels,
        dtype=channel.name,
        normalized=bool(normalized),
        texel_bytes=channels * channel.itemsize,
    )
    largest = hardware.info.max_image_sizes.get(layout.type_name, layout.size)
    if any(wanted > most for wanted, most in zip(layout.size, largest, strict=True)):
        raise InvalidValueError(
            f"the shape {_shape_of(layout)} is past the limit of "
            f"{_shape_of(layout._replace(size=largest))} for an {layout.type_name} on "
            f"{hardware.device_id}"
        )
    return layout


def _channel_dtype(dtype: Any, normalized: bool) -> np.dtype:
    channel = as_dtype(dtype)
    if channel.name not in _DTYPES:
        raise InvalidValueError(
            f"an image cannot hold {channel}: convert the data to one of {', '.join(_DTYPES)}"
        )
    if (channel.name, normalized) not in CHANNEL_TYPES:
        raise InvalidValueError(f"only 8- and 16-bit integers can be normalized, not {channel}")
    return channel


def _without_channels(shape: tuple[int, ...], channels: int) -> tuple[int, ...]:
    if channels not in (1, 2, 4):
        advice = ": pad the data with a fourth" if channels == 3 else ""
        raise InvalidValueError(f"an image has 1, 2 or 4 channels, not {brief(channels)}{advice}")
    if channels > 1 and shape[-1:] != (channels,):
        raise InvalidValueError(
            f"with channels={channels}, the shape {shape} must end in {channels}"
        )
    return shape[:-1] if channels > 1 else shape


def _shape_of(layout: ImageLayout) -> tuple[int, ...]:
    axes = layout.size[: layout.dimensions + layout.layered]
    return (*reversed(axes), *([layout.channels] if layout.channels > 1 else []))
