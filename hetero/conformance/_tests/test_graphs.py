"""Capture and replay."""

import gc

import numpy as np
import pytest

import hetero

from .support import add, assert_equal, full_slice, ints, late_add, needs, siblings, warm_up

COUNT = 64


def test_capture_runs_nothing_and_each_replay_runs_all(queue):
    total, snapshot = queue.zeros(COUNT, "i4"), queue.zeros(COUNT, "i4")
    with queue.capture() as graph:
        add(queue, total, total, 3)
        queue.copy(snapshot, total)
        queue.fill(snapshot[:8], -1)
        add(queue, total, total, 1)
    assert isinstance(graph, hetero.Graph)
    assert_equal(total, 0)
    assert_equal(snapshot, 0)
    for _ in range(3):
        queue.replay(graph)
    assert_equal(total, 12)
    assert_equal(snapshot, [-1] * 8 + [11] * (COUNT - 8))


def test_a_graph_freezes_its_scalars_and_keeps_its_arrays(queue):
    result, source = queue.zeros((3, COUNT), "i4"), ints(queue, COUNT)
    with queue.capture() as graph:
        for row in range(3):
            add(queue, result[row], source, 100 * row)
    del source
    gc.collect()
    newcomers = [queue.full(COUNT, -1, "i4") for _ in range(8)]
    add(queue, newcomers[0], newcomers[1], 999)
    queue.replay(graph)
    assert_equal(result, np.arange(COUNT) + np.array([[0], [100], [200]]))


def test_anything_else_is_refused_during_capture(queue):
    array, event = queue.zeros(COUNT, "i4"), queue.record()
    actions = [
        queue.wait,
        queue.record,
        lambda: queue.wait_for(event),
        lambda: queue.copy(np.zeros(COUNT, "i4"), array),
        lambda: queue.copy(array, np.ones(COUNT, "i4")),
        lambda: queue.to_device([1]),
        lambda: queue.capture().__enter__(),
    ]
    with queue.capture() as graph:
        for action in actions:
            with pytest.raises(hetero.HeteroError, match="captur"):
                action()
        add(queue, array, array, 1)
    queue.replay(graph)
    assert_equal(array, 1)


def test_an_error_ends_the_capture(queue):
    array = queue.zeros(COUNT, "i4")
    with pytest.raises(hetero.ArgumentError), queue.capture():
        add(queue, array, array, 1)
        add(queue, array, array, 1.5)
    add(queue, array, array, 2)
    assert_equal(array, 2)


def test_an_empty_graph_replays(queue):
    array = queue.zeros(0, "i4")
    with queue.capture() as graph:
        add(queue, array, array, 1)
    queue.replay(graph)
    assert_equal(ints(queue, 2), [0, 1])


def test_a_graph_stays_on_its_device(queue):
    array = queue.zeros(COUNT, "i4")
    with queue.capture() as graph:
        add(queue, array, array, 1)
    with pytest.raises(hetero.InvalidValueError):
        hetero.Queue(full_slice(queue.device)).replay(graph)
    hetero.Queue(queue.device).replay(graph)
    assert_equal(array, 1)


def test_a_replay_is_ordered_as_its_commands_would_be(queue, other):
    source, middle, result = (queue.zeros(COUNT, "i4") for _ in range(3))
    warm_up(queue)
    with queue.capture() as graph:
        late_add(queue, middle, source, 1, seconds=0.02)
    late_add(other, source, source, 10)
    queue.replay(graph)
    other.fill(source, -1)
    other.copy(result, middle)
    assert_equal(result, 11)


def test_a_replay_outlives_its_graph(queue):
    result = queue.zeros(COUNT, "i4")
    source = ints(queue, COUNT)
    warm_up(queue)
    with queue.capture() as graph:
        late_add(queue, result, source, 1)
    queue.replay(graph)
    del graph, source
    gc.collect()
    hetero.Queue(queue.device.root).full(COUNT, -1, "i4")
    assert_equal(result, np.arange(1, COUNT + 1))


def test_a_graph_replays_itself_on_a_queue_that_it_keeps(device):
    queue = hetero.Queue(device)
    array = queue.zeros(COUNT, "i4")
    with hetero.capture(queue) as graph:
        add(queue, array, queue.full(COUNT, 2, "i4"), 1)
    del queue
    gc.collect()
    hetero.Queue(device).fill(array, 0)
    graph.replay()
    assert_equal(array, 3)


@pytest.mark.parametrize("auto_order", [True, False])
def test_a_graph_orders_the_commands_of_its_queues(root, auto_order):
    left, right = (hetero.Queue(part, auto_order=auto_order) for part in siblings(root))
    a, b = left.zeros(COUNT, "i4"), left.zeros(COUNT, "i4")
    warm_up(left, right)
    with hetero.capture(left, right) as graph:
        late_add(right, b, a, 1, seconds=0.01)
        left.fill(a[:8], 0)
        add(left, a[8:], b[8:], 10)
        right.copy(b[:8], a[-8:])
    assert len(graph) == 4
    for _ in range(3):
        graph.replay()
    assert_equal(a, [0] * 8 + [33] * (COUNT - 8))
    assert_equal(b, [33] * 8 + [23] * (COUNT - 8))


def test_a_graph_takes_its_turn_on_each_of_its_queues(root):
    """Nothing but the order of the queue `right` links these, since hetero is told of no write."""
    left, right = (hetero.Queue(each, check=False) for each in siblings(root))
    a, b, c, other = (right.zeros(COUNT, "i4") for _ in range(4))
    warm_up(left, right)
    with hetero.capture(left, right) as graph:
        left.fill(other, 1)
        late_add(right, hetero.ReadOnly(b), a, 1, count=COUNT, seconds=0.02)
    for turn in (1, 2):
        late_add(right, hetero.ReadOnly(a), a, 10, count=COUNT)
        graph.replay()
        right.copy(c, b)
        assert_equal(c, 10 * turn + 1)


def test_a_profile_shows_each_command_of_a_graph_on_its_own_queue(root):
    needs(root, "timing")
    left, right = map(hetero.Queue, siblings(root))
    a, b = ints(left, COUNT), ints(right, COUNT)
    with hetero.capture(left, right) as graph:
        add(left, a, a, 1)
        right.copy(b, a)
    with hetero.profile() as profile:
        graph.replay()
    graph.replay()
    found = [(record.name, record.device) for record in profile.records]
    assert found == [("add", left.device.id), ("copy", right.device.id)]
    assert_equal(b, np.arange(COUNT) + 2)
