"""The text that drivers are given. No device is needed: the front end reads it back."""

import pytest

from hetero.backend import Rewrites, Source, describe_opencl_c, rewrite_opencl_c

CURES = Rewrites(share_locals=True, even_barriers=True)


def rewritten(text, wanted=CURES, **settings):
    return rewrite_opencl_c(Source(text, **settings), {}, wanted)


def kernels_in(text):
    return describe_opencl_c(Source(text), {}).kernels


@pytest.mark.parametrize(
    ("before", "condition", "holds"),
    [
        ("", '__has_include("here.h")', True),
        ("", "__has_include(<here.h>) /* over\n two lines */", True),
        ("", '!__has_include("absent.h")', True),
        ("", '__has_include("absent.h")', False),
        ("", '__has_\\\ninclude \\\n ("here.h")', True),
        ("", '0\n#elif __has_include("absent.h")\n#elif __has_include("here.h") // why', True),
        ('#define NAME "here.h"', "defined __has_include && __has_include(NAME)", True),
        ("#define HAS(x) __has_include(#x)\n#define FOUND HAS(here.h)", "FOUND", True),
        ("#define JOIN(a, b) a##b", 'JOIN(__has_, include)("here.h")', True),
    ],
)
def test_a_question_about_a_file_keeps_its_answer(tmp_path, before, condition, holds):
    (tmp_path / "here.h").touch()
    text = f"""{before}\n#if {condition}\nkernel void yes(void) {{}}\n#endif
        kernel __attribute__((reqd_work_group_size(__LINE__, 1, 1))) void last(void) {{}}"""
    found = kernels_in(rewritten(text, include_dirs=(str(tmp_path),)).text)
    assert ("yes" in found) == holds
    assert found["last"].required_group[0] == text.count("\n") + 1


