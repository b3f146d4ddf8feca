"""OpenCL C beside CUDA C++ twins, cold builds beside NVRTC, and prime sizes beside round ones."""

import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from harness import Row, devices, interleave

import hetero

SAXPY = """
    KERNEL saxpy(GLOBAL float *y, GLOBAL const float *x, float a, int n) {
        int i = GLOBAL_ID(0, x);
        if (i < n) y[i] += a * x[i];
    }"""
OTHERS = """
    KERNEL product(GLOBAL float *c, GLOBAL const float *a, GLOBAL const float *b, int n) {
        LOCAL float tile_a[16][16], tile_b[16][16];
        int tx = LOCAL_ID(0, x), ty = LOCAL_ID(1, y);
        int column = GLOBAL_ID(0, x), row = GLOBAL_ID(1, y);
        float sum = 0;
        for (int start = 0; start < n; start += 16) {
            tile_a[ty][tx] = a[row * n + start + tx];
            tile_b[ty][tx] = b[(start + ty) * n + column];
            BARRIER;
            for (int k = 0; k < 16; k++) sum += tile_a[ty][k] * tile_b[k][tx];
            BARRIER;
        }
        c[row * n + column] = sum;
    }

    KERNEL stencil(GLOBAL float *out, GLOBAL const float *in, int n) {
        int x = GLOBAL_ID(0, x), y = GLOBAL_ID(1, y), i = y * n + x;
        if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
            out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }"""
DIALECTS = {
    "opencl": """
        #define KERNEL __kernel void
        #define GLOBAL __global
        #define LOCAL __local
        #define GLOBAL_ID(d, axis) get_global_id(d)
        #define LOCAL_ID(d, axis) get_local_id(d)
        #define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
    """,
    "cuda": """
        #define KERNEL extern "C" __global__ void
        #define GLOBAL
        #define LOCAL __shared__
        #define GLOBAL_ID(d, axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)
        #define LOCAL_ID(d, axis) threadIdx.axis
        #define BARRIER __syncthreads()
    """,
}
SIZED = """
    __kernel void plain(__global float *y, __global const float *x) {
        y[get_global_id(0)] = 2 * x[get_global_id(0)];
    }
    __kernel void sized(__global float *y, __global const float *x) {
        size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
        y[i] = 2 * x[i];
    }"""
# In features.cl and features.cu: the work, the type of the data, and the number of work-items.
FEATURE_KERNELS = {
    "half_axpy": ("half8: y += a * x on 2^26", "f2", 2**23),
    "half_series": ("half: 64 steps of a recurrence on 2^24", "f2", 2**24),
    "half2_series": ("half2: 64 steps of a recurrence on 2^25", "f2", 2**24),
    "half_logistic": ("half: 64 steps of 1 / (1 + exp(-x)) on 2^22", "f2", 2**22),
    "row_sums": ("sub-groups: sums of 2^20 rows of 64", "f4", 2**25),
    "normalise": ("sub-groups: 64 sums of floats in registers", "f4", 2**22),
    "rank": ("sub-groups: 64 integer scans and maxima in registers", "u4", 2**22),
    "bitonic": ("sub-groups: 2^21 sorts of 32, by shuffles", "u4", 2**26),
    "compact": ("sub-groups: compaction of 2^26, by ballots", "u4", 2**26),
    "scatter": ("hetero_atomic_add of 2^26 floats to 2^16 cells", "f4", 2**26),
}
BATCH = 10


def batch(queue, kernel, *arguments, **shape):
    def run():
        for _ in range(BATCH):
            queue.launch(kernel, *arguments, **shape)
        queue.wait()

    return run


def twins(device):
    queue, side = hetero.Queue(device), 8192
    data = queue.to_device(np.random.default_rng(0).random(side * side, "f4"))
    programs = {
        language: hetero.Program(prelude + SAXPY + OTHERS, language=language)
        for language, prelude in DIALECTS.items()
    }
    # The twin always names its block; OpenCL C does so only where the kernel needs it.
    cases = [
        ("saxpy of 2^26", "saxpy", (data, 2.0, side * side), side * side, None, 256),
        (
            "tiled product of 2048^2",
            "product",
            (data, data, 2048),
            (2048, 2048),
            (16, 16),
            (16, 16),
        ),
        ("5-point stencil of 8192^2", "stencil", (data, side), (side, side), None, (32, 8)),
    ]
    for work, name, arguments, size, *groups in cases:
        results, out = [], queue.empty(side * side, "f4")
        candidates = {
            language: batch(queue, program.kernel(name), out, *arguments, size=size, group=group)
            for (language, program), group in zip(programs.items(), groups, strict=True)
        }
        for candidate in candidates.values():
            queue.fill(out, 0)
            candidate()
            results.append(out.numpy()[: 1 << 22])
        assert results[0].any() and np.allclose(*results, rtol=1e-5)
        times = interleave(candidates, per=BATCH)
        yield Row(
            f"{work} in OpenCL C", device.id, times["opencl"], "CUDA C++", times["cuda"], 1.05
        )


