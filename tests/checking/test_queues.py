"""When a checked queue raises, and what it leaves working."""

import asyncio
import gc
import pickle
import re
import threading
from unittest.mock import Mock

import numpy as np
import pytest

import hetero
from hetero._driver.alarms import watched
from hetero._queues.checking import pending
from hetero._queues.queue import submitter_of

from .support import needs, report

SOURCE = "kernel void put(global int *a, int by) { a[get_global_id(0) + by] += 1; }"
PUT = hetero.Program(SOURCE).kernel("put")
OVERRUN = r"kernel 'put' \w+ out of bounds(.|\n)*a\[8\]"


async def awaiting(event):
    await event


WAITS = {
    "wait": lambda queue, array: queue.wait(),
    "numpy": lambda queue, array: array.numpy(),
    "copy": lambda queue, array: queue.copy(np.empty(8, "i4"), array),
    "event": lambda queue, array: queue.record().wait(),
    "await": lambda queue, array: asyncio.run(awaiting(queue.record())),
    "reduce": lambda queue, array: hetero.reduce(queue, array),
    "another queue's copy": lambda queue, array: (
        hetero.Queue(queue.device).to_device(array).numpy()
    ),
}


@pytest.mark.parametrize("how", WAITS)
def test_the_next_wait_or_read_raises_once_and_the_queue_goes_on(queue, how):
    array = queue.zeros(8, "i4")
    queue.launch(PUT, array, 1, size=8)
    with pytest.raises(hetero.KernelError, match=OVERRUN):
        WAITS[how](queue, array)
    queue.launch(PUT, array, 0, size=8)
    assert array.numpy().tolist() == [1] + [2] * 7


def test_later_launches_with_bugs_are_counted_in_the_first_ones_report(queue):
    array = queue.zeros(8, "i4")
    for by in (0, 1, 0, 2, 3):
        queue.launch(PUT, array, by, size=8)
    with pytest.raises(hetero.KernelError, match=f"{OVERRUN}(.|\n)*2 later launches"):
        queue.wait()
    queue.wait()


def test_another_threads_queue_does_not_raise_it(queue, device):
    array, results = queue.zeros(8, "i4"), []
    queue.launch(PUT, array, 1, size=8)
    event = queue.record()
    while not event.done:
        pass
    thread = threading.Thread(target=lambda: results.append(hetero.Queue(device).wait()))
    thread.start()
    thread.join()
    assert results == [None]
    with pytest.raises(hetero.KernelError):
        queue.wait()


def test_a_finished_verdict_does_not_wait_behind_one_that_another_thread_filed_first(queue):
    timeline = submitter_of(queue).timeline
    queue.wait()
    pending.await_verdict(timeline, timeline.submitted + 1, lambda: None)
    pending.await_verdict(timeline, timeline.submitted, lambda: hetero.KernelError("finished"))
    with pytest.raises(hetero.KernelError, match="finished"):
        queue.wait()
    queue.record().wait()


def test_a_queue_is_still_checked_after_ctrl_c_in_a_launch(queue, monkeypatch):
    array = queue.zeros(8, "i4")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pending, "watched", Mock(append=Mock(side_effect=KeyboardInterrupt)))
        queue.launch(PUT, array, 0, size=8)
    assert "a[8]" in report(queue, PUT, array, 1, size=8)


def test_each_replay_of_a_graph_is_checked(queue, device):
    array = queue.zeros(8, "i4")
    with queue.capture() as graph:
        queue.fill(array, 5)
        queue.launch(PUT, array, 1, size=8)
    assert len(graph) == 2
    for replayer in (queue, hetero.Queue(device, context=queue.context, check=False)):
        replayer.replay(graph)
        with pytest.raises(hetero.KernelError, match=OVERRUN):
            replayer.wait()
        assert array.numpy().tolist() == [5] + [6] * 7


