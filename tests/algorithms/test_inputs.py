"""What the reductions accept, what they refuse, and how a device's limits shape the policy."""

from types import SimpleNamespace

import numpy as np
import pytest

import hetero
from hetero._algorithms.common.policy import choose_policy
from hetero._algorithms.reduce import scratch, whole

OFFSETS, SUMS = [1, 4, 4, 9], [6, 0, 30]


@pytest.fixture
def array(queue):
    return queue.to_device(np.arange(10, dtype="f4"))


def sums(queue, array, offsets):
    return hetero.segmented_reduce(queue, array, offsets).numpy().tolist()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4"])
def test_host_offsets_of_any_integer_type(queue, array, dtype):
    assert sums(queue, array, np.array(OFFSETS, dtype)) == SUMS


@pytest.mark.parametrize("dtype", ["u1", "i4", "u8"])
def test_device_offsets_of_other_integer_types(queue, array, dtype):
    assert sums(queue, array, queue.to_device(np.array(OFFSETS, dtype))) == SUMS
    highest = np.iinfo(dtype).max
    with pytest.raises(
        hetero.InvalidValueError, match=rf"offsets\[1\] is {highest}, which is past"
    ):
        sums(queue, array, queue.to_device(np.array([0, highest], dtype)))


def test_offsets_as_any_sequence(queue, array):
    assert sums(queue, array, tuple(OFFSETS)) == SUMS
    assert sums(queue, array, np.repeat(OFFSETS, 2)[::2]) == SUMS
    assert sums(queue, array, [np.uint64(1), 4, 4, np.int64(9)]) == SUMS
    assert sums(queue, array, range(0, 11, 5)) == [10, 35]


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([0, 5, 3], r"offsets\[2\] is 3, after 5: offsets must not decrease"),
        ([-1, 5], r"offsets\[0\] is -1, which is negative"),
        ([0, 11], r"offsets\[1\] is 11, which is past the end of an array of 10 elements"),
        ([11], r"offsets\[0\] is 11"),
        ([0, 2**64 + 1], r"offsets\[1\] is 18446744073709551617"),
        ([0, 2**63, -1], r"offsets\[1\] is 9223372036854775808"),
        (np.array([0, 2**64 - 1], "u8"), r"offsets\[1\] is 18446744073709551615"),
        ([], "offsets is empty"),
        ([0, 2.0], "must be integers, not float64"),
        ([False, True], "must be integers, not bool"),
        ([0, None], "must be integers"),
        ([[0, 1]], r"one axis, not the shape \(1, 2\)"),
        ([[0, 1], [2]], "cannot make offsets"),
        (3, "a sequence of integers, not 3"),
        (None, "a sequence of integers, not None"),
        (np.ma.array([0, 5], mask=[0, 1]), "masked"),
    ],
)
def test_bad_offsets_are_explained(queue, array, offsets, message):
    with pytest.raises(hetero.InvalidValueError, match=message):
        hetero.segmented_reduce(queue, array, offsets)
    assert sums(queue, array, OFFSETS) == SUMS


def test_empty_arrays(queue, array):
    empty = queue.empty((0, 3), "f4")
    assert repr(hetero.reduce(queue, empty)) == repr(np.float32(0))
    assert repr(hetero.reduce(queue, queue.empty(0, "u1"))) == repr(np.uint64(0))
    with pytest.raises(ValueError, match="an empty array has no min"):
        hetero.reduce(queue, empty, "min")
    assert sums(queue, empty, [0, 0, 0]) == [0, 0]
    assert sums(queue, array, [10]) == []


def test_any_shape_is_taken_flat(queue, array):
    assert hetero.reduce(queue, array.reshape(2, 5)) == 45
    assert hetero.reduce(queue, array[7]) == 7
    assert sums(queue, array.reshape(5, 2), OFFSETS) == SUMS


def test_views_that_start_inside_an_element(queue):
    def shifted(host):
        raw = np.concatenate([np.zeros(1, "u1"), host.view("u1")])
        return queue.to_device(raw)[1:].view(host.dtype)

    array = shifted(np.arange(10, dtype="f4"))
    assert hetero.reduce(queue, array) == 45
    assert sums(queue, array, shifted(np.array(OFFSETS))) == SUMS


@pytest.mark.parametrize("more", [(), (OFFSETS,)], ids=["whole", "segmented"])
def test_bad_arguments_are_explained(queue, array, more):
    function = hetero.segmented_reduce if more else hetero.reduce
    stranger = hetero.Queue(queue.device, context=hetero.Context([queue.device]))
    for given_queue, given_array, op, message in [
        (queue, array, "mean", "op is 'sum', 'min', 'max'.* or an Operator, not 'mean'"),
        (queue, array, ["sum"], "op is 'sum'"),
        (queue, np.ones(10), "sum", "use queue.to_device"),
        (queue.device, array, "sum", "queue must be a hetero.Queue"),
        (queue, queue.zeros(10, "c8"), "min", "cannot take the min of complex64"),
        (queue, queue.zeros(10, "M8[s]"), "sum", "cannot take the sum of datetime64"),
        (stranger, array, "sum", "another context"),
    ]:
        with pytest.raises(hetero.HeteroError, match=message):
            function(given_queue, given_array, *more, op)
    with pytest.raises(hetero.InvalidValueError, match="cannot be captured"), queue.capture():
        function(queue, array, *more)


def test_working_memory_does_not_grow_and_goes_with_the_queue(queue, array):
    def live_bytes_after_use(user):
        hetero.reduce(user, array)
        sums(user, array, OFFSETS)
        return queue.context.memory_stats().live_bytes

    before = queue.context.memory_stats().live_bytes
    user = hetero.Queue(queue.device, context=queue.context)
    assert len({live_bytes_after_use(user) for _ in range(5)}) == 1
    del user
    assert queue.context.memory_stats().live_bytes == before


def test_float64_needs_fp64(queue, monkeypatch):
    array = queue.zeros(3, "f8")
    monkeypatch.setattr(queue.device.root, "aspects", frozenset())
    monkeypatch.setattr(whole, "_array_plan", whole._array_plan.__wrapped__)
    with pytest.raises(hetero.FeatureNotSupportedError, match="lacks the aspect fp64"):
        hetero.reduce(queue, array)


def test_host_memory_is_not_needed(queue, monkeypatch):
    for module in (scratch, whole):
        monkeypatch.setattr(module, "writes_to_host", lambda device: False)
    array = queue.full(200_000, 1, "f4")
    assert hetero.reduce(queue, array) == 200_000
    assert sums(queue, array, [0, 7, 200_000]) == [7, 199_993]
    assert sums(queue, array, [0, 7]) == [7]
    with pytest.raises(hetero.InvalidValueError, match="must not decrease"):
        sums(queue, array, [7, 0])


@pytest.mark.parametrize(
    ("kind", "max_group_size", "local_memory_bytes", "group"),
    [
        ("gpu", 1024, 48 << 10, 256),
        ("gpu", 96, 48 << 10, 64),
        ("gpu", 1024, 8 << 10, 64),
        ("accelerator", 8, 48 << 10, 1),
        ("gpu", 1024, 0, 1),
        ("cpu", 4096, 1 << 20, 1),
    ],
)
def test_the_policy_keeps_to_a_devices_limits(kind, max_group_size, local_memory_bytes, group):
    device = SimpleNamespace(
        type=kind,
        max_group_size=max_group_size,
        local_memory_bytes=local_memory_bytes,
        aspects=set(),
    )
    assert choose_policy.__wrapped__(device).group == group
