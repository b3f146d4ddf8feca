"""The backend's handles for the slices of one root device."""

from hetero._base.process import new_lock
from hetero._contract.records import Handle
from hetero._driver.hardware import Hardware


class NativeSlices:
    """Each is made on first use and then kept, so that no queue can outlive its slice."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self.handles = {(0, hardware.info.compute_units): hardware.info.handle}
        self._lock = new_lock()  # not the platform's: a driver may wait for its work meanwhile

    def handle(self, start: int, count: int) -> Handle:
        hardware = self._hardware
        hardware.health.check()
        with self._lock:
            if (start, count) not in self.handles:
                made = hardware.call(hardware.backend.slice, hardware.info.handle, start, count)
                self.handles[start, count] = made
            return self.handles[start, count]
