"""What dropped queues, contexts and imports leave behind, also while the device is busy."""

import copy
import dataclasses
import gc
import weakref

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of, reserve_of
from hetero._driver.hardware import Hardware
from hetero._queues.queue import submitter_of


def reserved_bytes(device):
    return sum(pool.reserved_bytes for pool in reserve_of(device).pools)


def use_once(device, nbytes):
    queue = hetero.Queue(device, context=hetero.Context([device]))
    queue.zeros(nbytes, "u1")
    queue.wait()


@pytest.fixture
def settled(device):
    gc.collect()
    queue = hetero.Queue(device)
    for _ in range(3):
        queue.context.trim()
    return queue


@pytest.mark.parametrize("on_cpu", [True, False])
def test_dropped_contexts_do_not_pile_up_on_a_busy_device(device, settled, monkeypatch, on_cpu):
    hardware, before = hardware_of(device), reserved_bytes(device)
    with monkeypatch.context() as busy:
        busy.setattr(Hardware, "is_idle", lambda self: False)
        busy.setattr(hardware, "info", dataclasses.replace(hardware.info, uses_host_memory=on_cpu))
        for _ in range(10):
            use_once(device, 4 << 20)
        settled.wait()
        assert reserved_bytes(device) - before == (0 if on_cpu else 9 << 19)
    settled.context.trim()
    assert reserved_bytes(device) == before


def test_a_dropped_context_is_emptied_by_calls_on_another_platform(device, settled):
    others = [each for each in hetero.get_devices() if each.platform is not device.platform]
    if not others:
        pytest.skip("needs two platforms")
    before = reserved_bytes(device)
    use_once(device, 4 << 20)
    hetero.Queue(others[-1]).wait()
    assert reserved_bytes(device) == before


def test_an_array_does_not_keep_the_queues_that_touched_it(device, settled, monkeypatch):
    backend, made, released = hardware_of(device).backend, [], []
    create, release = backend.create_queue, backend.release
    array = settled.zeros(4, "i4")
    array.numpy()
    monkeypatch.setattr(backend, "create_queue", lambda on: made.append(create(on)) or made[-1])
    monkeypatch.setattr(backend, "release", lambda each: (released.append(each), release(each)))
    copies = [copy.copy(array) for _ in range(20)]
    assert [each.numpy().tolist() for each in copies] == [[0] * 4] * 20
    for _ in range(3):  # a queue is retired, and then released
        settled.wait()
        settled.context.trim()
    assert len(made) == 20
    assert [each for each in made if each not in released] == []


def test_one_wait_releases_dropped_queues_while_a_cpu_is_busy(device, settled, monkeypatch):
    hardware, released = hardware_of(device), []
    if not hardware.info.uses_host_memory:
        pytest.skip("a GPU's handles wait for an idle moment")
    release, queues = hardware.backend.release, [hetero.Queue(device) for _ in range(5)]
    handles = [submitter_of(each).timeline.handle for each in queues]
    monkeypatch.setattr(Hardware, "is_idle", lambda self: False)
    monkeypatch.setattr(hardware.backend, "release", lambda x: (released.append(x), release(x)))
    del queues
    settled.wait()
    assert [each for each in handles if each not in released] == []


def test_the_reserve_counts_what_its_pools_hold(device, settled):
    reserve = reserve_of(device)

    def uncounted():
        pools = [pool for pool in reserve.pools if pool.kind != "host"]
        return sum(pool.reserved_bytes for pool in pools) - reserve._held_bytes

    before = uncounted()  # other tests interrupt the counting
    kinds = ("device", "host") if "usm_host" in device.aspects else ("device",)
    held = [settled.empty(3 << 20, "u1", kind=kind) for kind in kinds]
    for step in (lambda: use_once(device, 4 << 20), settled.wait, held.clear, settled.context.trim):
        step()
        assert uncounted() == before


def test_no_slab_is_larger_than_the_drivers_limit(device, settled, monkeypatch):
    hardware, sizes = hardware_of(device), []
    allocate, info = hardware.backend.allocate, hardware.info
    monkeypatch.setattr(hardware, "info", dataclasses.replace(info, max_allocation_bytes=1 << 20))
    monkeypatch.setattr(
        hardware.backend, "allocate", lambda on, n, kind: sizes.append(n) or allocate(on, n, kind)
    )
    queue = hetero.Queue(device, context=hetero.Context([device]))
    arrays = [queue.empty(200_000, "u1") for _ in range(30)]
    assert arrays[0].nbytes < max(sizes) <= 1 << 20


def test_a_call_does_not_poll_every_dropped_queue(device, settled, monkeypatch):
    backend, polls = hardware_of(device).backend, []
    array = settled.zeros(4, "i4")
    with monkeypatch.context() as busy:
        busy.setattr(backend, "is_done", lambda event: polls.append(event))
        copies = [copy.copy(array) for _ in range(300)]
    assert 300 < len(polls) < 300 * 12
    assert copies[-1].numpy().tolist() == [0] * 4


@pytest.mark.parametrize("holder_first", [True, False])
def test_a_finalizer_in_a_cycle_may_use_its_queue_and_imports(device, holder_first):
    if not hardware_of(device).info.uses_host_memory:
        pytest.skip("the device cannot use host memory in place")
    seen = []

    class Holder:
        def __del__(self):
            for _ in range(3):
                self.queue.wait()
            self.queue.fill(self.array[:1], 1)
            seen.append((producer() is not None, self.array.numpy().tolist()))

    holder = Holder() if holder_first else None
    queue, host = hetero.Queue(device), np.full(2, 7, "i4")
    array, producer = hetero.from_dlpack(host, queue=queue), weakref.ref(host)
    holder = holder or Holder()
    holder.queue, holder.array, holder.cycle = queue, array, holder
    del holder, queue, array, host
    gc.collect()
    assert seen == [(True, [1, 7])]
    assert producer() is None


def test_queues_that_write_in_turn_do_not_each_follow_all_the_others(device, settled, monkeypatch):
    backend, waits = hardware_of(device).backend, []
    array, wait_for = settled.zeros(4, "i4"), backend.wait_for
    with monkeypatch.context() as busy:
        busy.setattr(backend, "is_done", lambda event: False)
        busy.setattr(backend, "wait_for", lambda *pair: (waits.append(pair), wait_for(*pair)))
        for value in range(200):
            hetero.Queue(device).fill(array, value)
    assert 200 <= len(waits) < 200 * 8
    assert array.numpy().tolist() == [199] * 4
