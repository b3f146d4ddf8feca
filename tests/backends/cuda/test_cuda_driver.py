"""How the backend lives with the driver and with other users of it."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hetero
from hetero_cuda import CudaBackend, _toolkit

pytestmark = pytest.mark.gpu

SOURCE = """
    __global__ void add(int *x) { x[threadIdx.x] += 1; }
    // Gives up after some seconds, so that a failing test still ends.
    __global__ void hold(const volatile int *go) {
        for (long long start = clock64(); !*go && clock64() - start < 8000000000;) {}
    }
"""


@pytest.fixture
def driver(gpu):
    from cuda.bindings import driver

    return driver


@pytest.fixture
def backend(gpu):
    """A backend of the test's own, with its first root."""
    backend = CudaBackend()
    return backend, backend.platforms()[0].devices[0].handle


@pytest.mark.parametrize("callers", ["none", "primary", "own"])
def test_the_current_context_is_left_as_found(gpu, driver, callers):
    def work():
        context = driver.CUcontext(0)
        if callers == "own":
            _, context = driver.cuCtxCreate(*[None] * (_toolkit.nvrtc_version()[0] > 12), 0, 0)
        elif callers == "primary":
            _, context = driver.cuDevicePrimaryCtxRetain(0)
            driver.cuCtxSetCurrent(context)
        queue = hetero.Queue(gpu.create_sub_devices(equally=8)[1], context=hetero.Context([gpu]))
        kernel = hetero.Program(SOURCE, language="cuda").kernel("add")
        x = queue.full(4, 1, "i4")
        with queue.capture() as graph:
            queue.launch(kernel, x, size=4, group=4)
        start = queue.record()
        queue.replay(graph)
        queue.launch(kernel, x, size=4, group=4)
        assert x.numpy().tolist() == [3] * 4
        assert queue.record().elapsed_since(start) > 0
        with pytest.raises(hetero.OutOfMemoryError):
            queue.empty(gpu.memory_bytes - (4 << 20), "u1")
        del x, graph, kernel
        gc.collect()
        queue.context.trim()
        assert int(driver.cuCtxGetCurrent()[1]) == int(context)
        if callers == "own":
            driver.cuCtxDestroy(context)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


def test_commands_do_not_wait_for_a_running_kernel(gpu, queue):
    program = hetero.Program(SOURCE, language="cuda").build(gpu)
    other = hetero.Queue(gpu.create_sub_devices(equally=8)[0])
    go, x = queue.zeros(1, "i4", kind="host"), other.zeros(4, "i4")
    source = queue.to_device(np.arange(99, dtype="u1"), kind="host")
    target, wide = queue.empty(99, "u1", kind="host"), queue.empty(9, "c16")
    flag = go.numpy(copy=False)
    queue.launch(program.kernel("hold"), go, size=1)
    held = queue.record()
    queue.copy(target, source)
    queue.fill(wide, 1 + 2j)
    other.launch(program.kernel("add"), x, size=4, group=4)  # its first launch
    other.wait()
    still_running = not held.done
    flag[0] = 1
    assert still_running
    assert target.numpy().tolist() == list(range(99))
    assert (wide.numpy() == 1 + 2j).all()


@pytest.mark.parametrize("step", [1, 2, 4, 8])
def test_pinned_blocks_are_copied_at_any_alignment(queue, step):
    data = np.random.default_rng(step).integers(1, 256, (9 << 20) + step, "u1")
    source, target = queue.empty(data.size, "u1", kind="host"), np.zeros(data.size + 32, "u1")
    source.numpy(copy=False)[:] = data
    result = queue.zeros(target.size, "u1", kind="host")
    queue.copy(result[step : step + data.size], source)
    target[step : step + data.size] = data
    assert np.array_equal(result.numpy(), target)


def test_a_fault_names_the_kernel_and_is_repeated(gpu, run_python):
    result = run_python("""
        import hetero
        gpu = hetero.select_device("cuda")
        queue, sibling = map(hetero.Queue, gpu.create_sub_devices(equally=8)[:2])
        program = hetero.Program("__global__ void stray(int *x) { *x = 1; }", language="cuda")
        queue.launch(program.kernel("stray"), None, size=1)
        for call in (queue.wait, sibling.record, lambda: hetero.Queue(gpu).zeros(1, "f4")):
            try:
                call()
            except hetero.DeviceLostError as error:
                print(error)
    """)
    assert (result.returncode, result.stderr) == (0, "")
    first, *later = result.stdout.splitlines()
    assert "stray" in first
    assert "ILLEGAL_ADDRESS" in first
    assert later == [first, first]


def test_the_driver_running_out_of_memory_leaves_the_gpu_usable(gpu, queue, backend):
    cuda, root = backend
    with pytest.raises(hetero.OutOfMemoryError):
        cuda.allocate(root, 2 * gpu.memory_bytes, "device")
    nbytes = gpu.memory_bytes - (4 << 20)  # less than the GPU has, but more than is ever free
    with pytest.raises(hetero.OutOfMemoryError, match=str(nbytes)):
        queue.empty(nbytes, "u1")
    assert queue.full(3, 7, "i4").numpy().tolist() == [7] * 3


def test_too_much_shared_memory_never_reaches_the_driver(gpu, queue, monkeypatch):
    requests = []

    def refuse(self, device, nbytes, kind):
        requests.append(nbytes)
        raise hetero.OutOfMemoryError("not passed on")

    monkeypatch.setattr(CudaBackend, "allocate", refuse)
    for nbytes in (gpu.memory_bytes - (4 << 20), 2 * gpu.memory_bytes):
        with pytest.raises(hetero.OutOfMemoryError):
            queue.empty(nbytes, "u1", kind="shared")
    assert requests == []
    with pytest.raises(hetero.OutOfMemoryError):
        hetero.Queue(gpu, context=hetero.Context([gpu])).empty(1, "u1", kind="shared")
    assert requests  # the spy is in the path


@pytest.mark.parametrize("kind", ["device", "host", "shared"])
def test_the_driver_is_asked_about_foreign_addresses(backend, kind):
    cuda, root = backend
    address = cuda.allocate(root, 1000, kind)
    assert cuda.find_foreign(address + 999) == (root, kind, address, 1000)
    cuda.free(root, address, kind)
    plain = np.zeros(8)
    for unknown in (0, 8, -1, 2**64, plain.ctypes.data):
        assert cuda.find_foreign(unknown) is None


@pytest.mark.parametrize("stream", [0, 1, 2])
def test_the_default_streams_can_be_held_and_waited_for(gpu, queue, backend, stream):
    cuda, root = backend
    kernel = hetero.Program(SOURCE, language="cuda").kernel("hold")
    go = queue.zeros(1, "i4", kind="host")
    flag = go.numpy(copy=False)
    foreign = cuda.foreign_queue(root, stream)
    queue.launch(kernel, go, size=1)
    cuda.wait_for(foreign, cuda.record(cuda.foreign_queue(root, queue.native_handle), False))
    event = cuda.record(foreign, False)
    done_early = cuda.wait(event, 0.02)
    flag[0] = 1
    assert not done_early
    assert cuda.wait(event, 10)
