"""Counts how often each value occurs."""

from functools import cache, partial

import numpy as np

from hetero import Array, Device, InvalidValueError, Kernel, Local, Queue
from hetero._algorithms.common import arrays
from hetero._algorithms.common.arrays import View
from hetero._algorithms.common.core import alarm_for
from hetero._algorithms.common.elements import c_type
from hetero._algorithms.common.policy import Policy, policy_for
from hetero._algorithms.common.programs import build
from hetero._base.checks import as_count

_CHUNKS = 1024
_SHORTEST_CHUNK = 1 << 14
_LONGEST_CHUNK = 1 << 31
_GROUPS_AT_ONCE = 4  # that share a GPU's local memory


def bincount(queue: Queue, array: View, bins: int) -> Array:
    """The `int64` count of each value from 0 to `bins - 1`. The next wait raises for any other."""
    arrays.check_queue(queue)
    arrays.check_view(array, "array")
    bins, dtype, size = as_count(bins, "bins"), array.dtype, array.size
    if dtype.kind not in "biu":
        raise InvalidValueError(f"bincount counts integers, not {dtype}: use transform to bin them")
    root, policy = policy_for(queue.device)
    kernel, data = _kernel(root, policy, dtype), arrays.readable(queue, array)
    counts = queue.zeros(bins, np.int64)
    room = root.local_memory_bytes // (2 if policy.is_serial else _GROUPS_AT_ONCE)
    has_room = bins <= min(room // 4, size)
    # A power of two, since a backend prepares a launch for each size of local memory.
    own_counts = Local(1 << max(bins - 1, 0).bit_length() if has_room else 1)
    step = policy.length(max(_SHORTEST_CHUNK, 8 * bins * has_room))
    chunk = min(policy.chunk(size, step, _CHUNKS), _LONGEST_CHUNK)
    alarm = alarm_for(queue, _explain_unsigned if dtype.kind == "u" else _explain, counts)
    items = -(-size // chunk) * policy.group
    queue.launch(kernel, counts, alarm, data, size, chunk, bins, own_counts, has_room, size=items)
    return counts


def _explain(index: int, value: int, bins: int, modulus: int = 0) -> InvalidValueError:
    return InvalidValueError(
        f"in an earlier bincount, element {index} was {value % modulus if modulus else value}, "
        f"which is outside the {bins} bins"
    )


_explain_unsigned = partial(_explain, modulus=2**64)


@cache
def _kernel(device: Device, policy: Policy, dtype: np.dtype) -> Kernel:
    element = c_type(dtype)
    macros = {"ELEMENT": element.stored, "LOAD(element)": element.load.format("element")}
    return build(device, "bincount.cl", ["bincount"], {**policy.macros(), **macros})[0]
