"""Parses a program once for all that is asked about it, and one program at a time."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import TypeVar

from hetero._base.errors import BuildError
from hetero._contract.source import MAX_SOURCE_BYTES, Source
from hetero._opencl_c.includes import Headers, find_headers, preamble
from hetero._opencl_c.parse import Unit

Result = TypeVar("Result")

KEPT_UNITS = 8
_DEEPEST_INCLUDE = 190  # clang gives up at 200

_lock = threading.Lock()
_recent: OrderedDict[object, Unit] = OrderedDict()


def examine(source: Source, macros: Mapping[str, str], ask: Callable[[Unit], Result]) -> Result:
    """`ask(unit)`, on a thread of its own.

    libclang lists a node's children through a callback, where ctypes swallows exceptions. On the
    main thread, Ctrl-C could thus drop a statement from the program.
    """
    results: list[Result] = []
    errors: list[Exception] = []

    def work() -> None:
        try:
            headers = find_headers(source)
            with _lock:
                results.append(ask(_parsed(source, macros, headers)))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=work, name="hetero-opencl-c")
    thread.start()
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]


def _parsed(source: Source, macros: Mapping[str, str], headers: Headers) -> Unit:
    while True:
        unit = _unit(source, _relevant(macros, source, headers), headers)
        # A macro can name a header, which only clang finds.
        entered = {os.path.realpath(inclusion.path) for inclusion in unit.inclusions}
        if entered <= headers.texts.keys():
            _check_headers(unit, headers)
            return unit
        headers.add(sorted(entered))


def _check_headers(unit: Unit, headers: Headers) -> None:
    nbytes = 0
    for path, route in unit.inclusions:
        real = os.path.realpath(path)
        if real in headers.unreadable:
            raise BuildError(str(headers.unreadable[real]))
        if len(route) >= _DEEPEST_INCLUDE:
            cycle = " and ".join(sorted({file for file, _ in route[-_DEEPEST_INCLUDE // 2 :]}))
            raise BuildError(f"{cycle}: the includes form a cycle, with no guard to end it")
        nbytes += len(headers.texts[real])
    if nbytes > MAX_SOURCE_BYTES:
        raise BuildError(
            f"what {unit.source.name} includes is past the limit of {MAX_SOURCE_BYTES >> 20} MiB"
        )


def _relevant(macros: Mapping[str, str], source: Source, headers: Headers) -> dict[str, str]:
    """The macros that can matter, so that devices which differ only in others share a parse."""
    text = "\n".join([preamble(source), source.text, *headers.texts.values()]).replace("\\\n", "")
    if "##" in text:
        return dict(macros)
    return {
        name: value
        for name, value in macros.items()
        if name in text or name == "cl_khr_fp64" or name.endswith("_atomics")
    }


def _unit(source: Source, macros: dict[str, str], headers: Headers) -> Unit:
    key = (source, frozenset(macros.items()), frozenset(headers.texts.items()))
    if key not in _recent:
        _recent[key] = Unit(source, macros, dict(headers.texts))
    _recent.move_to_end(key)
    if len(_recent) > KEPT_UNITS:
        _recent.popitem(last=False)
    return _recent[key]
