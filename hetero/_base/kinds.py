"""The kinds of memory."""

from enum import StrEnum

from hetero._base.pickling import Reduced, reduced, restores


@restores("MemoryKind")
class MemoryKind(StrEnum):
    """Where memory lives. `UNKNOWN` is the answer for an address in no live allocation."""

    DEVICE = "device"
    SHARED = "shared"
    HOST = "host"
    UNKNOWN = "unknown"

    def __reduce_ex__(self, protocol: object) -> Reduced:
        return reduced("MemoryKind", self.value)
