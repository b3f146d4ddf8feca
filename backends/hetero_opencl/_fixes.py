"""What to tell a user who has no driver that works, on each system."""

import platform
import sys

_CONDA = "conda-forge's pocl and pyopencl"


def driver() -> str:
    if sys.platform == "darwin":
        return f"Apple's driver comes with macOS; where it has no device, install {_CONDA}"
    if sys.platform == "win32":
        return "install your GPU maker's driver, or Intel's CPU runtime for OpenCL"
    return _pocl("PoCL")


def newer_pocl() -> str:
    return _pocl("a newer PoCL")


def linker() -> str:
    if sys.platform == "darwin":
        return "install Apple's linker (xcode-select --install)"
    if sys.platform == "win32":
        return "install Visual Studio's build tools, or Intel's CPU runtime for OpenCL"
    return _on_linux("the linker and libgcc", apt="gcc", apk="gcc musl-dev")


def _pocl(what: str) -> str:
    if sys.platform in ("darwin", "win32"):
        return f"install {what}, such as {_CONDA}"
    return _on_linux(what, apt="pocl-opencl-icd", apk="pocl")


def _on_linux(what: str, *, apt: str, apk: str) -> str:
    if platform.libc_ver()[0] != "glibc":  # which Intel's driver needs
        return f"install {what} (on Alpine, apk add {apk})"
    extra = ", or hetero's extra `intel`, which needs no toolchain"
    return f"install {what} (apt install {apt}){extra if platform.machine() == 'x86_64' else ''}"
