"""Prepares a program's text for a driver, and has the driver compile it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyopencl as cl

from hetero.backend import (
    BuildError,
    Rewrites,
    Rewritten,
    RewrittenKernel,
    Signature,
    Source,
    describe_opencl_c,
    rewrite_opencl_c,
)
from hetero_opencl import _api, _images, _pocl_compiler, _pocl_images
from hetero_opencl._platform import Device

UNSEEN_BRANCHES = "on buffers, an #if that only the driver takes cannot declare or call a kernel"

_STANDARD = "-cl-std="
_LINE_DIRECTIVE = re.compile(r'#line (\d+) "(.*)"')
# Oclgrind cannot run what LLVM leaves where it has inlined a function with such a parameter.
_NO_RESTRICT = "".join(f"#define {word}\n" for word in ("restrict", "__restrict", "__restrict__"))
_TRIAL = """
import sys, pyopencl as cl
platform = next(p for p in cl.get_platforms() if p.version == sys.argv[1])
program = cl.Program(cl.Context(platform.get_devices()[:1]), sys.stdin.buffer.read().decode())
program.build(sys.argv[2]).get_info(cl.program_info.BINARIES)
"""


@dataclass(frozen=True)
class Compiled:
    """`binary` is the driver's, where that is worth having."""

    macros: Mapping[str, str]
    rewritten: Rewritten
    binary: bytes = b""
    asks_for_names: bool = True
    """NVIDIA's driver cannot keep the names of parameters if some kernel has none."""

    def pack(self) -> bytes:
        facts = {
            "macros": dict(self.macros),
            "names": self.asks_for_names,
            **asdict(self.rewritten),
        }
        return json.dumps(facts).encode() + b"\n" + self.binary

    @staticmethod
    def unpack(packed: bytes) -> "Compiled":
        header, _, binary = packed.partition(b"\n")
        facts = json.loads(header)
        kernels = {name: RewrittenKernel(**each) for name, each in facts.pop("kernels").items()}
        macros, asks_for_names = facts.pop("macros"), facts.pop("names")
        return Compiled(macros, Rewritten(kernels=kernels, **facts), binary, asks_for_names)


def prepare(
    device: Device, source: Source, macros: Mapping[str, str], only: frozenset[str] | None = None
) -> Compiled:
    """The text for the driver, with all the kernels or `only` some."""
    wanted = Rewrites(
        assert_types=True,
        plain_symbols=device.is_pocl or device.is_nvidia,
        share_locals=device.is_pocl or device.is_oclgrind,
        share_restricted=device.is_cpu,
        even_barriers=device.is_pocl,
        join=_pocl_compiler.join_statement(device.pocl_release),
        offset_pointers=not device.platform.has_svm,
        offset_as_integers=device.is_rusticl,
        # These count a failed build's errors on the terminal, so are not given what they may lack.
        portable_only=device.is_pocl or device.is_oclgrind,
        only=only,
    )
    rewritten = rewrite_opencl_c(source, macros, wanted)
    prelude = _NO_RESTRICT if device.is_oclgrind else _pocl_compiler.prelude(device.pocl_release)
    if _builds_2_as_3(device, source):
        prelude += "#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ 200\n"
    may_take_images = device.is_pocl_cpu and "image" in rewritten.text
    if may_take_images and any(map(_images.takes_images, _signatures(source, macros))):
        prelude = _pocl_images.prelude() + prelude
    asks = not device.is_nvidia or all(each.parameters for each in _signatures(source, macros))
    return Compiled(macros, replace(rewritten, text=prelude + rewritten.text), asks_for_names=asks)


def _builds_2_as_3(device: Device, source: Source) -> bool:
    asked = [option.upper() for option in source.options if option.startswith(_STANDARD)]
    is_refused = _pocl_compiler.refuses_opencl_c_2(device.pocl_release)
    return is_refused and asked[-1:] == ["-CL-STD=CL2.0"]


def _signatures(source: Source, macros: Mapping[str, str]) -> list[Signature]:
    try:
        return list(describe_opencl_c(source, macros).kernels.values())
    except BuildError:  # which the driver will report
        return []


