"""Windows: copies and fills of the parts of an Array that have gaps."""

import gc

import numpy as np
import pytest

import hetero

from .support import KINDS, assert_equal, late_add, needs_kind

CUTS = {
    "crop": ("f4", (70, 90), np.s_[10:61, 5:37]),
    "aligned": ("f4", (16, 64), np.s_[:, 16:48]),
    "column": ("i8", (300, 5), np.s_[:, 3]),
    "every-other": ("i2", (100_001,), np.s_[::2]),
    "bytes": ("u1", (9, 40_000), np.s_[1::3, 1:39_000]),
    "rows-of-bytes": ("u1", (70, 50), np.s_[1:68, 3:44]),
    "box": ("f4", (6, 7, 8), np.s_[1:5, 2:6, 3:]),
    "five-axes": ("f4", (3, 4, 5, 6, 7), np.s_[::2, 1:, ::2, 1:5, ::3]),
    "tall": ("f4", (70_000, 4), np.s_[:, 1:3]),
    "complex": ("c16", (9, 9), np.s_[::4, 2:5]),
}


def numbered(shape, dtype):
    return (np.arange(np.prod(shape)) % 101 + 1).astype(dtype).reshape(shape)


@pytest.mark.parametrize("name", CUTS)
def test_a_window_is_read_written_and_filled(root, name):
    dtype, shape, cut = CUTS[name]
    queue, expected = hetero.Queue(root), numbered(shape, dtype)
    array = queue.to_device(expected)
    window = array[cut]
    assert isinstance(window, hetero.Window)
    assert_equal(window, expected[cut])
    assert_equal(queue.to_device(window), expected[cut])

    expected[cut] = expected[cut][::-1] * 2
    queue.copy(window, expected[cut])
    assert_equal(array, expected)

    expected[cut] = value = 3 + 4j if name == "complex" else 200
    queue.fill(window, value)
    assert_equal(array, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_windows_of_one_array_exchange_halos(queue, kind):
    needs_kind(queue.device, kind)
    expected = numbered((20, 12), "f4")
    array = queue.to_device(expected, kind=kind)
    queue.copy(array[:, 0], array[:, -2])
    queue.copy(array[:, -1], array[:, 1])
    expected[:, 0], expected[:, -1] = expected[:, -2], expected[:, 1]
    assert_equal(array, expected)


def test_a_copy_or_fill_of_a_window_is_one_command_of_a_graph(queue):
    source, result = queue.to_device(numbered((40, 30), "f4")), queue.zeros((20, 30), "f4")
    with queue.capture() as graph:
        queue.copy(result[:, 10:25], source[::2, 5:20])
        queue.fill(result[:, 3], 7)
    del source
    gc.collect()
    queue.full((40, 30), -1, "f4")
    assert len(graph) == 2
    assert_equal(result, 0)
    queue.replay(graph)
    expected = np.zeros((20, 30), "f4")
    expected[:, 10:25], expected[:, 3] = numbered((40, 30), "f4")[::2, 5:20], 7
    assert_equal(result, expected)


def test_a_window_is_ordered_between_queues(queue, other):
    array, column = queue.zeros(64, "i4"), queue.zeros(8, "i4")
    grid = array.reshape(8, 8)
    other.copy(column, grid[:, 7])
    other.fill(grid[:, 7], 0)
    late_add(queue, array, array, 1)
    other.copy(column, grid[:, 7])
    assert_equal(column, 1)

    late_add(queue, column, array, 0)
    other.fill(grid[:, 7], 5)
    assert_equal(column, 1)
    assert_equal(grid[:, 6:], [[1, 5]] * 8)


def test_a_numpy_destination_may_be_strided(queue):
    array, host = queue.to_device(numbered((6, 8), "f4")), np.zeros((8, 12), "f4")
    queue.copy(host[:, ::-2].T, array)
    queue.copy(host[2:8, 0], array[:, 1])
    expected = np.zeros((8, 12), "f4")
    expected[:, ::-2], expected[2:8, 0] = numbered((6, 8), "f4").T, numbered((6, 8), "f4")[:, 1]
    np.testing.assert_array_equal(host, expected)
