"""Unusual and mistaken input: the right value, or a prompt error of hetero's own."""

import collections
import copy
import fractions
import pickle
import sys
import tracemalloc

import numpy as np
import pytest

import hetero

POINT = np.dtype([("x", "i4"), ("y", "i4")])
ADD_ONE = hetero.Program("""
    __kernel void add_one(__global int *out, __global const int *in) { *out = *in + 1; }
""").kernel("add_one")


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_graph_keeps_an_array_that_it_first_saw_as_an_address(queue):
    first, second = queue.zeros(1, "i4"), queue.zeros(1, "i4")
    with queue.capture() as graph:
        queue.launch(ADD_ONE, second, first.ptr, size=1)
        queue.launch(ADD_ONE, first, second, size=1)
    del first
    queue.replay(graph)
    queue.replay(graph)
    assert second.numpy()[0] == 3


@pytest.mark.parametrize(
    "value",
    [
        np.array((2, 1), [("y", "i4"), ("x", "i4")])[()],
        collections.namedtuple("Point", "y x")(y=2, x=1),
        np.array((1, 2), [("a", "i4"), ("b", "i4")])[()],
    ],
)
def test_a_fill_matches_fields_by_name_where_the_names_agree(queue, value):
    assert queue.full(2, value, POINT).numpy().tolist() == [(1, 2), (1, 2)]


@pytest.mark.parametrize(("value", "dtype"), [(np.ma.masked, "f4"), (object(), "?"), ({}, "?")])
def test_a_fill_takes_only_numbers(queue, value, dtype):
    with pytest.raises(hetero.InvalidValueError, match=r"masked|not a number"):
        queue.full(2, value, dtype)
    assert queue.full(1, fractions.Fraction(1, 4), "f4").numpy()[0] == 0.25


def test_masked_records_are_refused_only_if_a_field_is_masked(queue):
    records = np.ma.array([(1, 2), (3, 4)], POINT)
    assert queue.to_device(records).numpy().tolist() == [(1, 2), (3, 4)]
    records["y"][1] = np.ma.masked
    with pytest.raises(hetero.InvalidValueError, match="mask"):
        queue.to_device(records)


def test_the_address_of_zero_bytes_goes_with_any_dtype(queue):
    nothing = hetero.malloc_device(0, queue)
    queue.copy(nothing, np.zeros(0, "f4"))
    queue.copy(queue.empty(0, "f4"), nothing)
    with pytest.raises(hetero.InvalidValueError, match="src has only 0"):
        queue.copy(queue.empty(1, "f4"), nothing)


def test_a_huge_broadcast_is_refused_without_being_expanded(queue):
    huge = np.broadcast_to(np.float32(0), 1 << 58)
    with pytest.raises(hetero.InvalidValueError, match="dst has 4 bytes"):
        queue.copy(queue.empty(1, "f4"), huge)
    with pytest.raises(hetero.OutOfMemoryError):
        queue.to_device(huge)


@pytest.mark.parametrize("place", ["shape", "reshape", "size"])
def test_data_in_the_place_of_a_shape_is_refused_unread(queue, place):
    array, data = queue.zeros(1, "i4"), np.ones(1 << 20, int)
    queue.launch(ADD_ONE, array, array, size=1)
    calls = {
        "shape": lambda: queue.empty(data, "f4"),
        "reshape": lambda: array.reshape(data),
        "size": lambda: queue.launch(ADD_ONE, array, array, size=data),
    }

    def refused():
        with pytest.raises(hetero.InvalidValueError):
            calls[place]()

    assert peak_bytes(refused) < 1 << 20


def test_a_deep_selector_takes_room_in_proportion(device):
    selector = device.id + f"[0:{device.compute_units}]" * 4000
    assert peak_bytes(lambda: hetero.select_device(selector)) < 4000 * 2000
    assert hetero.select_device(selector).id == selector


def test_a_shallow_copy_of_an_array_stays_in_its_context(queue):
    twin = copy.copy(queue.full(1, 7, "i4"))
    queue.launch(ADD_ONE, twin, twin, size=1)
    assert twin.numpy()[0] == 8


def test_these_mistakes_raise_heteros_own_error(queue):
    with hetero.profile() as profile:
        event = queue.record()
    for mistake in (
        lambda: pickle.dumps(event),
        lambda: pickle.dumps(profile),
        lambda: profile.save(3),
        lambda: profile.save("a\0"),
        lambda: hetero.Program.from_file("a\0"),
        lambda: queue.empty(1, {"names": ["a"], "formats": ["i4"], "offsets": [1 << 70]}),
    ):
        with pytest.raises(hetero.InvalidValueError):
            mistake()


def test_a_malformed_context_raises_one_error(monkeypatch):
    ignored = []
    monkeypatch.setattr(sys, "unraisablehook", ignored.append)
    with pytest.raises(TypeError, match="devices"):
        hetero.Context()
    assert ignored == []


def test_an_address_stands_for_the_widest_import_that_holds_it():
    data, result = np.arange(100), np.zeros(100, int)
    narrow, wide = hetero.from_dlpack(data[:10]), hetero.from_dlpack(data)
    assert narrow.ptr == wide.ptr
    hetero.Queue(wide.device).copy(result, wide.ptr)
    assert result.tolist() == list(range(100))
