"""Signatures and includes. No device is needed."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from hetero import BuildError
from hetero._contract.source import MAX_SOURCE_BYTES, Source
from hetero._opencl_c import describe, flatten

FP64 = {"cl_khr_fp64": "1"}


def signature(body, before="", parameters="global int *out", macros=FP64):
    text = f"{before}\nkernel void k({parameters}) {{ {body} }}"
    return describe(Source(text), macros).kernels["k"]


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "barrier(0);"),
        ("", "*out = get_local_size(0);"),
        ("", "*out = get_num_groups(0);"),
        ("", "local int shared[2];"),
        ("int a(void) { return get_group_id(0); } int b(void) { return a(); }", "*out = b();"),
        ("#define ID get_local_id(0)", "*out = ID;"),
        ("__attribute__((reqd_work_group_size(2, 1, 1)))", ""),
        ("int elsewhere(void);", "*out = elsewhere();"),
        ("", "*out = only_the_driver_knows();"),
        ("", 'asm("nop");'),
        ("", 'asm volatile("mov.f32 %0, 0f0;"\n: "=f"(*out)\n: "l"(out));'),
    ],
)
def test_a_kernel_that_might_see_its_group(before, body):
    assert signature(body, before).uses_group


def test_a_kernel_that_cannot_see_its_group():
    unused = "int unused(void) { return get_local_id(0); }"
    found = signature("atomic_add(out, get_global_size(0) < INFINITY); /* barrier(0); */", unused)
    assert not found.uses_group
    assert found.builtins == {"atomic_add", "get_global_size", "__builtin_inff"}


def test_local_bytes_count_variables_only():
    body = "local float3 a[2][5]; local char b; local int *pointer = c;"
    assert signature(body, parameters="local int c[8]").local_bytes == 161


def test_attributes_behind_macros_and_prototypes():
    text = """
        #define SIDE 4
        #define TILED __kernel __attribute__((reqd_work_group_size(SIDE * 2, SIDE, 1)))
        TILED void tiled(void);
        void helper(void) {}
        __kernel void tiled(void) {}"""
    kernels = describe(Source(text), {}).kernels
    assert {name: found.required_group for name, found in kernels.items()} == {"tiled": (8, 4, 1)}


def test_parameters():
    parameters = "constant float4 a[], const global T *restrict b, local void *c, enum e d"
    a, b, c, d = (
        parameter.type
        for parameter in signature(
            "", "typedef ushort T; enum e { X = -1 };", parameters
        ).parameters
    )
    assert (a.space, a.read_only, a.pointee.length, a.pointee.size) == ("constant", True, 4, 16)
    assert (b.space, b.read_only, b.pointee.dtype) == ("global", True, "uint16")
    assert (c.space, c.pointee, d.dtype) == ("local", None, "int32")


def test_structs_by_tag_and_typedef():
    text = "typedef struct node { char c; float3 v; global struct node *next; short s[3]; } item;"
    structs = describe(Source(text), {}).structs
    assert [field.offset for field in structs["item"].fields] == [0, 16, 32, 40]
    assert (structs["node"].size, structs["node"].alignment) == (48, 16)


def test_a_device_without_fp64():
    choice = "#ifdef cl_khr_fp64\n#define REAL double\n#else\n#define REAL float\n#endif"
    assert signature("", choice, "REAL x").parameters[0].type.dtype == "float64"
    single = signature("x = sqrt(x * 0.5);", choice, "REAL x", {})
    assert (single.parameters[0].type.dtype, single.refusal) == ("float32", None)
    assert "<source>:2: double" in signature("*out = (double)*out / 3;", macros={}).refusal


@pytest.mark.parametrize(
    "text",
    [
        "\nkernel void k(global MISSING *out) {}",
        "\nstruct s { missing field; }; kernel void k(void) {}",
        "#define K(T) kernel void k(global T *out) { }\nK(missing)",
        "kernel void a(void) { if (1) { }\nkernel void k(void) {}",
        "\n#error no",
    ],
)
def test_an_error_in_a_declaration_fails(text):
    with pytest.raises(BuildError, match=r"mine\.cl:2:"):
        describe(Source(text, "mine.cl"), FP64)


@pytest.mark.parametrize("value", ["1 \\", "1 /* open"])
def test_a_define_cannot_swallow_the_next_line(value):
    with pytest.raises(BuildError, match="the define N"):
        describe(Source("", defines=(("N", value),)), {})


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / ("my é files" if os.name == "nt" else 'my "é" files??!')
    path.mkdir()
    return path


def including(folder, text):
    return Source(text, "main.cl", defines=(("T", "unsigned char"),), include_dirs=(str(folder),))


def test_flattening_keeps_meaning_and_lines(folder):
    (folder / "sub").mkdir()
    (folder / "sub/a.h").write_bytes(b'\xef\xbb\xbf#pragma once\r\n#include "b.h" // \xc3\xa9\r\n')
    (folder / "sub/b.h").write_text('#include "a.h"\nHERE void b(T x) {}')
    (folder / "each.h").write_text("kernel void NAME(void) {}")
    text = """#define HERE kernel __attribute__((reqd_work_group_size(__LINE__,sizeof __FILE__,1)))
        #include <sub/a.h>
        #define HEADER "each.h"
        #define NAME one
        #include HEADER
        #undef NAME
        #define NAME two
        #include "each.h"
        /* #include "absent.h" */
        #include "sub/a.h"
        HERE void last(void) {}"""
    original = describe(including(folder, text), FP64)
    assert list(original.kernels) == ["b", "one", "two", "last"]
    assert original.kernels["b"].required_group == (2, len(f"{folder}/sub/b.h".encode()) + 1, 1)
    assert original.kernels["last"].required_group == (11, len("main.cl") + 1, 1)
    assert describe(Source(flatten(including(folder, text), FP64)), FP64) == original


def test_flattening_leaves_out_what_is_refused():
    text = """
        #define BOTH(T) kernel void first_##T(T x) {} kernel void second_##T(T x) {}
        constant double scale = 2, shift = 3;
        double widened(float x);
        __attribute__((reqd_work_group_size(2, 1, 1))) kernel void wide(global float *out) {
            /* a comment
            # that is no directive */
            #define KEPT 7 /* over
                two lines */
            #pragma unroll
            for (int i = 0; i < 2; i++) *out = widened(*out);
        }
        kernel void plain(void) {}
        double widened(float x) { return x * scale; }
        BOTH(double)
        kernel __attribute__((reqd_work_group_size(KEPT, __LINE__, 1))) void last(void) {}"""
    flat = flatten(Source(text), {})
    assert "double" not in flat
    kernels = describe(Source(flat), {}).kernels
    groups = {name: found.required_group for name, found in kernels.items()}
    assert groups == {"plain": None, "last": (7, 16, 1)}


def test_flattening_keeps_the_sound_part_of_a_macro():
    text = "#define BOTH kernel void a(double x) {} kernel void b(float x) {}\nBOTH"
    assert list(describe(Source(flatten(Source(text), {})), {}).kernels) == ["b"]


def test_a_changed_header_is_read_again(folder):
    for text in ('#include "k.h"', '#define H "k.h"\n#include H'):
        for name in ("old", "new"):
            (folder / "k.h").write_text(f"kernel void {name}(void) {{}}")
            assert list(describe(including(folder, text), {}).kernels) == [name]


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("// é".encode("latin-1"), "not UTF-8"),
        ("int x;".encode("utf-16-le"), "UTF-16"),
        (b'#include "bad.h"\n#include "bad.h"\n', "form a cycle"),
        (b" " * (MAX_SOURCE_BYTES + 1), "past the limit"),
    ],
    ids=["latin-1", "utf-16", "cycle", "large"],
)
def test_a_bad_header_is_named(folder, contents, cause):
    (folder / "bad.h").write_bytes(contents)
    with pytest.raises(BuildError, match=rf"bad\.h.*{cause}"):
        describe(including(folder, '#include "bad.h"'), {})
    assert not describe(including(folder, '#if 0\n#include "bad.h"\n#endif'), {}).kernels


def test_a_signal_cannot_drop_part_of_a_program(run_python):
    finished = run_python(
        """
        import signal
        from hetero._opencl_c import describe
        from hetero._contract.source import Source

        def interrupt(*_):
            raise KeyboardInterrupt

        describe(Source(""), {})
        signal.signal(signal.SIGALRM, interrupt)
        interrupted = 0
        for delay in range(1, 9):
            kernels = (f"kernel void k{n}(int a) {{ a = {delay}; }}" for n in range(500))
            source = Source("".join(kernels))
            try:
                signal.setitimer(signal.ITIMER_REAL, delay * 0.004)
                describe(source, {})
                signal.pause()
            except KeyboardInterrupt:
                interrupted += 1
            assert len(describe(source, {}).kernels) == 500
        print(interrupted)""",
        timeout=60,
    )
    assert (finished.stdout, finished.stderr) == ("8\n", "")


def test_threads():
    def names(number):
        return list(describe(Source(f"kernel void k{number % 12}(void) {{}}"), {}).kernels)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(names, range(48))) == [[f"k{number % 12}"] for number in range(48)]
