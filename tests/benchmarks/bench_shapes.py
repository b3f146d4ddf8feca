"""Launches with no group at changing sizes on PoCL, which compiles for each shape of group."""

import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from harness import Row, devices, interleave

import hetero

SOURCE = """
    __kernel void line(__global float *y) { y[get_global_id(0)] += 1; }
    __kernel void plane(__global float *y) {
        y[get_global_id(1) * get_global_size(0) + get_global_id(0)] += 1;
    }"""
BATCH = 10
COUNT = 30
MOST = 1 << 20
CASES = {"line": ("1-D", 1), "plane": ("2-D, seeing them", 2)}


def sizes_for(name):
    generator, axes = random.Random(0), CASES[name][1]
    side = round(MOST ** (1 / axes))
    return [tuple(generator.randint(16, side) for _ in range(axes)) for _ in range(COUNT)]


def with_hetero(queue, name):
    """A function that launches and waits, and one that reads the result."""
    kernel, y = hetero.Program(SOURCE).kernel(name), queue.zeros(MOST, "f4")
    kernel.max_group_size(queue.device)

    def launch(size):
        queue.launch(kernel, y, size=size)
        queue.wait()

    return launch, y.numpy


def with_pyopencl(queue, name):
    import pyopencl as cl
    from pyopencl import array

    native = cl.CommandQueue.from_int_ptr(queue.native_handle)
    kernel = cl.Kernel(cl.Program(native.context, SOURCE).build(devices=[native.device]), name)
    y = array.to_device(native, np.zeros(MOST, "f4"))
    return lambda size: kernel(native, size, None, y.data).wait(), y.get


PEERS = {"hetero": with_hetero, "PyOpenCL": with_pyopencl}


def timed_sizes(device, name, peer):
    """The seconds of each launch and wait, in a first pass and a second. The build is left out."""
    launch, result = PEERS[peer](hetero.Queue(device), name)
    seconds, expected = [], np.zeros(MOST, "f4")
    for size in sizes_for(name) * 2:
        start = time.perf_counter()
        launch(size)
        seconds.append(time.perf_counter() - start)
        expected[: math.prod(size)] += 1
    np.testing.assert_array_equal(result(), expected)
    return seconds[:COUNT], seconds[COUNT:]


def with_cold_caches(device, name, peer, later):
    with tempfile.TemporaryDirectory() as folder:
        caches = {"POCL_CACHE_DIR": f"{folder}/pocl", "HETERO_CACHE_DIR": f"{folder}/hetero"}
        variables = os.environ | caches | {"PYOPENCL_NO_CACHE": "1"}
        command = [sys.executable, __file__, device.id, name, peer]
        first, second = json.loads(subprocess.check_output(command, env=variables))
    later[peer].append(sum(second))
    return sum(first)


def generic_rows(device):
    """Giving the group that hetero would choose makes PoCL compile for it."""
    queue, kernel = hetero.Queue(device), hetero.Program(SOURCE).kernel("plane")
    y = queue.zeros(MOST, "f4")
    queue.launch(kernel, y, size=1_000_003)  # from here on, it runs generic code

    def batch(size, group):
        for _ in range(BATCH):
            queue.launch(kernel, y, size=size, group=group)
        queue.wait()

    for size, group in (((1024, 1024), (1024, 4)), ((3, 1 << 18), (3, 1024))):
        candidates = {"generic": partial(batch, size, None), "exact": partial(batch, size, group)}
        times = interleave(candidates, per=BATCH)
        work = "generic code, {} x {}".format(*size)
        yield Row(work, device.id, times["generic"], "compiled for its group", times["exact"], 1.25)


def run():
    for device in devices("opencl:cpu"):
        if device.platform.name != "Portable Computing Language":
            continue
        for name, (title, _) in CASES.items():
            later = {peer: [] for peer in PEERS}
            runs = {peer: partial(with_cold_caches, device, name, peer, later) for peer in PEERS}
            cold = interleave(runs, rounds=3)
            warm = {peer: statistics.median(times) for peer, times in later.items()}
            for work, times, most in (("new", cold, 0.25), ("known", warm, 1.1)):
                work = f"{COUNT} {work} sizes, {title}"
                yield Row(work, device.id, times["hetero"], "PyOpenCL", times["PyOpenCL"], most)
        yield from generic_rows(device)


if __name__ == "__main__":
    print(json.dumps(timed_sizes(hetero.select_device(sys.argv[1]), *sys.argv[2:])))
