"""One kernel at changing shapes: no launch may inherit anything from the one before."""

import random

import numpy as np
import pytest

import hetero
from hetero._devices.device import hardware_of

PROGRAM = hetero.Program("""
    void note(global ulong *out, bool is_last) {
        atomic_inc((global uint *)out);
        for (int d = 0; d < 3 && is_last; d++) {
            out[1 + d] = get_global_id(d);
            out[4 + d] = get_global_size(d);
            out[7] = get_work_dim();
        }
    }
    #define ENDS(d) (get_global_id(d) + 1 == get_global_offset(d) + get_global_size(d))
    kernel void blind(global ulong *out) { note(out, ENDS(0) && ENDS(1) && ENDS(2)); }
    kernel void seeing(global ulong *out) {
        note(out, ENDS(0) && ENDS(1) && ENDS(2));
        out[8] = get_num_groups(0) * get_local_size(0) * get_num_groups(1) * get_local_size(1);
    }""")


@pytest.fixture(autouse=True)
def quick_to_reshape(device):
    if device.backend == "opencl":
        pytest.skip("a driver may compile for each shape, so tests/backends/opencl has fewer")


def random_launches(count):
    rng = random.Random(0)
    for _ in range(count):
        size = [rng.choice([1, 2, 6, 34, 70]) for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.1:
            size = [2, 70_000]  # more than a CUDA grid has rows
        group = rng.choice([None, None, [2 - extent % 2 for extent in size], [1] * len(size)])
        offset = rng.choice([None, None, [rng.randint(0, 1) for _ in size]])
        yield size, group, offset


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("name", PROGRAM.kernel_names)
def test_each_launch_runs_its_own_range(queue, name, captured):
    launches = list(random_launches(120))
    out, kernel = queue.zeros((len(launches), 9), "u8"), PROGRAM.kernel(name)

    def launch_all():
        for row, (size, group, offset) in zip(out, launches, strict=True):
            queue.launch(kernel, row, size=size, group=group, offset=offset)

    if captured:
        with queue.capture() as graph:
            launch_all()
        queue.replay(graph)
    else:
        launch_all()
    for row, (size, _, offset) in zip(out.numpy().tolist(), launches, strict=True):
        full, first = [*size, 1, 1][:3], [*(offset or []), 0, 0, 0][:3]
        last = [start + extent - 1 for start, extent in zip(first, full, strict=True)]
        plane = full[0] * full[1] * (name == "seeing")
        assert row == [np.prod(size), *last, *full, len(size), plane]


def test_a_repeated_size_still_follows_all_that_changes(queue):
    kernel, size, listed, inner = PROGRAM.kernel("blind"), (6, 2), [6, 2], np.array(6)
    nested = (inner, 2)

    def ends(size, **others):
        rows = queue.zeros((3, 9), "u8")
        for row in rows:
            queue.launch(kernel, row, size=size, **others)
        return {tuple(row[:3]) for row in rows.numpy().tolist()}

    assert ends(size) == ends(listed) == ends(nested) == {(12, 5, 1)}
    assert ends(size, offset=(1, 0)) == {(12, 6, 1)}
    listed[0] = inner[()] = 4
    assert ends(nested) == ends(listed) == {(8, 3, 1)}
    assert ends(size) == {(12, 5, 1)}
    for mistake in [{"group": (4, 1)}, {"local_bytes": 8}]:
        with pytest.raises(hetero.InvalidValueError, match=next(iter(mistake))):
            ends(size, **mistake)
    group = [2, 1]
    assert ends(size, group=group) == {(12, 5, 1)}
    group[0] = 4
    with pytest.raises(hetero.InvalidValueError, match="does not divide"):
        ends(size, group=group)


def test_a_new_size_asks_a_resizable_kernel_for_no_launcher(queue, monkeypatch):
    if queue.device.backend != "cuda":
        pytest.skip("only CUDA's kernels are resizable")
    backend, grids = hardware_of(queue.device).backend, []
    launcher = backend.launcher
    monkeypatch.setattr(backend, "launcher", lambda *pair: grids.append(pair) or launcher(*pair))
    kernel = hetero.Program("kernel void k(global int *n) { atomic_inc(n); }").kernel("k")
    count = queue.zeros(1, "i4")
    for size in range(300):
        queue.launch(kernel, count, size=size)
    assert (count.item(), len(grids)) == (sum(range(300)), 1)
