"""Builds programs."""

import re
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

import pyopencl as cl

from hetero.backend import BuildError, Source, describe_opencl_c, flatten_opencl_c
from hetero_opencl import _agreement, _api, _pocl
from hetero_opencl._discovery import Device

_LINE_DIRECTIVE = re.compile(r'#line (\d+) "(.*)"')


def _options(source: Source) -> bytes:
    # Drivers split their options at spaces, so one that holds a space would become several.
    for option in source.options:
        if not re.fullmatch(r"-[\w=.,+/:-]+", option):
            raise BuildError(f"{option!r} is not an OpenCL build option")
    standard = [] if any(o.startswith("-cl-std=") for o in source.options) else ["-cl-std=CL1.2"]
    return " ".join([*standard, "-cl-kernel-arg-info", *source.options]).encode()


def _build(program: Any, device: Device, source: Source, text: str) -> Any:
    if status := _api.build(program, device.built_for, _options(source)):
        log = program.get_build_info(device.built_for, cl.program_build_info.LOG).strip()
        message = f"{source.name} did not build for {device.native.name.strip()}"
        if status != cl.status_code.BUILD_PROGRAM_FAILURE:
            message += f": {_api.status_name(status)} (options: {list(source.options)})"
        raise BuildError(message, _with_users_lines(log, text))
    return program


def _with_users_lines(log: str, text: str) -> str:
    """NVIDIA's driver ignores #line, and counts the lines of the text that it was given."""
    places, name, number = [], "<kernel>", 1
    for line in text.split("\n"):
        places.append(f"{name}:{number}:")
        number += 1
        if directive := _LINE_DIRECTIVE.fullmatch(line):
            number, name = int(directive[1]), directive[2]
    return re.sub(r"<kernel>:(\d+):", lambda at: places[min(int(at[1]), len(places)) - 1], log)


def compile_source(device: Device, source: Source, macros: Mapping[str, str]) -> bytes:
    """The text for the driver, a NUL, and the driver's binary if that is worth having."""
    text = flatten_opencl_c(source, macros)
    text += _agreement.assertions(describe_opencl_c(source, macros))
    if device.is_pocl:
        # Asking for it would compile every kernel, and PoCL has a cache of its own.
        return (_pocl.prelude(device.native.platform.version) + text).encode() + b"\0"
    program = _build(_api.program_of(device.context, text), device, source, text)
    place = program.get_info(cl.program_info.DEVICES).index(device.built_for)
    return text.encode() + b"\0" + bytes(program.get_info(cl.program_info.BINARIES)[place])


class Entry:
    """A kernel's native objects: one for each set of null arguments that it has been given.

    NVIDIA's driver cannot make an argument null once it has held an SVM pointer, and says nothing.
    """

    def __init__(self, program: Any, name: str) -> None:
        self._create = partial(cl.Kernel, program, name)
        self.native = self._create()
        self._by_nulls: dict[tuple[int, ...], cl.Kernel] = {(): self.native}

    def handle_for(self, nulls: tuple[int, ...]) -> int:
        if nulls not in self._by_nulls:
            with _api.translated():
                self._by_nulls[nulls] = self._create()
        return int(self._by_nulls[nulls].int_ptr)


class Module:
    """A program, built for each native context and prelude that a launch has needed."""

    def __init__(self, root: Device, source: Source, compiled: bytes) -> None:
        self._source = source
        text, _, self._binary = compiled.partition(b"\0")
        self._text = text.decode()
        self._lock = threading.RLock()
        self._programs: dict[tuple[int, str], Any] = {}
        self._entries: list[Entry] = []
        self._program(root, "")

    def _program(self, device: Device, prelude: str) -> Any:
        key = (device.context.int_ptr, prelude)
        if key not in self._programs:
            if self._binary and not prelude:
                program = cl.Program(device.context, [device.built_for], [self._binary])
            else:
                program = _api.program_of(device.context, prelude + self._text)
            self._programs[key] = _build(program, device, self._source, prelude + self._text)
        return self._programs[key]

    def new_entry(self, device: Device, name: str, prelude: str = "") -> Entry:
        """Never a shared one, whose arguments a launch on another thread might be setting."""
        with self._lock:
            self._entries.append(Entry(self._program(device, prelude), name))
            return self._entries[-1]
