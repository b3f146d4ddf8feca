"""GPUs, and the green contexts that are their slices."""

import threading
from functools import cached_property
from typing import Any

from hetero.backend import BackendError, FeatureNotSupportedError, HeteroError, InvalidValueError
from hetero_cuda._builtin import Builtins
from hetero_cuda._driver import bindings, call, current
from hetero_cuda._native import Context, Stream
from hetero_cuda._versions import CONTEXT_EVENTS, SLICES, STREAM_DEVICES, Version

_NON_BLOCKING = 1
_DISABLE_TIMING = 2
_GREEN_DEFAULT_STREAM = 1
_IGNORE_SM_COSCHEDULING = 1


class Gpu:
    """A root. Its context takes time and memory, so listing devices does not create it."""

    def __init__(self, ordinal: int, driver: Version) -> None:
        self.root = self
        self.driver = driver
        self.ordinal = ordinal
        self.device = call("cuDeviceGet", ordinal)
        self.name: str = call("cuDeviceGetName", 256, self.device).partition(b"\0")[0].decode()
        self.units = self.attribute("MULTIPROCESSOR_COUNT")
        major, minor = (self.attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        self.architecture = 10 * major + minor
        self.lock = threading.RLock()
        self.capture_lock = threading.Lock()
        self.slices: dict[tuple[int, int], Slice] = {}
        self._started: tuple[Context, Builtins] | None = None

    def attribute(self, name: str) -> int:
        attribute = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call("cuDeviceGetAttribute", attribute, self.device))

    @cached_property
    def groups(self) -> list[Any]:
        """The finest split of the SMs; empty if the GPU cannot be split.

        Every slice is merged from this one split, because two splits may overlap.
        """
        if self.driver < SLICES:
            return []
        try:
            whole = call("cuDeviceGetDevResource", self.device, _sm_resource())
            groups, count, rest = call(
                "cuDevSmResourceSplitByCount", self.units, whole, _IGNORE_SM_COSCHEDULING, 1
            )
        except HeteroError:
            return []
        return [*groups[:count], rest] if count and rest.sm.smCount else groups[:count]

    @property
    def granularity(self) -> int:
        return int(self.groups[0].sm.smCount) if self.groups else self.units

    def _start(self) -> tuple[Context, Builtins]:
        with self.lock:
            if self._started is None:
                context = Context(int(call("cuDevicePrimaryCtxRetain", self.device)))
                # Loading code can wait for running kernels, which a command must not do.
                self._started = context, Builtins(context.handle, self.units, self.architecture)
            return self._started

    @cached_property
    def context(self) -> Context:
        """The primary context, which is the one that other CUDA libraries use."""
        return self._start()[0]

    @cached_property
    def builtins(self) -> Builtins:
        return self._start()[1]

    def call(self, function: str, *args: object) -> Any:
        """Calls the driver in this GPU's context."""
        with current(self.context.handle):
            return call(function, *args)

    def create_stream(self) -> Stream:
        return Stream(self.context, int(self.call("cuStreamCreate", _NON_BLOCKING)), self)

    def follow_all_work(self, queue: Stream) -> None:
        """Holds a queue until all that this GPU's context has been given so far has run."""
        if self.driver < CONTEXT_EVENTS:
            self.call("cuCtxSynchronize")  # nothing else there covers streams that we do not know
            return
        event = self.call("cuEventCreate", _DISABLE_TIMING)
        try:
            self.call("cuCtxRecordEvent", self.context.handle, event)
            self.call("cuStreamWaitEvent", queue.handle, event, 0)
        finally:
            self.call("cuEventDestroy", event)  # the driver keeps it until the wait is over

    def holder_of(self, stream: int) -> "Gpu | Slice":
        """The slice that one of this GPU's streams runs on, or else the GPU itself."""
        if green := int(call("cuStreamGetGreenCtx", stream)):
            ours = (part for part in list(self.slices.values()) if part.green == green)
            return next(ours, self)
        if int(call("cuStreamGetCtx", stream)) != self.context.handle:
            raise InvalidValueError(
                "that stream is not in its GPU's primary context, so it could not use hetero's "
                "memory"
            )
        return self

    def slice(self, start: int, count: int) -> "Slice":
        with self.lock:
            if (start, count) not in self.slices:
                self.slices[start, count] = Slice(self, start, count)
            return self.slices[start, count]


class Slice:
    """A range of SMs. Its green context is made for its first queue, and then kept."""

    def __init__(self, root: Gpu, start: int, count: int) -> None:
        self.root = root
        self._count = count
        step = root.granularity
        self._groups = root.groups[start // step : -(-(start + count) // step)]
        self.green: int | None = None
        if start % step or sum(group.sm.smCount for group in self._groups) != count:
            raise FeatureNotSupportedError(
                f"the driver cannot make a slice of exactly SMs {start}:{start + count}"
            )

    def _create_green_context(self) -> int:
        description = call("cuDevResourceGenerateDesc", self._groups, len(self._groups))
        green = call("cuGreenCtxCreate", description, self.root.device, _GREEN_DEFAULT_STREAM)
        granted = call("cuGreenCtxGetDevResource", green, _sm_resource()).sm.smCount
        if granted != self._count:
            call("cuGreenCtxDestroy", green)
            raise BackendError(f"the driver gave {granted} SMs for a slice of {self._count}")
        return int(green)

    def create_stream(self) -> Stream:
        with self.root.lock, current(self.root.context.handle):
            if self.green is None:
                self.green = self._create_green_context()
            handle = call("cuGreenCtxStreamCreate", self.green, _NON_BLOCKING, 0)
        return Stream(self.root.context, int(handle), self.root)


def ordinal_of(stream: int, driver: Version) -> int:
    """Which GPU a stream runs on."""
    if driver >= STREAM_DEVICES:
        return int(call("cuStreamGetDevice", stream))
    # cuStreamGetCtx refuses a green context's stream.
    green = int(call("cuStreamGetGreenCtx", stream))
    context = call("cuCtxFromGreenCtx", green) if green else call("cuStreamGetCtx", stream)
    with current(int(context)):
        return int(call("cuCtxGetDevice"))


def _sm_resource() -> Any:
    return bindings().CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
