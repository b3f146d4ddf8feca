"""What must hold on every system, with or without a device. CI runs this on each that it has.

Some tests hide what another system lacks. That shows hetero's own choices, and nothing more.
"""

import json
import os
import platform
import sys

import pytest

import hetero
from hetero.backend import CppTarget, Source, translate_opencl_c

WITHOUT_POSIX = """
    import ctypes, mmap, os, signal, sys
    import numpy, platform, random, subprocess, tempfile  # these know the real system
    for module, names in (
        (os, "fork register_at_fork sched_getaffinity sched_yield sysconf getuid RTLD_NOLOAD"),
        (mmap, "MAP_PRIVATE MAP_ANONYMOUS"),
        (signal, "SIGHUP SIGPIPE SIGUSR2 pthread_kill"),
    ):
        for name in names.split():
            vars(module).pop(name, None)
    sys.modules.update(resource=None, fcntl=None)
    sys.platform = "darwin"
"""
WITHOUT_GLIBC = """
    import numpy, platform, random, subprocess, sys, tempfile
    sys.platform, platform.libc_ver = "linux", lambda: ("", "")
"""
LIST_DEVICES = """
    from hetero._cli import main
    raise SystemExit(main(["devices", "--json"]))
"""


def unavailable(result):
    assert (result.returncode, result.stderr) == (0, "")
    return {each["name"]: each for each in json.loads(result.stdout)["unavailable"]}


def test_each_backend_works_or_gives_a_reason_and_a_fix(run_python):
    listed = unavailable(run_python(LIST_DEVICES))
    for name in ("cuda", "host", "opencl"):
        assert name in listed or hetero.get_devices(name)
    for each in listed.values():
        assert each["fix"]
        assert not each["reason"].startswith("failed while")


@pytest.mark.skipif(os.name != "posix", reason="the standard library cannot pretend to POSIX")
@pytest.mark.parametrize("system", ["macOS", "musl"])
def test_backends_say_that_they_do_not_support_a_system(run_python, system):
    hidden = WITHOUT_GLIBC if system == "musl" else WITHOUT_POSIX
    listed = unavailable(run_python(hidden + LIST_DEVICES, HETERO_BACKENDS="cuda,host"))
    assert "only on Linux with glibc" in listed["host"]["reason"]
    assert f"no CUDA for {system}" in listed["cuda"]["reason"]
    assert "OpenCL" in listed["host"]["fix"] and "OpenCL" in listed["cuda"]["fix"]


def test_signatures_are_read_and_kernels_translated(tmp_path):
    (tmp_path / "types.h").write_text("typedef struct { char tag; long count; } Entry;")
    text = """#include "types.h"
        kernel void k(global Entry *all, global int4 *v) {
            local int tile[4] __attribute__((aligned(512)));
            for (int i = 0; i < 2; i++) v[i].xy = tile[i] + all->count;
        }"""
    assert hetero.Program(text, include_dirs=[tmp_path]).dtype("Entry").itemsize == 16
    target = CppTarget(prelude="", write_entry=lambda entry: "")
    translation = translate_opencl_c(Source(text, include_dirs=(str(tmp_path),)), {}, target)
    assert translation.kernels["k"].refusal is None
    assert "512" in translation.text


def test_a_libclang_with_no_library_is_named(run_python, tmp_path):
    """Where libclang has no wheel, pip installs its Python files alone."""
    script = f"""
        import clang.native, hetero
        clang.native.__file__ = {str(tmp_path / "__init__.py")!r}
        try:
            hetero.Program("kernel void k() {{}}").kernel_names
        except hetero.FeatureNotSupportedError as error:
            print(error)
    """
    said = run_python(script, HETERO_CACHE_DIR=str(tmp_path)).stdout
    assert f"libclang has no usable library for {sys.platform} on {platform.machine()}" in said


@pytest.mark.parametrize("hidden", ["", WITHOUT_POSIX], ids=["as it is", "without POSIX"])
def test_an_exit_during_a_driver_call_keeps_its_status(run_python, hidden):
    script = """
    import hetero
    from hetero._base.process import driver_calls
    from hetero._driver import shutdown
    shutdown._LONGEST_BUILD_SECONDS = 0
    driver_calls.append(None)
    raise SystemExit(7)
    """
    result = run_python(hidden + script)
    assert (result.returncode, result.stderr) == (7, "")
