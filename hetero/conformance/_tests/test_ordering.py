"""Commands on different queues that touch the same bytes, and those that do not."""

import random
import time

import numpy as np
import pytest

import hetero

from .support import (
    add,
    assert_equal,
    assert_while_busy,
    full_slice,
    ints,
    late_add,
    siblings,
    warm_up,
    watches_work,
)

COUNT = 64


def overwrite(queue, how, dst, sevens):
    if how == "launch":
        add(queue, dst, sevens, 0)
    elif how == "copy":
        queue.copy(dst, sevens)
    else:
        queue.fill(dst, 7)


def test_a_queue_runs_its_commands_in_order(queue):
    first, second = queue.zeros(COUNT, "i4"), queue.zeros(COUNT, "i4")
    late_add(queue, first, first, 1)
    queue.copy(second, first)
    queue.fill(first, 10)
    for _ in range(200):
        add(queue, second, second, 1)
    assert_equal(first, 10)
    assert_equal(second, 201)


@pytest.mark.parametrize("how", ["launch", "copy"])
def test_a_read_waits_for_a_write(queue, other, how):
    data, result = queue.zeros(COUNT, "i4"), other.zeros(COUNT // 2, "i4")
    overwrite(other, how, result, data[COUNT // 2 :])
    late_add(queue, data, data, 7)
    overwrite(other, how, result, data[COUNT // 2 :])
    assert_equal(result, 7)


@pytest.mark.parametrize("how", ["launch", "copy", "fill"])
def test_a_write_waits_for_a_read(queue, other, how):
    data, result, sevens = (other.full(COUNT, value, "i4") for value in (1, 0, 7))
    overwrite(other, how, result, sevens)
    late_add(queue, result, data, 0)
    overwrite(other, how, data, sevens)
    assert_equal(result, 1)
    assert_equal(data, 7)


@pytest.mark.parametrize("how", ["launch", "copy", "fill"])
def test_a_write_waits_for_a_write(queue, other, how):
    data, ones, sevens = (other.full(COUNT, value, "i4") for value in (0, 1, 7))
    overwrite(other, how, data, sevens)
    late_add(queue, data, ones, 0)
    overwrite(other, how, data, sevens)
    queue.wait()
    assert_equal(data, 7)


def test_numpy_waits_for_writers_on_every_queue(queue, other):
    data = queue.zeros(COUNT, "i4")
    late_add(other, data[:32], data[:32], 1)
    late_add(queue, data[32:], data[32:], 1, seconds=0.01)
    assert_equal(data, 1)


def test_an_address_covers_its_whole_allocation(queue, other):
    data, result = queue.zeros(COUNT, "i4"), other.zeros(1, "i4")
    late_add(queue, data.ptr, data.ptr, 7, count=COUNT)
    other.copy(result, data[-1:])
    assert_equal(result, 7)


def test_wait_for_orders_queues_by_hand(queue):
    manual = hetero.Queue(queue.device.root, auto_order=False)
    data, result = queue.zeros(COUNT, "i4"), manual.zeros(COUNT, "i4")
    late_add(queue, data, data, 7)
    manual.wait_for(queue.record())
    manual.copy(result, data)
    assert_equal(result, 7)


def test_uses_on_a_manual_queue_are_still_noted(queue):
    manual = hetero.Queue(queue.device.root, auto_order=False)
    data, result = manual.zeros(COUNT, "i4"), queue.zeros(COUNT, "i4")
    late_add(manual, data, data, 7)
    queue.copy(result, data)
    assert_equal(result, 7)


@pytest.mark.parametrize("case", ["disjoint", "readers", "read_only", "manual"])
@watches_work
def test_independent_work_on_sibling_slices_overlaps(root, case):
    first, second = siblings(root)
    busy, free = hetero.Queue(first), hetero.Queue(second, auto_order=case != "manual")
    warm_up(busy, free)
    data, spare = ints(busy, 3 * COUNT), free.zeros(COUNT, "i4")
    low, middle, high = (data[start : start + COUNT] for start in range(0, 3 * COUNT, COUNT))
    # The long kernel writes `low` and reads `middle`. With a count of 0 nothing is really touched.
    dst, src = {
        "disjoint": (high, high),
        "readers": (spare, middle),
        "read_only": (hetero.ReadOnly(middle), spare),
        "manual": (low, low),
    }[case]

    def short_kernel_overtakes(seconds):
        busy.wait()
        late_add(busy, low, middle, 0, count=0, seconds=seconds)
        long_kernel = busy.record()
        time.sleep(seconds / 4)  # or a device that runs one at a time might run the short one first
        late_add(free, dst, src, 0, count=0, seconds=0)
        free.wait()
        overtook = not long_kernel.done
        busy.wait()
        return overtook

    # Finishing just before the long kernel's event is signalled would not be overlap.
    def overtakes_twice(seconds):
        return short_kernel_overtakes(seconds) and short_kernel_overtakes(seconds)

    assert_while_busy(overtakes_twice, "the short kernel waited for the long one")


@pytest.mark.parametrize("seed", range(4))
def test_random_commands_match_a_sequential_model(root, seed):
    choose = random.Random(seed)
    parts = root.create_sub_devices(equally=root.partition_granularity)
    queues = [hetero.Queue(device) for device in (root, full_slice(root), parts[0], parts[-1])]
    arrays = [ints(choose.choice(queues), COUNT) for _ in range(4)]
    models = [np.arange(COUNT, dtype="i4") for _ in arrays]

    for step in range(300):
        queue = choose.choice(queues)
        dst, src = choose.sample(range(len(arrays)), 2)
        length = choose.choice([1, 16, COUNT])
        to, of = (slice(at, at + length) for at in choose.choices(range(COUNT - length + 1), k=2))
        command = choose.choice(["add", "late_add", "late_add", "copy", "fill", "drop", "check"])
        if command == "add":
            add(queue, arrays[dst][to], arrays[src][of], step)
            models[dst][to] = models[src][of] + step
        elif command == "late_add":
            late_add(queue, arrays[dst][to], arrays[src][of], step, seconds=0.001)
            models[dst][to] = models[src][of] + step
        elif command == "copy":
            queue.copy(arrays[dst][to], arrays[src][of])
            models[dst][to] = models[src][of]
        elif command == "fill":
            queue.fill(arrays[dst][to], step)
            models[dst][to] = step
        elif command == "drop":
            arrays[dst] = None
            arrays[dst], models[dst] = queue.full(COUNT, step, "i4"), np.full(COUNT, step, "i4")
        elif step % 4 == 0:
            assert_equal(arrays[dst][to], models[dst][to])

    for array, model in zip(arrays, models, strict=True):
        assert_equal(array, model)
