"""Does what depends on the system, such as compiling. All other settings are in pyproject.toml."""

import os
import platform
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

BACKENDS = {path.name: path.as_posix() for path in Path("backends").glob("hetero_*")}
PACKAGE_DIRS = {"hetero": "hetero", **BACKENDS}


# What the compiled modules take from the system.
PROBE = """
#include <Python.h>
#include <sched.h>
#include <sys/time.h>
#include <time.h>
int probe(struct timespec *now) { return sched_yield() + clock_gettime(CLOCK_MONOTONIC, now); }
"""


def requirements() -> list[str]:
    """No marker tells musl from glibc, and pip fails on a package that has no wheel for it."""
    settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["tool"]["hetero"]
    is_musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    return settings["dependencies"] + ([] if is_musl else settings["dependencies-except-on-musl"])


def why_not_compile() -> str | None:
    """None if a trivial extension builds. An error in a real one then fails the install."""
    if os.name != "posix":
        return "its compiled part needs a POSIX system"
    from distutils.ccompiler import new_compiler  # setuptools supplies these two
    from distutils.sysconfig import customize_compiler

    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.c")
        probe.write_text(PROBE)
        try:
            compiler = new_compiler()
            customize_compiler(compiler)
            headers = [sysconfig.get_path(name) for name in ("include", "platinclude")]
            objects = compiler.compile([str(probe)], folder, include_dirs=headers)
            compiler.link_shared_object(objects, "probe.so", folder)
        except (CCompilerError, ExecError, PlatformError) as error:
            return (
                "it needs a C compiler, a linker, and Python's and POSIX's headers "
                f"(on Debian: apt install gcc python3-dev): {error}"
            )
    return None


def extensions() -> list[Extension]:
    """A .py with a .pxd beside it is compiled; a .pyx replaces the .py of the same name."""
    if os.environ.get("HETERO_COMPILE") == "0":
        return []
    if reason := why_not_compile():
        warning = "warning: hetero will be installed uncompiled, so launches will be slower"
        print(f"{warning}: {reason}", file=sys.stderr)
        return []
    found = []
    for package, folder in PACKAGE_DIRS.items():
        typed = [path.with_suffix(".py") for path in Path(folder).rglob("*.pxd")]
        sources = {path.with_suffix(""): path for path in [*typed, *Path(folder).rglob("*.pyx")]}
        for module, path in sorted(sources.items()):
            name = ".".join([package, *module.relative_to(folder).parts])
            found.append(Extension(name, [path.as_posix()], extra_compile_args=["-O2", "-g0"]))
    return found


class BuildExtensions(build_ext):
    """Runs Cython only now, so that reading metadata or making an sdist is quick."""

    def build_extensions(self) -> None:
        from Cython.Build import cythonize

        generated = cythonize(
            self.extensions,
            build_dir="build/cython",
            # The .pxd files give the C types; annotations are for mypy and for readers.
            compiler_directives={"language_level": 3, "annotation_typing": False},
        )
        for extension, translated in zip(self.extensions, generated, strict=True):
            extension.sources = translated.sources
        super().build_extensions()


class Build(build):
    """Drops what earlier builds left behind: a stale extension would hide its module."""

    def run(self) -> None:
        super().run()
        steps = map(self.get_finalized_command, self.get_sub_commands())
        current = {Path(output) for step in steps for output in step.get_outputs()}
        for package in PACKAGE_DIRS:
            for path in Path(self.build_lib, package).rglob("*"):
                if path.is_file() and path not in current:
                    path.unlink()


setup(
    install_requires=requirements(),
    packages=[*find_packages(include=["hetero", "hetero.*"]), *find_packages("backends")],
    package_dir=PACKAGE_DIRS,
    package_data={
        "": ["py.typed", "*.pxd", "*.pyx", "*.cl", "*.h", "*.hpp", "*.cpp"],
        "hetero._opencl_c": ["include/hetero/*.h"],
    },
    include_package_data=False,
    ext_modules=extensions(),
    cmdclass={"build": Build, "build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
