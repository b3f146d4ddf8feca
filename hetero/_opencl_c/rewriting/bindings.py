"""The calls into libclang that only the rewriter makes."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_uint, c_void_p
from pathlib import Path
from typing import Any

import clang.native

from hetero._opencl_c import libclang
from hetero._opencl_c.libclang import Location, Range
from hetero._opencl_c.tree import Node

_library = ctypes.CDLL(str(next(Path(clang.native.__file__).parent.glob("libclang.*"))))

_IN_MACRO = 1 << 31  # a bit of a raw location
_COMMENT = 4  # in CXTokenKind


class _Ranges(ctypes.Structure):
    _fields_ = (("count", c_uint), ("ranges", POINTER(Range)))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((f"clang_{name}", _library))


_file = _function("getFile", c_void_p, c_void_p, c_char_p)
_location = _function("getLocationForOffset", Location, c_void_p, c_void_p, c_uint)
_tokenize = _function("tokenize", None, c_void_p, Range, c_void_p, c_void_p)
_dispose_tokens = _function("disposeTokens", None, c_void_p, c_void_p, c_uint)
_skipped = _function("getAllSkippedRanges", POINTER(_Ranges), c_void_p)
_dispose_ranges = _function("disposeSourceRangeList", None, c_void_p)
_result_string = _function("EvalResult_getAsStr", c_char_p, c_void_p)
underlying_type = _function("getTypedefDeclUnderlyingType", libclang.Type, libclang.Cursor)


def is_in_macro(where: Location) -> bool:
    return bool(where.raw & _IN_MACRO)


def location_in(unit: int, path: str, offset: int) -> Location:
    found: Location = _location(unit, _file(unit, os.fsencode(path)), offset)
    return found


def raw_tokens(unit: int, path: str, nbytes: int) -> Iterator[tuple[int, int, bool]]:
    """The (start, end, is a comment) of a file's tokens, as they are before preprocessing."""
    first = location_in(unit, path, 0)
    tokens, count = POINTER(libclang.Token)(), c_uint()
    whole = Range(first.sources, first.language, first.raw, first.raw + nbytes)
    _tokenize(unit, whole, byref(tokens), byref(count))
    size = ctypes.sizeof(libclang.Token)
    numbers = memoryview(ctypes.string_at(tokens, count.value * size)).cast("I")
    _dispose_tokens(unit, tokens, count)
    for at in range(0, len(numbers), size // numbers.itemsize):
        kind, raw, length = numbers[at : at + 3]
        yield raw - first.raw, raw - first.raw + length, kind == _COMMENT


def skipped_ranges(unit: int) -> list[range]:
    """The raw locations that conditional directives made clang skip."""
    found = _skipped(unit)
    ranges = [range(each.start, each.end) for each in found[0].ranges[: found[0].count]]
    _dispose_ranges(found)
    return ranges


def string_value(variable: Node) -> str:
    """The text of a variable that points to a string literal."""
    result = libclang.evaluate(variable.cursor)
    text: bytes = _result_string(result)
    libclang.dispose_result(result)
    return text.decode()
