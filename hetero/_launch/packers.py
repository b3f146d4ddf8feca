# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Packs numbers and pointers into an argument block. Each parameter has a packer of its own."""

import math
from typing import Any

from hetero._base.checks import as_count, brief
from hetero._base.pickling import Reduced, reduced, restores
from hetero._contract.records import Pointer
from hetero._contract.signature import CType, PointerType, ScalarType
from hetero._launch import conversions
from hetero._launch.command import Command
from hetero._launch.conversions import PointerRefusal, Refusal
from hetero._launch.dtypes import takes_any_dtype
from hetero._memory.addresses import find_allocation
from hetero._memory.allocation import Region, allocation_of, whole
from hetero._memory.array import Array, is_read_only
from hetero._memory.foreign import borrowers
from hetero._memory.window import Span

_FLOAT_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to a float's infinity
_INFINITY = math.inf
_borrowers = borrowers


class Local:
    """The argument for a `__local T *`: room for `count` elements in each work-group."""

    def __init__(self, count: int) -> None:
        self.count = as_count(count, "Local's count")

    def __repr__(self) -> str:
        return f"Local({self.count})"

    def __reduce__(self) -> Reduced:
        return reduced("Local", self.count)

    def __setstate__(self, state: Any) -> None:
        self.count = _field_in_format_1(state)


class ReadOnly:
    """Promises that a kernel only reads this argument, although its pointer is not const."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __repr__(self) -> str:
        return f"ReadOnly({brief(self.array)})"

    def __reduce__(self) -> Reduced:
        return reduced("ReadOnly", self.array)

    def __setstate__(self, state: Any) -> None:
        self.array = _field_in_format_1(state)


restores("Local")(Local)
restores("ReadOnly")(ReadOnly)


def _field_in_format_1(state: Any) -> Any:
    """Compiled installs pickled a tuple, and uncompiled ones a dict."""
    return state[0] if isinstance(state, tuple) else next(iter(state.values()))


class Packer:
    def __init__(self, ctype: CType, offset: int) -> None:
        self.ctype: Any = ctype
        self.offset = offset
        self.size = ctype.size
        self.following: Any = None  # the next parameter's

    def pack(self, value: Any, command: Command) -> None:
        """Writes the value at the packer's offset, or raises `Refusal`."""
        raise NotImplementedError


class IntegerPacker(Packer):
    def __init__(self, ctype: ScalarType, offset: int) -> None:
        Packer.__init__(self, ctype, offset)
        self._lowest, self._highest = conversions.integer_range(ctype.dtype)
        self._modulus = 256**ctype.size

    def pack(self, value: Any, command: Command) -> None:
        if type(value) is not int:
            value = conversions.to_integer(value)
        if not self._lowest <= value <= self._highest:
            raise Refusal(f"it is outside the range {self._lowest} to {self._highest}")
        bits = value + self._modulus if value < 0 else value
        if self.size == 4:
            command.words32[self.offset >> 2] = bits
        elif self.size == 8:
            command.words64[self.offset >> 3] = bits
        elif self.size == 2:
            command.words16[self.offset >> 1] = bits
        else:
            command.bytes8[self.offset] = bits


class RealPacker(Packer):
    def pack(self, value: Any, command: Command) -> None:
        real = value if type(value) is float else conversions.to_real(value)
        if self.size == 4:
            if _FLOAT_OVERFLOW <= abs(real) < _INFINITY:
                raise Refusal("it overflows a float")
            command.reals32[self.offset >> 2] = real
        elif self.size == 8:
            command.reals64[self.offset >> 3] = real
        else:
            command.words16[self.offset >> 1] = conversions.half_bits(real)


class LocalPacker(Packer):
    def pack(self, value: Any, command: Command) -> None:
        if not isinstance(value, Local):
            raise Refusal("local memory is given as hetero.Local(count)")
        pointee = self.ctype.pointee
        # Drivers refuse a size of zero.
        nbytes = max(value.count * (pointee.size if pointee else 1), 1)
        command.shape.local_arguments.append(nbytes)


class PointerPacker(Packer):
    def __init__(self, ctype: PointerType, offset: int) -> None:
        Packer.__init__(self, ctype, offset)
        pointee = ctype.pointee
        self._writes = not ctype.read_only
        self._any_dtype = takes_any_dtype(pointee)
        self._alignment_mask = max(pointee.alignment, 1) - 1 if pointee else 0
        self._multiple = conversions.bytes_per_group_of_lanes(pointee)
        self._accepted: Any = None  # the last dtype that passed

    def pack(self, value: Any, command: Command) -> None:
        writes = self._writes
        if type(value) is not Array:
            if type(value) is Span:
                span = value
                self._put(span, span.ptr, writes, command)
                return
            if type(value) is ReadOnly:
                value, writes = value.array, False
            if type(value) is not Array and type(value) is not int:
                convert = _borrowers.get(type(value)) or conversions.to_pointer
                value = convert(value, command.queue, command.afterwards)
        if type(value) is Array:
            array = value
            if array.dtype is not self._accepted or self._multiple:
                self._check_array(array)
            if writes and is_read_only(array):
                raise Refusal("it is read-only: make the pointer const, or pass ReadOnly(array)")
            region: Region = array
            allocation, address = allocation_of(array), array.ptr
        elif value == 0:
            command.words64[self.offset >> 3] = 0
            return
        else:
            found = find_allocation(value)
            if found is None:
                raise PointerRefusal("that address is not inside a live allocation (freed?)")
            allocation, address = found, value
            region = whole(allocation)
        if not allocation.live:
            raise PointerRefusal("its memory has been freed")
        if allocation.context is not command.context:
            raise PointerRefusal("its memory belongs to another context than the queue's")
        if allocation.hardware is not command.hardware and allocation.device_only:
            raise PointerRefusal(
                f"it is device memory of {allocation.hardware.device_id}: copy it to this device"
            )
        self._put(region, address, writes, command)

    def _put(self, region: Region, address: int, writes: bool, command: Command) -> int:
        if region.nbytes:
            if address & self._alignment_mask:
                raise Refusal(f"it is misaligned: this type needs {self._alignment_mask + 1} bytes")
            command.touch(region, writes)
        if command.pointers is not None and address:
            command.pointers.append(_pointer(self.offset, address, region, writes))
        command.words64[self.offset >> 3] = address
        return 0

    def _check_array(self, array: Array) -> int:
        if array.dtype is not self._accepted:
            if not self._any_dtype:
                conversions.check_dtype(self.ctype.pointee, array.dtype)
            self._accepted = array.dtype
        if self._multiple:
            conversions.check_lanes(self.ctype.pointee, array, self._multiple)
        return 0


def _pointer(offset: int, address: int, region: Region, writes: bool) -> Pointer:
    slab = allocation_of(region).slab
    return Pointer(offset, address, region.ptr, region.nbytes, writes, slab and slab.address)
