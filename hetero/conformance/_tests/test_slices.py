"""Partitions, and the contexts that hold them."""

import gc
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
    kernel,
    measure_steps_per_second,
    needs,
    siblings,
    warm_up,
    watches_work,
)


def smallest(device):
    return device.create_sub_devices(equally=device.partition_granularity)[-1]


def test_a_grandchild_works_in_a_context_that_lists_only_the_root(root):
    context = hetero.Context([root])
    step = root.partition_granularity
    child = root.create_sub_devices(equally=min(2 * step, root.compute_units // step * step))[-1]
    grandchild = smallest(child)
    queue = hetero.Queue(grandchild, context=context)

    address = hetero.malloc_device(400, queue)
    assert hetero.get_pointer_device(address + 123, context) is grandchild
    queue.launch(kernel("add"), address, ints(queue, 100), 7, size=100)
    result = np.empty(100, "i4")
    queue.copy(result, address, nbytes=400)
    np.testing.assert_array_equal(result, np.arange(7, 107))

    hetero.free(address, context)
    assert hetero.get_pointer_type(address, context) == "unknown"
    assert list(context.devices) == [root]


def test_the_full_size_slice_is_a_distinct_child(device):
    child = full_slice(device)
    assert child is not device
    assert child is hetero.select_device(f"{device.id}[0:{device.compute_units}]")
    assert (child.parent, child.root, child.platform) == (device, device.root, device.platform)
    assert child.compute_units == device.compute_units
    assert child.is_descendent_of(device)
    assert child.is_descendent_of(device.root)
    assert not device.is_descendent_of(child)


def test_granularity_follows_the_aspect(root):
    if "partition" in root.aspects:
        assert smallest(root).compute_units == root.partition_granularity
    else:
        assert root.partition_granularity == root.compute_units


def test_equal_parts_are_laid_out_from_unit_zero(device):
    step = device.partition_granularity
    parts = device.create_sub_devices(equally=step)
    starts = range(0, device.compute_units - step + 1, step)
    assert [part.id for part in parts] == [f"{device.id}[{at}:{at + step}]" for at in starts]
    assert all(part.compute_units == step and part.parent is device for part in parts)


def test_leftover_units_stay_unused(root):
    step = root.partition_granularity
    size = (root.compute_units // step // 2 + 1) * step
    assert [part.compute_units for part in root.create_sub_devices(equally=size)] == [size]


def test_one_range_is_one_object_however_obtained(root):
    first, second = siblings(root)
    step = root.partition_granularity
    assert root.create_sub_devices(equally=step)[1] is second
    assert list(root.create_sub_devices(counts=[0, step, 0, step])) == [first, second]
    assert hetero.select_device(f"{root.id}[{step}:{2 * step}]") is second
    assert not first.is_descendent_of(second)


def test_slices_nest_to_any_depth_and_keep_their_parents(root):
    device = root
    for _ in range(6):
        device = smallest(device)
    gc.collect()
    queue = hetero.Queue(device)
    array = ints(queue, 64)
    add(queue, array, array, 1)
    assert_equal(array, np.arange(1, 65))
    for _ in range(6):
        device = device.parent
    assert device is root


def test_a_bad_partition_is_refused(device):
    units, step = device.compute_units, device.partition_granularity
    schemes = [{}, {"equally": step, "counts": [step]}]
    schemes += [{"equally": size} for size in (0, -step, units + 1, 10**30)]
    schemes += [{"counts": counts} for counts in ([], [-step], [units, step], [10**30])]
    for scheme in schemes:
        with pytest.raises(hetero.InvalidValueError):
            device.create_sub_devices(**scheme)


def test_an_inexact_size_is_refused_naming_the_nearest(root):
    step = root.partition_granularity
    asked = step - 1 if step > 1 else root.compute_units + 1
    nearest = step if step > 1 else root.compute_units
    with pytest.raises(hetero.InvalidValueError, match=rf"\b{nearest}\b"):
        root.create_sub_devices(counts=[asked])


def test_a_context_holds_descendents_but_no_parent_or_sibling(root):
    member = smallest(root)
    sibling = full_slice(root) if member is not full_slice(root) else root
    context = hetero.Context([member])
    late = full_slice(full_slice(member))
    assert member in context
    assert hetero.Queue(late, context=context).context is context
    for outsider in (root, sibling):
        assert outsider not in context
        with pytest.raises(hetero.InvalidValueError):
            hetero.Queue(outsider, context=context)


def test_a_context_keeps_its_list_as_given(root):
    devices = [full_slice(root), root]
    assert list(hetero.Context(devices).devices) == devices


def test_a_context_needs_devices_of_one_platform(root):
    strangers = [device for device in hetero.get_devices() if device.platform is not root.platform]
    for devices in [[], *([root, stranger] for stranger in strangers)]:
        with pytest.raises(hetero.InvalidValueError):
            hetero.Context(devices)


def test_slices_share_their_roots_memory(root):
    first, second = (hetero.Queue(device) for device in (smallest(root), full_slice(root)))
    array = ints(first, 64)
    add(second, array, array, 5)
    add(hetero.Queue(root), array, array, 5)
    assert_equal(array, np.arange(10, 74))


@watches_work
def test_a_saturated_slice_does_not_hold_up_its_sibling(root):
    """The one sign of shared units that a portable kernel can give."""
    needs(root, "isolated_partition")
    busy, free = (hetero.Queue(device) for device in siblings(root))
    warm_up(busy, free)
    size = 8192 * busy.device.compute_units
    scratch, cell = busy.empty(size, "i4"), free.zeros(1, "i4")

    def saturate(steps):
        busy.launch(kernel("occupy"), scratch, steps, size=size)

    rate = measure_steps_per_second(busy, saturate, limit=1 << 20)

    def sibling_finishes_early(seconds):
        start = time.perf_counter()
        saturate(min(int(rate * seconds), 1 << 24))
        busy.record()
        time.sleep(seconds / 20)
        free.launch(kernel("late_add"), cell, cell, 1, 1, 0, size=1)
        free.wait()
        short = time.perf_counter() - start
        busy.wait()
        return short < (time.perf_counter() - start) / 2

    assert_while_busy(sibling_finishes_early, "work on one slice waited for its sibling's")
