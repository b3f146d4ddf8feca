"""Loaded kernels, and how a range is cut into work for the CPUs."""

import ctypes
import mmap
import struct
from math import prod

from hetero.backend import FeatureNotSupportedError, Grid, Signature
from hetero_host._compiler import MAX_GROUP_SIZE
from hetero_host._modules import Module
from hetero_host._threads import Plan

_MAX_STACK_BYTES = 1 << 30  # for all the fibers of one CPU; only touched pages take memory
# Room for the C library and signal handlers. The odd part keeps fibers apart in the cache.
_SPARE_STACK_BYTES = (128 << 10) + 320
_CLAIMS_PER_CPU = 16
_LOCAL_ALIGNMENT = 128  # that of double16
_CHECKS_BYTES = 6 * 8  # the rest of CheckedLaunch, in _checks.hpp


class Launch(ctypes.Structure):
    _fields_ = (
        ("dimensions", ctypes.c_size_t),
        *((name, ctypes.c_size_t * 3) for name in ("size", "offset", "group", "groups")),
        *((name, ctypes.c_size_t) for name in ("groups_per_claim", "fibers", "stack_bytes")),
        ("run_box", ctypes.c_void_p),
        ("arguments", ctypes.c_char_p),
        *((name, ctypes.c_size_t) for name in ("next_group", "local_bytes")),
    )


class Kernel:
    def __init__(self, module: Module, signature: Signature, cpus: tuple[int, ...]) -> None:
        translated = module.kernels[signature.name].require()
        self.module, self.signature, self.cpus = module, signature, cpus
        self.local_bytes = translated.local_bytes
        self.entry = ctypes.cast(module.library[translated.symbol], ctypes.c_void_p)
        self.needs_fibers = "barrier" in signature.builtins and not translated.is_split
        private_bytes = module.stack_bytes[translated.symbol]
        self.stack_bytes = _round_up(private_bytes, mmap.PAGESIZE) + _SPARE_STACK_BYTES
        most_fibers = min(_MAX_STACK_BYTES // self.stack_bytes, MAX_GROUP_SIZE)
        if not most_fibers:
            raise FeatureNotSupportedError(
                f"{signature.name} needs {private_bytes} bytes of private memory for each "
                f"work-item, and the host backend has {_MAX_STACK_BYTES} for each work-group"
            )
        self.max_group_size = most_fibers if self.needs_fibers else MAX_GROUP_SIZE


class Schedule(Plan):
    """Launches of one kernel in one shape."""

    def __init__(self, kernel: Kernel, grid: Grid) -> None:
        # The core keeps a launcher until its launches have run, so their module stays loaded.
        self.kernel = kernel
        claims = _CLAIMS_PER_CPU * len(kernel.cpus)
        group = grid.group or _tile(grid.size, prod(grid.size) // claims)
        groups = tuple(-(-size // step) for size, step in zip(grid.size, group, strict=True))
        fibers = prod(group) if kernel.needs_fibers else 1
        shape = (grid.dimensions, grid.size, grid.offset, group, groups)
        groups_per_claim = max(prod(groups) // claims, 1)
        record = Launch(*shape, groups_per_claim, fibers, kernel.stack_bytes, kernel.entry)
        local_offsets, local_bytes = b"", 0
        for nbytes in grid.local_arguments:
            local_offsets += struct.pack("N", local_bytes)
            local_bytes += _round_up(nbytes, _LOCAL_ALIGNMENT)
        record.local_bytes = local_bytes
        packed = bytes(record) + bytes(_CHECKS_BYTES * kernel.module.takes_turns)
        super().__init__(
            run=kernel.module.run,
            record=packed,
            record_bytes=len(packed),
            arguments_field=Launch.arguments.offset,
            block_bytes=kernel.signature.block_size,
            after_block=local_offsets,
            after_block_bytes=len(local_offsets),
            local_bytes=local_bytes,
            stacks_bytes=fibers * kernel.stack_bytes,
            workers=min(prod(groups), len(kernel.cpus)),
            prints="printf" in kernel.signature.builtins,
        )


def _round_up(nbytes: int, multiple: int) -> int:
    return nbytes + -nbytes % multiple


def _tile(size: tuple[int, int, int], items: int) -> tuple[int, int, int]:
    """A box of about `items` work-items, with rows as long as they can be."""
    x = max(min(size[0], items), 1)
    y = max(min(size[1], items // x), 1)
    return x, y, max(min(size[2], items // (x * y)), 1)
