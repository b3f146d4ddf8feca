"""Pools, and the bounds on what hetero holds."""

import dataclasses
import gc
import itertools
import time
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of, reserve_of
from hetero._driver.shutdown import finish
from hetero._memory.allocation import MAX_USES, allocation_of
from hetero._memory.pool import slot_size_for
from hetero._queues.queue import submitter_of

PROGRAM = hetero.Program.from_file(Path(__file__).parents[1] / "kernels.cl")


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096


@pytest.mark.parametrize("nbytes", [1, 255, 256, 257, 4096, 100_000, 1 << 20, 1 << 30, 1 << 40])
def test_a_slot_is_larger_than_the_request_but_not_by_much(nbytes):
    size = slot_size_for(nbytes)
    assert size % 256 == 0
    assert nbytes < size <= nbytes + min(max(nbytes // 8, 256), 2 << 20)


def test_random_allocations_never_overlap_and_are_all_found(queue):
    random, live = np.random.default_rng(1), {}
    for _ in range(3000):
        if live and random.random() < 0.45:
            address = list(live)[random.integers(len(live))]
            hetero.free(address, queue.context)
            del live[address]
            assert hetero.get_pointer_type(address) == "unknown"
        else:
            nbytes = int(2 ** random.uniform(0, 18))
            live[hetero.malloc_device(nbytes, queue)] = nbytes
    starts = sorted(live)
    assert all(a + live[a] < b for a, b in itertools.pairwise(starts))
    for address, nbytes in live.items():
        assert hetero.get_pointer_device(address + nbytes - 1) is queue.device
        assert hetero.get_pointer_type(address + nbytes) == "unknown"
    assert queue.context.memory_stats()[:2] == (len(live), sum(live.values()))
    for address in live:
        hetero.free(address, queue.context)
    queue.context.trim()
    assert queue.context.memory_stats() == (0, 0, 0, 0, 0)


@pytest.mark.parametrize("shape", [(1 << 32, 1 << 32), (1 << 29, 1 << 32, 8), (2,) * 64, -1, 2.0])
def test_a_shape_that_would_wrap_is_refused(queue, shape):
    queue.empty(1, "u1")  # so that the dtype is known to the quick path
    with pytest.raises(hetero.InvalidValueError):
        queue.empty(shape, "u1")


def test_running_out_first_trims_other_contexts(device, monkeypatch):
    hardware, reserve = hardware_of(device), reserve_of(device)
    hoarder, needy = (hetero.Queue(device, context=hetero.Context([device])) for _ in range(2))
    gc.collect()
    for pool in list(reserve.pools):
        reserve.trim(pool)
    held = sum(pool.reserved_bytes for pool in reserve.pools if pool.kind != "host")
    small = dataclasses.replace(hardware.info, memory_bytes=held + (100 << 20))
    monkeypatch.setattr(hardware, "info", small)
    cycle = [hoarder.zeros(60 << 20, "u1")]
    cycle.append(cycle)
    with pytest.raises(hetero.OutOfMemoryError, match=r"62914560 bytes.*in all"):
        needy.empty(60 << 20, "u1")
    del cycle
    assert needy.full(60 << 20, 5, "u1")[-1].numpy() == 5
    assert hoarder.context.memory_stats().reserved_bytes == 0


def test_dropped_queues_contexts_and_programs_are_released(device):
    def use_once(index):
        queue = hetero.Queue(device, context=hetero.Context([device]))
        source = f"__kernel void put(__global int *a) {{ *a = {index % 2}; }}"
        queue.launch(hetero.Program(source).kernel("put"), queue.empty(1, "i4"), size=1)
        return weakref.ref(submitter_of(queue).timeline), next(iter(queue.context._pools.values()))

    timelines, pools = zip(*map(use_once, range(6)), strict=True)
    hardware, queue = hardware_of(device), hetero.Queue(device)
    for _ in range(3):  # each kind of handle can hold the next
        finish(hardware, time.monotonic() + 60)
        queue.wait()
    assert [timeline() for timeline in timelines] == [None] * 6
    assert [pool.reserved_bytes for pool in pools] == [0] * 6
    assert hardware.dead.others == []


@pytest.mark.slow
def test_a_million_launches_leave_nothing_behind(queue):
    array, bump = queue.zeros(1, "i4"), PROGRAM.kernel("bump")
    total = 1_000_000 if queue.device.backend != "host" else 100_000

    def launch(count):
        for _ in range(count):
            queue.launch(bump, array, size=1)

    launch(20_000)
    before = resident_bytes()
    launch(total - 20_000)
    assert resident_bytes() - before < 8 << 20  # measured before any wait
    assert array.numpy() == total


def test_events_and_changing_sizes_leave_nothing_behind(queue):
    array, bump = queue.zeros(1 << 12, "i4"), PROGRAM.kernel("bump")

    def churn(first):
        for offset in range(first, first + 1536):
            queue.launch(bump, array, size=1, offset=offset)
            queue.record()
        queue.wait()
        queue.record().wait()

    tracemalloc.start()
    try:
        churn(0)
        before = tracemalloc.get_traced_memory()[0]  # the recent shapes
        churn(1536)
        assert tracemalloc.get_traced_memory()[0] - before < 100_000
    finally:
        tracemalloc.stop()


def test_merged_use_records_stay_bounded_and_still_order(queue):
    other = hetero.Queue(queue.device, context=queue.context)
    bump, rows = PROGRAM.kernel("bump"), queue.zeros((600, 8), "i4")
    other.launch(bump, rows, size=8 * 600)
    queue.launch(PROGRAM.kernel("spin"), queue.zeros(1, "u4"), 30_000_000, size=1)
    order = np.random.default_rng(2).permutation(600)
    for row in order[:300]:
        queue.launch(bump, rows[row], size=8)
        assert len(allocation_of(rows).uses) <= MAX_USES
    seen = other.empty((300, 8), "i4")
    for place, row in enumerate(order[:300]):
        other.copy(seen[place], rows[row])
    np.testing.assert_array_equal(seen.numpy(), 2)
