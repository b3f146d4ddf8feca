"""Building programs, and what they say of themselves."""

import pickle

import numpy as np
import pytest

import hetero

from .support import PROGRAM, assert_equal, ints, needs

STRUCTS = hetero.Program("""
    typedef struct { char tag; float4 position; short ids[3]; } Particle;
    struct Cell { uchar flag; Particle particle; long count; };

    __kernel void advance(__global struct Cell *cells) {
        size_t i = get_global_id(0);
        cells[i].count += cells[i].flag + cells[i].particle.ids[2] + sizeof(struct Cell);
        cells[i].particle.position.w = cells[i].particle.tag;
    }

    #ifdef cl_khr_fp64
    #pragma OPENCL EXTENSION cl_khr_fp64 : enable
    typedef double real;
    #else
    typedef float real;
    #endif
    __kernel void triple(__global real *out, real value) { *out = 3 * value; }
""")

CONFIGURED = """
    #include "near.h"
    #include <far.h>
    __kernel void store(__global T *out) { *out = NEAR + FAR + GIVEN + OPTION; }
"""


def test_a_program_lists_its_kernels_and_their_parameters(device):
    assert list(PROGRAM.kernel_names) == ["add", "late_add", "occupy", "iterate"]
    PROGRAM.build(device)
    add = PROGRAM.kernel("add")
    assert add.name == "add"
    assert [parameter.name for parameter in add.parameters] == ["dst", "src", "amount"]
    assert 0 < add.max_group_size(device) <= device.max_group_size
    with pytest.raises(hetero.HeteroError, match="late_add"):
        PROGRAM.kernel("late_ad")


def test_a_struct_dtype_has_the_devices_layout(queue):
    dtype = STRUCTS.dtype("Cell")
    assert (dtype.itemsize, STRUCTS.dtype("Particle").itemsize) == (80, 48)
    cells = np.zeros(3, dtype)
    cells["flag"], cells["count"] = 1, [100, 200, 300]
    cells["particle"]["tag"], cells["particle"]["ids"] = -5, [7, 8, 9]
    array = queue.to_device(cells)
    queue.launch(STRUCTS.kernel("advance"), array, size=3)
    result = array.numpy()
    assert list(result["count"]) == [190, 290, 390]
    assert list(result["particle"]["position"][:, 3]) == [-5, -5, -5]


def test_a_launch_follows_the_signature_on_its_own_device(queue):
    dtype = np.dtype("f8" if "fp64" in queue.device.aspects else "f4")
    out = queue.zeros(1, dtype)
    queue.launch(STRUCTS.kernel("triple"), out, 0.1, size=1)
    assert_equal(out, dtype.type(0.1) * dtype.type(3))


def test_doubles_keep_their_precision(queue):
    needs(queue.device, "fp64")
    out = queue.zeros(1, "f8")
    queue.launch(STRUCTS.kernel("triple"), out, 1 + 2**-50, size=1)
    assert_equal(out, 3 + 3 * 2**-50)


def test_defines_options_and_includes_reach_the_compiler(root, tmp_path):
    folder, far = tmp_path / "my kernels", tmp_path / "far"
    folder.mkdir()
    far.mkdir()
    (folder / "store.cl").write_text(CONFIGURED)
    (far / "far.h").write_text("#define FAR 20\n")
    queue = hetero.Queue(root)
    for near, folders in ((1, {"include_dirs": [far]}), (2, {})):
        (folder / "near.h").write_text(f"#define NEAR {near}\n")
        options = ["-DOPTION=4000", "-DT=short", *([] if folders else [f"-I{far}"])]
        program = hetero.Program.from_file(
            folder / "store.cl", defines={"GIVEN": 300}, options=options, **folders
        )
        out = queue.zeros(1, "i2")
        queue.launch(program.kernel("store"), out, size=1)
        assert_equal(out, 4320 + near)


def test_a_build_error_names_the_users_file_and_line(root, tmp_path):
    path = tmp_path / "broken.cl"
    path.write_text("__kernel void k(__global int *out) {\n\n    *out = missing;\n}\n")
    with pytest.raises(hetero.BuildError) as caught:
        hetero.Program.from_file(path).build(root)
    lines = [line for line in caught.value.log.splitlines() if "broken.cl" in line]
    assert any(":3" in line or "(3)" in line for line in lines), caught.value.log
    assert "missing" in caught.value.log


def test_an_unknown_language_is_refused(root):
    with pytest.raises(hetero.HeteroError, match="cobol"):
        hetero.Program("STOP RUN.", language="cobol").build(root)


def test_a_program_pickles(root):
    queue = hetero.Queue(root)
    array = ints(queue, 64)
    queue.launch(pickle.loads(pickle.dumps(PROGRAM)).kernel("add"), array, array, 2, size=64)
    assert_equal(array, np.arange(2, 66))
