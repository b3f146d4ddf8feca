# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A command while it is being put together: its arguments, and the memory it touches."""

from typing import Any

from hetero._driver.operation import Arguments
from hetero._launch.grid import Shape
from hetero._memory.allocation import Region
from hetero._memory.hook import Afterwards


class Access:
    """One link of a chain, which compiled code walks with no checks of type or bounds."""

    def __init__(self) -> None:
        self.region: Any = None
        self.writes = False
        self.following: Any = None


class Command(Arguments):
    """Reused from one launch to the next, so that packing allocates nothing."""

    def __init__(self, block_bytes: int = 0, context: Any = None, hardware: Any = None) -> None:
        Arguments.__init__(self, bytearray(block_bytes + -block_bytes % 8))
        # Compiled, a store through one of these views is a single instruction.
        view = memoryview(self.block)
        self.bytes8 = view
        self.words16 = view.cast("H")
        self.words32 = view.cast("I")
        self.words64 = view.cast("Q")
        self.reals32 = view.cast("f")
        self.reals64 = view.cast("d")
        self.first = self.vacant = Access()  # those before `vacant` are in use
        self.shape = Shape()
        self.afterwards: Afterwards = {}
        self.is_ordered = False  # against other queues, even if its own does not ask for that
        self.queue: Any = None
        self.context = context
        self.hardware = hardware

    def touch(self, region: Region, writes: bool) -> None:
        self.vacant.region = region
        self.vacant.writes = writes
        if self.vacant.following is None:
            self.vacant.following = Access()
        self.vacant = self.vacant.following

    def accesses(self) -> list[tuple[Region, bool]]:
        found, access = [], self.first
        while access is not self.vacant:
            found.append((access.region, access.writes))
            access = access.following
        return found

    def clear(self) -> None:
        access = self.first
        while access is not self.vacant:
            access.region = None
            access = access.following
        self.vacant = self.first
        self.queue = self.pointers = None
        if self.shape.local_arguments:
            self.shape.local_arguments = []
        if self.afterwards:
            self.afterwards = {}
