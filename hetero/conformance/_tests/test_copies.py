"""Copies and fills."""

import numpy as np
import pytest

import hetero

from .support import assert_equal, ints, late_add


def random_bytes(count):
    return np.random.default_rng(count).integers(1, 256, count, dtype="u1")


@pytest.mark.parametrize("nbytes", [1, 3, 255, 4097, (20 << 20) + 1])
def test_a_copy_moves_exactly_its_bytes_in_each_direction(queue, nbytes):
    data = random_bytes(nbytes)
    first, second = queue.zeros(nbytes + 8, "u1"), queue.zeros(nbytes + 8, "u1")
    result = np.zeros(nbytes + 8, "u1")
    queue.copy(first[1:-7], data)
    queue.copy(second[3:-5], first[1:-7])
    queue.copy(result[2:-6], second[3:-5])
    assert np.array_equal(first.numpy(), np.pad(data, (1, 7)))
    assert np.array_equal(second.numpy(), np.pad(data, (3, 5)))
    assert np.array_equal(result, np.pad(data, (2, 6)))


def test_nbytes_copies_between_addresses_and_dtypes(queue):
    source, result = ints(queue, 8), queue.zeros(8, "u4")
    address = hetero.malloc_device(32, queue)
    queue.copy(address, source, nbytes=32)
    queue.copy(result.ptr + 4, address + 8, nbytes=12)
    hetero.free(address, queue.context)
    assert_equal(result, [0, 2, 3, 4, 0, 0, 0, 0])


def test_a_copy_takes_arrays_of_any_device(queue):
    for stranger in hetero.get_devices():
        far = hetero.Queue(stranger)
        there, back = far.zeros(100, "i4"), queue.zeros(100, "i4")
        here = ints(queue, 100)
        late_add(queue, here, here, 1, seconds=0.01)
        queue.copy(there, here)
        queue.copy(back, there)
        assert_equal(back, np.arange(1, 101))


def test_a_strided_numpy_source_is_copied_in_order(queue):
    array = queue.zeros(5, "i4")
    queue.copy(array, np.arange(10, dtype="i4")[::-2])
    assert_equal(array, [9, 7, 5, 3, 1])


def test_a_call_is_done_with_its_numpy_array_on_return(queue):
    array, data = queue.zeros(1000, "i4"), np.full(1000, 5, "i4")
    late_add(queue, array, array, 1)
    queue.copy(array, data)
    fresh = queue.to_device(data)
    data[:] = 0
    late_add(queue, array, array, 1)
    queue.copy(data, array)
    assert (data == 6).all()
    assert_equal(fresh, 5)


def test_a_bad_copy_is_refused_and_changes_nothing(queue):
    array = ints(queue, 8)
    frozen = np.zeros(8, "i4")
    frozen.flags.writeable = False
    cases = [
        (array, queue.zeros(7, "i4"), None),
        (array, queue.zeros(8, "f4"), None),
        (array, np.zeros(8, "f4"), None),
        (array[:4], array[3:7], None),
        (np.zeros(18, "i4")[::2], array, None),
        (frozen, array, None),
        (array, queue.zeros(9, "i4"), 36),
        (array, queue.zeros(7, "i4"), 32),
        (array.ptr + 4, queue.zeros(8, "i4"), 32),
        (array, frozen.ctypes.data, 32),
        (array, queue.zeros(8, "i4"), -4),
    ]
    for dst, src, nbytes in cases:
        with pytest.raises(hetero.InvalidValueError):
            queue.copy(dst, src, nbytes=nbytes)
    assert_equal(array, range(8))


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "c16", "u1,u2", "f4,f4,f4", "c16,c16"])
@pytest.mark.parametrize("count", [1, 1021])
def test_a_fill_writes_exactly_its_view(queue, dtype, count):
    value = (random_bytes(np.dtype(dtype).itemsize) >> 2).view(dtype)[0]
    expected = np.zeros(count + 3, dtype)
    array = queue.to_device(expected)
    queue.fill(array[1:-2], value)
    expected[1:-2] = value
    assert array.numpy().tobytes() == expected.tobytes()


def test_a_fill_value_that_does_not_fit_is_refused(queue):
    array = queue.zeros(4, "u1")
    for value in (256, -1, "text"):
        with pytest.raises(hetero.HeteroError):
            queue.fill(array, value)
    assert_equal(array, 0)
