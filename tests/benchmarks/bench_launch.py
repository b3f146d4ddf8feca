"""The host's cost of a launch (3 pointers, 2 scalars), of a graph, and of a short wait."""

import ctypes

import c_loops
import numpy as np
from harness import Row, devices, interleave, optional

import hetero

SIZE = 1024
BATCH = 500
GRAPH = 100
ROUNDS = 41


class Setup:
    def __init__(self, device):
        self.device = device
        self.queue = hetero.Queue(device)
        self.data = np.random.default_rng(0).random((2, SIZE), "f4")
        self.arrays = (self.queue.zeros(SIZE, "f4"), *map(self.queue.to_device, self.data))
        self.kernel = hetero.Program(c_loops.OPENCL_C).kernel("axpy")

    def loop(self, count, kernel=None):
        queue, kernel, (z, x, y) = self.queue, kernel or self.kernel, self.arrays

        def run():
            for _ in range(count):
                queue.launch(kernel, z, x, y, 2.0, SIZE, size=SIZE)

        return run

    def changing_sizes(self):
        queue, kernel, (z, x, y) = self.queue, self.kernel, self.arrays
        for size in range(SIZE, SIZE + 64 * BATCH, 64):
            queue.launch(kernel, z, x, y, 2.0, SIZE, size=size)

    def changing_planes(self):
        queue, kernel, (z, x, y) = self.queue, self.kernel, self.arrays
        for width in range(SIZE, SIZE + 32 * BATCH, 32):
            queue.launch(kernel, z, x, y, 2.0, SIZE, size=(width, 4), group=(32, 4))

    def replay(self):
        with self.queue.capture() as graph:
            self.loop(GRAPH)()
        return lambda: self.queue.replay(graph)

    def rows(self, work, candidates, targets, **options):
        times = interleave(candidates, rounds=ROUNDS, **{"after": self.queue.wait} | options)
        np.testing.assert_allclose(self.arrays[0].numpy(), 2 * self.data[0] + self.data[1], 1e-6)
        for ours in [name for name in times if name not in targets]:
            for peer, target in targets.items():
                if peer in times:
                    yield Row(work + ours, self.device.id, times[ours], peer, times[peer], **target)


def then(first, second):
    def run():
        first()
        second()

    return run


def repeat(count, step):
    def run():
        for _ in range(count):
            step()

    return run


def cuda_rows(setup):
    queue, arrays = setup.queue, setup.arrays
    native = hetero.Program(c_loops.CUDA_CPP, language="cuda").kernel("axpy")
    candidates = {
        ", OpenCL C": setup.loop(BATCH),
        ", CUDA C++": setup.loop(BATCH, native),
        "C loop": c_loops.cuda_loop(queue, arrays, SIZE, BATCH),
    }
    a, n = np.float32(2), np.int32(SIZE)
    if core := optional("cuda.core"):
        gpu = core.Device(0)
        gpu.set_current()
        kernel = core.Program(c_loops.CUDA_CPP, "c++").compile("cubin").get_kernel("axpy")
        stream = core.Stream.from_handle(queue.native_handle)
        config = core.LaunchConfig(grid=SIZE // 256, block=256)
        z, x, y = (array.ptr for array in arrays)

        def with_core():
            for _ in range(BATCH):
                core.launch(stream, config, kernel, z, x, y, a, n)

        candidates["cuda.core"] = with_core
    if cupy := optional("cupy"):
        cupy_stream = cupy.cuda.Stream.from_external(queue).use()
        raw = cupy.RawKernel(c_loops.CUDA_CPP, "axpy")
        cz, cx, cy = (cupy.asarray(array.numpy()) for array in arrays)

        def with_cupy(count=BATCH):
            for _ in range(count):
                raw((SIZE // 256,), (256,), (cz, cx, cy, a, n))

        candidates["CuPy"] = with_cupy
    targets = {"C loop": {"at_most": 1.15}, "cuda.core": {"at_most": 1}, "CuPy": {"at_most": 1}}
    yield from setup.rows("launch", candidates, targets, per=BATCH)
    changing = {
        ", new size each time": setup.changing_sizes,
        ", new 2-D size each time, with a group": setup.changing_planes,
        "C loop": candidates["C loop"],
    }
    yield from setup.rows("launch", changing, {"C loop": {"at_most": 1.4}}, per=BATCH)

    synchronize = ctypes.CDLL("libcuda.so.1").cuStreamSynchronize
    handle = ctypes.c_void_p(queue.native_handle)
    yield from wait_rows(setup, lambda: synchronize(handle), "cuStreamSynchronize")
    if cupy:
        cupy_stream.begin_capture()
        with_cupy(GRAPH)
        graph = cupy_stream.end_capture()
        candidates = {
            "": then(setup.replay(), queue.wait),
            "CuPy's graph": then(graph.launch, cupy_stream.synchronize),
        }
        targets = {"CuPy's graph": {"at_most": 1.1}}
        yield from setup.rows(f"replay {GRAPH} launches and wait", candidates, targets)


def opencl_rows(setup):
    import pyopencl as cl

    queue, arrays = setup.queue, setup.arrays
    native = cl.CommandQueue.from_int_ptr(queue.native_handle)
    program = cl.Program(native.context, c_loops.OPENCL_C).build(devices=[native.device])
    for_c, for_python = cl.Kernel(program, "axpy"), cl.Kernel(program, "axpy")
    for_python.set_scalar_arg_dtypes([None, None, None, np.float32, np.int32])
    z, x, y = (cl.Buffer(native.context, cl.mem_flags.READ_WRITE, 4 * SIZE) for _ in arrays)
    for buffer, array in zip((z, x, y), arrays, strict=True):
        cl.enqueue_copy(native, buffer, array.numpy())

    def with_pyopencl():
        for _ in range(BATCH):
            for_python(native, (SIZE,), None, z, x, y, 2.0, SIZE)

    candidates = {
        "": setup.loop(BATCH),
        "C loop": c_loops.opencl_loop(queue, for_c, arrays, SIZE, BATCH),
        "PyOpenCL": with_pyopencl,
    }
    targets = {"C loop": {"margin": 1e-6}, "PyOpenCL": {"at_most": 1}}
    yield from setup.rows("launch", candidates, targets, per=BATCH)
    yield from wait_rows(setup, native.finish, "clFinish")
    in_c = c_loops.opencl_loop(queue, for_c, arrays, SIZE, GRAPH)
    candidates = {"": then(setup.replay(), queue.wait), "C loop": then(in_c, native.finish)}
    targets = {"C loop": {"at_most": 1.2}}
    yield from setup.rows(f"replay {GRAPH} launches and wait", candidates, targets)


def wait_rows(setup, native_wait, name):
    launch = setup.loop(1)
    candidates = {
        "": repeat(50, then(launch, setup.queue.wait)),
        name: repeat(50, then(launch, native_wait)),
    }
    yield from setup.rows("launch and wait", candidates, {name: {"at_most": 1.1}}, per=50)


def run():
    for device in devices("cuda"):
        yield from cuda_rows(Setup(device))
    for device in devices("opencl"):
        yield from opencl_rows(Setup(device))
