"""OpenCL on buffers: a launch beside PyOpenCL's, and typical kernels beside their time on SVM.

A process chooses its memory as it first lists devices, so each kind runs in a process of its own.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from multiprocessing import get_context
from statistics import geometric_mean

import c_loops
import numpy as np
from bench_launch import BATCH, SIZE, Setup
from harness import Row, devices, interleave
from typical import CASES, Prepared

import hetero

ROUNDS = 31


def choose_memory(memory):
    os.environ["HETERO_OPENCL_MEMORY"] = memory


def process_on(memory):
    return ProcessPoolExecutor(1, get_context("spawn"), choose_memory, (memory,))


def device_like(platform, name):
    """Ids may differ between the processes."""
    found = hetero.get_devices("opencl")
    return next(each for each in found if (each.platform.version, each.name) == (platform, name))


def launch_rows(which):
    import pyopencl as cl

    setup = Setup(device_like(*which))
    assert "real_addresses" not in setup.device.aspects
    native = cl.CommandQueue.from_int_ptr(setup.queue.native_handle)
    program = cl.Program(native.context, c_loops.OPENCL_C).build(devices=[native.device])
    kernel = cl.Kernel(program, "axpy")
    kernel.set_scalar_arg_dtypes([None, None, None, np.float32, np.int32])
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    z, x, y = (cl.Buffer(native.context, flags, hostbuf=each.numpy()) for each in setup.arrays)

    def with_pyopencl():
        for _ in range(BATCH):
            kernel(native, (SIZE,), None, z, x, y, 2.0, SIZE)

    candidates = {"": setup.loop(BATCH), "PyOpenCL": with_pyopencl}
    targets = {"PyOpenCL": {"at_most": 1}}
    return list(setup.rows("launch on buffers", candidates, targets, per=BATCH))


@lru_cache(1)
def prepared(which, name):
    return Prepared(name, CASES[name](), device_like(*which))


def run_once(which, name):
    side = prepared(which, name)
    start = time.perf_counter()
    side()
    return time.perf_counter() - start


def checked_title(which, name):
    prepared(which, name).check()
    return prepared(which, name).case.title


def ask(process, *call):
    return process.submit(*call).result()


def kernel_rows(device, which, processes):
    rows = []
    for name in CASES:
        sides = {
            kind: partial(ask, each, run_once, which, name) for kind, each in processes.items()
        }
        # A driver's threads spin for a while, so each turn starts apart.
        times = interleave(sides, rounds=ROUNDS, after=lambda: time.sleep(0.01))
        [title] = {ask(each, checked_title, which, name) for each in processes.values()}
        work = f"on buffers: {title}"
        rows.append(Row(work, device.id, times["buffers"], "SVM", times["SVM"], at_most=1.05))
    ours = geometric_mean(row.seconds for row in rows)
    theirs = geometric_mean(row.peer_seconds for row in rows)
    work = f"on buffers: geometric mean of {len(rows)} kernels"
    return [*rows, Row(work, device.id, ours, "SVM", theirs, at_most=1.05)]


def run():
    with process_on("buffers") as buffers, process_on("") as svm:
        for device in devices("opencl"):
            if "real_addresses" not in device.aspects:
                print(f"  (not measured: {device.id} has no SVM to compare with)", flush=True)
                continue
            which = device.platform.version, device.name
            yield from ask(buffers, launch_rows, which)
            yield from kernel_rows(device, which, {"buffers": buffers, "SVM": svm})
