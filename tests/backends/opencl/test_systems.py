"""Which memory and which calls the backend chooses, and what it advises, on each system."""

import platform
import sys

import pytest

from hetero_opencl import _fixes

WORK = """
    import os, numpy as np, hetero
    from hetero_opencl import _symbols
    [device] = [d for d in hetero.get_devices("opencl") if d.name == os.environ["NAME"]][:1]
    parts = device.create_sub_devices(equally=device.partition_granularity)
    queues = [hetero.Queue(part) for part in (device, parts[-1])]
    program = hetero.Program('''kernel void k(global int *x, global int *none, local int *l, int n)
        { *l = n; x[get_global_id(0)] += none ? 0 : *l; }''')
    x = queues[0].to_device(np.arange(6, dtype="i4"))
    for queue in queues:
        queue.launch(program.kernel("k"), x[2:], None, hetero.Local(1), 10, size=3, group=1)
    assert x.numpy().tolist() == [0, 1, 22, 23, 24, 5]
    try:
        hetero.Program("kernel void k(void) { missing(); }").kernel("k").max_group_size(device)
        raise AssertionError("it built")
    except hetero.BuildError as error:
        assert "missing" in str(error), error
    print("real_addresses" in device.aspects, _symbols.ARE_USED)
"""
HIDING = """
    import ctypes, os
    class Library(ctypes.CDLL):
        def __getitem__(self, name):
            if name[:2] == "cl" and name[2].isupper() and os.environ["HIDDEN"] in name:
                raise AttributeError(name)
            return super().__getitem__(name)
    ctypes.CDLL = Library
    if os.environ["HIDDEN"] == "SVM":  # PyOpenCL is built for OpenCL 1.2 there
        import pyopencl as cl
        del cl.device_svm_capabilities, cl.svm_mem_flags, cl.Device.svm_capabilities
"""


@pytest.fixture
def run(run_python, opencl):
    unset = {"HETERO_OPENCL_MEMORY": "", "HETERO_OPENCL_CALLS": ""}

    def run(script, **variables):
        result = run_python(script, NAME=opencl.name, **unset | variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.mark.parametrize(
    ("hidden", "expected"), [("SVM", "False True\n"), ("cl", "False False\n")], ids=["mac", "win"]
)
def test_a_loader_that_lacks_symbols_leads_to_buffers(run, hidden, expected):
    assert run(HIDING + WORK, HIDDEN=hidden) == expected


def test_a_variable_forces_pyopencls_api(run):
    assert run(WORK, HETERO_OPENCL_CALLS="pyopencl") == "False False\n"


def test_launches_through_pyopencls_api_make_no_kernel_objects(run):
    """PyOpenCL writes Python code for each, which takes longer every time."""
    script = """
    import pyopencl.invoker
    del pyopencl.invoker.generate_enqueue_and_set_args
    queue.launch(program.kernel("k"), x, None, hetero.Local(1), 10, size=3, group=1)
    print(x.numpy()[0])
    """
    assert run(WORK + script, HETERO_OPENCL_CALLS="pyopencl").endswith("\n10\n")


def test_forcing_buffers_never_reuses_a_build_for_svm(run, tmp_path):
    cache = {"HETERO_CACHE_DIR": str(tmp_path / "cache")}
    usual = run(WORK, **cache)
    assert run(WORK, **cache, HETERO_OPENCL_MEMORY="buffers") == "False True\n"
    assert run(WORK, **cache) == usual


@pytest.mark.parametrize(
    ("variable", "word"), [("HETERO_OPENCL_MEMORY", "buffers"), ("HETERO_OPENCL_CALLS", "pyopencl")]
)
def test_a_wrong_setting_is_the_stated_reason(run, variable, word):
    script = """
        import hetero
        assert not hetero.get_devices("opencl")
        print(*(f"{why}; {fix}" for name, why, fix in hetero.get_unavailable_backends()
                if name == "opencl"))
    """
    assert run(script, **{variable: "1"}) == f"{variable} is '1'; unset it, or set it to {word}\n"


def test_devices_with_and_without_svm_make_two_platforms(run, pocl):
    script = """
        import hetero, numpy as np, os
        from hetero_opencl import _discovery
        ask, without = _discovery.svm_capabilities, []
        def is_ours(device):  # another PoCL may be installed too, and may not work
            return device.platform.version.startswith(os.environ["VERSION"])
        def capabilities(device):
            if is_ours(device) and not without:
                without.append(device)
            return 0 if device in without else ask(device)
        _discovery.svm_capabilities = capabilities
        first, last = filter(is_ours, hetero.get_devices("opencl"))
        assert first.platform is not last.platform
        x = hetero.Queue(last).to_device(hetero.Queue(first).to_device(np.int32([5])))
        print(x.item(), *("real_addresses" in each.aspects for each in (first, last)))
    """
    driver = "cpu" if "PoCL 7" in pocl.platform.version else "pthread"
    said = run(script, POCL_DEVICES=f"{driver} {driver}", VERSION=pocl.platform.version)
    assert said == "5 True False\n"


@pytest.mark.parametrize(
    ("system", "libc", "machine", "present", "absent"),
    [
        ("linux", "glibc", "x86_64", ["apt install", "`intel`"], []),
        ("linux", "glibc", "aarch64", ["apt install"], ["`intel`"]),
        ("linux", "", "x86_64", ["apk add"], ["apt", "`intel`"]),
        ("darwin", "", "arm64", [], ["apt", "apk", "`intel`"]),
        ("win32", "", "AMD64", [], ["apt", "apk", "`intel`"]),
    ],
)
def test_advice_fits_the_system(monkeypatch, system, libc, machine, present, absent):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr(platform, "libc_ver", lambda: (libc, ""))
        patch.setattr(platform, "machine", lambda: machine)
        fixes = [_fixes.driver(), _fixes.newer_pocl(), _fixes.linker()]
    for fix in fixes:
        assert "install" in fix
        assert all(words in fix for words in present)
        assert not any(words in fix for words in absent)
