"""OpenCL C written elsewhere, with no thought of hetero: the headers that PyOpenCL installs."""

import mpmath as mp
import numpy as np
import pytest

import hetero

from .support import needs_types

SPECIAL_FUNCTIONS = """
    #define PYOPENCL_DEFINE_CDOUBLE
    #include <pyopencl-complex.h>
    #include <pyopencl-bessel-j.cl>
    #include <pyopencl-bessel-y.cl>
    #include <pyopencl-hankel-complex.cl>

    kernel void run(global double *out, double x) {
        cdouble_t z = cdouble_new(x, 0.5), h0, h1;
        hankel_01_complex(z, &h0, &h1, 1);
        double4 all = {bessel_jv(2.5, x), bessel_yn(3, x), cdouble_tanh(z).imag, h1.real};
        vstore4(all, 0, out);
    }"""
GENERATORS = """
    #include <pyopencl-random123/philox.cl>
    #include <pyopencl-random123/threefry.cl>

    kernel void run(global uint *out) {
        philox4x32_ctr_t a = philox4x32((philox4x32_ctr_t){{0}}, (philox4x32_key_t){{0}});
        threefry4x32_ctr_t b = threefry4x32((threefry4x32_ctr_t){{0}}, (threefry4x32_key_t){{0}});
        out[0] = a.v[0];
        out[1] = b.v[0];
    }"""


def test_special_functions(queue):
    needs_types(queue.device, "double")
    kernel = hetero.Program(SPECIAL_FUNCTIONS).kernel("run")
    for x in (0.75, 6.0, 40.0):
        out, z = queue.zeros(4, "f8"), mp.mpc(x, 0.5)
        queue.launch(kernel, out, x, size=1, group=1)
        expected = [mp.besselj(2.5, x), mp.bessely(3, x), mp.tanh(z).imag, mp.hankel1(1, z).real]
        assert out.numpy().tolist() == pytest.approx([float(value) for value in expected], 1e-9)


def test_random_number_generators(queue):
    out = queue.zeros(2, "u4")
    queue.launch(hetero.Program(GENERATORS).kernel("run"), out, size=1)
    # Random123's published answers for a counter and key of zeros.
    assert np.array_equal(out.numpy(), [0x6627E8D5, 0x9C6CA96A])


def test_a_programs_own_header_of_that_name_comes_first(tmp_path):
    (tmp_path / "pyopencl-complex.h").write_text("kernel void mine(void) {}")
    program = hetero.Program("#include <pyopencl-complex.h>", include_dirs=[tmp_path])
    assert program.kernel_names == ["mine"]


def test_they_are_found_without_importing_pyopencl_and_give_no_warning(run_python):
    script = f"""
        import sys, hetero
        program = hetero.Program({SPECIAL_FUNCTIONS + GENERATORS.replace("run", "draw")!r})
        print(program.kernel_names, repr(program.build_log()), "pyopencl" in sys.modules)"""
    assert run_python(script).stdout == "['run', 'draw'] '' False\n"
