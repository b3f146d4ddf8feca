"""PoCL's traps. Above all, it aborts the process when it cannot link a kernel."""

import ctypes
import glob
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyopencl as cl

from hetero.backend import BackendUnavailableError
from hetero_opencl import _api, _fixes

PLATFORM_NAME = "Portable Computing Language"

_STACK_BYTES = 256 << 20  # only the pages that a kernel touches take memory

_KERNEL = "__kernel void probe(void) {}"
_TRIAL = f"""
import sys, pyopencl as cl
platform = next(p for p in cl.get_platforms() if p.version == sys.argv[1])
queue = cl.CommandQueue(cl.Context(platform.get_devices()[:1]))
cl.Program(queue.context, {_KERNEL!r}).build().probe(queue, (1,), None).wait()
"""


def release(platform: cl.Platform) -> int:
    """0 if it is not PoCL, or does not say."""
    found = re.search(r"pocl (\d+)\.", platform.version, re.IGNORECASE)
    return int(found[1]) if found else 0


def miscounts_running_kernels(platform: cl.Platform) -> bool:
    """Whether it has the fault that `_pocl_copies` avoids, which PoCL 6 mended."""
    return platform.name == PLATFORM_NAME and release(platform) < 6


def has_known_binaries(platform: cl.Platform) -> bool:
    """Whether it treats a binary with no bitcode as `_pocl_generic` expects."""
    return 3 <= release(platform) <= 7


@contextmanager
def roomy_stacks() -> Iterator[None]:
    """For the threads that PoCL starts, each of which holds a whole group's private variables.

    With the usual 8 MiB, `int t[512]` in a group of 4,096 ends the process.
    """
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "pthread_setattr_default_np") or _address_space_is_dear():
        yield
        return
    usual, roomy = (ctypes.c_uint64 * 16)(), (ctypes.c_uint64 * 16)()  # each a pthread_attr_t
    size = ctypes.c_size_t()
    libc.pthread_getattr_default_np(usual)
    libc.pthread_getattr_default_np(roomy)
    libc.pthread_attr_getstacksize(usual, ctypes.byref(size))
    libc.pthread_attr_setstacksize(roomy, ctypes.c_size_t(max(size.value, _STACK_BYTES)))
    try:
        libc.pthread_setattr_default_np(roomy)
        yield
    finally:
        libc.pthread_setattr_default_np(usual)


def _address_space_is_dear() -> bool:
    """Whether untouched pages count against a limit, past which PoCL would abort."""
    import resource  # which Windows lacks

    policy = Path("/proc/sys/vm/overcommit_memory")
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    is_limited = any(limit != resource.RLIM_INFINITY for limit in limits)
    return is_limited or (os.access(policy, os.R_OK) and policy.read_text().strip() == "2")


def check_usable(context: cl.Context, device: cl.Device) -> None:
    program = _api.keep(_api.program_of(context, _KERNEL))
    if _api.build(program, device, b""):
        log = program.get_build_info(device, cl.program_build_info.LOG).strip()
        raise BackendUnavailableError(
            f"it cannot compile for this CPU: {log.splitlines()[0] if log else 'no log'}",
            _fixes.newer_pocl(),
        )
    if not _system_linker_works():
        _try_in_another_process(device.platform.version)


def _system_linker_works() -> bool:
    """A quick link with the libraries that PoCL asks for. Some builds of it bring their own."""
    folders = [f"-L{os.path.dirname(path)}" for path in glob.glob("/usr/lib*/gcc/*/*/libgcc.a")]
    command = ["ld", "-shared", "-o", os.devnull, *folders, "-lm", "-lgcc", "-lgcc_s", "-lc"]
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def _try_in_another_process(platform_version: str) -> None:
    with tempfile.TemporaryDirectory() as empty_cache:  # a cached kernel would need no link
        trial = subprocess.run(
            [sys.executable, "-P", "-c", _TRIAL, platform_version],
            env={**os.environ, "POCL_CACHE_DIR": empty_cache},
            capture_output=True,
            errors="replace",
            check=False,
        )
    if trial.returncode:
        first_line = next(iter(trial.stderr.strip().splitlines()), "it gave no message")
        raise BackendUnavailableError(
            f"it cannot link kernels: {first_line}",
            _fixes.linker(),
        )
