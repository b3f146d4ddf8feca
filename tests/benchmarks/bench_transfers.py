"""Copies between ordinary NumPy arrays and a GPU."""

import numpy as np
from harness import Row, devices, interleave, optional

import hetero
from hetero._base.units import format_bytes

GIB = 1 << 30


def random_bytes(nbytes):
    block = np.random.default_rng(0).integers(0, 256, min(nbytes, GIB // 16 + 1), np.uint8)
    return np.resize(block, nbytes)


def timed(queue, steps, rounds, repeats=1):
    def repeated(step):
        def run():
            for _ in range(repeats):
                step()
                queue.wait()

        return run

    candidates = {name: repeated(step) for name, step in steps.items()}
    return interleave(candidates, rounds=rounds, per=repeats)


def rows_for(queue, cupy, nbytes):
    """Each side copies into memory that exists already, and then waits."""
    source, target = random_bytes(nbytes), np.ones(nbytes, np.uint8)
    ours, theirs = queue.empty(nbytes, "u1"), cupy.empty(nbytes, "u1")
    up = {"hetero": lambda: queue.copy(ours, source), "CuPy": lambda: theirs.set(source)}
    down = {"hetero": lambda: queue.copy(target, ours), "CuPy": lambda: theirs.get(out=target)}
    large = nbytes >= GIB
    if large:
        pinned, scratch = queue.empty(nbytes, "u1", kind="host"), queue.empty(nbytes, "u1")
        up["pinned memory"] = lambda: queue.copy(scratch, pinned)
        down["pinned memory"] = lambda: queue.copy(pinned, scratch)
    targets = {"CuPy": 1 / 3 if large else 1, "pinned memory": 1 / 0.7}
    for direction, steps in (("to", up), ("from", down)):
        times = timed(queue, steps, 7) if large else timed(queue, steps, 21, 10)
        work, seconds = f"copy {format_bytes(nbytes)} {direction} the GPU", times.pop("hetero")
        for peer, peer_seconds in times.items():
            yield Row(work, queue.device.id, seconds, peer, peer_seconds, at_most=targets[peer])
    target[:] = 0
    queue.copy(target, ours)
    assert np.array_equal(source, target)


def growth_rows(queue):
    source, ours = random_bytes(10 * GIB), queue.empty(10 * GIB, "u1")

    def in_tenths():
        for start in range(0, 10 * GIB, GIB):
            queue.copy(ours[start : start + GIB], source[start : start + GIB])

    times = timed(queue, {"tenths": in_tenths, "whole": lambda: queue.copy(ours, source)}, 2)
    assert np.array_equal(ours[-GIB:].numpy(), source[-GIB:])
    work = "copy 10 GiB to the GPU"
    yield Row(work, queue.device.id, times["whole"], "ten copies of 1 GiB", times["tenths"], 1.1)


def run():
    for device in devices("cuda"):
        if cupy := optional("cupy"):
            queue = hetero.Queue(device)
            with cupy.cuda.Stream.from_external(queue):
                for nbytes in (1 << 10, 64 << 10, 1 << 20, 16 << 20, GIB):
                    yield from rows_for(queue, cupy, nbytes)
            yield from growth_rows(hetero.Queue(device))
