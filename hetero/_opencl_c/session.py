"""Parses a program once for all that is asked about it."""

import ctypes
import os
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hetero._base.errors import BuildError
from hetero._contract.source import MAX_SOURCE_BYTES, Source
from hetero._opencl_c import depth
from hetero._opencl_c.diagnostics import messages
from hetero._opencl_c.features import FEATURES, UNANNOUNCED
from hetero._opencl_c.headers import Headers
from hetero._opencl_c.includes import preamble, unspliced
from hetero._opencl_c.parse import Unit, may_use, version_of
from hetero._opencl_c.worker import on_worker

Result = TypeVar("Result")

KEPT_UNITS = 8
_DEEPEST_INCLUDE = 190  # clang gives up at 200
_CONSTANT_OF_HALF = re.compile(
    r"HALF_(?:DIG|MANT_DIG|M(?:AX|IN)(?:(?:_10)?_EXP)?|RADIX|EPSILON)\b"
    r"|M_(?:E|LOG\d+E|LN\d+|(?:\d_)?(?:SQRT)?PI(?:_\d)?|SQRT2|SQRT1_2)_H\b"
)

_recent: OrderedDict[object, Unit] = OrderedDict()


def examine(source: Source, macros: Mapping[str, str], ask: Callable[[Unit], Result]) -> Result:
    """`ask(unit)`, while no other program is being examined."""

    def work() -> Result:
        headers = Headers(source)
        unit = _parsed(source, macros, headers)
        _check_headers(unit, headers)
        try:
            return ask(unit)
        except (RecursionError, ctypes.ArgumentError) as error:  # ctypes wraps the one in the other
            if "RecursionError" not in repr(error):
                raise
            raise BuildError(f"{source.name} has types that are nested too deeply") from None

    return on_worker(work)


def headers_of(source: Source, macros: Mapping[str, str]) -> Headers:
    headers = Headers(source)
    if source.language == "opencl":
        _parsed(source, macros, headers)
    return headers


def _parsed(source: Source, macros: Mapping[str, str], headers: Headers) -> Unit:
    while True:
        unit = _unit(source, _relevant(macros, source, headers), headers)
        entered = {inclusion.path for inclusion in unit.inclusions}
        unforeseen = sorted(path for path in entered if os.path.realpath(path) not in unit.headers)
        if not unforeseen:
            return unit
        headers.add_computed(unforeseen)


def _check_headers(unit: Unit, headers: Headers) -> None:
    nbytes = 0
    for path, route in unit.inclusions:
        real = os.path.realpath(path)
        if real in headers.unreadable:
            raise BuildError(str(headers.unreadable[real]))
        if len(route) >= _DEEPEST_INCLUDE:
            cycle = " and ".join(sorted({file for file, _ in route[-_DEEPEST_INCLUDE // 2 :]}))
            raise BuildError(f"{cycle}: the includes form a cycle, with no guard to end it")
        nbytes += len(unit.headers[real])
    if nbytes > MAX_SOURCE_BYTES:
        raise BuildError(
            f"what {unit.source.name} includes is past the limit of {MAX_SOURCE_BYTES >> 20} MiB"
        )


def _relevant(macros: Mapping[str, str], source: Source, headers: Headers) -> dict[str, str]:
    """The macros that can matter, so that devices which differ only in others share a parse."""
    text = _whole_text(source, headers)
    if "##" in text:
        return dict(macros)
    used = {name for each in FEATURES if may_use(each, text) for name in FEATURES[each].macros}
    is_later = version_of(source) >= 200
    used.update(UNANNOUNCED + each for each in FEATURES if is_later or may_use(each, text))
    return {
        name: value
        for name, value in macros.items()
        if name in text
        or (name in used and (is_later or name != "__opencl_c_fp64"))
        or (name.endswith("_atomics") and "atom" in text)
        or ("image" in name and "__IMAGE_SUPPORT__" in used)
        or (is_later and name.startswith("__opencl_c_"))
    }


def _whole_text(source: Source, headers: Headers) -> str:
    return unspliced("\n".join([preamble(source), source.text, *headers.texts.values()]))


def _new_unit(source: Source, macros: dict[str, str], headers: Headers) -> Unit:
    for name, text in ((source.name, preamble(source) + source.text), *headers.texts.items()):
        depth.check_text(name, text)
    parse = partial(Unit, source, macros, dict(headers.texts))
    unit = _with_names_of_half(parse, _whole_text(source, headers))
    depth.check_tree(unit)
    return unit


def _with_names_of_half(parse: Callable[[set[str]], Unit], text: str) -> Unit:
    """Programs that are written for devices without cl_khr_fp16 define these names themselves."""
    names = set(_CONSTANT_OF_HALF.findall(text))
    own = set() if "cl_khr_fp16" in text else set(names)
    names.update(re.findall(r"\bconvert_half\w*", text))
    unit = parse(own)
    for name in sorted(names - own):
        if complaints := len(messages(unit)):
            other = parse(own | {name})
            if len(messages(other)) < complaints:
                unit, own = other, own | {name}
    return unit


def _unit(source: Source, macros: dict[str, str], headers: Headers) -> Unit:
    if not headers.is_exact:  # the key would not cover all that clang looks at
        return _new_unit(source, macros, headers)
    parsed = replace(source, headers=(), checked=False)
    key = (parsed, frozenset(macros.items()), frozenset(headers.texts.items()))
    if key not in _recent:
        _recent[key] = _new_unit(source, macros, headers)
    _recent.move_to_end(key)
    if len(_recent) > KEPT_UNITS:
        _recent.popitem(last=False)
    return _recent[key]
