"""Chooses the packer for a C type, and packs vectors, arrays and structs from their parts."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hetero._base.checks import brief
from hetero._contract.signature import (
    ArrayType,
    CType,
    ImageType,
    OpaqueType,
    PointerType,
    SamplerType,
    ScalarType,
    StructType,
    VectorType,
)
from hetero._launch.command import Command
from hetero._launch.conversions import Refusal
from hetero._launch.dtypes import complex_part, has_layout
from hetero._launch.images import ImagePacker, SamplerPacker
from hetero._launch.packers import IntegerPacker, LocalPacker, Packer, PointerPacker, RealPacker


def make_packer(ctype: CType, offset: int, block_size: int) -> Packer:
    if isinstance(ctype, PointerType) and ctype.space == "local":
        return LocalPacker(ctype, offset)
    if isinstance(ctype, ScalarType | PointerType) and offset % ctype.size:
        return _UnalignedPacker(ctype, offset, block_size)
    if isinstance(ctype, PointerType):
        return PointerPacker(ctype, offset)
    if isinstance(ctype, ScalarType):
        return (RealPacker if ctype.dtype.startswith("float") else IntegerPacker)(ctype, offset)
    if isinstance(ctype, VectorType | ArrayType):
        step = ctype.element.size
        parts = [(f"[{i}]", ctype.element, offset + i * step) for i in range(ctype.length)]
        return _SequencePacker(ctype, offset, parts, block_size)
    if isinstance(ctype, StructType):
        parts = [(f".{field.name}", field.type, offset + field.offset) for field in ctype.fields]
        return _StructPacker(ctype, offset, parts, block_size)
    if isinstance(ctype, ImageType):
        return ImagePacker(ctype, offset)
    if isinstance(ctype, SamplerType):
        return SamplerPacker(ctype, offset)
    return _OpaquePacker(ctype, offset)


class _OpaquePacker(Packer):
    def pack(self, value: Any, command: Command) -> None:
        reason = self.ctype.reason if isinstance(self.ctype, OpaqueType) else "is unknown"
        raise Refusal(f"nothing can be passed for this type, since it {reason}")


class _UnalignedPacker(Packer):
    """A field of a packed struct: written where the size will go, which is aligned, then moved."""

    def __init__(self, ctype: CType, offset: int, block_size: int) -> None:
        super().__init__(ctype, offset)
        self._aligned = make_packer(ctype, block_size + -block_size % 8, block_size)

    def pack(self, value: Any, command: Command) -> None:
        self._aligned.pack(value, command)
        block, spare = command.block, self._aligned.offset
        block[self.offset : self.offset + self.size] = block[spare : spare + self.size]
        if command.pointers and command.pointers[-1].offset == spare:
            command.pointers[-1] = command.pointers[-1]._replace(offset=self.offset)


class _SequencePacker(Packer):
    def __init__(
        self, ctype: CType, offset: int, parts: list[tuple[str, CType, int]], block_size: int
    ) -> None:
        super().__init__(ctype, offset)
        half = complex_part(ctype)
        self._halves = [
            make_packer(half, offset + index * half.size, block_size) for index in (0, 1) if half
        ]
        self._parts = {path: make_packer(part, start, block_size) for path, part, start in parts}

    def pack(self, value: Any, command: Command) -> None:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        record = value.tobytes() if isinstance(value, np.void) else b""
        # Zeroing the padding keeps an earlier launch's bytes out of this one.
        padded = record.ljust(self.size, b"\0")[: self.size]
        command.block[self.offset : self.offset + self.size] = padded
        if isinstance(value, np.void):
            if not has_layout(self.ctype, value.dtype):
                raise Refusal(
                    f"the field types or offsets of {value.dtype} are not those of {self.ctype} "
                    "(see Program.dtype)"
                )
            return
        if self._halves and self._is_number(value):
            self._halves[0].pack(value.real, command)
            self._halves[1].pack(value.imag, command)
            return
        for path, entry in self._entries(value):
            try:
                self._parts[path].pack(entry, command)
            except Refusal as refusal:
                raise type(refusal)(f"at {path}, given {brief(entry)}, {refusal}") from None

    def _is_number(self, value: Any) -> bool:
        """A real number could also mean the same in each lane of a vector, so is refused there."""
        return isinstance(value, complex | np.complexfloating) or (
            isinstance(self.ctype, StructType) and isinstance(value, numbers.Real)
        )

    def _entries(self, value: Any) -> list[tuple[str, Any]]:
        if not isinstance(value, Sequence | np.ndarray) or isinstance(value, str):
            raise Refusal(f"it takes a sequence of {len(self._parts)} values")
        if len(value) != len(self._parts):
            raise Refusal(f"it takes {len(self._parts)} values, not {len(value)}")
        return list(zip(self._parts, value, strict=True))


class _StructPacker(_SequencePacker):
    def _entries(self, value: Any) -> list[tuple[str, Any]]:
        names = [field.name for field in self.ctype.fields]
        if hasattr(value, "_asdict") and set(value._fields) == set(names):
            value = value._asdict()  # a named tuple may list them in another order
        if self.ctype.is_union:
            if not (isinstance(value, Mapping) and len(value) == 1 and set(value) <= set(names)):
                if self._halves:
                    raise Refusal("it takes a complex or real number")
                raise Refusal(f"a union takes a dict with one of the fields {names}")
        elif not isinstance(value, Mapping):
            return super()._entries(value)
        elif set(value) != set(names):
            raise Refusal(f"it takes the fields {names}, not {brief(list(value))}")
        return [(f".{name}", entry) for name, entry in value.items()]
