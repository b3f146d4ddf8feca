"""Windows, against NumPy's views."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hetero
from hetero._queues import packing, strided_plans

GRID = np.arange(48, dtype="i4").reshape(6, 8)
QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def keys(shape):
    def entry(extent):
        end = st.none() | st.integers(-extent - 1, extent + 1)
        return st.builds(slice, end, end, st.none() | st.integers(1, 3)) | st.integers(
            -extent, extent - 1
        )

    if 0 in shape:
        return st.just(())
    return st.tuples(*map(entry, shape), st.integers(0, len(shape))).map(lambda k: k[: k[-1]])


@QUICK
@given(
    st.data(), st.lists(st.integers(1, 6), min_size=1, max_size=4), st.sampled_from(["u1", "f8"])
)
def test_indexing_twice_and_writing_agree_with_numpy(device, data, shape, dtype):
    queue, whole = hetero.Queue(device), np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    part, expected = (array := queue.to_device(whole)), whole
    for _ in range(2):
        key = data.draw(keys(expected.shape))
        part, expected = part[key], expected[*key, ...]
    assert type(part) is (hetero.Array if expected.flags.c_contiguous else hetero.Window)
    assert (part.shape, part.size, part.nbytes) == (expected.shape, expected.size, expected.nbytes)
    np.testing.assert_array_equal(queue.to_device(part).numpy(), expected)
    expected += expected.dtype.type(1)
    queue.copy(part, expected)
    np.testing.assert_array_equal(array.numpy(), whole)


@QUICK
@given(st.integers(1, 3), st.integers(1, 3), st.tuples(*[st.integers(0, 3)] * 4))
def test_a_copy_is_refused_exactly_when_windows_share_an_element(device, down, across, corners):
    queue, expected = hetero.Queue(device), np.arange(144, dtype="i4").reshape(12, 12)
    array, (a, b, c, d) = queue.to_device(expected), corners
    dst, src = (
        np.s_[a : a + 3 * down : down, b : b + 3],
        np.s_[c : c + 3, d : d + 3 * across : across],
    )
    if np.shares_memory(expected[dst], expected[src]):
        with pytest.raises(hetero.InvalidValueError, match="overlap"):
            queue.copy(array[dst], array[src])
    else:
        queue.copy(array[dst], array[src])
        expected[dst] = expected[src]
    np.testing.assert_array_equal(array.numpy(), expected)


def test_the_kernel_for_gpus_is_right_on_any_device(queue, monkeypatch):
    def for_a_gpu(*key):
        return strided_plans.make_plan(*key[:-2], False, key[-1])

    monkeypatch.setattr("hetero._queues.strided.make_plan", for_a_gpu)
    expected = np.arange(3 * 5 * 7 * 3 * 13, dtype="c16").reshape(3, 5, 7, 3, 13)
    array, cut = queue.to_device(expected), np.s_[::2, 1:, ::3, 1:, 2:11]
    np.testing.assert_array_equal(queue.to_device(array[cut]).numpy(), expected[cut])
    queue.fill(array[cut], 0)
    expected[cut] = 0
    np.testing.assert_array_equal(array.numpy(), expected)


def test_a_large_window_travels_in_parts(queue, monkeypatch):
    monkeypatch.setattr(packing, "_MAX_PACKED_BYTES", 700_000)
    expected = np.zeros((1001, 600), "f4")
    array, values = queue.to_device(expected), np.random.default_rng(0).random((1001, 300), "f4")
    queue.copy(array[:, ::2], values)
    queue.copy(back := np.empty_like(values), array[:, ::2])
    expected[:, ::2] = values
    np.testing.assert_array_equal(array.numpy(), expected)
    np.testing.assert_array_equal(back, values)


def test_other_shapes_are_copied_in_order(queue):
    array, other = queue.to_device(GRID), queue.zeros(24, "i4")
    queue.copy(other[::2], array[1:4, 2:6])
    assert other.numpy()[::2].tolist() == GRID[1:4, 2:6].ravel().tolist()
    with pytest.warns(RuntimeWarning, match="in order"):
        queue.copy(queue.empty((4, 3), "i4"), array[1:4, 2:6])


def test_a_window_is_copied_to_an_address_and_across_contexts(queue):
    array, foreign = queue.to_device(GRID), hetero.Queue(queue.device).zeros((6, 2), "i4")
    queue.copy(foreign[:, 1], array[:, 3])
    queue.copy(array.ptr, foreign[:, 1])
    assert array.numpy()[0].tolist() == [*GRID[:, 3], 6, 7]


def test_windows_travel_between_all_devices(queue):
    for other in map(hetero.Queue, hetero.get_devices()):
        near, far = queue.to_device(GRID), other.zeros((6, 8), "i4")
        queue.copy(far[:, 1], near[:, 2])
        queue.copy(far[0, 2:], near[:, 0])
        queue.copy(far[1:, 7], near[1, :5])
        queue.fill(far[2:, 4], -1)
        queue.copy(near[:, ::2], far[:, 1::2])
        expected = np.zeros_like(GRID)
        expected[:, 1], expected[0, 2:] = GRID[:, 2], GRID[:, 0]
        expected[1:, 7], expected[2:, 4] = GRID[1, :5], -1
        np.testing.assert_array_equal(far.numpy(), expected)
        np.testing.assert_array_equal(near[:, ::2].numpy(), expected[:, 1::2])


def test_records_fill_a_window(queue):
    dtype = np.dtype([("a", "u1"), ("b", "f8"), ("c", "i2", 2)])
    array, expected = queue.zeros((5, 3), dtype), np.zeros((5, 3), dtype)
    with queue.capture() as graph:
        queue.fill(array[1:, ::2], (1, 2.5, (3, 4)))
    queue.replay(graph)
    expected[1:, ::2] = (1, 2.5, (3, 4))
    assert (len(graph), array.numpy().tobytes()) == (1, expected.tobytes())


def test_a_window_shows_and_duplicates_its_values(queue):
    window = queue.to_device(GRID)[1:, ::2]
    assert str(window) == str(GRID[1:, ::2])
    assert repr(window).startswith("<Window int32[5, 4] of <Array")
    assert [row.numpy().tolist() for row in window] == window.numpy().tolist()
    for twin in (
        copy.copy(window),
        pickle.loads(pickle.dumps(window)),
        queue.to_device(window, "f8"),
    ):
        assert type(twin) is hetero.Array
        np.testing.assert_array_equal(twin.numpy(), GRID[1:, ::2])
    assert queue.zeros_like(window).shape == (5, 4)


def test_numpy_views_a_window_of_shared_memory(queue):
    if "usm_shared" not in queue.device.aspects:
        pytest.skip("the device has no shared memory")
    array = queue.to_device(GRID, kind="shared")
    np.asarray(array[1:3][:, 5::2])[...] = -1
    assert np.flatnonzero(array.numpy() < 0).tolist() == [13, 15, 21, 23]


def test_misuse_is_refused_with_the_cause(queue):
    array = queue.to_device(GRID)
    window, kernel = array[:, 1], hetero.Program("kernel void k(global int *a) {}").kernel("k")
    for action, words in [
        (lambda: queue.launch(kernel, window, size=1), "gaps.*to_device"),
        (lambda: queue.launch(kernel, hetero.ReadOnly(window), size=1), "gaps"),
        (lambda: queue.copy(window, np.zeros(6)), "does not convert"),
        (lambda: queue.copy(window, array[0]), "24 bytes and src has 32"),
        (lambda: queue.copy(window, array[0], nbytes=24), "nbytes is for contiguous"),
        (lambda: queue.copy(np.zeros(12, "i4")[::2], array, nbytes=24), "nbytes is for contiguous"),
        (lambda: queue.copy(window, array.reshape(48)[:6]), "overlap"),
        (lambda: queue.fill(window, 0.5), "would become 0"),
        (lambda: array[::-1], "positive"),
        (lambda: window[6], "outside"),
        (lambda: window == 1, "not compared in place"),
        (lambda: bool(window), "no truth value"),
        (lambda: np.asarray(window), "cannot view device memory"),
        (hetero.Window, "indexing"),
    ]:
        with pytest.raises(hetero.HeteroError, match=words):
            action()
    np.testing.assert_array_equal(array.numpy(), GRID)


def test_a_window_of_read_only_memory_is_not_written():
    if np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("NumPy cannot share read-only memory yet")
    queue, frozen = hetero.Queue("host"), GRID.copy()
    frozen.flags.writeable = False
    window = hetero.from_dlpack(frozen, queue=queue)[:, 2]
    np.testing.assert_array_equal(queue.to_device(window).numpy(), GRID[:, 2])
    for write in (lambda: queue.fill(window, 0), lambda: queue.copy(window, queue.zeros(6, "i4"))):
        with pytest.raises(hetero.InvalidValueError, match="read-only"):
            write()