def with_binary(device: Device, source: Source, compiled: Compiled) -> Compiled:
    program = build(device, source, compiled)
    return replace(compiled, binary=_api.binary_of(program, device.built_for))


def build(device: Device, source: Source, compiled: Compiled, prelude: str = "") -> Any:
    text = prelude + compiled.rewritten.text
    _pocl_compiler.configure(device.pocl_release)
    mistake = compiled.rewritten.mistake
    if device.is_nvidia and "-Werror" in source.options and ": error: " in mistake:
        raise BuildError(f"{source.name} did not compile", mistake)  # it ignores that option
    if compiled.binary and not prelude:
        program = cl.Program(device.context, [device.built_for], [compiled.binary])
    else:
        program = _api.program_of(device.context, text)
    if status := _api.build(program, device.built_for, _options(device, source, compiled)):
        log = program.get_build_info(device.built_for, cl.program_build_info.LOG).strip()
        message = f"{source.name} did not build for {device.native.name.strip()}"
        if status != cl.status_code.BUILD_PROGRAM_FAILURE:
            message += f": {_api.status_name(status)} (options: {list(source.options)})"
        elif not (device.platform.has_svm or compiled.rewritten.has_mistake) and _branches(source):
            message += f" ({UNSEEN_BRANCHES})"
        if "ptxas" in log:  # NVIDIA's assembler names no line of ours
            log = f"{mistake}\n{log}".strip()
        raise BuildError(message, _with_users_lines(log, text, device.is_oclgrind))
    return program


def _branches(source: Source) -> bool:
    texts = [source.text, *(text for _, text in source.headers if text)]
    return any(re.search(r"#\s*if", text) for text in texts)


def pocl_survives(device: Device, source: Source, compiled: Compiled) -> bool:
    """Whether another process can compile the kernels. Recursion that LLVM leaves crashes PoCL."""
    arguments = [device.native.platform.version, _options(device, source, compiled).decode()]
    with tempfile.TemporaryDirectory() as cache:  # which a crash may leave damaged
        trial = subprocess.run(
            [sys.executable, "-P", "-c", _TRIAL, *arguments],
            input=compiled.rewritten.text.encode(),
            env={**os.environ, "POCL_CACHE_DIR": cache},
            capture_output=True,
            check=False,
        )
    return trial.returncode == 0


def _options(device: Device, source: Source, compiled: Compiled) -> bytes:
    # Drivers split their options at spaces, so one that holds a space would become several.
    for option in source.options:
        if not re.fullmatch(r"-[\w=.,+/:-]+", option):
            raise BuildError(f"{option!r} is not an OpenCL build option")
    options = [*["-cl-kernel-arg-info"] * compiled.asks_for_names, *source.options]
    if _pocl_compiler.must_optimise(device.pocl_release):
        options = [option for option in options if option != "-cl-opt-disable"]
    if _builds_2_as_3(device, source):
        options = [f"{_STANDARD}CL3.0" if each.startswith(_STANDARD) else each for each in options]
    if not any(option.startswith(_STANDARD) for option in options):
        options.insert(0, f"{_STANDARD}CL1.2")
    # Warnings come from the front end. A driver would print them, with some about what we add.
    if not (compiled.rewritten.has_mistake and "-Werror" in options):
        options = [*(option for option in options if option not in ("-w", "-Werror")), "-w"]
    return " ".join(options).encode()


def _with_users_lines(log: str, text: str, is_oclgrind: bool = False) -> str:
    """NVIDIA's driver and Oclgrind ignore #line, and count the lines of the text they are given."""
    whole = "input.cl" if is_oclgrind else "<kernel>"
    places, name, number = [], whole, 1
    for line in text.split("\n"):
        places.append(f"{name}:{number}:")
        number += 1
        if directive := _LINE_DIRECTIVE.fullmatch(line):
            number, name = int(directive[1]), directive[2]
    return re.sub(rf"{whole}:(\d+):", lambda at: places[min(int(at[1]), len(places)) - 1], log)