def feature_twins(device):
    queue, count = hetero.Queue(device), 2**26
    programs = {
        "opencl": hetero.Program.from_file(Path(__file__).with_name("features.cl")),
        "cuda": hetero.Program.from_file(Path(__file__).with_name("features.cu")),
    }
    values = np.random.default_rng(0).random(count, "f4")
    for name, (work, dtype, items) in FEATURE_KERNELS.items():
        data = queue.to_device((values * 1000 if dtype == "u4" else values).astype(dtype))
        results, out = [], queue.empty_like(data)
        candidates = {
            language: batch(queue, program.kernel(name), out, data, 64, size=items, group=256)
            for language, program in programs.items()
        }
        for candidate in candidates.values():
            queue.fill(out, 0)
            candidate()
            results.append(out[: 1 << 22].numpy())
        assert results[0].any() and np.allclose(*results, rtol=5e-3 if dtype != "u4" else 0), name
        times = interleave(candidates, per=BATCH)
        yield Row(work, device.id, times["opencl"], "CUDA C++", times["cuda"], 1.05)


def unseen(language):
    """No cache, NVRTC's own included, has met this constant."""
    return DIALECTS[language] + SAXPY.replace("a * x[i]", f"a * x[i] + {random.random()}f")


def build_with_hetero(device):
    hetero.Program(unseen("opencl")).kernel("saxpy").max_group_size(device)


def build_with_nvrtc(architecture):
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(unseen("cuda").encode(), b"twin.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, 1, [f"-arch=sm_{architecture}".encode()])
    assert status == 0
    nvrtc.nvrtcDestroyProgram(program)


def builders(device):
    from cuda.bindings import driver

    hetero.Queue(device).wait()
    attribute = driver.CUdevice_attribute
    major, minor = (
        driver.cuDeviceGetAttribute(getattr(attribute, name), int(device.id.split(":")[-1]))[1]
        for name in (
            f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR")
        )
    )
    return {
        "hetero": partial(build_with_hetero, device),
        "NVRTC": partial(build_with_nvrtc, f"{major}{minor}"),
    }


def first_in_process(device, builder):
    return float(subprocess.check_output([sys.executable, __file__, device.id, builder]))


def cold_builds(device):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, HETERO_CACHE_DIR=folder),
    ):
        later = interleave(builders(device), rounds=11)
        first = interleave(
            {name: partial(first_in_process, device, name) for name in later}, rounds=3
        )
    for work, times in (("cold build", later), ("a process's first cold build", first)):
        yield Row(f"{work} of saxpy", device.id, times["hetero"], "NVRTC", times["NVRTC"], 2)


def awkward_sizes(device):
    queue, program = hetero.Queue(device), hetero.Program(SIZED)
    prime, side = (2**26 - 5, 8191) if device.type == "gpu" else (2**22 - 3, 2039)
    whole = 1 << side.bit_length()
    x, y = queue.full(whole * whole, 1.0, "f4"), queue.zeros(whole * whole, "f4")
    cases = [
        ("a prime size", "plain", prime, whole * whole),
        ("a prime size, seeing it", "sized", prime, whole * whole),
        ("two prime sides, seeing them", "sized", (side, side), (whole, whole)),
    ]
    for work, name, *sizes in cases:
        awkward, even = (batch(queue, program.kernel(name), y, x, size=size) for size in sizes)
        queue.fill(y, 0)
        awkward()
        assert np.count_nonzero(y.numpy()) == np.prod(sizes[0])
        times = interleave({"awkward": awkward, "round": even}, per=BATCH)
        yield Row(work, device.id, times["awkward"], "a power of two", times["round"], 1.25)


def run():
    for device in devices("cuda"):
        yield from twins(device)
        yield from feature_twins(device)
        yield from cold_builds(device)
    for device in devices():
        yield from awkward_sizes(device)


if __name__ == "__main__":
    build = builders(hetero.select_device(sys.argv[1]))[sys.argv[2]]
    start = time.perf_counter()
    build()
    print(time.perf_counter() - start)
