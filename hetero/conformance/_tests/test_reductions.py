"""reduce and segmented_reduce. Each dtype and operation costs a build, so only a few are used."""

import numpy as np
import pytest

import hetero
from hetero.conformance._tests.support import late_add, needs, slow

# Some of each class: for a work-item, a sub-group and a group, and to be split.
LENGTHS = [0, 1, 8, 16, 17, 0, 128, 1000, 1025, 4096, 70001, 3, 200003, 0, 0, 5] + [9, 40] * 400
OFFSETS = np.cumsum([3, *LENGTHS])
SIZE = int(OFFSETS[-1]) + 5


def floats():
    return np.random.default_rng(0).random(SIZE, np.float32)


def by_segment(host, reduce):
    return np.array([reduce(part) for part in np.split(host, OFFSETS)[1:-1]])


def test_reduce_sums_floats_accurately_at_any_alignment(queue):
    host = floats()
    array = queue.to_device(host)
    for start, stop in [(0, SIZE), (1, SIZE), (2, 3), (3, 4100), (5, 5)]:
        total = hetero.reduce(queue, array[start:stop])
        assert type(total) is np.float32
        assert total == pytest.approx(host[start:stop].sum(dtype="f8"), rel=3e-7)


def test_reduce_widens_integer_sums(queue):
    host = np.random.default_rng(0).integers(-(2**31), 2**30, (300, 1001), "i4")
    total = hetero.reduce(queue, queue.to_device(host))
    assert type(total) is np.int64
    assert total == host.sum(dtype="i8")


def test_reduce_lets_nan_win(queue):
    host = floats()
    array = queue.to_device(host)
    assert hetero.reduce(queue, array, "max") == host.max()
    queue.fill(array[SIZE // 2 : SIZE // 2 + 1], np.nan)
    assert np.isnan(hetero.reduce(queue, array, "max"))


def test_reduce_keeps_double_precision(queue):
    needs(queue.device, "fp64")
    host = 1 + np.arange(5000) * 2.0**-36
    assert hetero.reduce(queue, queue.to_device(host)) == host.sum()


def test_reduce_follows_writers_on_other_queues(queue):
    writer = hetero.Queue(queue.device, context=queue.context)
    array = queue.zeros(100, "i4")
    assert hetero.reduce(queue, array) == 0
    late_add(writer, array, array, 3)
    assert hetero.reduce(queue, array) == 300


def test_segmented_reduce_sums_segments_of_every_class(queue):
    host = floats()
    sums = hetero.segmented_reduce(queue, queue.to_device(host), queue.to_device(OFFSETS))
    assert sums.dtype == np.float32
    np.testing.assert_allclose(sums.numpy(), by_segment(host.astype("f8"), np.sum), rtol=5e-7)


def test_segmented_reduce_gives_the_identity_for_empty_segments(queue):
    host = np.random.default_rng(0).integers(-30000, 30000, SIZE, "i2")
    least = hetero.segmented_reduce(queue, queue.to_device(host), OFFSETS.tolist(), "min")
    expected = by_segment(host, lambda part: part.min(initial=32767))
    np.testing.assert_array_equal(least.numpy(), expected, strict=True)


def test_reductions_give_the_same_bits_on_every_run_and_slice(queue):
    host = floats() - np.float32(0.5)
    found = set()
    for each in (queue, queue, hetero.Queue(queue.device.root)):
        array = each.to_device(host)
        sums = hetero.segmented_reduce(each, array, OFFSETS).numpy()
        found.add(sums.tobytes() + hetero.reduce(each, array).tobytes())
    assert len(found) == 1


def test_segmented_reduce_names_a_bad_offset_on_the_device(queue):
    array = queue.zeros(SIZE, "f4")
    for position, value, fault in [
        (0, -(2**62), "negative"),
        (500, 7, "must not decrease"),
        (12, 2**62, "past the end"),
        (len(LENGTHS), SIZE + 1, "past the end"),
    ]:
        offsets = OFFSETS.copy()
        offsets[position] = value
        with pytest.raises(hetero.InvalidValueError, match=rf"offsets\[{position}\].*{fault}"):
            hetero.segmented_reduce(queue, array, queue.to_device(offsets))


@slow
def test_reductions_reach_past_32_bits(queue):
    size = 2**32 + 77
    try:
        array = queue.full(size, 1, "u1")
    except hetero.OutOfMemoryError:
        pytest.skip("the device cannot hold 4 GiB in one allocation")
    queue.fill(array[-3:], 200)
    assert hetero.reduce(queue, array) == size + 3 * 199
    sums = hetero.segmented_reduce(queue, array, [1, 2**32 + 5, size - 2, size])
    assert sums.numpy().tolist() == [2**32 + 4, 70 + 199, 400]
    del array
    queue.context.trim()
