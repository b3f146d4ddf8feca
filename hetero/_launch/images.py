"""Samplers, and the packers of image and sampler parameters."""

from typing import Any

from hetero._base.checks import brief, check_flag
from hetero._base.errors import InvalidValueError
from hetero._base.pickling import Reduced, reduced, restores
from hetero._contract.records import ImageLayout
from hetero._contract.signature import ImageType
from hetero._launch.command import Command
from hetero._launch.conversions import PointerRefusal, Refusal
from hetero._launch.packers import Packer, ReadOnly
from hetero._memory.allocation import allocation_of
from hetero._memory.image import Image, texels_of

# The values of OpenCL C's CLK_ constants.
_ADDRESSING = {"none": 0, "clamp_to_edge": 2, "clamp": 4, "repeat": 6, "mirrored_repeat": 8}
_FILTERS = {"nearest": 0x10, "linear": 0x20}


class Sampler:
    """The argument for a `sampler_t`: how a read turns its coordinates into a colour."""

    def __init__(
        self,
        *,
        normalized_coords: bool = False,
        addressing: str = "clamp_to_edge",
        filter: str = "nearest",
    ) -> None:
        check_flag(normalized_coords, "normalized_coords")
        for name, word, words in (
            ("addressing", addressing, _ADDRESSING),
            ("filter", filter, _FILTERS),
        ):
            if not isinstance(word, str) or word not in words:
                raise InvalidValueError(f"{name} is one of {list(words)}, not {brief(word)}")
        if addressing.endswith("repeat") and not normalized_coords:
            raise InvalidValueError(f"addressing={addressing!r} needs normalized_coords=True")
        self._settings = (bool(normalized_coords), addressing, filter)
        self._bits = bool(normalized_coords) | _ADDRESSING[addressing] | _FILTERS[filter]

    @property
    def normalized_coords(self) -> bool:
        return self._settings[0]

    @property
    def addressing(self) -> str:
        return self._settings[1]

    @property
    def filter(self) -> str:
        return self._settings[2]

    def __eq__(self, other: object) -> bool:
        return self._bits == other._bits if isinstance(other, Sampler) else NotImplemented

    def __hash__(self) -> int:
        return self._bits

    def __reduce__(self) -> Reduced:
        return reduced("Sampler", *self._settings)

    def __repr__(self) -> str:
        return "Sampler(normalized_coords={}, addressing={!r}, filter={!r})".format(*self._settings)


@restores("Sampler")
def _restore_sampler(normalized_coords: bool, addressing: str, filter: str) -> Sampler:
    return Sampler(normalized_coords=normalized_coords, addressing=addressing, filter=filter)


class SamplerPacker(Packer):
    def pack(self, value: Any, command: Command) -> None:
        if not isinstance(value, Sampler):
            raise Refusal(f"it takes a hetero.Sampler, not a {type(value).__name__}")
        if value.filter == "linear" and not self.ctype.can_filter:
            raise Refusal(
                "a linear filter needs read_imagef and float coordinates, which the kernel "
                "does not use with it"
            )
        if value.normalized_coords and not self.ctype.can_normalize:
            raise Refusal("the kernel reads at integer coordinates, which cannot be normalized")
        memoryview(command.block).cast("Q")[self.offset >> 3] = value._bits


class ImagePacker(Packer):
    def __init__(self, ctype: ImageType, offset: int) -> None:
        super().__init__(ctype, offset)
        self._writes = ctype.access != "read_only"
        self._accepted: ImageLayout | None = None  # the last that passed

    def pack(self, value: Any, command: Command) -> None:
        writes = self._writes
        if type(value) is ReadOnly and self.ctype.access != "write_only":
            value, writes = value.array, False
        if type(value) is not Image:
            raise Refusal(_advice(value))
        texels = texels_of(value)
        if texels.layout != self._accepted:
            _check_layout(self.ctype, texels.layout)
            self._accepted = texels.layout
        allocation = allocation_of(texels)
        if allocation.context is not command.context:
            raise PointerRefusal("it belongs to another context than the queue's")
        if allocation.hardware is not command.hardware:
            raise PointerRefusal(
                f"it is on {allocation.hardware.device_id}: copy it to this device"
            )
        command.touch(texels, writes)
        command.block[self.offset : self.offset + self.size] = texels.argument


def _advice(value: Any) -> str:
    if type(value) is ReadOnly:
        return "a write_only image cannot be ReadOnly"
    return "it takes an Image: use queue.to_image(data)"


def _check_layout(ctype: ImageType, layout: ImageLayout) -> None:
    if layout.type_name != ctype.name:
        raise Refusal(
            f"it is an {layout.type_name}, not an {ctype.name}: the shape, channels and layered "
            "that it was made with decide that"
        )
    is_float = layout.normalized or layout.dtype.startswith("float")
    suffixes = ("f", "h") if is_float else ("ui",) if layout.dtype.startswith("u") else ("i",)
    # A kernel that has several reads may choose by the format, so one that fits is enough.
    for action in ("read_image", "write_image"):
        called = sorted(name for name in ctype.builtins if name.startswith(action))
        if called and not any(action + suffix in called for suffix in suffixes):
            can_normalize = not is_float and not layout.dtype.endswith("32")
            wants_floats = called[0].endswith(("f", "h"))
            advice = ": make it with normalized=True" if can_normalize and wants_floats else ""
            raise Refusal(
                f"the kernel calls {' and '.join(called)} on it, and "
                f"{'normalized ' * layout.normalized}{layout.dtype} needs {action}{suffixes[0]}"
                f"{advice}"
            )
