"""The standard options and pragmas."""

import numpy as np
import pytest

import hetero

from .support import is_translated, needs_types, program

REPORT = """
    kernel void report(global int *out, float x) {
        out[0] = __OPENCL_C_VERSION__;
        out[1] = sizeof(1.0);
    #ifdef __FAST_RELAXED_MATH__
        out[2] = 1;
    #endif
        out[3] = round(sqrt(x) / 2);
    }"""


def reported(queue, *options):
    out = queue.zeros(4, "i4")
    queue.launch(program(REPORT, *options).kernel("report"), out, 64.0, size=1)
    return out.numpy().tolist()


def test_options_that_change_the_language(queue):
    needs_types(queue.device, "double")
    assert reported(queue) == [120, 8, 0, 4]
    # PoCL 7's own headers do not compile as OpenCL C 1.1.
    version = 1 if is_translated(queue.device) else 2
    options = f"-cl-std=CL1.{version}", "-cl-single-precision-constant", "-cl-fast-relaxed-math"
    assert reported(queue, *options) == [100 + 10 * version, 4, 1, 4]


def test_options_that_only_permit(queue):
    options = (
        *("-cl-denorms-are-zero", "-cl-opt-disable", "-cl-mad-enable", "-cl-no-signed-zeros"),
        *("-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-kernel-arg-info", "-w"),
    )
    assert reported(queue, *options)[3] == 4


def test_barriers_work_without_the_optimiser(queue):
    source = """
        kernel void k(global int *out) {
            local int tile[8];
            int me = get_local_id(0);
            tile[me] = me;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[me] = tile[7 - me];
        }"""
    out = queue.zeros(8, "i4")
    queue.launch(program(source, "-cl-opt-disable").kernel("k"), out, size=8, group=8)
    assert out.numpy().tolist() == [*range(8)][::-1]


def test_an_unknown_option_is_named(device):
    with pytest.raises(hetero.BuildError, match="-cl-no-such-thing"):
        hetero.Program(REPORT, options=["-cl-no-such-thing"]).build(device)


def test_warnings_as_errors(device, excuse):
    source = "kernel void k(global int *out) {\n*out == 1; }"
    with pytest.warns(hetero.BuildWarning):
        hetero.Program(source).build(device)
    try:
        hetero.Program(source, options=["-Werror"]).build(device)
    except hetero.BuildError as error:
        assert "<source>:2:" in error.log
    else:
        excuse({"built": "in spite of a warning"})


def residue(queue, body, pragma=""):
    """x * x is 1 + 2^-11 + 2^-24, and rounding it to a float loses the last term."""
    source = f"{pragma}\nkernel void k(global float *out, float x, float y) {{ {body} }}"
    out = queue.zeros(1, "f4")
    queue.launch(hetero.Program(source).kernel("k"), out, 1 + 2**-12, 1 + 2**-11, size=1)
    return out.numpy()[0]


def test_contraction_can_be_turned_off(queue):
    assert residue(queue, "*out = x * x - y;", "#pragma OPENCL FP_CONTRACT OFF") == 0
    assert residue(queue, "*out = fma(x, x, -y);") == np.float32(2**-24)


def test_statements_are_not_contracted(queue):
    if not is_translated(queue.device):
        pytest.skip("drivers do fuse across statements")
    assert residue(queue, "float square = x * x; *out = square - y;") == 0


def test_contraction_keeps_the_signs(queue):
    body = "float r = 1; r -= x * 2; r += 3 * y; *out = round((x * 8 - r) + (16 - y * 32) * 100);"
    assert residue(queue, body) == round(8.002 - 2.001 + (16 - 32.015625) * 100)
