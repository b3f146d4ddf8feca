"""Sharing memory by DLPack, with NumPy and hetero itself as the other library."""

import copy
import gc
import pickle
import time
import weakref

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero.conformance._tests.support import (
    KINDS,
    add,
    assert_equal,
    assert_while_busy,
    ints,
    late_add,
    needs_kind,
    warm_up,
    watches_work,
)


class Tensor:
    """Hides an array's type, so that only DLPack is left."""

    def __init__(self, array):
        self.__array = array

    def __dlpack__(self, **options):
        return self.__array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.__array.__dlpack_device__()


def uses_host_memory(queue):
    return hardware_of(queue.device).info.uses_host_memory


def needs_host_memory(queue):
    if not uses_host_memory(queue):
        pytest.skip("the device cannot use host memory in place")


def needs_dlpack(array):
    if array.__dlpack_device__()[0] == 12:
        pytest.skip("DLPack has no name for this memory")


@pytest.mark.parametrize("kind", ["shared", "host"])
@pytest.mark.parametrize("view", [np.from_dlpack, np.asarray])
def test_numpy_views_host_visible_memory_after_its_writers(queue, kind, view):
    needs_kind(queue.device, kind)
    array = queue.to_device(np.arange(8, dtype="i4"), kind=kind)
    late_add(queue, array, array, 1)
    seen = view(array[2:])
    assert seen.tolist() == [3, 4, 5, 6, 7, 8]
    assert seen.ctypes.data == array.ptr + 8


def test_numpy_is_told_how_to_read_device_memory(queue):
    with pytest.raises(hetero.InvalidValueError, match=r"array\.numpy\(\)"):
        np.asarray(ints(queue, 4))


def test_assignment_is_told_to_use_a_queue(queue):
    with pytest.raises(hetero.InvalidValueError, match=r"queue\.fill"):
        ints(queue, 4)[0] = 1


def test_exported_memory_is_not_recycled_under_its_consumer(queue):
    needs_kind(queue.device, "host")
    seen = np.from_dlpack(queue.full(1000, 7, "i4", kind="host"))
    gc.collect()
    others = [queue.full(1000, 0, "i4", kind="host") for _ in range(40)]
    queue.wait()
    assert seen.ctypes.data not in [each.ptr for each in others]
    assert (seen == 7).all()
    address = seen.ctypes.data
    del seen
    queue.wait()
    assert hetero.get_pointer_type(address) == "unknown"


@pytest.mark.parametrize("kind", KINDS)
def test_an_import_of_an_export_shares_its_record(queue, other, kind):
    needs_kind(queue.device, kind)
    warm_up(queue, other)
    array, result = queue.zeros(8, "i4", kind=kind), other.zeros(4, "i4")
    needs_dlpack(array)
    imported = hetero.from_dlpack(Tensor(array[4:]))
    assert (imported.ptr, imported.shape, imported.kind) == (array.ptr + 16, (4,), kind)
    assert imported.device is queue.device
    late_add(queue, array, array, 5)
    add(other, result, imported, 1)
    assert_equal(result, [6] * 4)


def test_a_tensor_goes_straight_into_a_launch_and_a_copy(queue, other):
    warm_up(queue, other)
    array, result = ints(queue, 4), queue.zeros(4, "i4")
    needs_dlpack(array)
    late_add(other, array, array, 10)
    late_add(queue, Tensor(result), Tensor(array), 1, count=4)
    assert_equal(queue.to_device(Tensor(result)), [11, 12, 13, 14])
    with pytest.raises(hetero.ArgumentError, match="float32, not int32"):
        late_add(queue, result, Tensor(array.view("f4")), 1)


def test_host_memory_is_used_in_place_or_refused_with_the_remedy(queue):
    host = np.arange(6, dtype="i4").reshape(2, 3)
    if not uses_host_memory(queue):
        with pytest.raises(hetero.InvalidValueError, match="to_device"):
            hetero.from_dlpack(Tensor(host), queue=queue)
        with pytest.raises(hetero.ArgumentError, match="to_device"):
            late_add(queue, Tensor(host), None, 1, count=0)
        return
    array = hetero.from_dlpack(Tensor(host), queue=queue)
    assert (array.ptr, array.shape, array.dtype) == (host.ctypes.data, (2, 3), host.dtype)
    add(queue, array[0], array[1], 10)
    queue.fill(array[1], 9)
    queue.copy(array[1, :1], array[0, 2:])
    queue.wait()
    assert host.tolist() == [[13, 14, 15], [15, 9, 9]]


def test_a_launch_is_done_with_a_host_tensor_on_return(queue):
    needs_host_memory(queue)
    host = np.zeros(4, "i4")
    late_add(queue, Tensor(host), Tensor(host), 3, count=4)
    assert host.tolist() == [3] * 4


def test_partly_overlapping_imports_are_ordered(queue, other):
    needs_host_memory(queue)
    warm_up(queue, other)
    host, result = np.zeros(12, "i4"), other.zeros(8, "i4")
    low, high = (hetero.from_dlpack(part, queue=queue) for part in (host[:8], host[4:]))
    late_add(queue, low, low, 5)
    del low
    add(other, result, high, 1)
    assert_equal(result, [6] * 4 + [1] * 4)


@watches_work
def test_a_producer_lives_until_its_work_has_run_and_no_longer(queue):
    needs_host_memory(queue)
    warm_up(queue)

    def observe(seconds):
        host = np.zeros(4, "i4")
        alive, array = weakref.ref(host), hetero.from_dlpack(Tensor(host), queue=queue)
        late_add(queue, array, array, 1, seconds=seconds)
        finished = queue.record()
        del host, array
        time.sleep(0.03)
        kept = alive() is not None
        was_busy = not finished.done
        assert kept or not was_busy
        deadline = time.monotonic() + 30
        while alive() is not None and time.monotonic() < deadline:
            time.sleep(0.005)  # with no call of hetero
        assert alive() is None
        return was_busy

    assert_while_busy(observe, "the work was over before the producer was dropped")


def test_empty_arrays_are_shared(queue):
    array = hetero.from_dlpack(Tensor(np.empty((0, 3), "i4")), queue=queue)
    assert (array.shape, array.ptr) == ((0, 3), 0)
    late_add(queue, Tensor(np.empty(0, "i4")), array, 1, count=0, seconds=0)
    needs_kind(queue.device, "host")
    assert np.from_dlpack(queue.empty((2, 0), "f4", kind="host")).shape == (2, 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda array: pickle.loads(pickle.dumps(array))])
def test_an_array_is_pickled_or_copied_with_its_contents(queue, kind, clone):
    needs_kind(queue.device, kind)
    array = queue.to_device(np.arange(6, dtype="i4"), kind=kind)
    late_add(queue, array, array, 1)
    twin = clone(array.reshape(3, 2)[1:])
    queue.fill(array, 0)
    assert (twin.kind, twin.device) == (kind, queue.device)
    assert_equal(twin, [[3, 4], [5, 6]])
