"""Whether a root device can still be used, and what the user is told when it cannot."""

from typing import TYPE_CHECKING

from hetero._base.errors import BackendError, DeviceLostError, HeteroError
from hetero._base.process import check_process
from hetero._contract.backend import Backend
from hetero._driver.driver import Driver

if TYPE_CHECKING:
    from hetero._driver.timeline import Timeline

_KERNELS_NAMED_IN_A_FAULT = 5


def as_hetero_error(backend: Backend, error: Exception) -> HeteroError:
    if isinstance(error, HeteroError):
        return error
    wrapped = BackendError(f"the {backend.name} backend failed: {type(error).__name__}: {error}")
    wrapped.__cause__ = error
    return wrapped


class Health:
    def __init__(self, driver: Driver, device_id: str, timelines: set["Timeline"]) -> None:
        self._driver = driver
        self._device_id = device_id
        self._timelines = timelines
        self.fault: str | None = None
        self.halted = False

    def check(self) -> None:
        check_process()
        if self.fault is not None:
            raise DeviceLostError(self.fault)

    def halt(self) -> None:
        """Sends the fast paths, which test only a flag, through `check`."""
        with self._driver.lock:
            self.halted = True
            for timeline in list(self._timelines):
                timeline.halted = True

    def explain(self, error: Exception) -> HeteroError:
        """The error for the user. The first fault is remembered, and repeated ever after."""
        if not isinstance(error, DeviceLostError):
            return as_hetero_error(self._driver.backend, error)
        with self._driver.lock:
            if self.fault is None:
                self.fault = (
                    f"{self._device_id} and its slices are lost until the process restarts: "
                    f"{error}. Last kernels launched there: {self._suspects() or 'none'}"
                )
                self.halt()
        return DeviceLostError(self.fault)

    def _suspects(self) -> str:
        lists = []
        for timeline in list(self._timelines):
            names = timeline.unfinished_kernels()[-_KERNELS_NAMED_IN_A_FAULT:]
            if names:
                lists.append(f"{', '.join(names)} on {timeline.device_id}")
        return "; ".join(sorted(lists))
