"""Compiling, and the reasons given when CUDA cannot serve. Needs no GPU."""

import pytest

import hetero
from hetero.backend import BackendUnavailableError, Source
from hetero_cuda import CudaBackend, _backend

ELF = b"\x7fELF"


def build(text, language="cuda", **settings):
    return CudaBackend().compile(None, Source(text, language=language, **settings))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("cuda", "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"),
        ("opencl", "__kernel void twice(__global float *x) { x[get_global_id(0)] *= 2; }"),
    ],
)
def test_both_languages_compile_without_a_gpu(nvrtc, language, text):
    header, _, code = build(text, language).partition(b"\n")
    assert b'"twice"' in header
    assert code.startswith(ELF)


def test_errors_name_the_users_file_and_line(nvrtc, tmp_path):
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    (folder / "part.h").write_text("\n\nint __device__ broken = in_header;\n")
    path = folder / "main.cu"
    path.write_text('struct S { int i; };\n#include "part.h"\n\n__global__ void k() { in_main; }')
    with pytest.raises(hetero.BuildError) as caught:
        hetero.Program.from_file(path).kernel("k")
    assert f"{folder / 'part.h'}(3): error" in caught.value.log
    assert f"{path}(4): error" in caught.value.log
    assert "hetero_probe" not in caught.value.log


def test_an_include_cycle_is_an_error(nvrtc, tmp_path):
    (tmp_path / "a.h").write_text('#include "b.h"\n#include "b.h"\n')
    (tmp_path / "b.h").write_text('#include "a.h"\n#include "a.h"\n')
    with pytest.raises(hetero.BuildError, match="includes itself"):
        build('#include "a.h"', include_dirs=(str(tmp_path),))


def test_a_defines_value_stays_one_value(nvrtc):
    defines = (("TEXT", r'"a -DB=1,\"\\"'), ("TYPE", "unsigned short"))
    text = 'static_assert(sizeof(TEXT) == 11 && sizeof(TYPE) == 2, "");\n#ifdef B\n#error\n#endif'
    assert ELF in build(text, defines=defines)


@pytest.mark.parametrize(
    "name",
    ["k<int>\n#error", "k<int>); __global__ void other() {", "k<int>//", 'k<"">', "k<int>\0"],
)
def test_an_instances_name_cannot_add_code(nvrtc, name):
    with pytest.raises(hetero.BuildError, match="not the name of a kernel"):
        build("template <class T> __global__ void k() {}", instances=(name,))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("k<nothing>", "nothing"), ("absent<int>", "absent"), ("&v<int>", "not a __global__")],
)
def test_a_wrong_instance_says_what_is_wrong(nvrtc, name, cause):
    text = "template <class T> __global__ void k() {} template <class T> __device__ T v;"
    with pytest.raises(hetero.BuildError, match=cause):
        hetero.Program(text, language="cuda").kernel(name)


def test_options_reach_nvrtc(nvrtc):
    text = 'static_assert(__CUDA_ARCH__ == 800 && __cplusplus > 201703, ""); __global__ void k() {}'
    options = ["-arch=compute_80", "-std=c++20", "-lineinfo", "--use_fast_math", "-Xptxas=-O3"]
    assert hetero.Program(text, language="cuda", options=options).kernel_names == ["k"]
    with pytest.raises(hetero.BuildError, match="no-such-option"):
        build(text, options=("--no-such-option",))


def test_ctrl_c_still_ends_a_blocked_call_after_a_build(nvrtc, run_python):
    script = """
        import os, signal, threading
        from hetero.backend import Source
        from hetero_cuda import CudaBackend
        signal.signal(signal.SIGINT, signal.default_int_handler)
        CudaBackend().compile(None, Source("__global__ void k() {}", language="cuda"))
        main = threading.get_ident()
        try:
            threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
            os.read(os.pipe()[0], 1)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script, timeout=30).stdout == "interrupted\n"


_WHY_UNAVAILABLE = """
    import sys
    sys.modules.update(dict.fromkeys({missing}))
    import hetero_cuda
    from hetero.backend import BackendUnavailableError
    (backend,) = hetero_cuda.hetero_backends()
    try:
        backend.platforms()
    except BackendUnavailableError as error:
        print(error.reason, error.fix, sep="\\n")
"""


def test_a_missing_package_is_a_reason_with_a_fix(run_python):
    result = run_python(_WHY_UNAVAILABLE.format(missing=["cuda", "elftools"]))
    reason, fix = result.stdout.splitlines()
    assert "cuda.bindings" in reason
    assert "[cuda]" in fix


def test_no_driver_or_no_gpu_is_a_reason_with_a_fix(nvrtc, run_python):
    result = run_python(_WHY_UNAVAILABLE.format(missing=[]), CUDA_VISIBLE_DEVICES="")
    reason, fix = result.stdout.splitlines()
    assert reason in ("no NVIDIA driver was found", "the NVIDIA driver sees no GPU")
    assert ("580" if "found" in reason else "CUDA_VISIBLE_DEVICES") in fix


def test_a_driver_older_than_nvrtc_is_a_reason(nvrtc, monkeypatch):
    monkeypatch.setattr(_backend, "start", lambda: (12, 4))
    with pytest.raises(BackendUnavailableError, match=r"CUDA 12\.4, which is too old for NVRTC 13"):
        CudaBackend().platforms()
