"""Complex numbers, by value and by pointer."""

import numpy as np
import pytest

import hetero

SOURCE = """
    typedef union { struct { REAL x, y; }; struct { REAL real, imag; }; } overlaid;
    typedef struct { REAL re, im; } plain;
    typedef struct { REAL weight, height; } person;
    typedef struct { PAIR at; } position;
    typedef struct { int tag; overlaid z; } holder;

    #define HALVES(T, name) \\
        kernel void name(global REAL *out, global const T *array, T value) { \\
            out[0] = ((global const REAL *)&array[1])[0]; \\
            out[1] = ((global const REAL *)&array[1])[1]; \\
            out[2] = ((REAL *)&value)[0]; \\
            out[3] = ((REAL *)&value)[1]; \\
        }
    HALVES(PAIR, of_vector) HALVES(overlaid, of_union) HALVES(plain, of_struct)
    HALVES(person, of_person) HALVES(position, of_position)
    kernel void nested(global REAL *out, holder value) { out[0] = value.z.imag; }
"""
PROGRAMS = {
    "c8": hetero.Program(SOURCE, defines={"REAL": "float", "PAIR": "float2"}),
    "c16": hetero.Program(SOURCE, defines={"REAL": "double", "PAIR": "double2"}),
}


def halves(queue, name, dtype, value, given=None):
    out = queue.zeros(4, np.empty(0, dtype).real.dtype)
    array = queue.to_device([0, 1 + 2j], given or dtype)
    queue.launch(PROGRAMS[dtype].kernel(name), out, array, value, size=1)
    return out.numpy().tolist()


@pytest.mark.parametrize("name", ["of_vector", "of_union", "of_struct"])
@pytest.mark.parametrize("dtype", PROGRAMS)
def test_they_fit_a_pair_of_reals(queue, name, dtype):
    for value in (3 + 4j, np.complex64(3 + 4j), np.array(3 + 4j)):
        assert halves(queue, name, dtype, value) == [1, 2, 3, 4]


def test_a_real_number_fits_a_complex_struct_and_so_does_a_field(queue):
    assert halves(queue, "of_union", "c8", 5) == [1, 2, 5, 0]
    out = queue.zeros(1, "f4")
    queue.launch(PROGRAMS["c8"].kernel("nested"), out, {"tag": 1, "z": 6j}, size=1)
    assert out.item() == 6


@pytest.mark.parametrize(
    ("name", "value", "given", "message"),
    [
        ("of_union", 1j, "c16", "dtype is complex128, not complex64"),
        ("of_vector", 1j, "c16", "dtype is complex128"),
        ("of_union", 1e300j, None, "overflows a float"),
        ("of_union", (1, 2), None, "takes a complex or real number"),
        ("of_vector", 2.0, None, "sequence of 2"),
        ("of_position", 2.0, None, "dtype is complex64"),
        ("of_person", 1j, None, "dtype is complex64"),
    ],
)
def test_what_does_not_fit_is_refused(queue, name, value, given, message):
    with pytest.raises(hetero.ArgumentError, match=message):
        halves(queue, name, "c8", value, given)
