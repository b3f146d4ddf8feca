"""Headers, defines and warnings of CUDA C++, where they differ from OpenCL C's. Needs no GPU."""

import pickle

import numpy as np
import pytest

import hetero

pytest.importorskip("cuda.bindings.nvrtc", reason="needs the `cuda` extra")


def cuda(text, **settings):
    return hetero.Program(text, language="cuda", **settings)


def test_the_working_folder_comes_first_only_for_names_in_quotes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "given").mkdir()
    for path, name in (("k.h", "near"), ("given/k.h", "given"), ("other.h", "other")):
        (tmp_path / path).write_text(f"__global__ void {name}() {{}}")
    for text, expected in (
        ('#include "k.h"', {"near"}),
        ("#include <k.h>", {"given"}),
        ('#include <k.h>\n#include "other.h"', {"given", "other"}),
        ("#define S(x) #x\n#include S(other.h)", {"other"}),
    ):
        assert set(cuda(text, include_dirs=["given"]).kernel_names) == expected


def test_a_header_named_by_its_absolute_path_keeps_its_neighbours(tmp_path):
    (tmp_path / "outer.h").write_text('#include "inner.h"')
    (tmp_path / "inner.h").write_text("template <class T> __global__ void k(T old) {}")
    program = cuda(f'#include "{tmp_path / "outer.h"}"')
    assert program.kernel_names == []
    (tmp_path / "inner.h").write_text("template <class T> __global__ void k(T fresh) {}")
    assert program.kernel("k<int>").parameters[0].name == "old"


def test_an_unused_program_can_find_a_header_where_it_is_sent(tmp_path):
    (tmp_path / "sent.h").write_text("__global__ void sent() {}")
    stored = pickle.dumps(cuda('#include "sent.h"\n#include <own.h>', include_dirs=[tmp_path]))
    (tmp_path / "sent.h").unlink()
    (tmp_path / "own.h").write_text("__global__ void own() {}")
    assert set(pickle.loads(stored).kernel_names) == {"sent", "own"}


def test_numpy_integers_and_their_types_work_wherever_cpp_takes_one():
    defines, lines = {}, ["template <class A> __device__ constexpr bool same(A, A) { return 1; }"]
    for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"):
        kind, value, limits = f"T_{code}", f"N_{code}", np.iinfo(code)
        defines |= {kind: np.dtype(code), value: np.dtype(code).type(limits.max)}
        facts = f"same({kind}(0), {value}) && sizeof({value}) == {code[1]}"
        lines += [f'static_assert({facts} && ({kind}(-1) > 0) == {int(code[0] == "u")}, "");']
        lines += [f"#if {value} != {limits.max}U", "#error", "#endif"]
    lines += [f'static_assert(__LINE__ == {len(lines) + 1}, "");', "__global__ void k(T_u1 *a) {}"]
    (parameter,) = cuda("\n".join(lines), defines=defines).kernel("k").parameters
    assert parameter.type.spelling.startswith("unsigned char")


def test_the_log_has_the_warnings_of_template_instances():
    program = cuda("template <class T> __global__ void k(T *a) { *a = *a << 40; }")
    with pytest.warns(hetero.BuildWarning, match="shift count") as caught:
        program.kernel("k<int>")
    assert program.build_log() == str(caught[0].message)


def test_messages_name_the_defines_and_the_source():
    with pytest.warns(hetero.BuildWarning, match="line 1 of <defines>"):
        cuda("#define N 3", defines={"N": 2}).build_log()
    with pytest.raises(hetero.BuildError) as caught:
        cuda("wrong").build_log()
    assert "hetero" not in caught.value.log
