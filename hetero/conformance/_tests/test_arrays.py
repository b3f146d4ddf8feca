"""Arrays, their views, and the three kinds of memory."""

import gc

import numpy as np
import pytest

import hetero

from .support import KINDS, add, assert_equal, ints, late_add, needs_kind

DTYPES = ["?", "i1", "u2", "f2", "i4", "f4", "u8", "f8", "c8", "c16"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_memory_serves_kernels_fills_and_copies(queue, kind):
    needs_kind(queue.device, kind)
    source = queue.to_device(np.arange(1000, dtype="i4"), kind=kind)
    result = queue.full(1000, -1, "i4", kind=kind)
    add(queue, result[:900], source, 3)
    queue.copy(result[950:], source[:50])
    assert_equal(result, [*range(3, 903), *[-1] * 50, *range(50)])
    assert result.kind == kind == hetero.get_pointer_type(result)


def test_a_kind_works_exactly_when_the_device_has_its_aspect(queue):
    for kind in KINDS[1:]:
        if f"usm_{kind}" in queue.device.aspects:
            assert queue.empty(4, "i4", kind=kind).kind == kind
        else:
            with pytest.raises(hetero.FeatureNotSupportedError, match=kind):
                queue.empty(4, "i4", kind=kind)
    with pytest.raises(hetero.InvalidValueError, match="nowhere"):
        queue.empty(4, "i4", kind="nowhere")


def test_an_array_describes_itself(queue):
    array = queue.empty((3, 5), "f4")
    assert (array.shape, array.dtype, array.nbytes) == ((3, 5), np.float32, 60)
    assert (array.kind, array.device, array.context) == ("device", queue.device, queue.context)
    assert array.ptr % 128 == 0, "long16 needs this alignment"


@pytest.mark.parametrize("dtype", DTYPES)
def test_zeros_and_full(queue, dtype):
    assert_equal(queue.full((7, 11), 3, dtype), np.full((7, 11), 3, dtype))
    zeros = queue.zeros((7, 11), dtype).numpy()
    assert zeros.dtype == dtype
    assert zeros.shape == (7, 11)
    assert not zeros.any()


def test_to_device_takes_any_layout_and_byte_order(queue):
    grid = np.arange(60, dtype="i4").reshape(6, 10)
    broadcast = np.broadcast_to(grid[0], (4, 10))
    for given in (grid.T, grid[::2, ::-3], grid.astype(">i4"), broadcast, grid[1, 1], [[1], [2]]):
        array = queue.to_device(given)
        assert array.shape == np.shape(given)
        assert array.dtype.isnative
        assert_equal(array, given)


def test_views_share_memory(queue):
    array = ints(queue, 24)
    grid = array.reshape((4, 6))
    assert (grid[1].ptr, grid[1].shape) == (array.ptr + 24, (6,))
    assert (grid[-2:].ptr, grid[-2:].shape) == (array.ptr + 48, (2, 6))
    assert array.view("u1").shape == (96,)
    queue.fill(grid[1], -1)
    queue.fill(grid[2, 1:3], -2)
    queue.fill(array.view("u1")[92:], 0)
    expected = np.arange(24)
    expected[6:12], expected[13:15], expected[23] = -1, -2, 0
    assert_equal(array, expected)


def test_other_indexing_is_refused(queue):
    grid = queue.zeros((4, 6), "i4")
    for index in (np.s_[::-1], np.s_[:, ::0], np.s_[::2, 6], [0, 1], 1.5, 4, (0, 0, 0)):
        with pytest.raises((hetero.HeteroError, IndexError)):
            grid[index]
    with pytest.raises(hetero.InvalidValueError):
        grid.reshape((5, 5))
    with pytest.raises(hetero.InvalidValueError):
        queue.zeros(3, "u1").view("i4")


def test_memory_is_freed_with_the_last_view(queue):
    array = ints(queue, 100)
    address, view = array.ptr, array[50:]
    del array
    gc.collect()
    assert hetero.get_pointer_type(address) == "device"
    assert_equal(view, np.arange(50, 100))
    del view
    assert hetero.get_pointer_type(address) == "unknown"


def test_numpy_gives_a_copy(queue):
    array = ints(queue, 4)
    array.numpy()[:] = 9
    assert_equal(array, range(4))
    with pytest.raises(hetero.HeteroError, match="device"):
        array.numpy(copy=False)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_numpy_view_waits_for_readers_and_writers(queue, kind):
    needs_kind(queue.device, kind)
    array, result = queue.full(64, 1, "i4", kind=kind), queue.zeros(64, "i4")
    late_add(queue, array, array, 1)
    assert (array.numpy(copy=False) == 2).all()

    late_add(queue, result, array, 0)
    view = array.numpy(copy=False)
    view[:] = 7
    assert view.ctypes.data == array.ptr
    assert_equal(result, 2)

    add(queue, result, array, 0)
    assert_equal(result, 7)
