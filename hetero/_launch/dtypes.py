"""Which NumPy dtypes have the layout of which C types."""

from typing import Any

import numpy as np

from hetero._base.errors import FeatureNotSupportedError
from hetero._contract.signature import (
    ArrayType,
    CType,
    OpaqueType,
    PointerType,
    ScalarType,
    StructType,
    VectorType,
)


def dtype_of(ctype: CType, *, padded: bool = False) -> np.dtype:
    """A vector is a short array; `padded` keeps the fourth lane of a three, as a stride must."""
    if isinstance(ctype, ScalarType):
        return np.dtype(ctype.dtype)
    if isinstance(ctype, PointerType):
        return np.dtype(np.uint64)
    if isinstance(ctype, VectorType):
        lanes = ctype.size // ctype.element.size if padded else ctype.length
        return np.dtype((ctype.element.dtype, (lanes,)))
    if isinstance(ctype, ArrayType):
        element = dtype_of(ctype.element, padded=True)
        return np.dtype((element.base, (ctype.length, *element.shape)))
    if isinstance(ctype, StructType):
        description: Any = {
            "names": [field.name for field in ctype.fields],
            "formats": [dtype_of(field.type) for field in ctype.fields],
            "offsets": [field.offset for field in ctype.fields],
            "itemsize": ctype.size,
        }
        return np.dtype(description)  # type: ignore[no-any-return]
    reason = ctype.reason if isinstance(ctype, OpaqueType) else "is unknown"
    raise FeatureNotSupportedError(f"{ctype} has no NumPy dtype: it {reason}")


def complex_part(ctype: CType) -> ScalarType | None:
    """The type of each half, if this is a pair of reals: a vector, or a struct that says it is."""
    if isinstance(ctype, VectorType):
        is_pair = ctype.length == 2 and ctype.element.dtype.startswith("float")
        return ctype.element if is_pair else None
    if not isinstance(ctype, StructType):
        return None
    if ctype.is_union or len(ctype.fields) == 1:  # PyOpenCL's has x and y beside real and imag
        members = (each.type for each in ctype.fields if each.type.size == ctype.size)
        structs = (each for each in members if isinstance(each, StructType))
        return next(filter(None, map(complex_part, structs)), None)
    if tuple(field.name for field in ctype.fields) not in (("real", "imag"), ("re", "im")):
        return None
    real, imaginary = (field.type for field in ctype.fields)
    if isinstance(real, ScalarType) and real.dtype.startswith("float"):
        is_pair = getattr(imaginary, "dtype", None) == real.dtype and ctype.size == 2 * real.size
        return real if is_pair else None
    return None


def takes_any_dtype(pointee: CType | None) -> bool:
    """`void *` and `char *` mean bytes, and we cannot know what fits an opaque type."""
    if isinstance(pointee, ScalarType):
        return pointee.dtype in ("int8", "uint8")
    return pointee is None or isinstance(pointee, OpaqueType)


def innermost(ctype: CType) -> CType:
    """What a flat array for a pointer to a vector or to a C array is made of."""
    while isinstance(ctype, VectorType | ArrayType):
        ctype = ctype.element
    return ctype


def is_array_of(pointee: CType, dtype: np.dtype) -> bool:
    whole = dtype.itemsize == pointee.size and has_layout(pointee, dtype)
    return whole or has_layout(innermost(pointee), dtype)


def has_layout(ctype: CType, dtype: np.dtype) -> bool:
    if dtype.kind == "c" and isinstance(ctype, VectorType | StructType):
        return complex_part(ctype) is not None and dtype.itemsize == ctype.size and dtype.isnative
    if isinstance(ctype, ScalarType):
        return bool(dtype == ctype.dtype)
    if isinstance(ctype, PointerType):
        return dtype in (np.dtype(np.uint64), np.dtype(np.int64))
    if isinstance(ctype, VectorType):
        return _is_vector(ctype, dtype)
    if isinstance(ctype, ArrayType):
        if dtype.kind == "S":
            return ctype.element.size == 1 and dtype.itemsize == ctype.size
        if dtype.shape[:1] != (ctype.length,) or dtype.itemsize != ctype.size:
            return False
        return has_layout(ctype.element, np.dtype((dtype.base, dtype.shape[1:])))
    if isinstance(ctype, StructType):
        return _is_struct(ctype, dtype)
    return dtype.itemsize == ctype.size


def _is_vector(ctype: VectorType, dtype: np.dtype) -> bool:
    element = np.dtype(ctype.element.dtype)
    if dtype.itemsize not in (ctype.size, ctype.length * element.itemsize):
        return False
    if dtype.names is None:
        return dtype.base == element
    # PyOpenCL spells a vector as a record with one field for each lane.
    lanes = [(element, lane * element.itemsize) for lane in range(len(dtype.names))]
    return len(lanes) >= ctype.length and _fields(dtype) == lanes


def _is_struct(ctype: StructType, dtype: np.dtype) -> bool:
    names = dtype.names or ()
    if dtype.itemsize != ctype.size or len(names) != len(ctype.fields):
        return False
    own_names = {field.name for field in ctype.fields}
    for field, name, (given, offset) in zip(ctype.fields, names, _fields(dtype), strict=True):
        # Fields may have other names, but not each other's.
        misplaced = name != field.name and name in own_names
        if misplaced or offset != field.offset or not has_layout(field.type, given):
            return False
    return True


def _fields(dtype: np.dtype) -> list[tuple[np.dtype, int]]:
    fields: Any = dtype.fields
    return [fields[name][:2] for name in dtype.names or ()]
