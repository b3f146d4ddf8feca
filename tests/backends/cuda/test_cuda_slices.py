"""Slices are real: each block notes the SM that it ran on."""

import numpy as np
import pytest

import hetero

pytestmark = pytest.mark.gpu

PROGRAM = hetero.Program(
    """
    __global__ void note_sm(int *seen) {
        unsigned sm;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
        seen[sm] = 1;
        // Staying a while makes the other blocks spread over every SM there is.
        for (long long start = clock64(); clock64() - start < 20000;) {}
    }
    // Each of two of these says that it has begun, then waits a while to hear that of the other.
    __global__ void meet(int *met, unsigned long long flags, int side) {
        volatile int *begun = (int *)flags;
        begun[side] = 1;
        for (long long start = clock64(); !begun[1 - side] && clock64() - start < 2e9;) {}
        *met = begun[1 - side];
    }
    __global__ void count(int *x) { x[threadIdx.x] = threadIdx.x; }
    """,
    language="cuda",
)


def sms_used(device, *, in_graph=False):
    queue = hetero.Queue(device)
    seen = queue.zeros(1024, "i4")

    def launch():
        queue.launch(PROGRAM.kernel("note_sm"), seen, size=256 * 4000, group=256)

    if in_graph:
        with queue.capture() as graph:
            launch()
        hetero.Queue(device).replay(graph)
    else:
        launch()
    return set(np.flatnonzero(seen.numpy()).tolist())


def part(parent, start, stop):
    """A slice, measured in steps of the granularity."""
    step = parent.partition_granularity
    return hetero.select_device(f"{parent.id}[{start * step}:{stop * step}]")


def test_the_smallest_slices_cover_the_gpu_once(gpu):
    parts = gpu.create_sub_devices(equally=gpu.partition_granularity)
    used = [sms_used(each) for each in parts]
    assert {len(each) for each in used} == {gpu.partition_granularity}
    assert len(set().union(*used)) == len(parts) * gpu.partition_granularity


def test_ranges_share_no_sms_however_they_were_obtained(gpu):
    step = gpu.partition_granularity
    devices = [
        gpu.create_sub_devices(equally=3 * step)[0],
        gpu.create_sub_devices(counts=[3 * step, step])[1],
        part(part(gpu, 2, 8), 2, 5),
        part(gpu, 7, gpu.compute_units // step),
    ]
    used = [sms_used(device) for device in devices]
    assert [len(each) for each in used] == [device.compute_units for device in devices]
    assert set().union(*used) == sms_used(gpu)
    assert sum(map(len, used)) == gpu.compute_units


def test_nested_slices_stay_inside_their_parents(gpu):
    parent = part(gpu, 1, 8)
    child = part(parent, 2, 6)
    assert sms_used(part(child, 1, 2)) < sms_used(child) < sms_used(parent) < sms_used(gpu)


def test_a_graph_stays_inside_its_slice(gpu):
    device = part(gpu, 3, 6)
    assert sms_used(device, in_graph=True) == sms_used(device) < sms_used(gpu, in_graph=True)


def queues_on(gpu, devices):
    context = hetero.Context([gpu])
    return [hetero.Queue(device, context=context) for device in devices]


def test_a_graph_of_several_queues_keeps_each_command_on_its_slice(gpu):
    devices = [part(gpu, 0, 1), part(gpu, 1, 3), gpu, part(gpu, 3, 6)]
    queues = queues_on(gpu, devices)
    seen = queues[0].zeros((len(queues), 1024), "i4")
    with hetero.capture(*queues) as graph:
        queues[1].fill(seen, 0)
        for queue, row in zip(queues, seen, strict=True):
            queue.launch(PROGRAM.kernel("note_sm"), row, size=256 * 4000, group=256)
    for _ in range(2):
        graph.replay()
        used = [set(np.flatnonzero(row).tolist()) for row in seen.numpy()]
        expected = [sms_used(device) for device in devices]
        # The root's blocks need not reach the SMs that the slices keep busy meanwhile.
        assert used.pop(2) >= expected.pop(2).difference(*expected)
        assert used == expected


def test_commands_of_a_graph_that_do_not_conflict_overlap(gpu):
    queues = queues_on(gpu, [part(gpu, 0, 1), part(gpu, 1, 2)])
    met, flags = queues[0].zeros(2, "i4"), queues[0].zeros(2, "i4")
    queues[0].wait()
    with hetero.capture(*queues) as graph:
        for side, queue in enumerate(queues):
            # As a number, so that hetero does not order the two.
            queue.launch(PROGRAM.kernel("meet"), met[side], flags.ptr, side, size=1)
    graph.replay()
    assert met.numpy().tolist() == [1, 1]


def test_a_grandchild_works_in_its_roots_context(gpu):
    context = hetero.Context([gpu])
    step = gpu.partition_granularity
    child, sibling = gpu.create_sub_devices(counts=[4 * step, step])
    grandchild = child.create_sub_devices(equally=step)[2]
    queue = hetero.Queue(grandchild, context=context)
    address = hetero.malloc_device(128, queue)
    assert hetero.get_pointer_device(address + 8, context) is grandchild
    queue.launch(PROGRAM.kernel("count"), address, size=32, group=32)
    result = np.zeros(32, "i4")
    queue.copy(result, address)
    assert result.tolist() == list(range(32))
    hetero.free(address, context)
    assert hetero.get_pointer_type(address, context) == "unknown"
    for outsider in (gpu, sibling):
        with pytest.raises(hetero.InvalidValueError):
            hetero.Queue(outsider, context=hetero.Context([child]))
