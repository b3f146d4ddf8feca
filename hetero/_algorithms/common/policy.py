"""How a device shares out the work. Lengths are in elements.

Nothing here depends on the number of compute units, so every slice gives its root's very bits.
"""

from functools import cache
from typing import NamedTuple

from hetero import Device

_LARGEST_GROUP = 256
_SMALLEST_GROUP = 16  # COLUMNS in fold_parallel.h
_LOCAL_BYTES_FOR_EACH_ITEM = 128
_SUB_GROUP_ASPECTS = {"sub_group_shuffle", "sub_group_shuffle_relative", "sub_group_ballot"}


class Policy(NamedTuple):
    group: int
    """One work-item, which is fastest on a CPU, or a power of two from 16 up."""
    has_sub_groups: bool = False
    scale: float = 1
    """Scales every length. Below 1, small arrays take all the paths that large ones do."""

    @property
    def is_serial(self) -> bool:
        return self.group == 1

    def for_teams(self) -> "Policy":
        """For kernels that use teams.h, which needs the largest group."""
        return self if self.group == _LARGEST_GROUP else self._replace(group=1)

    def length(self, usual: int) -> int:
        return max(int(usual * self.scale), 1)

    def chunk(self, size: int, step: int, chunks: int) -> int:
        """A multiple of `step`, of which no more than `chunks` cover the size."""
        return max(-(-size // (self.length(chunks) * step)), 1) * step

    def macros(self) -> dict[str, int]:
        return {"GROUP": self.group, "HAS_SUB_GROUPS": self.has_sub_groups}


@cache
def choose_policy(device: Device) -> Policy:
    room = device.local_memory_bytes // _LOCAL_BYTES_FOR_EACH_ITEM
    most = min(_LARGEST_GROUP, device.max_group_size, room)
    if device.type == "cpu" or most < _SMALLEST_GROUP:
        return Policy(1)
    return Policy(1 << (most.bit_length() - 1), device.aspects >= _SUB_GROUP_ASPECTS)


def policy_for(device: Device) -> tuple[Device, Policy]:
    """What kernels are kept by."""
    return device.root, choose_policy(device.root)


def fold_width(policy: Policy, itemsize: int) -> int:
    """The elements that a work-item of a fold loads at once."""
    return 32 if policy.is_serial else max(16 // itemsize, 1)
