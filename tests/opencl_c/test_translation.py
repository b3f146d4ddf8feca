"""What the translation promises beyond the specification."""

import pytest

import hetero

from .support import is_translated


@pytest.fixture
def results(queue):
    if not is_translated(queue.device):
        pytest.skip("the driver compiles OpenCL C itself")

    def run(before, body, count):
        source = f"{before}\nkernel void k(global int *out, int n) {{ {body} }}"
        out = queue.zeros(count, "i4")
        queue.launch(hetero.Program(source).kernel("k"), out, 3, size=1)
        return out.numpy().tolist()

    return run


def test_calls_go_from_left_to_right_in_initialisers(results):
    before = """
        int next(int *state) { return ++*state; }
        int2 pair(int a, int b) { return (int2)(a, b); }"""
    body = """
        int s = 0;
        int2 literal = (int2)(next(&s), next(&s)), braced = {next(&s), next(&s)};
        int2 nested[2] = {{next(&s), next(&s)}, pair(next(&s), next(&s))};
        int2 chosen = (int2)(-1, 0) ? (int2)next(&s) : (int2)next(&s);
        vstore8((int8)(literal, braced, nested[0], nested[1]), 0, out);
        vstore2(chosen, 4, out);"""
    assert results(before, body, 10) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]


def test_a_built_in_can_be_overloaded_for_another_type(results):
    before = "__attribute__((overloadable)) float length(float8 v) { return v.s0 + v.s7; }"
    assert results(before, "float8 v = n; *out = length(v);", 1) == [6]


@pytest.mark.filterwarnings("ignore::hetero.BuildWarning")
def test_steps_go_from_left_to_right(results):
    body = """
        int values[] = {5, 6, 7, 8}, *p = values;
        vstore4((int4)(*p++, *p++, *p++, *p++), 0, out);"""
    assert results("", body, 4) == [5, 6, 7, 8]


def test_long_chains(results):
    calls = "int f0(int x) { return x; }" + "".join(
        f"int f{depth + 1}(int x) {{ return f{depth}(x) + 1; }}" for depth in range(200)
    )
    choices = "".join(f"n == {300 - step} ? {step} : " for step in range(300)) + "0"
    polynomial = "(" * 120 + "1" + " * (uint)n + 2)" * 120
    body = f"out[0] = f200(n); out[1] = {choices}; out[2] = {polynomial} % 1000;"
    assert results(calls, body, 3) == [203, 297, (2 * 3**120 - 1) % 2**32 % 1000]


def test_integer_vector_arithmetic_in_constant_data(results):
    before = """
        constant int4 steps = (int4)(1, -2, 3, 4) * 2 - 1;
        constant uchar2 bytes = ((uchar2)(200, 3) + (uchar2)100) ^ (uchar2)1;"""
    body = "vstore4(steps, 0, out); vstore2(convert_int2(bytes), 2, out);"
    assert results(before, body, 6) == [1, -5, 5, 7, 45, 102]


@pytest.mark.parametrize(
    "pragma",
    [
        "#pragma OPENCL FP_CONTRACT /* exact */ \\\n OFF",
        "#define SAY(x) _Pragma(#x)\n#define FUSE(mode) SAY(OPENCL FP_CONTRACT mode)\nFUSE(OFF)",
    ],
)
def test_fusing_is_off_however_the_pragma_is_written(results, pragma):
    # Rounding the square to a float loses its last term, 9 / 2**26, all but 8 / 2**26.
    body = "float x = 1 + n * 0x1p-13f; *out = (x * x - 1) * 0x1p26f;"
    assert results(pragma, body, 1) == [6 * 2**13 + 8]
