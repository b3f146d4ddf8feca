"""OpenCL C to a shared library, by way of hetero's translation and the system's C++ compiler."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from hetero.backend import (
    BackendUnavailableError,
    BuildError,
    CppEntry,
    CppTarget,
    Source,
    Translation,
    opencl_c_macros,
    translate_opencl_c,
)

LOCAL_MEMORY_BYTES = 256 << 10
MAX_GROUP_SIZE = 1024
LIBRARY = "kernels.so"
ASPECTS = frozenset(
    {"sub_group", "sub_group_shuffle", "sub_group_shuffle_relative", "sub_group_ballot"}
    | {"generic_address_space", "work_group_collectives", "c11_atomics", "global_variables"}
    | {"fp64", "fp16", "atomic64", "image"}
)
"""Those of the language."""
MACROS = opencl_c_macros(ASPECTS)

_PRELUDE = ("_target.hpp", "_maths.hpp", "_float_maths.hpp")
_FLAGS = ["-std=c++20", "-O3", "-w", "-fPIC", "-fno-exceptions", "-fno-strict-aliasing", "-fwrapv"]
_FLAGS += ["-fno-math-errno", "-fno-trapping-math"]
# GCC's loop distribution can put the reads of a vector's components ahead of the vector's store.
_GCC_FLAGS = ["-fno-tree-loop-distribution", "-fno-tree-loop-distribute-patterns"]
# A refused read may give printf a null string, which the puts that replaces it would not survive.
_CHECKED_FLAGS = ["-O1", "-fno-builtin-printf"]
_LOCAL_ATOMICS = ("add", "xchg", "min", "max", "and", "or", "xor")
_OVERRIDES = {
    "atomic_add": "hetero_fetch_add",
    **{f"atomic_{name}(local)": f"hetero_local_{name}" for name in _LOCAL_ATOMICS},
    **{
        f"sub_group_{shape}_{operation}": f"hetero_fold<hetero_host::{shape}>"
        for shape in ("reduce", "scan_inclusive", "scan_exclusive")
        for operation in ("add", "min", "max")
    },
    "__hetero_atomic_add__local": "hetero_local_add",
}
_FIX = "install g++ 11 or later (Debian: apt install g++), or set CXX to a C++20 compiler"


class Compiler:
    def __init__(self) -> None:
        try:
            self.command = [*shlex.split(os.environ.get("CXX") or "c++"), *_FLAGS]
        except ValueError as error:
            raise BackendUnavailableError(f"cannot read CXX: {error}", _FIX) from None
        # The predefined macros spell out the compiler's version and this CPU's features.
        for tuning in (["-march=native"], []):
            try:
                probe = _run([*self.command, *tuning, "-dM", "-E", "-x", "c++", os.devnull])
            except OSError as error:
                reason = f"cannot run the C++ compiler {self.command[0]}: {error.strerror}"
                raise BackendUnavailableError(reason, _FIX) from None
            version = re.search(r'__VERSION__ "(.*)"', probe.stdout)
            if version:
                break
        else:
            reason = f"{self.command[0]} does not compile C++20: {probe.stderr.strip()[:200]}"
            raise BackendUnavailableError(reason, _FIX)
        self.command += tuning
        if "__clang__" not in probe.stdout:
            self.command += _GCC_FLAGS
        if "__AVX512F__" in probe.stdout:
            self.command.append("-mprefer-vector-width=512")
        self.version = f"{Path(self.command[0]).name} {version[1]}"
        self.target = CppTarget(
            prelude="".join(map(_read, _PRELUDE)),
            write_entry=_write_entry,
            overrides=_OVERRIDES,
            max_static_local_bytes=LOCAL_MEMORY_BYTES,
            split_groups_up_to=MAX_GROUP_SIZE,
            feature_preludes={
                "image": _read("_images.hpp"),
                "sub_group": _read("_sub_groups.hpp"),
                "generic_address_space": _read("_spaces.hpp"),
                "global_variables": "#define HETERO_GLOBAL static",
                "race_checks": _read("_checks.hpp"),
            },
        )
        inputs = [self.command, probe.stdout, self.target.prelude, Path(__file__).read_text()]
        self.identity = f"{self.version} {hashlib.sha256(repr(inputs).encode()).hexdigest()}"

    def translate(self, source: Source) -> Translation:
        return translate_opencl_c(source, MACROS, self.target)

    def compile(self, source: Source) -> bytes:
        """The translation's table of kernels, a line of their stack sizes, and the library."""
        translation = self.translate(source)
        # At exit, a TemporaryDirectory would vanish under a daemon thread's compiler.
        folder = Path(tempfile.mkdtemp(prefix="hetero-host-"))
        try:
            stacks = self.build(source, translation, folder)
            library = (folder / LIBRARY).read_bytes()
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return translation.pack(json.dumps(stacks).encode() + b"\n" + library)

    def build(self, source: Source, translation: Translation, folder: Path) -> dict[str, int]:
        """Writes the library into the folder, and returns each kernel's stack size."""
        fusing = "-ffp-contract=fast" if translation.relaxed_math else "-ffp-contract=off"
        checking = _CHECKED_FLAGS if source.checked else []
        debugging = ["-O0", "-g"] if "-g" in source.options else []
        (folder / "kernels.cpp").write_text(translation.text, encoding="utf-8")
        # Optimising at link time would leave the stack sizes unreported.
        files = ["-fno-lto", "-fstack-usage", "-shared", "kernels.cpp", "-o", LIBRARY]
        result = _run([*self.command, fusing, *checking, *debugging, *files], folder)
        if result.returncode:
            raise BuildError(f"{self.version} could not build {source.name}", result.stderr)
        symbols = {kernel.symbol for kernel in translation.kernels.values()}
        reports = [path.read_text(errors="replace") for path in folder.glob("*.su")]
        if not reports and any(not each.refusal for each in translation.kernels.values()):
            raise BuildError(
                f"{self.version} wrote no stack-usage file, without which a kernel could "
                "overrun its stack: set CXX to a compiler that obeys -fstack-usage"
            )
        return _stack_bytes("".join(reports), symbols)


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _run(command: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


def _stack_bytes(report: str, symbols: set[str]) -> dict[str, int]:
    """Upper bounds: OpenCL C has no recursion, so no function is on a stack twice."""
    own, helpers = dict.fromkeys(symbols, 0), 0
    for function, nbytes in re.findall(r"^(.*)\t(\d+)\t", report, re.MULTILINE):
        symbol = next((word for word in re.findall(r"\w+", function) if word in own), None)
        if symbol:
            own[symbol] += int(nbytes)
        else:
            helpers += int(nbytes)
    return {symbol: nbytes + helpers for symbol, nbytes in own.items()}


def _write_entry(entry: CppEntry) -> str:
    """A `run_box`. After the argument block come the offsets of the __local arguments."""
    signature, loads = entry.signature, []
    next_local = signature.block_size
    for index, cpp_type in enumerate(entry.parameter_types):
        if signature.parameters[index].is_local:
            value = f"({cpp_type})(local + hetero_host::load<size_t>(block + {next_local}))"
            next_local += 8
        else:
            value = f"hetero_host::load<{cpp_type}>(block + {signature.layout[index][0]})"
        loads.append(f"    auto argument{index} = {value};\n")
    arguments = "".join(f", argument{index}" for index in range(len(loads)))
    if entry.group_function:
        body = f"{entry.group_function}(*first, sizes[0], sizes[1], sizes[2]{arguments});"
    else:
        body = (
            "hetero_item item = *first;\n"
            "    for (size_t z = sizes[2]; z; z--, item.id[2]++, item.id[1] = first->id[1])\n"
            "    for (size_t y = sizes[1]; y; y--, item.id[1]++, item.id[0] = first->id[0])\n"
            f"    for (size_t x = sizes[0]; x; x--, item.id[0]++)\n"
            f"        {entry.function}(item{arguments});"
        )
    # Inlining everything lets the compiler vectorise across work-items.
    inlining = "" if entry.is_checked else "__attribute__((flatten)) "
    return (
        f'extern "C" {inlining}void {entry.symbol}(\n'
        "        const hetero_item *first, const size_t *sizes, const char *block, char *local) {\n"
        f"{''.join(loads)}    {body}\n}}\n"
    )
