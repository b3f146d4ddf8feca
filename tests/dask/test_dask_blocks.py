"""`map_blocks`, on Dask's threaded scheduler."""

import numpy as np
import pytest

import hetero
from hetero.conformance._tests.test_dlpack import Tensor

da = pytest.importorskip("dask.array")

from hetero.dask import map_blocks  # noqa: E402

PROGRAM = hetero.Program("""
    __kernel void saxpy(__global float *y, __global const float *x, float a) {
        y[get_global_id(0)] += a * x[get_global_id(0)];
    }
    __kernel void rows(__global int *dots, __global int *firsts, __global const int *matrix,
                       __global const int *weights, int width) {
        size_t row = get_global_id(0);
        firsts[row] = matrix[row * width];
        for (int i = 0; i < width; i++) dots[row] += matrix[row * width + i] * weights[i];
    }
    __kernel void number(__global long *image, long top, long left) {
        size_t x = get_global_id(0), y = get_global_id(1);
        image[y * get_global_size(0) + x] = (top + y) * 100 + left + x;
    }
    __kernel void unmarked(__global float *y, __global float *x) {
        y[get_global_id(0)] = x[get_global_id(0)];
    }
""")
SAXPY = PROGRAM.kernel("saxpy")


@pytest.mark.parametrize(
    ("shape", "chunks", "other_chunks"),
    [((10,), 3, 4), ((5, 7), (2, 3), (5, 2)), ((4,), ((2, 0, 2),), 4), ((0,), 1, 1), ((), (), ())],
)
def test_the_result_is_new_and_inputs_may_be_cut_differently(shape, chunks, other_chunks):
    x, y = np.arange(np.prod(shape), dtype="f4").reshape(shape), np.ones(shape, "f4")
    result = map_blocks(SAXPY, da.from_array(y, chunks), da.from_array(x, other_chunks), 2.0)
    for _ in range(2):
        np.testing.assert_array_equal(result.compute(), y + x + x, strict=True)
    assert (y == 1).all()


def test_several_results_whole_rows_and_a_whole_argument():
    matrix, weights = np.arange(28, dtype="i4").reshape(7, 4), np.arange(4, dtype="i4")
    out = da.zeros(7, dtype="i4", chunks=3)
    arguments = (out, out, da.from_array(matrix, 2), weights, 4)
    dots, firsts = map_blocks(PROGRAM.kernel("rows"), *arguments)
    expected = matrix @ weights
    weights[:] = 0  # too late to matter
    np.testing.assert_array_equal(da.compute(dots, firsts), [expected, matrix[:, 0]])


def test_arguments_and_sizes_may_depend_on_the_block():
    image = map_blocks(
        PROGRAM.kernel("number"),
        da.empty((5, 7), dtype="i8", chunks=(2, 3)),
        lambda block: block.start[0],
        lambda block: block.start[1],
        size=lambda block: block.shape[::-1],
    )
    np.testing.assert_array_equal(image.compute(), np.arange(5)[:, None] * 100 + np.arange(7))


def test_read_only_keeps_an_array_out_of_the_results():
    x = da.arange(5, dtype="f4", chunks=2)
    result = map_blocks(PROGRAM.kernel("unmarked"), da.zeros_like(x), hetero.ReadOnly(x))
    assert result.compute().tolist() == [0, 1, 2, 3, 4]


ONES = da.ones(6, dtype="f4", chunks=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ONES, ONES), "takes 3 arguments"),
        ((ONES, ONES, ONES), "'a'.*only a pointer"),
        ((np.ones(6, "f4"), ONES, 1), "'y'.*would be lost"),
        ((None, ONES, 1), "writes no Dask array"),
        ((ONES, ONES[:5], 1), "differ in axis 0"),
        ((ONES, ONES[ONES > 0], 1), "compute_chunk_sizes"),
        ((ONES, ONES.astype("f8"), 1), "'x'.*float64, not float32"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(hetero.HeteroError, match=message):
        map_blocks(SAXPY, *arguments).compute()


def test_arguments_keep_the_values_that_they_had_at_the_call():
    kernel = hetero.Program("""
        typedef struct { float by; } amount;
        kernel void k(global float *y, float2 v, float2 w, amount s) {
            y[get_global_id(0)] = v.x + w.x + s.by;
        }""").kernel("k")
    vector, listed, fields, size, results = np.zeros(2, "f4"), [0, 0], {}, [0], []
    for turn in (1, 2):
        vector[0], listed[0], fields["by"], size[0] = turn, 10 * turn, 100 * turn, turn
        results.append(
            map_blocks(kernel, da.zeros(2, dtype="f4"), vector, listed, fields, size=size)
        )
    assert [result.compute().tolist() for result in results] == [[111, 0], [222, 222]]


def test_another_librarys_array_goes_whole_as_it_was_and_is_never_written():
    host, y = np.float32([1, 2]), da.zeros(4, dtype="f4", chunks=2)
    result = map_blocks(SAXPY, y, Tensor(host), 1.0)
    host[:] = 0
    assert result.compute().tolist() == [1, 2, 1, 2]
    with pytest.raises(hetero.ArgumentError, match="changes would be lost"):
        map_blocks(SAXPY, Tensor(host), y, 1.0)


def test_an_argument_that_cannot_be_kept_is_refused():
    with pytest.raises(hetero.InvalidValueError, match=r"cannot keep.*generator"):
        map_blocks(SAXPY, ONES, ONES, (each for each in [1.0]))


def test_images_and_windows_go_whole_to_every_block_and_are_only_read():
    program = hetero.Program("""
        kernel void look(global float *out, image1d_t table, sampler_t how,
                         global const float *by) {
            out[get_global_id(0)] = read_imagef(table, how, out[get_global_id(0)]).x * by[1];
        }
        kernel void paint(global float *out, write_only image1d_t table, global float *by) {}""")
    queue = hetero.Queue(context=hetero.Context([hetero.select_device()]))
    places = da.from_array(np.float32([0.5, 1, 1.5]), chunks=2)
    table, window = queue.to_image(np.float32([2, 4])), queue.to_device(np.float32([0, 0, 10]))[::2]
    found = map_blocks(
        program.kernel("look"), places, table, hetero.Sampler(filter="linear"), window
    )
    assert found.compute().tolist() == [20, 30, 40]
    for arguments in ((table, None), (hetero.ReadOnly(table), window)):
        with pytest.raises(hetero.ArgumentError, match="changes would be lost"):
            map_blocks(program.kernel("paint"), places, *arguments)
