"""Finds the packages and compiles the hot path. All other settings are in pyproject.toml."""

import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

BACKENDS = {path.name: path.as_posix() for path in Path("backends").glob("hetero_*")}
PACKAGE_DIRS = {"hetero": "hetero", **BACKENDS}


def can_compile() -> bool:
    """Whether a trivial extension compiles. If so, an error in a real one fails the build."""
    from distutils.ccompiler import new_compiler  # setuptools supplies these two
    from distutils.sysconfig import customize_compiler

    compiler = new_compiler()
    customize_compiler(compiler)
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.c")
        # The OpenCL backend's waits use POSIX, so elsewhere all is left uncompiled.
        probe.write_text("#include <Python.h>\n#include <sched.h>\n#include <sys/time.h>\n")
        try:
            compiler.compile([str(probe)], folder, include_dirs=[sysconfig.get_path("include")])
        except (CCompilerError, ExecError, PlatformError) as error:
            print(
                "warning: hetero will be installed uncompiled, so launches will be slower: it "
                f"needs a C compiler, and Python's and POSIX's headers "
                f"(apt install gcc python3-dev): {error}",
                file=sys.stderr,
            )
            return False
    return True


def extensions() -> list[Extension]:
    """A .py with a .pxd beside it is compiled; a .pyx replaces the .py of the same name."""
    if os.environ.get("HETERO_COMPILE") == "0" or not can_compile():
        return []
    flags = [] if os.name == "nt" else ["-O2", "-g0"]
    found = []
    for package, folder in PACKAGE_DIRS.items():
        typed = [path.with_suffix(".py") for path in Path(folder).rglob("*.pxd")]
        sources = {path.with_suffix(""): path for path in [*typed, *Path(folder).rglob("*.pyx")]}
        for module, path in sorted(sources.items()):
            name = ".".join([package, *module.relative_to(folder).parts])
            found.append(Extension(name, [path.as_posix()], extra_compile_args=flags))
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
