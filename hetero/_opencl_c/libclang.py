"""The part of libclang's C interface that the front end calls.

The wheel's own binding, clang.cindex, lacks operator kinds, constant evaluation, presumed locations
and the type `half`, and importing it takes longer than a whole build of a small kernel.
"""

import ctypes
import platform
import sys
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_longlong, c_uint, c_ulong, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import clang.native

from hetero._base.errors import FeatureNotSupportedError


class Cursor(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("extra", c_int),
        ("declaration", c_void_p),
        ("statement", c_void_p),
        ("unit", c_void_p),
    )


class Type(ctypes.Structure):
    _fields_ = (("kind", c_int), ("identity", c_void_p), ("unit", c_void_p))


class Location(ctypes.Structure):
    _fields_ = (("sources", c_void_p), ("language", c_void_p), ("raw", c_uint))


class Range(ctypes.Structure):
    _fields_ = (("sources", c_void_p), ("language", c_void_p), ("start", c_uint), ("end", c_uint))


class String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class Token(ctypes.Structure):
    _fields_ = (("numbers", c_uint * 4), ("data", c_void_p))


class UnsavedFile(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


ChildVisitor = ctypes.CFUNCTYPE(c_int, Cursor, Cursor, ctypes.py_object)
FieldVisitor = ctypes.CFUNCTYPE(c_int, Cursor, ctypes.py_object)
InclusionVisitor = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Location), c_uint, ctypes.py_object)

_FILE_NAME = {"win32": "libclang.dll", "darwin": "libclang.dylib"}.get(sys.platform, "libclang.so")
try:
    _library = ctypes.CDLL(str(Path(clang.native.__file__).with_name(_FILE_NAME)))
except OSError as error:  # where it has no wheel, pip installs the package without one
    raise FeatureNotSupportedError(
        "hetero cannot read OpenCL C here, since the package libclang has no usable library for "
        f"{sys.platform} on {platform.machine()}: {error}"
    ) from None


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = getattr(_library, f"clang_{name}")
    function.restype, function.argtypes = result, parameters
    if result is String:
        function.errcheck = _take_string
    return function


def _take_string(string: String, *_: object) -> str:
    text: bytes = _string_bytes(string) or b""
    _dispose_string(string)
    return text.decode(errors="surrogateescape")


_out = c_void_p
_string_bytes = _function("getCString", c_char_p, String)
_dispose_string = _function("disposeString", None, String)
version = _function("getClangVersion", String)

create_index = _function("createIndex", c_void_p, c_int, c_int)
toggle_crash_recovery = _function("toggleCrashRecovery", None, c_uint)
parse = _function(
    "parseTranslationUnit", c_void_p, c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_uint, c_uint
)
dispose_unit = _function("disposeTranslationUnit", None, c_void_p)
unit_cursor = _function("getTranslationUnitCursor", Cursor, c_void_p)
inclusions = _function("getInclusions", None, c_void_p, InclusionVisitor, ctypes.py_object)
file_name = _function("getFileName", String, c_void_p)

diagnostic_count = _function("getNumDiagnostics", c_uint, c_void_p)
diagnostic = _function("getDiagnostic", c_void_p, c_void_p, c_uint)
diagnostic_severity = _function("getDiagnosticSeverity", c_int, c_void_p)
diagnostic_location = _function("getDiagnosticLocation", Location, c_void_p)
diagnostic_text = _function("getDiagnosticSpelling", String, c_void_p)
diagnostic_category = _function("getDiagnosticCategoryText", String, c_void_p)

_visit_children = _function("visitChildren", c_uint, Cursor, ChildVisitor, ctypes.py_object)
spelling = _function("getCursorSpelling", String, Cursor)
location = _function("getCursorLocation", Location, Cursor)
extent = _function("getCursorExtent", Range, Cursor)
referenced = _function("getCursorReferenced", Cursor, Cursor)
definition = _function("getCursorDefinition", Cursor, Cursor)
first_declaration = _function("getCanonicalCursor", Cursor, Cursor)
is_definition = _function("isCursorDefinition", c_uint, Cursor)
is_anonymous_member = _function("Cursor_isAnonymousRecordDecl", c_uint, Cursor)
has_global_storage = _function("Cursor_hasVarDeclGlobalStorage", c_int, Cursor)
is_extern = _function("Cursor_hasVarDeclExternalStorage", c_int, Cursor)
initializer = _function("Cursor_getVarDeclInitializer", Cursor, Cursor)
field_bit_offset = _function("Cursor_getOffsetOfField", c_longlong, Cursor)
binary_kind = _function("getCursorBinaryOperatorKind", c_int, Cursor)
binary_spelling = _function("getBinaryOperatorKindSpelling", String, c_int)
unary_kind = _function("getCursorUnaryOperatorKind", c_int, Cursor)
printing_policy = _function("getCursorPrintingPolicy", c_void_p, Cursor)
set_printing_property = _function("PrintingPolicy_setProperty", None, c_void_p, c_int, c_uint)
dispose_printing_policy = _function("PrintingPolicy_dispose", None, c_void_p)
pretty_printed = _function("getCursorPrettyPrinted", String, Cursor, c_void_p)

