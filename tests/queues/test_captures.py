"""Nothing vanishes into a capture, and nothing is thought to have run in one."""

import asyncio
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hetero


def test_another_threads_commands_are_refused_not_recorded(queue):
    mine, theirs, other = queue.zeros(4, "i4"), queue.zeros(4, "i4"), hetero.Queue(queue.device)
    with ThreadPoolExecutor(1) as thread, warnings.catch_warnings(action="error"):
        with queue.capture() as graph:
            queue.fill(mine, 1)
            for call in (lambda: queue.fill(theirs, 7), queue.wait, queue.capture().__enter__):
                with pytest.raises(hetero.InvalidValueError, match="another thread"):
                    thread.submit(call).result()
            thread.submit(other.fill, theirs, 8).result()
            assert thread.submit(mine.numpy).result().tolist() == [0] * 4
            queue.fill(mine[:1], 2)
        thread.submit(queue.replay, graph).result()
    assert (len(graph), mine.numpy().tolist(), theirs.numpy()[0]) == (2, [2, 1, 1, 1], 8)


def test_so_are_another_tasks(queue):
    array = queue.zeros(4, "i4")

    async def capture():
        with queue.capture() as graph:
            await asyncio.sleep(0)
        return len(graph)

    async def fill():
        queue.fill(array, 7)

    async def both():
        return await asyncio.gather(capture(), fill(), return_exceptions=True)

    recorded, refusal = asyncio.run(both())
    assert recorded == 0
    assert "another thread or task" in str(refusal)


def test_a_thread_that_inherits_the_context_is_still_another(queue):
    array, other = queue.zeros(4, "i4"), hetero.Queue(queue.device)
    with queue.capture() as graph, warnings.catch_warnings(action="error"):
        with pytest.raises(hetero.InvalidValueError, match="another thread"):
            asyncio.run(asyncio.to_thread(queue.fill, array, 7))
        asyncio.run(asyncio.to_thread(other.fill, array, 8))
    assert (len(graph), array.numpy().tolist()) == (0, [8] * 4)


@pytest.mark.parametrize(
    "read",
    [hetero.Array.numpy, str, lambda array: array[1].item(), lambda array: array.__dlpack__()],
)
def test_what_a_capture_writes_cannot_be_read_in_it(queue, read):
    array = queue.to_device(np.arange(6, dtype="i4"))
    with queue.capture(), warnings.catch_warnings(action="error"):
        queue.copy(array[:2], array[4:])
        with pytest.raises((hetero.InvalidValueError, BufferError), match=r"open capture|a copy"):
            read(array[:3])
        assert array[1:1].numpy().size == 0
        assert array[2:].numpy().tolist() == [2, 3, 4, 5]
    assert array.numpy().tolist() == [0, 1, 2, 3, 4, 5]


def test_a_command_for_another_queue_runs_with_a_warning(queue):
    other, array = hetero.Queue(queue.device), queue.zeros(2, "i4")
    with queue.capture() as graph, pytest.warns(RuntimeWarning, match="not being captured") as seen:
        other.fill(array, 1)
    assert (len(graph), array.numpy().tolist(), seen[0].filename) == (0, [1, 1], __file__)


def test_two_queues_may_be_captured_at_once(queue):
    other, array = hetero.Queue(queue.device), queue.zeros(2, "i4")
    with warnings.catch_warnings(action="error"):
        with queue.capture() as first, other.capture() as second:
            queue.fill(array[:1], 1)
            other.fill(array[1:], 2)
        queue.replay(first)
        other.replay(second)
    assert array.numpy().tolist() == [1, 2]


def test_a_capture_of_several_queues_is_checked(queue):
    other, array = hetero.Queue(queue.device, context=queue.context), queue.zeros(2, "i4")
    for queues, message in [
        ((), "at least one"),
        (([queue, other],), "must be a hetero.Queue"),
        ((queue, hetero.Queue(queue.device)), "share one context"),
    ]:
        with pytest.raises(hetero.InvalidValueError, match=message):
            hetero.capture(*queues)
    with other.capture(), pytest.raises(hetero.InvalidValueError, match="another capture"):
        hetero.capture(queue, other).__enter__()
    with hetero.capture(queue, other, queue) as graph:
        other.fill(array, 1)
        with pytest.raises(hetero.InvalidValueError, match="cannot be captured"):
            graph.replay()
    with pytest.raises(hetero.InvalidValueError, match=r"graph\.replay"):
        queue.replay(graph)
    graph.replay()
    assert array.numpy().tolist() == [1, 1]


def test_a_graph_whose_memory_was_freed_runs_no_part(queue):
    other, array = hetero.Queue(queue.device, context=queue.context), queue.zeros(2, "i4")
    address = hetero.malloc_device(8, queue)
    with hetero.capture(queue, other) as graph:
        queue.fill(array, 1)
        other.copy(address, array)
    hetero.free(address, queue.context)
    with pytest.raises(hetero.InvalidPointerError, match="freed"):
        graph.replay()
    assert array.numpy().tolist() == [0, 0]


@pytest.mark.parametrize("queue_count", [1, 2])
def test_two_threads_replays_do_not_mix(queue, queue_count):
    queues = [queue, hetero.Queue(queue.device, context=queue.context)][:queue_count]
    count, next_count = queue.zeros(1, "i4"), queue.zeros(1, "i4")
    with hetero.capture(*queues) as graph:
        hetero.transform(queue, "count + 1", count=count, out=next_count)
        queues[-1].copy(count, next_count)
    with hetero.profile(), ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: [graph.replay() for _ in range(500)], range(2)))
    assert count.item() == 1000
