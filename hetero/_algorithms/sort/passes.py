"""The kernels of a radix sort, and one pass of them."""

from functools import cache, partial

import numpy as np

from hetero import Array, Device, Kernel, Queue
from hetero._algorithms.common.combiner import COUNTER
from hetero._algorithms.common.elements import c_type, unsigned
from hetero._algorithms.common.policy import Policy, policy_for
from hetero._algorithms.common.programs import build
from hetero._algorithms.scan import scan

_DIGITS = 256
_SERIAL_STEP, _SERIAL_TILES = 1 << 16, 256
_COUNTED = 8  # the tiles that a group counts
_ITEMS = 32  # no more, since parallel.cl keeps a byte for each in the room of its counts
_CHECKED_ITEMS = 4  # NVRTC takes ten seconds to compile 32 with the checks
_NARROW_OFFSETS = 1 << 32
# Of local memory: the tile, and the rest of parallel.cl's `Shared` with some for the driver.
_STAGE_BYTES_FOR_EACH_ITEM, _OTHER_BYTES_FOR_EACH_ITEM = 128, 48
_SERIAL_GATHER_SHARE = 1 << 14


Pair = tuple[Array | None, Array | None]
"""Keys and values, as unsigned integers. A pass numbers the keys if it is to write values and has
none. If it is to write no keys, it writes the values as `int64`."""


class Passes:
    """For one sort."""

    def __init__(
        self, queue: Queue, size: int, key: np.dtype, cargo: np.dtype | None, descending: bool
    ) -> None:
        root, policy = policy_for(queue.device)
        policy = policy.for_teams()
        widest = max(key.itemsize, 1 if cargo is None else cargo.itemsize)
        room = root.local_memory_bytes // policy.group - _OTHER_BYTES_FOR_EACH_ITEM
        fitting = min(_STAGE_BYTES_FOR_EACH_ITEM, room) // widest
        items = policy.length(min(_CHECKED_ITEMS if queue.check else _ITEMS, fitting))
        if policy.is_serial:
            tile, counted = policy.chunk(size, policy.length(_SERIAL_STEP), _SERIAL_TILES), 1
        else:
            tile, counted = policy.group * items, _COUNTED
        moving, counting = -(-size // tile), -(-size // (tile * counted))
        self._queue, self._range = queue, (size, counting * counted)
        self._count_size, self._move_size = counting * policy.group, moving * policy.group
        offset = unsigned(4 if size < _NARROW_OFFSETS else 8)
        self._kernels = partial(_kernels, root, policy, key, cargo, offset, items)
        self._flip = descending * (256**key.itemsize - 1)
        self._offsets = queue.empty(_DIGITS * counting * counted, offset)

    def run(self, byte: int, source: Pair, target: Pair) -> None:
        """Sorts by one byte."""
        queue, offsets, rest = self._queue, self._offsets, (*self._range, 8 * byte, self._flip)
        numbers_keys = source[1] is None and target[1] is not None
        count_digits, move_keys = self._kernels(numbers_keys, target[0] is None)
        queue.launch(count_digits, offsets, source[0], *rest, size=self._count_size)
        scan(queue, offsets, exclusive=True, out=offsets)
        queue.launch(move_keys, *target, *source, offsets, *rest, size=self._move_size)


@cache
def _kernels(
    device: Device,
    policy: Policy,
    key: np.dtype,
    cargo: np.dtype | None,
    offset: np.dtype,
    items: int,
    numbers_keys: bool,
    gives_positions: bool,
) -> list[Kernel]:
    bits = unsigned(key.itemsize)
    macros = {
        **policy.macros(),
        **COUNTER.macros(),
        "ITEMS": items,
        "COUNTED": _COUNTED,
        "OFFSET": c_type(offset).stored,
        "KEY": c_type(bits).stored,
        "KEYS_ARE_BOOLS": key.kind == "b",
        "KEYS_ARE_SIGNED": key.kind == "i",
        "CARGO": "uchar" if cargo is None else c_type(cargo).stored,
        "HAS_CARGO": cargo is not None,
        "NUMBERS_KEYS": numbers_keys,
        "GIVES_POSITIONS": gives_positions,
    }
    if key.kind == "f":
        macros["INFINITY_BITS"] = f"(Key){np.array(np.inf, key).view(bits).item():#x}UL"
    file = "sort/serial.cl" if policy.is_serial else "sort/parallel.cl"
    return build(device, file, ("count_digits", "move_keys"), macros)


def gather(queue: Queue, out: Array, rows: Array, positions: Array) -> None:
    """Both hold rows of the same words."""
    root, policy = policy_for(queue.device)
    share = policy.length(_SERIAL_GATHER_SHARE) if policy.is_serial else 1
    items = -(-rows.size // (policy.group * share)) * policy.group
    kernel = _gather_kernel(root, policy, share, rows.dtype)
    queue.launch(kernel, out, rows, positions, *rows.shape, size=items)


@cache
def _gather_kernel(device: Device, policy: Policy, share: int, word: np.dtype) -> Kernel:
    macros = {**policy.macros(), "SHARE": share, "WORD": c_type(word).stored}
    return build(device, "sort/gather.cl", ["gather"], macros)[0]