evaluate = _function("Cursor_Evaluate", c_void_p, Cursor)
result_kind = _function("EvalResult_getKind", c_int, c_void_p)
result_integer = _function("EvalResult_getAsLongLong", c_longlong, c_void_p)
result_float = _function("EvalResult_getAsDouble", c_double, c_void_p)
dispose_result = _function("EvalResult_dispose", None, c_void_p)

cursor_type = _function("getCursorType", Type, Cursor)
canonical = _function("getCanonicalType", Type, Type)
type_spelling = _function("getTypeSpelling", String, Type)
type_declaration = _function("getTypeDeclaration", Cursor, Type)
enum_integer_type = _function("getEnumDeclIntegerType", Type, Cursor)
pointee = _function("getPointeeType", Type, Type)
element = _function("getElementType", Type, Type)
atomic_value = _function("Type_getValueType", Type, Type)
element_count = _function("getNumElements", c_longlong, Type)
result_type = _function("getResultType", Type, Type)
argument_type = _function("getArgType", Type, Type, c_uint)
size_of = _function("Type_getSizeOf", c_longlong, Type)
align_of = _function("Type_getAlignOf", c_longlong, Type)
address_space = _function("getAddressSpace", c_uint, Type)
is_const = _function("isConstQualifiedType", c_uint, Type)
is_volatile = _function("isVolatileQualifiedType", c_uint, Type)
is_restrict = _function("isRestrictQualifiedType", c_uint, Type)
_visit_fields = _function("Type_visitFields", c_uint, Type, FieldVisitor, ctypes.py_object)

_presumed = _function("getPresumedLocation", None, Location, _out, _out, _out)
_expansion = _function("getExpansionLocation", None, Location, _out, _out, _out, _out)
_tokenize = _function("tokenize", None, c_void_p, Range, _out, _out)
_token_spelling = _function("getTokenSpelling", String, c_void_p, Token)
_dispose_tokens = _function("disposeTokens", None, c_void_p, c_void_p, c_uint)


def _collect_child(child: Cursor, _: Cursor, found: list[Cursor]) -> int:
    found.append(child)
    return 1


def _collect_field(field: Cursor, found: list[Cursor]) -> int:
    found.append(field)
    return 1


_child_visitor, _field_visitor = ChildVisitor(_collect_child), FieldVisitor(_collect_field)


def _require_stack(frames: int = 8) -> None:
    """Raises RecursionError here, since inside a callback it would only cut the list short."""
    if frames:
        _require_stack(frames - 1)


def children(cursor: Cursor) -> Sequence[Cursor]:
    found: list[Cursor] = []
    _require_stack()
    _visit_children(cursor, _child_visitor, found)
    return found


def fields(record: Type) -> Sequence[Cursor]:
    found: list[Cursor] = []
    _require_stack()
    _visit_fields(record, _field_visitor, found)
    return found


class Place(NamedTuple):
    """A position as the user knows it: after #line, and where a macro was used."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def place(where: Location) -> Place:
    name, line, column = String(), c_uint(), c_uint()
    _presumed(where, byref(name), byref(line), byref(column))
    return Place(_take_string(name), line.value, column.value)


def file_offset(where: Location) -> tuple[str, int]:
    """The file that clang read, and the byte in it."""
    file, offset = c_void_p(), c_uint()
    _expansion(where, byref(file), None, None, byref(offset))
    return file_name(file), offset.value


def token_at(unit: int, where: Location) -> str:
    """The token as it reached the parser, even if a macro supplied or pasted it."""
    tokens, count = POINTER(Token)(), c_uint()
    span = Range(where.sources, where.language, where.raw, where.raw)
    _tokenize(unit, span, byref(tokens), byref(count))
    text: str = _token_spelling(unit, tokens[0]) if count.value else ""
    _dispose_tokens(unit, tokens, count)
    return text
