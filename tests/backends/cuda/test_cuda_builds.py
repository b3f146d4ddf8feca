"""Compiling, and the reasons given when CUDA cannot serve. Needs no GPU."""

import pickle

import numpy as np
import pytest

import hetero
from hetero.backend import Source
from hetero_cuda import CudaBackend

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


def test_warnings_are_about_the_users_lines_and_given_once(nvrtc):
    text = """struct Pair { int a, b; };
        template <class T> __global__ void scale(T *x) { *x *= 2; }
        __global__ void k(Pair p) { int unused; }"""
    for _cached in range(2):
        program = hetero.Program(text, language="cuda")
        with pytest.warns(hetero.BuildWarning, match=r"<source>\(3\).*unused") as caught:
            program.kernel("k"), program.kernel("scale<float>")
        assert [str(each.message) for each in caught] == [program.build_log()]
        assert "hetero" not in program.build_log()
    assert hetero.Program(text.replace("int unused;", ""), language="cuda").build_log() == ""
    assert hetero.Program(text, language="cuda", options=["-w"]).build_log() == ""


@pytest.mark.parametrize("line", ['#inc\\\nlude "k.h"', '#include "{}"', "#include NAME"])
def test_a_program_keeps_the_headers_that_it_first_read(nvrtc, tmp_path, line):
    header, programs = tmp_path / "k.h", []
    settings = {"language": "cuda", "include_dirs": [tmp_path], "defines": {"NAME": '"k.h"'}}
    for name in ("old", "fresh"):
        header.write_text(f"template <class T> __global__ void k(T {name}) {{}}")
        programs.append(hetero.Program(line.format(header), **settings))
        assert programs[-1].kernel("k<int>").parameters[0].name == name
    header.unlink()
    received = pickle.loads(pickle.dumps(programs[0]))
    assert received.kernel("k<float>").parameters[0].name == "old"


@pytest.mark.parametrize("is_file", [True, False])
def test_a_header_beside_the_source_or_in_the_working_folder(nvrtc, tmp_path, monkeypatch, is_file):
    folder = tmp_path / "my kernels é??!"
    folder.mkdir()
    monkeypatch.chdir(tmp_path if is_file else folder)
    text, programs = '#include "k.h"\n#warning here', []
    (folder / "main.cu").write_text(text)
    for name in ("old", "fresh"):
        (folder / "k.h").write_text(f"template <class T> __global__ void k(T {name}) {{}}")
        program = hetero.Program(text, language="cuda")
        programs.append(hetero.Program.from_file(folder / "main.cu") if is_file else program)
        with pytest.warns(hetero.BuildWarning, match=r"(main\.cu|<source>)\(2\)"):
            assert programs[-1].kernel("k<int>").parameters[0].name == name
    assert programs[0].kernel("k<float>").parameters[0].name == "old"


def test_numpy_values_in_defines_keep_their_type(nvrtc):
    defines = {"A": np.uint8(200), "B": np.int64(-(2**63)), "T": np.dtype("i1"), "U": np.uint64}
    facts = "sizeof(A) == 1 && A == 200 && B < 0 && sizeof(B) == 8 && T(-1) < 0 && sizeof(U) == 8"
    text = f'static_assert({facts}, ""); __global__ void k() {{}}'.replace("T(-1)", "(T)-1")
    assert hetero.Program(text, language="cuda", defines=defines).kernel_names == ["k"]


def test_deep_source_compiles_on_any_thread(nvrtc, run_python):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        from hetero.backend import Source
        from hetero_cuda import CudaBackend
        text = "__global__ void k(int *a) { *a = " + "~" * 99999 + "*a; }"
        source = Source(text, language="cuda")
        print(b"ELF" in ThreadPoolExecutor().submit(CudaBackend().compile, None, source).result())
    """
    assert run_python(script).stdout == "True\n"


@pytest.mark.parametrize(("target", "slow"), [("sm_90", b"cvta.param"), ("sm_120", b"st.local")])
def test_a_debug_build_leaves_later_kernels_alone(nvrtc, run_python, target, slow):
    if target == "sm_120" and nvrtc < (12, 8):
        pytest.skip("sm_120 needs NVRTC 12.8")
    script = f"""
        from hetero.backend import Source, translate_opencl_c
        from hetero_cuda import _describe, _nvrtc, _opencl_c
        _describe.describe(Source("__global__ void other(int) {{}}", language="cuda"), {target!r})
        saxpy = Source("kernel void k(global float *y, float a) {{ y[get_global_id(0)] += a; }}")
        translation = translate_opencl_c(saxpy, {{}}, _opencl_c.target())
        translated = Source(translation.text, options=_opencl_c.nvrtc_options(translation))
        print(_nvrtc.compile_source(translated, {target!r}).ptx.count({slow!r}))
    """
    assert run_python(script).stdout == "0\n"
