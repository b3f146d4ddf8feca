"""The hardware behind a root device and all its slices, and the one door to its backend."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from hetero._base.process import driver_calls
from hetero._contract.capabilities import Capability
from hetero._contract.records import DLPACK_CUDA, DeviceInfo
from hetero._driver.driver import Driver
from hetero._driver.handles import DeadHandles
from hetero._driver.health import Health

if TYPE_CHECKING:
    from hetero._driver.timeline import Timeline

Result = TypeVar("Result")

all_hardware: list["Hardware"] = []
"""That of every backend which has been started."""


class Hardware:
    def __init__(self, driver: Driver, info: DeviceInfo, device_id: str) -> None:
        self.driver = driver
        self.backend = driver.backend
        self.info = info
        self.device_id = device_id
        can_time = Capability.TIMING in driver.capabilities
        self.aspects = frozenset(info.aspects) | ({"timing"} if can_time else set())
        if Capability.IMAGES not in driver.capabilities:  # it may pass on another backend's list
            self.aspects -= {"image"}
        self.stages_copies = "usm_host" in info.aspects and not info.uses_host_memory
        self.dlpack_device = info.dlpack_device
        if info.dlpack_device is None and info.cuda_ordinal is not None:
            self.dlpack_device = DLPACK_CUDA, info.cuda_ordinal
        self.dlpack_type = self.dlpack_device[0] if self.dlpack_device else None
        self.timelines: set[Timeline] = set()
        self.health = Health(driver, device_id, self.timelines)
        self.dead = DeadHandles(self)

    def call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Calls the backend, unless that is forbidden, and lets only hetero's errors out."""
        try:
            driver_calls.append(None)  # inside, since Ctrl-C can strike as any call returns
            if self.health.halted:
                self.health.check()
            return method(*arguments)
        except Exception as error:
            raise self.health.explain(error)  # noqa: B904 (`explain` sets the cause)
        finally:
            driver_calls.pop()

    def can_free(self) -> bool:
        """To free memory or a module, a GPU's driver may wait for all its work. A CPU's won't."""
        return self.info.uses_host_memory or self.is_idle()

    def is_idle(self) -> bool:
        return all(timeline.has_reached(timeline.submitted) for timeline in list(self.timelines))