def test_a_graph_over_slices(queue, device):
    needs(device, "partition")
    slices = device.create_sub_devices(counts=[device.partition_granularity] * 2)
    first, second = (hetero.Queue(each, context=queue.context, check=True) for each in slices)
    array = queue.zeros(16, "i4")
    with hetero.capture(first, second) as graph:
        first.launch(PUT, array[8:], 0, size=8)
        second.launch(PUT, array[:8], 1, size=8)
    graph.replay()
    with pytest.raises(hetero.KernelError, match=OVERRUN):
        second.wait()
    assert array.numpy().tolist() == [0] + [1] * 15


def test_a_profile_shows_a_checked_launch_as_one(queue, device):
    needs(device, "timing")
    array = queue.zeros(8, "i4")
    with hetero.profile() as profile:
        queue.launch(PUT, array, 0, size=8)
    assert [record.name for record in profile.records] == ["put"]


def test_nothing_is_kept_once_all_has_run(queue):
    before = list(watched)
    queue.launch(PUT, queue.zeros(8, "i4"), 0, size=8)
    queue.wait()
    gc.collect()
    assert set(watched) <= set(before)
    assert queue.context.memory_stats().live_bytes == 0


def test_the_error_can_be_pickled(queue):
    queue.launch(PUT, queue.zeros(8, "i4"), 1, size=8)
    with pytest.raises(hetero.HeteroError) as caught:
        queue.wait()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert type(copy) is hetero.KernelError and str(copy) == str(caught.value)


@pytest.mark.parametrize(
    ("variable", "check", "expected"),
    [
        ("", None, False),
        ("0", None, False),
        ("1", None, True),
        ("1", False, False),
        ("0", True, True),
    ],
)
def test_the_variable_is_the_default(device, monkeypatch, variable, check, expected):
    monkeypatch.setenv("HETERO_CHECK", variable)
    queue = hetero.Queue(device, check=check)
    assert queue.check is expected and ("check=True" in repr(queue)) is expected


def test_other_settings_are_refused(device, monkeypatch):
    with pytest.raises(hetero.InvalidValueError, match="check is True, False or None, not 'races'"):
        hetero.Queue(device, check="races")
    monkeypatch.setenv("HETERO_CHECK", "yes")
    with pytest.raises(hetero.InvalidValueError, match="HETERO_CHECK is 1 or 0, not 'yes'"):
        hetero.Queue(device)


def test_a_checked_launch_refuses_what_an_unchecked_one_does(queue):
    with pytest.raises(hetero.InvalidValueError, match=r"program\.kernel"):
        queue.launch("put", size=1)
    with pytest.raises(hetero.ArgumentError, match="takes 2 arguments"):
        queue.launch(PUT, queue.zeros(8, "i4"), size=1)


@pytest.mark.parametrize(
    ("ending", "reports"),
    [
        ("launch(0)", 0),
        ("launch(1)", 1),
        ("launch(1); del queue; gc.collect()", 1),
        ("threading.Thread(target=launch, args=[1]).start()", 1),
        ("launch(1); queue.wait()", 1),
    ],
)
def test_a_bug_is_told_once_even_if_nothing_waits(run_python, device, ending, reports):
    script = f"""
        import gc, threading, hetero
        queue = hetero.Queue({device.id!r}, check=True)
        kernel = hetero.Program({SOURCE!r}).kernel("put")
        launch = lambda by: queue.launch(kernel, queue.zeros(8, "i4"), by, size=8)
        launch(0)
        queue.wait()  # a driver's first launch may compile for longer than the exit waits
        {ending}
    """
    finished = run_python(script)
    assert len(re.findall(r"kernel 'put' \w+ out of bounds", finished.stderr)) == reports
    assert finished.returncode == ("wait" in ending)


def test_an_unchanged_program_is_checked_by_the_variable(run_python, device):
    script = f"""
        import hetero
        queue = hetero.Queue({device.id!r})
        array = queue.zeros(16, "i4")
        queue.launch(hetero.Program({SOURCE!r}).kernel("put"), array[:8], 1, size=8)
        print(array.numpy()[8])
    """
    assert run_python(script, HETERO_CHECK="0").stdout == "1\n"
    assert "KernelError: kernel 'put'" in run_python(script, HETERO_CHECK="1").stderr
