"""What a backend implements."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from hetero._base.errors import BackendUnavailableError, FeatureNotSupportedError
from hetero._contract.capabilities import Capability
from hetero._contract.records import (
    ForeignMemory,
    Grid,
    Handle,
    ImageInfo,
    ImageLayout,
    KernelInfo,
    Launcher,
    PlatformInfo,
)
from hetero._contract.signature import Interface, Signature
from hetero._contract.source import Source

API_VERSION = 1

_Triple = tuple[int, int, int]

_SPIN_SECONDS = 200e-6
_yield_processor: Callable[[], None] = getattr(os, "sched_yield", lambda: time.sleep(0))


class Backend(ABC):
    """Drives one family of devices. The core has checked every argument.

    Calls come from any thread. Those that take a queue, `drain` aside, are made one at a time (for
    each platform, with `CONCURRENT_PLATFORMS`) and must not wait for a device that is not
    `is_synchronous`. The others may block, and should release the GIL when they do.
    Raise hetero's errors: anything else reaches the user as a `BackendError`.
    """

    api_version: int
    """The `API_VERSION` that the backend was written for, as a literal."""
    name: str
    """Lower-case letters, digits and underscores; the first part of a selector."""
    rank: int = 50
    """Among devices of one type, lower ranks come first: cuda 10, opencl 20, host 90."""
    languages: Sequence[str] = ("opencl",)
    capabilities: Capability = Capability.NONE
    queue_depth: int = 4096
    """The core waits before a queue holds more unfinished commands than this."""

    @abstractmethod
    def platforms(self) -> Sequence[PlatformInfo | BackendUnavailableError]:
        """Called once. Raise the error if nothing can work, or list it for one platform."""

    @abstractmethod
    def allocate(self, device: Handle, nbytes: int, kind: str) -> int:
        """An address aligned to 256 bytes, on a root, or `OutOfMemoryError`."""

    @abstractmethod
    def free(self, device: Handle, address: int, kind: str) -> None:
        """Frees what `allocate` returned. No unfinished command uses it."""

    @abstractmethod
    def create_queue(self, device: Handle) -> Handle:
        """An in-order queue on a root or a slice."""

    @abstractmethod
    def copy(self, queue: Handle, dst: int, src: int, nbytes: int) -> None:
        """Enqueues a copy. Either side may be plain host memory, which outlives the command."""

    @abstractmethod
    def fill(self, queue: Handle, dst: int, pattern: bytes, nbytes: int) -> None:
        """Enqueues a fill. The pattern's length (1, 2, 4, 8 or 16) divides `dst` and `nbytes`."""

    @abstractmethod
    def record(self, queue: Handle, timed: bool) -> Handle:
        """An event that is done once all the queue holds is. Only timed ones reach `elapsed`."""

    @abstractmethod
    def is_done(self, event: Handle) -> bool:
        """Never blocks. Raises `DeviceLostError` after a fault."""

    @abstractmethod
    def wait_for(self, queue: Handle, event: Handle) -> None:
        """Holds the queue's later commands until an event of the same platform is done."""

    @abstractmethod
    def compile(self, device: Handle, source: Source) -> bytes:
        """A binary for a root, or `BuildError`. The core caches it on disk."""

    @abstractmethod
    def load(self, device: Handle, source: Source, binary: bytes) -> Handle:
        """A module for a root and all its slices."""

    @abstractmethod
    def kernel(self, device: Handle, module: Handle, signature: Signature) -> KernelInfo:
        """One of a module's kernels, for the queues of one root or slice."""

    @abstractmethod
    def launcher(self, kernel: Handle, grid: Grid) -> Launcher:
        """Prepares launches of one shape, or refuses the shape. The core keeps recent ones."""

    def release(self, handle: Handle) -> None:  # noqa: B027 (optional)
        """Destroys a queue, event, module, graph or image that nothing uses any more."""

    def wait(self, event: Handle, seconds: float) -> bool:
        """Blocks until the event is done, or for about `seconds`, and says whether it is done."""
        start = time.perf_counter()
        while not self.is_done(event):
            waited = time.perf_counter() - start
            if waited >= seconds:
                return False
            if waited < _SPIN_SECONDS:
                _yield_processor()
            else:
                time.sleep(min(waited / 32, seconds - waited))
        return True

    def drain(self, queue: Handle) -> bool:
        """A short cut for brief waits: True if the queue empties within some microseconds."""
        return False

    def slice(self, root: Handle, start: int, count: int) -> Handle:
        """A device of these compute units. Needed for the aspect `partition`; never full size."""
        raise FeatureNotSupportedError(f"the {self.name} backend cannot partition devices")

    def elapsed(self, earlier: Handle, later: Handle) -> float:
        """The seconds between two timed events of one root, both done. Declare `TIMING`."""
        raise FeatureNotSupportedError(f"the {self.name} backend cannot time events")

    def describe(self, device: Handle | None, source: Source) -> Interface:
        """The signatures in a language other than OpenCL C. With no device, needs no driver."""
        raise FeatureNotSupportedError(f"the {self.name} backend cannot read {source.language}")

    def describer(self) -> str:
        """Names the compiler behind `describe`, so that its answers can be cached; "" if not."""
        return ""

    def available_memory(self, device: Handle) -> int | None:
        """The bytes free on a root now, if known."""
        return None

    def native_handle(self, queue: Handle) -> int:
        raise FeatureNotSupportedError(f"the {self.name} backend's queues have no native handle")

    def graph(self, device: Handle, enqueue: Callable[[Handle], None]) -> Handle | None:
        """A native graph of what `enqueue` puts on the queue it is given, or None for no graph."""
        return None

    def joint_graph(
        self, devices: Sequence[Handle], enqueue: Callable[[Sequence[Handle]], None]
    ) -> Handle | None:
        """As `graph`, but `enqueue` takes a queue for each of these devices, which share a root.

        It links them by `record` and `wait_for`. The graph is replayed on a queue of the first.
        """
        return None

    def replay(self, queue: Handle, graph: Handle) -> None:
        """Enqueues what `graph` or `joint_graph` returned."""
        raise FeatureNotSupportedError(f"the {self.name} backend has no native graphs")

    def create_image(self, device: Handle, layout: ImageLayout) -> ImageInfo:
        """An image for a root and all its slices, or `OutOfMemoryError`. Declare `IMAGES`."""
        raise FeatureNotSupportedError(f"the {self.name} backend has no images")

    def write_image(
        self, queue: Handle, image: Handle, origin: _Triple, size: _Triple, src: int
    ) -> None:
        """Enqueues a copy to a box of texels, which is whole but for the image's last dimension.

        At `src` they have no gaps. The device's kernels could use that memory.
        """
        raise FeatureNotSupportedError(f"the {self.name} backend has no images")

    def read_image(
        self, queue: Handle, image: Handle, origin: _Triple, size: _Triple, dst: int
    ) -> None:
        """`write_image`, the other way."""
        raise FeatureNotSupportedError(f"the {self.name} backend has no images")

    def find_foreign(self, address: int) -> ForeignMemory | None:
        """The driver's record of the allocation that holds an address. Declare `FOREIGN_MEMORY`."""
        return None

    def foreign_queue(self, device: Handle, native_handle: int) -> Handle:
        """Another library's queue, for `record` and `wait_for`. It is never released."""
        raise FeatureNotSupportedError(f"the {self.name} backend cannot use foreign queues")

    def device_of_queue(self, native_handle: int) -> Handle | None:
        """The root or slice that another library's queue runs on; None if every root has that one.

        With this, `Queue(stream=...)` gives every kind of command to a `foreign_queue`.
        """
        raise FeatureNotSupportedError(f"the {self.name} backend cannot run on foreign queues")

    def wait_for_device(self, queue: Handle) -> None:
        """Holds the queue until all that any library has enqueued on its root so far is done."""
        raise FeatureNotSupportedError(f"the {self.name} backend cannot wait for other libraries")

    def can_exit(self, device: Handle) -> bool:
        """Whether C's exit handlers may run under the unfinished work of a root on the CPU."""
        return False

    def known_failures(self, device: Handle) -> Mapping[str, str]:
        """The conformance tests that fail on a root and its slices: name (or glob) to reason.

        One whose reason starts with "crash:" is not run.
        """
        return {}