def test_each_reading_of_a_header_has_its_own_answer(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/beside.h").touch()
    (tmp_path / "sub/ask.h").write_text(
        "#if __has_include(FILE)\nkernel void NAME(void) {}\n#endif"
    )
    asked = {"a": "beside.h", "b": "absent.h", "c": "beside.h"}
    text = "".join(
        f'#undef NAME\n#undef FILE\n#define NAME {name}\n#define FILE "{file}"\n'
        '#include "sub/ask.h"\n'
        for name, file in asked.items()
    )
    assert list(kernels_in(rewritten(text, include_dirs=(str(tmp_path),)).text)) == ["a", "c"]


def test_a_branch_that_is_taken_can_be_empty(tmp_path):
    (tmp_path / "here.h").touch()
    text = '#if __has_include("here.h")\n#else\nkernel void fallback(void) {}\n#endif'
    assert not kernels_in(rewritten(text, include_dirs=(str(tmp_path),)).text)


def test_other_conditions_are_left_to_the_driver():
    text = '#if __has_include("absent.h")\n#elif defined(VENDOR) && VENDOR > 2\n#endif'
    assert "#elif defined(VENDOR) && VENDOR > 2" in rewritten(text).text


def test_a_header_that_is_read_twice_can_be_refused_once(tmp_path):
    (tmp_path / "each.h").write_text("kernel void NAME(T x) {}")
    text = """#define NAME wide\n#define T double\n#include "each.h"\n#undef NAME\n#undef T
        #define NAME narrow\n#define T float\n#include "each.h"\n"""
    assert list(kernels_in(rewritten(text, include_dirs=(str(tmp_path),)).text)) == ["narrow"]


def test_a_pragma_goes_with_the_function_that_holds_it():
    text = "kernel void k(double x) {\n#pragma OPENCL FP_CONTRACT OFF\n}"
    assert "FP_CONTRACT" not in rewritten(text).text


@pytest.mark.parametrize(
    ("before", "value", "expected"),
    [
        ("#define LESS(a, b) a-b", "LESS(5,-1)", 6),
        ("#define QUOTE(x) #x", "sizeof QUOTE(a+b)", 4),
        ("", r'sizeof "\"\\é" + ' + r"'\"'", 5 + 34),
        ("enum { N = 2 };\n#define N (N + 1)", "N", 3),
        ("", "1 +\n#ifdef WRITE\n2\n#else\n3\n#endif\n", 3),
        ("enum { FIRST = __COUNTER__ };", "__COUNTER__ + FIRST", 1),
        ("", "CLK_GLOBAL_MEM_FENCE + __LINE__", 2 + 5),
    ],
)
def test_a_macro_that_has_to_be_written_out_keeps_its_meaning(before, value, expected):
    text = f"""{before}
        #define SIZED(n) kernel __attribute__((reqd_work_group_size(n, 1, 1))) void
        #define WRITE(n) SIZED(n) k(void) {{ local int x; }}
        /* three */
        WRITE({value})
        SIZED(__LINE__) last(void) {{}}"""
    result = rewritten(text)
    assert "&x" in result.text
    groups = [found.required_group[0] for found in kernels_in(result.text).values()]
    assert groups == [expected, text.count("\n") + 1]


def test_code_that_the_front_end_cannot_read_is_not_rearranged():
    result = rewritten("""
        kernel void inner(global int *out) {
            local int x;
            for (int i = 0; i < get_local_id(0); i++) { if (!i) barrier(0); vendor_t y = x; }
        }
        kernel void outer(global int *out) { inner(out); }""")
    assert "goto" not in result.text
    assert result.kernels["outer"].local_bytes == 0


def test_a_macro_that_cannot_be_written_out_refuses_only_its_kernel():
    text = """#define OPEN local int x; *out = (
        kernel void odd(global int *out) { OPEN 1); }
        kernel void plain(global int *out) { local int x; }"""
    kernels = rewritten(text).kernels
    assert kernels["odd"].refusal.startswith("<source>:2: what the macro OPEN writes")
    assert kernels["plain"].refusal is None


@pytest.mark.parametrize(
    "body",
    [
        "for (int i = me; i < n; i += 64) barrier(0);",
        "for (int i = 0; i < n; i++) if (i % 2) barrier(0);",
        "for (int i = me; i < n; i += 64) for (int s = 32; s; s /= 2) barrier(0);",
        "for (int i = me; i < n; i += 64) { barrier(0); if (i) continue; if (n) barrier(0); }",
        "for (int i = me; i < n; i += 64) stepwise(n);",
        "int i; for (i = me; i < n; i += 64) *out = i; for (i = 0; i < n; i++) if (i) barrier(0);",
        "if (me > n) return; for (int i = 0; i < *out; i++) if (i) barrier(0);",
        "for (int i = 0; i < n; i++) { if (i) barrier(0); if (me) continue; *out = i; }",
        "for (int i = 0; i < n; i++) { if (i) barrier(0); for (;;) if (out[me]++) break; }",
    ],
)
def test_a_loop_that_all_leave_together_keeps_its_barriers(body):
    text = f"""void stepwise(int n) {{ if (n > 64) barrier(0); if (n > 32) barrier(0); }}
        kernel void k(global int *out, int n) {{ int me = get_local_id(0); {body} }}"""
    result = rewritten(text)
    assert "__hetero_state" not in result.text
    assert result.kernels["k"].refusal is None


def test_offsets_follow_a_kernels_own_parameters_and_keep_its_lines():
    text = """kernel void inner(constant int *c,
            local int *l, int n, global float *const g) { local int x; }
        kernel void none(int n) {}
        kernel __attribute__((reqd_work_group_size(__LINE__, 1, 1)))
        void outer(global float *g, local int *l) { inner(0, l, 1, g); }"""
    found = kernels_in(rewritten(text, Rewrites(offset_pointers=True, share_locals=True)).text)
    added = {name: [str(each.type) for each in found[name].parameters] for name in found}
    assert added["inner"][4:] == ["unsigned long", "unsigned long", "__local char *"]
    assert added["outer"][2:] == ["unsigned long", "__local char *"]
    assert added["none"] == ["int"]
    assert found["outer"].required_group[0] == 4


def test_a_kernel_that_cannot_be_given_offsets_is_refused_with_its_callers():
    text = """#define OPEN { *out = (
        kernel void odd(global int *out) OPEN 1); }
        kernel void caller(global int *out) { odd(out); }
        kernel void plain(global int *out) {}"""
    kernels = rewritten(text, Rewrites(offset_pointers=True)).kernels
    assert "what the macro OPEN writes" in kernels["odd"].refusal
    assert kernels["caller"].refusal == kernels["odd"].refusal
    assert kernels["plain"].refusal is None


def test_kernels_of_one_name_in_two_programs_get_different_symbols():
    texts = [f"kernel void k(global int *out) {{ *out = {value}; }}" for value in (1, 2, 1)]
    plain = Rewrites(plain_symbols=True)
    first, second, again = (rewritten(text, plain).kernels["k"].symbol for text in texts)
    assert first == again != second
