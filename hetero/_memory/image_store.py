"""A root device's images, from their making until the work on the dropped ones has run."""

from functools import partial
from typing import TYPE_CHECKING, Any

from hetero._base.errors import BackendError
from hetero._base.kinds import MemoryKind
from hetero._contract.records import ImageInfo, ImageLayout
from hetero._contract.signature import IMAGE_ARGUMENT_BYTES
from hetero._driver.hardware import Hardware
from hetero._memory.allocation import Allocation, Region, new_allocation

if TYPE_CHECKING:
    from hetero._devices.device import Device

_LEAST_BYTES = 1 << 20  # what a dropped image counts for, since drivers spend much on small ones


class Texels(Region):
    """The inside of an Image. Whoever holds it, as a graph does, keeps the image alive."""

    def __init__(
        self, allocation: Allocation, layout: ImageLayout, info: ImageInfo, token: object
    ) -> None:
        Region.__init__(self, allocation, allocation.address, 1)
        self.layout = layout
        self.handle = info.handle
        self.argument = info.argument.ljust(IMAGE_ARGUMENT_BYTES, b"\0")
        self._token = token


class ImageStore:
    """Call it without the lock."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._held: dict[Allocation, ImageInfo] = {}
        self._dropped: dict[Allocation, None] = {}
        self.held_bytes = 0

    def create(self, layout: ImageLayout, device: "Device", context: Any) -> Texels:
        hardware = self._hardware
        info = hardware.call(hardware.backend.create_image, hardware.info.handle, layout)
        # An image has no address, but ordering goes by one. No memory can share this one.
        place = (id(info), layout.nbytes, MemoryKind.DEVICE)
        allocation = new_allocation(*place, device, context, hardware, None)
        with hardware.driver.lock:
            self._held[allocation] = info
            self.held_bytes += layout.nbytes
        token = hardware.driver.token_for(partial(self._retire, allocation))
        if len(info.argument) > IMAGE_ARGUMENT_BYTES:
            raise BackendError(f"an image's argument is past {IMAGE_ARGUMENT_BYTES} bytes")
        return Texels(allocation, layout, info, token)

    def limit_dropped(self, keep_bytes: int) -> None:
        """Waits for the work on the oldest dropped images, until the others take no more."""
        dropped = list(self._dropped)
        excess = sum(max(each.nbytes, _LEAST_BYTES) for each in dropped) - keep_bytes
        for allocation in dropped:
            if excess > 0:
                allocation.wait_until_idle()
                self._release(allocation)
                excess -= max(allocation.nbytes, _LEAST_BYTES)

    def _retire(self, allocation: Allocation) -> bool:
        """The chore that follows the last reference."""
        with self._hardware.driver.lock:
            if allocation not in self._held:
                return True
            self._dropped[allocation] = None
        if not (allocation.is_idle(True) and self._hardware.can_free()):
            return False
        self._release(allocation)
        return True

    def _release(self, allocation: Allocation) -> None:
        hardware = self._hardware
        with hardware.driver.lock:
            self._dropped.pop(allocation, None)
            info = self._held.pop(allocation, None)
            self.held_bytes -= allocation.nbytes if info else 0
        if info:
            hardware.call(hardware.backend.release, info.handle)
