"""Which versions of the driver, cuda-bindings and NVRTC work together, and what each can do.

Every driver function that is not named here was in CUDA 12.4. A test checks that in its header.
"""

from collections.abc import Callable

from hetero.backend import BackendUnavailableError

Version = tuple[int, int]

OLDEST: Version = (12, 4)
"""Of the driver and of NVRTC. It brought cuKernelGetParamInfo, cuFuncLoad and `--minimal`."""
SLICES: Version = (12, 5)
"""For cuGreenCtxStreamCreate, the finest split of the SMs, and merging its groups."""
CONTEXT_EVENTS: Version = (12, 5)
"""For cuCtxRecordEvent."""
STREAM_DEVICES: Version = (12, 8)
"""For cuStreamGetDevice."""
OLDEST_ARCHITECTURE = 70
"""Before it, a warp's lanes cannot wait for each other, and parameters stop at 4 KiB."""

INSTALL_A_DRIVER = "install NVIDIA's driver, 580 or later (550 or later for the extra `cuda12`)"

_OLDEST_BINDINGS: Version = (12, 9)
_EXTRAS = {12: "cuda12", 13: "cuda"}


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def install_extra(major: int) -> str:
    extra = _EXTRAS[major]
    return f'install hetero with its `{extra}` extra, as in: pip install ".[{extra}]"'


def check_nvrtc(nvrtc: Version, bindings: Version, path: Callable[[], str]) -> None:
    if bindings < _OLDEST_BINDINGS:
        reason = f"cuda-bindings {dotted(bindings)} is older than {dotted(_OLDEST_BINDINGS)}"
        raise BackendUnavailableError(reason, install_extra(12))
    if nvrtc < OLDEST:
        raise BackendUnavailableError(
            f"this process has NVRTC {dotted(nvrtc)} ({path()}), and hetero needs {dotted(OLDEST)}",
            "upgrade the package that installed or loaded it, such as PyTorch or CuPy",
        )
    if nvrtc[0] != bindings[0]:
        keep = f"to use that NVRTC, {install_extra(nvrtc[0])}; or " if nvrtc[0] in _EXTRAS else ""
        raise BackendUnavailableError(
            f"this process has NVRTC {dotted(nvrtc)} ({path()}), which does not match "
            f"cuda-bindings {dotted(bindings)}",
            f"{keep}install NVRTC {bindings[0]}, and only the CUDA {bindings[0]} builds of "
            "libraries that load it, such as PyTorch and CuPy",
        )


def check_driver(driver: Version, nvrtc: Version) -> None:
    """Within one major version, an older driver runs a newer NVRTC's machine code."""
    supported = f"the NVIDIA driver supports CUDA {dotted(driver)}"
    if driver < OLDEST:
        reason = f"{supported}, and hetero needs {dotted(OLDEST)}"
        raise BackendUnavailableError(reason, INSTALL_A_DRIVER)
    if driver[0] < nvrtc[0]:
        raise BackendUnavailableError(
            f"{supported}, which is too old for NVRTC {dotted(nvrtc)}",
            f"{install_extra(driver[0])}; or install a newer driver",
        )


def too_old(name: str, architecture: int, nvrtc: Version) -> BackendUnavailableError:
    """For a GPU that there is no target for."""
    gpu = f"{name} (sm_{architecture})"
    if architecture < OLDEST_ARCHITECTURE:
        reason = f"{gpu} is older than sm_{OLDEST_ARCHITECTURE}"
        return BackendUnavailableError(reason, "use it through OpenCL")
    reason = f"{gpu} is too old for NVRTC {nvrtc[0]}"
    return BackendUnavailableError(reason, f"{install_extra(12)}; or use it through OpenCL")


def missing_features(driver: Version) -> list[BackendUnavailableError]:
    if driver >= SLICES:
        return []
    reason = (
        f"slices need a driver that supports CUDA {dotted(SLICES)}, "
        f"and this one supports {dotted(driver)}"
    )
    return [BackendUnavailableError(reason, "install NVIDIA's driver, 555 or later")]
