"""Compiles CUDA C++ with NVRTC. Needs no GPU."""

import os
import re
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hetero.backend import BackendError, BuildError, Source
from hetero_cuda import _toolkit
from hetero_cuda._driver import require
from hetero_cuda._versions import OLDEST_ARCHITECTURE

_ARCHITECTURE_OPTIONS = ("-arch", "--gpu-architecture")
# NVRTC pastes an instance's name into the program, where these could end it or hide what follows.
_NOT_IN_A_NAME = re.compile(r"""[^\w :<>,*&()\[\]+\-'.=!|~^%?/]|//|/\*""")
_REACHES_THE_NEXT_LINE = re.compile(r'/\*|R"|\n|(\\|\?\?/)\s*$')
# NVRTC looks for headers beside the name that it is given, and only `include_dirs` may count.
_NOWHERE = b"/<hetero>/program.cu"
# NVRTC recurses for each level of nesting. Only the pages that it touches take memory.
# On Windows, Python refuses 256 MiB or more.
_STACK_BYTES = 255 << 20 if os.name == "nt" else 1 << 30
_stack_size_lock = threading.Lock()


@dataclass(frozen=True)
class Compiled:
    """`cubin` is empty for a virtual architecture. `instances` maps names to symbols."""

    cubin: bytes
    ptx: bytes
    instances: dict[str, str]
    log: str = ""


def _call(function: str, *args: object) -> Any:
    status, *values = getattr(require("cuda.bindings.nvrtc"), function)(*args)
    if status != 0:
        raise BackendError(f"{function} failed with {status.name}")
    return values[0] if len(values) == 1 else values


def target_for(architecture: int) -> str | None:
    """What to compile for a GPU: PTX if it is newer than NVRTC, and None if it is too old."""
    _toolkit.nvrtc_version()
    known = _call("nvrtcGetSupportedArchs")
    usable = [each for each in known if OLDEST_ARCHITECTURE <= each <= architecture]
    if not usable:
        return None
    return f"sm_{architecture}" if architecture in usable else f"compute_{max(usable)}"


def may_include(source: Source) -> bool:
    """Looking for a toolkit can take a while, so programs that include nothing skip it."""
    is_forced = any("include" in option for option in source.options)
    return source.language == "cuda" and (
        is_forced or bool(source.headers) or "include" in source.text
    )


def _defines(source: Source) -> tuple[list[str], str]:
    """As options, and as text to precede the program.

    An option also reaches NVRTC's built-in header, where a name such as T breaks the templates.
    """
    is_forced = any("include" in option for option in source.options)
    options, lines = [], ['#line 1 "<defines>"\n']
    for name, value in source.defines:
        is_for_headers = is_forced or name.startswith(("_", "CUDA", "NDEBUG"))
        if is_for_headers or _REACHES_THE_NEXT_LINE.search(value):
            options.append(f"-D{name}={value}")
        else:
            lines.append(f"#define {name} {value}\n")
    file = re.sub(r'["\\?\n\r]', lambda found: f"\\{ord(found[0]):03o}", source.name)
    return options, "".join(lines) + f'#line 1 "{file}"\n'


def _options(source: Source, target: str) -> list[str]:
    options = [*source.options]
    # Without this option, a struct's methods and constexpr helpers would be refused.
    if not {"-default-device", "--device-as-default-execution-space"} & set(options):
        options.append("-default-device")
    if not any(option.startswith(_ARCHITECTURE_OPTIONS) for option in options):
        options.append(f"-arch={target}")
    options += [f"-I{folder}" for folder in source.include_dirs]
    if may_include(source):
        options += [f"-I{folder}" for folder in _toolkit.include_dirs()]
    return options


def _read(program: Any, what: str) -> bytes:
    data = bytearray(_call(f"nvrtcGet{what}Size", program))
    if data:
        _call(f"nvrtcGet{what}", program, data)
    return bytes(data)


def _log(program: Any) -> str:
    return _read(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")


def _check_text(source: Source, options: Sequence[str]) -> None:
    for name in source.instances:
        if _NOT_IN_A_NAME.search(name):
            raise BuildError(f"{name!r} is not the name of a kernel")
    # C would end each of these at the NUL, and compile something else.
    if any("\0" in text for text in (source.text, source.name, *options)):
        raise BuildError(f"{source.name} or its options hold a NUL character")


def _keep_signals_interrupting() -> None:
    """NVRTC puts handlers back with SA_RESTART, after which Ctrl-C could not end a blocked call."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if os.name == "posix" and callable(signal.getsignal(number)):
            signal.siginterrupt(number, True)


def _changed_headers(source: Source) -> dict[bytes, bytes]:
    """Those that the disk does not have, for a program that names one by its absolute path."""
    changed = {}
    for path, text in source.headers:
        with suppress(OSError, UnicodeError):
            if Path(path).read_text(encoding="utf-8-sig") == text:
                continue
        if text is not None:
            changed[os.fsencode(path)] = text.encode()
    return changed


def compile_source(source: Source, target: str) -> Compiled:
    """Compiles for a target such as "sm_90", unless the source's options name another."""
    result: Future[Compiled] = Future()

    def work() -> None:
        try:
            result.set_result(_compile(source, target))
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=work, name="hetero-nvrtc")
    with _stack_size_lock, suppress(RuntimeError):
        usual = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    if thread.ident is None:  # the process has no room for such a stack
        return _compile(source, target)
    return result.result()


def _compile(source: Source, target: str) -> Compiled:
    _toolkit.nvrtc_version()
    defines, preamble = _defines(source)
    options = _options(source, target) + defines
    _check_text(source, [*options, preamble])
    text = preamble.encode(errors="replace") + source.text.encode()
    headers = _changed_headers(source)
    in_memory = len(headers), list(headers.values()), list(headers)
    program = _call("nvrtcCreateProgram", text, _NOWHERE, *in_memory)
    try:
        for name in source.instances:
            _call("nvrtcAddNameExpression", program, name.encode())
        encoded = [os.fsencode(option) for option in options]
        try:
            _call("nvrtcCompileProgram", program, len(encoded), encoded)
        except BackendError as error:
            log = _log(program).replace(_NOWHERE.decode(), source.name)
            message = f"{source.name} did not compile{_toolkit.advice_for(log)}"
            raise BuildError(message, log or str(error)) from None
        instances = {
            name: _call("nvrtcGetLoweredName", program, name.encode()).decode()
            for name in source.instances
        }
        return Compiled(_read(program, "CUBIN"), _read(program, "PTX"), instances, _log(program))
    finally:
        _keep_signals_interrupting()
        _call("nvrtcDestroyProgram", program)
