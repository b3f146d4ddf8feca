"""A compiler's warnings about the user's lines, and about no others."""

import numpy as np
import pytest

import hetero

pytestmark = pytest.mark.filterwarnings("error::hetero.BuildWarning")

CARELESS = "kernel void k(global int *out) {\n*out == 3; *out = 1; }"


def test_a_warning_is_given_once_also_from_the_cache(queue):
    for _cached in range(2):
        program, out = hetero.Program(CARELESS), queue.zeros(1, "i4")
        with pytest.warns(hetero.BuildWarning, match="<source>:2:6: warning: equality") as caught:
            for _ in range(2):
                queue.launch(program.build(queue.device).kernel("k"), out, size=1)
        (warning,) = caught
        assert warning.filename == __file__
        assert str(warning.message) == program.build_log(queue.device) == program.build_log()


def test_the_log_needs_no_device_and_names_the_header(tmp_path):
    (tmp_path / "k.h").write_text("\n#warning look here")
    log = hetero.Program('#include "k.h"', include_dirs=[tmp_path]).build_log()
    assert log.startswith(f"{tmp_path / 'k.h'}:2:2: warning: look here")


def test_w_silences_them(device):
    assert hetero.Program(CARELESS, options=["-w"]).build_log(device) == ""


def test_a_flood_is_cut_short():
    log = hetero.Program("kernel void k(int a) {\n" + "a == 1;\n" * 130 + "}").build_log()
    assert (log.count(": warning: "), log.splitlines()[-1]) == (100, "and 30 more warnings")


@pytest.mark.parametrize("standard", ["1.0", "1.1", "1.2", "2.0", "3.0"])
def test_what_hetero_adds_is_never_warned_of(standard):
    text = "typedef struct { T a; } S; kernel void k(global S *s) { s->a = N + as_int(M_PI_F); }"
    defines = {"T": np.int64, "N": np.int64(-(2**63))}
    assert (
        hetero.Program(text, defines=defines, options=[f"-cl-std=CL{standard}"]).build_log() == ""
    )


def test_heteros_own_kernels_are_clean(queue):
    values = queue.to_device(np.arange(4, dtype="f4"))
    assert hetero.reduce(queue, values) == 6
    sums = hetero.segmented_reduce(queue, values, queue.to_device(np.int32([0, 2, 4])))
    assert sums.numpy().tolist() == [1, 5]
