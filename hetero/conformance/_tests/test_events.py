"""Events, waits and timeouts."""

import asyncio
import threading
import time

import pytest

import hetero
from hetero._devices.device import hardware_of
from hetero.backend import Backend

from .support import (
    assert_equal,
    assert_while_busy,
    is_synchronous,
    kernel,
    late_add,
    needs,
    warm_up,
    watches_work,
)


def keep_busy(queue, seconds):
    cell = queue.zeros(1, "i4")
    late_add(queue, cell, cell, 1, seconds=seconds)
    return cell


def test_commands_return_nothing(queue):
    array = queue.zeros(2, "i4")
    assert queue.fill(array, 1) is None
    assert queue.copy(array[:1], array[1:]) is None
    assert queue.wait_for(queue.record()) is None


def test_a_native_handle_names_one_queue_or_is_refused(queue, other):
    backend = hardware_of(queue.device).backend
    if type(backend).native_handle is Backend.native_handle:
        with pytest.raises(hetero.FeatureNotSupportedError, match=backend.name):
            _ = queue.native_handle
    else:
        assert type(queue.native_handle) is int
        assert queue.native_handle == queue.native_handle != other.native_handle


def test_an_idle_queues_event_completes(queue):
    event = queue.record()
    event.wait(timeout=30)
    assert event.done


def test_a_synchronous_device_has_no_unfinished_work(queue):
    if not is_synchronous(queue.device):
        pytest.skip("the device works in the background")
    cell = queue.zeros(1, "i4")
    for steps in (1 << power for power in range(10, 30, 2)):  # until a launch takes a while
        start = time.perf_counter()
        queue.launch(kernel("late_add"), cell, cell, 0, 1, steps, size=1)
        assert queue.record().done
        if steps > 1 << 10 and time.perf_counter() - start > 0.02:
            break


@pytest.mark.parametrize("how", ["event", "queue", "polling"])
def test_the_work_is_over_once_a_wait_returns(queue, other, how):
    data = queue.zeros(1, "i4")
    # This queue waits for nothing, so it sees the memory as it is.
    observer = hetero.Queue(other.device, auto_order=False)
    seen = observer.zeros(1, "i4")
    late_add(queue, data, data, 7)
    if how == "polling":
        event, deadline = queue.record(), time.monotonic() + 30
        while not event.done:
            assert time.monotonic() < deadline, "polling alone never finished the work"
            time.sleep(0.001)
    else:
        (queue.record() if how == "event" else queue).wait()
    observer.copy(seen, data)
    assert_equal(seen, 7)


@watches_work
def test_an_event_does_not_cover_later_work(queue):
    def earlier_event_finishes_first(seconds):
        before = queue.record()
        keep_busy(queue, seconds)
        after = queue.record()
        before.wait()
        finished_first = not after.done
        after.wait()
        return finished_first

    assert_while_busy(earlier_event_finishes_first, "both events were done together")


@pytest.mark.parametrize("timeout", [0, 0.005])
@watches_work
def test_a_timeout_raises_and_the_work_goes_on(queue, timeout):
    def both_waits_time_out(seconds):
        cell = keep_busy(queue, seconds)
        errors = []
        for waited in (queue.record(), queue):
            try:
                waited.wait(timeout=timeout)
            except TimeoutError as error:
                errors.append(type(error))
        assert_equal(cell, 1)
        return errors == [hetero.WaitTimeoutError] * 2

    assert_while_busy(both_waits_time_out, "a wait outlasted its timeout")


@watches_work
def test_await_leaves_the_loop_running(queue):
    async def loop_ticks(seconds):
        cell = keep_busy(queue, seconds)
        event = queue.record()
        waiting = asyncio.ensure_future(event)
        ticks = 0
        while not waiting.done():
            await asyncio.sleep(0.001)
            ticks += 1
        await waiting
        assert event.done
        assert_equal(cell, 1)
        return ticks >= 5

    assert_while_busy(lambda seconds: asyncio.run(loop_ticks(seconds)), "await blocked the loop")


@watches_work
def test_a_wait_lets_other_threads_run(queue):
    def this_thread_ticks(seconds):
        keep_busy(queue, seconds)
        waiter = threading.Thread(target=queue.wait)
        waiter.start()
        ticks = 0
        while waiter.is_alive():
            time.sleep(0.001)
            ticks += 1
        return ticks >= 5

    assert_while_busy(this_thread_ticks, "the wait held the GIL")


@watches_work
def test_elapsed_time_is_the_devices_in_seconds(queue):
    needs(queue.device, "timing")
    warm_up(queue)

    def agrees_with_the_clock(seconds):
        start = time.perf_counter()
        earlier = queue.record()
        keep_busy(queue, seconds)
        later = queue.record()
        later.wait()
        wall = time.perf_counter() - start
        return wall / 2 < later.elapsed_since(earlier) < wall * 1.05

    assert_while_busy(agrees_with_the_clock, "the elapsed time is far from the host's clock")
