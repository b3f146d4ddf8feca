"""`profile()`: device times, the table and the trace."""

import json

import numpy as np

import hetero

from .support import (
    add,
    assert_equal,
    assert_while_busy,
    ints,
    is_synchronous,
    late_add,
    needs,
    siblings,
    warm_up,
    watches_work,
)


def test_a_profile_times_the_commands_inside_its_block(queue):
    needs(queue.device, "timing")
    warm_up(queue)
    data, spare = ints(queue, 256), ints(queue, 256)
    add(queue, data, data, 0)
    with queue.capture() as graph:
        add(queue, data, data, 1)
    with hetero.profile() as profile:
        start = queue.record()
        late_add(queue, data, data, 1, seconds=0.1)
        end = queue.record()
        queue.copy(spare, data)
        queue.fill(data, 0)
        queue.replay(graph)
        add(queue, data, data, 1)
        add(queue, data, data, 1)
    add(queue, data, data, 1)
    records = profile.records
    names = ["late_add", "copy", "fill", "add", "add", "add"]
    assert [record.name for record in records] == names
    assert {record.device for record in records} == {queue.device.id}
    shortest = 0 if is_synchronous(queue.device) else 0.005  # there, `late_add` does not linger
    assert shortest < records[0].duration <= end.elapsed_since(start) + 1e-4
    assert [record.start for record in records] == sorted(record.start for record in records)
    assert all(record.duration >= 0 for record in records)
    rows = {line.split("  ")[0]: line.split() for line in str(profile).splitlines()}
    assert (rows["add"][2], rows["late_add"][2]) == ("3", "1")
    assert_equal(data, 4)
    assert_equal(spare, np.arange(256) + 1)


@watches_work
def test_a_trace_has_a_lane_for_each_queue(root, tmp_path):
    needs(root, "timing", "isolated_partition")
    queues = [hetero.Queue(part) for part in siblings(root)]
    warm_up(*queues)

    def lanes_overlap(seconds):
        arrays = [ints(queue, 4) for queue in queues]
        with hetero.profile() as profile:
            for queue, array in zip(queues, arrays, strict=True):
                late_add(queue, array, array, 1, seconds=seconds)
        profile.save(tmp_path / "trace.json")
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        lanes = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
        first, second = (event for event in events if event["ph"] == "X")
        assert lanes[first["tid"]].endswith(queues[0].device.id)
        assert lanes[second["tid"]].endswith(queues[1].device.id)
        common = min(each["ts"] + each["dur"] for each in (first, second))
        return common - max(first["ts"], second["ts"]) > first["dur"] / 4

    assert_while_busy(lanes_overlap, "the trace shows one slice after the other")
