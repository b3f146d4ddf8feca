"""Sums of random floats, whole and in segments, beside CUB on a GPU and NumPy on a CPU.

Every time runs from the call until the host has waited for the result. Data and int32 offsets are
on the device already. hetero's time includes Python, its allocations and its check of the offsets;
CUB's is taken in C, with all memory allocated ahead (see cub_peer.cu).
"""

import ctypes
import shutil
from itertools import pairwise

import numpy as np
from harness import Row, cuda_library, devices, interleave

import hetero

SIZE = 1 << 26
PART = 1 << 18
SKEWED = "skewed segments"
CUB_TARGETS = {None: 1.05, 8: 1 / 3, 128: 1 / 3, 4096: 1.1, 1 << 24: 1 / 3, SKEWED: 1}


def offsets_for(layout, size):
    """Skewed lengths are log-uniform, up to 2^20: half of them are under 1,024."""
    if layout != SKEWED:
        return np.arange(0, size + 1, layout, dtype=np.int32)
    lengths = 2 ** np.random.default_rng(1).uniform(0, 20, size >> 14)
    ends = np.cumsum(lengths.astype(np.int64))
    return np.concatenate([[0], ends[ends < size], [size]]).astype(np.int32)


def describe(layout, size):
    floats = "2^26 floats" if size == SIZE else f"{size // SIZE} x 2^26 floats"
    if layout is None:
        return f"sum of {floats}"
    return f"sums of {floats}, {layout if layout == SKEWED else f'segments of {layout:,}'}"


class Cub:
    """Each case is a function to time and one that gives the result of its last call."""

    def __init__(self, queue, data):
        self.queue, self.data, self.library = queue, data, cuda_library("cub_peer.cu")
        self.library.sum.restype = self.library.segmented_sum.restype = ctypes.c_double
        assert self.library.start(queue.device.platform.devices.index(queue.device)) == 0
        version = self.library.version()
        self.name = f"CUB {version // 100000}.{version // 100 % 1000}.{version % 100}"

    def case(self, offsets):
        data = ctypes.c_void_p(self.data.ptr)
        if offsets is None:
            total = ctypes.c_float()
            arguments = data, self.data.size, ctypes.byref(total)
            return self.name, lambda: self.library.sum(*arguments), lambda: total.value
        results = self.queue.zeros(offsets.size - 1, "f4")
        self.queue.wait()
        arguments = data, ctypes.c_void_p(offsets.ptr), results.size, ctypes.c_void_p(results.ptr)
        return self.name, lambda: self.library.segmented_sum(*arguments), results.numpy


class NumPy:
    def __init__(self, host):
        self.host = host

    def case(self, offsets):
        if offsets is None:
            return "np.sum", self.host.sum, self.host.sum
        starts = offsets.numpy()[:-1].astype(np.intp)

        def sums():
            return np.add.reduceat(self.host, starts)

        return "np.add.reduceat", sums, sums


def exact_sums(host, offsets):
    """In float64, a part at a time, since reduceat converts all that it is given at once."""
    targets = np.linspace(0, host.size, host.size // PART + 2).astype(offsets.dtype)
    cuts = np.unique(np.searchsorted(offsets, targets))
    sums = np.empty(offsets.size - 1)
    for first, stop in pairwise(cuts):
        values = host[offsets[first] : offsets[stop]].astype(np.float64)
        sums[first:stop] = np.add.reduceat(values, offsets[first:stop] - offsets[first])
    return sums


def is_close(found, exact, tolerance):
    """A part at a time, which spares gigabytes of temporary arrays."""
    found, exact = np.atleast_1d(found, exact)
    parts = [slice(start, start + PART) for start in range(0, exact.size, PART)]
    return all(np.allclose(found[part], exact[part], rtol=tolerance, atol=0) for part in parts)


def measure(queue, data, host, peer, layout, rounds):
    if layout is None:
        offsets, exact = None, host.sum(dtype=np.float64)

        def ours():
            return hetero.reduce(queue, data)

        found = ours()
    else:
        bounds = offsets_for(layout, host.size)
        offsets, exact = queue.to_device(bounds), exact_sums(host, bounds)

        def ours():
            results = hetero.segmented_reduce(queue, data, offsets)
            queue.wait()
            return results

        found = ours().numpy()
    name, theirs, their_result = peer.case(offsets)
    times = interleave({"ours": ours, "theirs": theirs}, rounds=rounds)
    assert times["theirs"] > 0, f"{name} failed"
    assert is_close(found, exact, 1e-6), describe(layout, host.size)
    assert is_close(their_result(), exact, 1e-3), name
    return times["ours"], name, times["theirs"]


def compare(device, host):
    queue = hetero.Queue(device)
    data = queue.to_device(host)
    queue.wait()
    peer = NumPy(host) if device.type == "cpu" else Cub(queue, data)
    rounds = 7 if device.type == "cpu" else 101 if host.size == SIZE else 11
    for layout, target in CUB_TARGETS.items():
        at_most = None if host.size > SIZE else 1 if device.type == "cpu" else target
        figures = measure(queue, data, host, peer, layout, rounds)
        yield Row(describe(layout, host.size), device.id, *figures, at_most=at_most)


def run():
    chosen = [*devices("cuda"), *devices("cpu")]
    if devices("cuda") and not shutil.which("nvcc"):
        print("  (not measured: CUB needs nvcc)", flush=True)
        chosen = devices("cpu")
    for size in (SIZE, 10 * SIZE) if chosen else ():
        host = np.random.default_rng(0).random(size, np.float32)
        for device in chosen:
            yield from compare(device, host)
