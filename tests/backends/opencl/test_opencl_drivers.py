"""Drivers that are missing, broken, or see the source differently."""

import json
from importlib import metadata

import pytest

import hetero
from hetero_opencl._compiling import _with_users_lines

REPORT = """
    import json, hetero
    print(json.dumps({
        "platforms": [platform.name for platform in hetero.get_platforms()],
        "why": [list(each) for each in hetero.get_unavailable_backends() if each.name == "opencl"],
    }))
"""


def report(run_python, prelude="", **variables):
    result = run_python(f"\n    {prelude}{REPORT}", **variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_missing_pyopencl_is_a_stated_reason(run_python):
    found = report(run_python, "import sys; sys.modules['pyopencl'] = None", HETERO_BACKENDS="")
    [[_, reason, fix]] = found["why"]
    assert "PyOpenCL cannot be imported" in reason
    assert fix == "pip install pyopencl"


@pytest.mark.parametrize("linker", ["absent", "failing"])
def test_a_pocl_that_cannot_link_is_unavailable_or_really_works(run_python, pocl, tmp_path, linker):
    if linker == "failing":
        (tmp_path / "ld").write_text("#!/bin/sh\necho 'ld: cannot find -lgcc' >&2\nexit 1\n")
        (tmp_path / "ld").chmod(0o755)
    variables = {"PATH": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path / "cache")}
    script = """
        import hetero
        for device in hetero.get_devices("opencl"):
            queue = hetero.Queue(device)
            out = queue.zeros(1, "i4")
            program = hetero.Program("__kernel void put(__global int *out) { *out = 5; }")
            queue.launch(program.kernel("put"), out, size=1)
            assert out.numpy() == 5
            print("ran on", device.platform.version)
        print(*hetero.get_unavailable_backends())
    """
    result = run_python(script, **variables)
    assert result.returncode == 0, result.stderr
    if "PoCL 3.0-rc2" in pocl.platform.version:  # the wheel, which has no linker of its own
        assert "cannot link kernels" in result.stdout
        assert "apt install gcc" in result.stdout
    else:
        assert "cannot link" in result.stdout or pocl.platform.version in result.stdout


def test_a_pocl_with_nowhere_to_cache_says_so(run_python, pocl, tmp_path):
    (tmp_path / "file").touch()
    found = report(run_python, POCL_CACHE_DIR=str(tmp_path / "file" / "cache"))
    assert any("set POCL_CACHE_DIR" in fix for _, _, fix in found["why"])


def test_a_pocl_that_does_not_know_the_cpu_is_unavailable(run_python, pocl, tmp_path):
    # Any failure of its compiler on an empty kernel takes the same path as an unknown CPU.
    flags = {"POCL_EXTRA_BUILD_FLAGS": "-Dprobe=(", "POCL_CACHE_DIR": str(tmp_path)}
    found = report(run_python, **flags)
    assert pocl.platform.name not in found["platforms"]
    assert any(
        "cannot compile for this CPU" in why and "newer" in fix for _, why, fix in found["why"]
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("__kernel void k(int a) {}", "__kernel void k(long a) {}"),
        ("__kernel void k(int a) {}", "__kernel void k(float a) {}"),
        ("__kernel void k(int a) {}", "__kernel void k(int a, int b) {}"),
        *(
            tuple(f"typedef {meaning} T; __kernel void k({use}) {{}}" for meaning in meanings)
            for meanings in [
                ("int", "short"),
                ("int", "float"),
                ("struct { int a; float b[2]; }", "struct { int a; int b[2]; }"),
            ]
            for use in ("T a", "__global const T *a")
        ),
    ],
)
def test_a_signature_that_the_driver_sees_differently_is_refused(pocl, ours, theirs):
    source = f"#ifdef POCL_DEVICE_ADDRESS_BITS\n{theirs}\n#else\n{ours}\n#endif"
    with pytest.raises(hetero.BuildError, match="signature mismatch"):
        hetero.Program(source).kernel("k").max_group_size(pocl)


def test_a_log_that_ignores_line_directives_is_mapped_back():
    text = '#line 1 "main.cl"\na\n#line 1 "my header.h"\nb\n#line 3 "main.cl"\nc\nd\n'
    log = "<kernel>:4:1: error: b\n<kernel>:7:9: note: d"
    assert _with_users_lines(log, text) == "my header.h:1:1: error: b\nmain.cl:4:9: note: d"


def test_large_private_arrays_do_not_overflow_the_drivers_stacks(run_python, pocl):
    script = """
        import hetero, numpy as np
        program = hetero.Program('''
            __kernel void total(__global int *out, int count) {
                int id = get_global_id(0), table[2048], sum = 0;
                for (int i = 0; i < count; i++) table[i] = i + id;
                for (int i = 0; i < count; i++) sum += table[(i * 7 + id) % count];
                out[id] = sum;
            }''')
        queue = hetero.Queue()
        out = queue.zeros(8192, "i4")
        queue.launch(program.kernel("total"), out, 2048, size=8192, group=4096)
        assert (out.numpy() == 2048 * np.arange(8192) + sum(range(2048))).all()
    """
    result = run_python(script, HETERO_DEVICE=pocl.id)
    assert result.returncode == 0, result.stderr


def test_the_extra_intel_is_found_with_no_variable(run_python, monkeypatch):
    if not any(each.name == "intel-opencl-rt" for each in metadata.distributions()):
        pytest.skip("needs the extra `intel`")
    code = """
        import os, hetero
        print(hetero.select_device("opencl:cpu").platform.name, os.getenv("OCL_ICD_FILENAMES"))
    """
    for name in ("OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"):
        monkeypatch.delenv(name, raising=False)
    result = run_python(code)
    assert result.stdout == "Intel(R) OpenCL None\n", result.stderr
